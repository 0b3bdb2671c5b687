"""Transcendental functions as plain arithmetic, which the compiler can put on vector registers.

Each runs on float32 or float64 arrays too. The logarithms and the sine then give the same bits as when
compiled, which random normal numbers rely on.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
_LN2 = {4: (0.693359375, -2.1219444005469057e-4), 8: (0.6931471803691238, 1.9082149292705877e-10)}


def _plain(a: Any, b: Any, c: Any) -> Any:
    return a * b + c


def _fused(a: Any, b: Any, c: Any) -> Any:
    return a.multiply_add(b, c) if hasattr(a, "multiply_add") else a * b + c


def _polynomial(x: Any, coefficients: Sequence[float], step: Callable[..., Any] = _plain) -> Any:
    """The coefficients go from the constant term up."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = step(x, total, coefficient)
    return total


def _terms(x: Any, single: int, double: int) -> int:
    return single if x.dtype.itemsize == 4 else double


def _bits(x: Any) -> Any:
    return x.view(f"i{x.dtype.itemsize}")


def _power_of_two(exponent: Any, dtype: Any) -> Any:
    info = np.finfo(dtype)
    return ((exponent + (info.maxexp - 1)) << info.nmant).view(dtype)


def _reduce(x: Any) -> tuple[Any, Any]:
    """An integer k and a small p with exp(x) = 2**k * (1 + p)."""
    high, low = _LN2[x.dtype.itemsize]
    rounder = x.dtype.type(1.5 * 2 ** np.finfo(x.dtype).nmant)  # Adding it leaves an integer in the low bits.
    shifted = _fused(x, 1 / math.log(2), rounder)
    k = shifted - rounder
    r = _fused(k, -low, _fused(k, -high, x))
    series = _polynomial(r, [1 / math.factorial(n) for n in range(2, _terms(x, 8, 14))], _fused)
    return _bits(shifted) - int(_bits(rounder)), _fused(r * r, series, r)


def _limit(x: Any, low: float, high: float) -> Any:
    x = np.where(x < low, low, x)  # Written so that NaN passes.
    return np.where(x > high, high, x)


def exp(x: Any) -> Any:
    reach = _terms(x, 105, 746)
    vanishes = x < -reach  # As in a mask. Really underflowing to 0 would be slow on many processors.
    k, p = _reduce(np.where(vanishes, 0, np.where(x > reach, reach, x)))
    half = k >> 1  # Two factors, so that the result can overflow, or underflow gradually.
    scale = _power_of_two(half, x.dtype)
    return np.where(vanishes, 0, _fused(p, scale, scale) * _power_of_two(k - half, x.dtype))


def expm1(x: Any) -> Any:
    k, p = _reduce(_limit(x, -40, _terms(x, 89, 710)))
    half = _power_of_two(k - 1, x.dtype)
    return np.where(k == 0, p, 2 * (half * p + (half - 0.5)))


def tanh(x: Any) -> Any:
    k, p = _reduce(2 * _limit(abs(x), 0, 20))
    scale = _power_of_two(k, x.dtype)
    grown = _fused(scale, p, scale - 1)
    return np.copysign(grown / (grown + 2), x)


def _split(x: Any) -> tuple[Any, Any]:
    """k and log(m), where x = 2**k * m and m is near 1."""
    info = np.finfo(x.dtype)
    subnormal = x < info.tiny
    bits = _bits(np.where(subnormal, x * 2.0**info.nmant, x))
    k = (bits - int(_bits(x.dtype.type(math.sqrt(0.5))))) >> info.nmant
    f = (bits - (k << info.nmant)).view(x.dtype) - 1
    s = f / (f + 2)
    series = _polynomial(s * s, [2 / (2 * n + 3) for n in range(_terms(x, 4, 10))])
    k = k.astype(np.int32).astype(x.dtype)
    return np.where(subnormal, k - info.nmant, k), f - s * (f - s * s * series)


def _with_log_limits(x: Any, result: Any) -> Any:
    result = np.where(x < math.inf, result, x)
    return np.where(x < 0, math.nan, np.where(x == 0, -math.inf, result))


def log(x: Any) -> Any:
    high, low = _LN2[x.dtype.itemsize]
    k, rest = _split(x)
    return _with_log_limits(x, k * high + (rest + k * low))


def log2(x: Any) -> Any:
    k, rest = _split(x)
    return _with_log_limits(x, k + rest * (1 / math.log(2)))


def log1p(x: Any) -> Any:
    whole = 1 + x
    lost = (x - (whole - 1)) / whole  # What rounding took from 1 + x, to first order.
    return log(whole) + np.where((whole > 0) & (whole < math.inf), lost, 0)


@functools.cache
def _erfc_fit(degree: int) -> list[float]:
    """(x + 3) * exp(x * x) * erfc(x) for x >= 0, as a polynomial in (x - 3) / (x + 3)."""
    from scipy.special import erfcx

    # Solved for directly: converting a Chebyshev series to powers would cost two digits.
    t = -np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    target = 6 / (1 - t) * erfcx(3 * (1 + t) / (1 - t))
    return [float(c) for c in np.linalg.solve(np.vander(t, increasing=True), target)]


def scaled_erfc(x: Any) -> Any:
    """exp(x * x) * erfc(x), for x >= 0."""
    inverse = 1 / (x + 3)
    return inverse * _polynomial((x - 3) * inverse, _erfc_fit(_terms(x, 10, 23)), _fused)


def erfc(x: Any) -> Any:
    size = _limit(abs(x), 0, 30)
    tail = exp(-size * size) * scaled_erfc(size)
    return np.where(x < 0, 2 - tail, np.where(x == 0, 1, tail))


def erf(x: Any) -> Any:
    series = [
        2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1))
        for n in range(_terms(x, 11, 19))
    ]
    return np.where(abs(x) < 1, x * _polynomial(x * x, series, _fused), np.copysign(1 - erfc(abs(x)), x))


def quarter_sine(x: Any) -> Any:
    """sin(x) for |x| <= pi / 2."""
    return x * _polynomial(x * x, [(-1) ** n / math.factorial(2 * n + 1) for n in range(_terms(x, 7, 11))])
