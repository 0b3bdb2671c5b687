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


def _power_of_two(biased: Any, dtype: Any) -> Any:
    """The float whose exponent field is the low bits of an integer."""
    return (biased << np.finfo(dtype).nmant).view(dtype)


def _fit(function: Callable[[Any], Any], reach: float, degree: int) -> list[float]:
    """The polynomial that agrees with a function at Chebyshev's points within `reach` of 0."""
    # Solved for directly: converting a Chebyshev series to powers would cost two digits.
    points = -reach * np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    return [float(c) for c in np.linalg.solve(np.vander(points, increasing=True), function(points))]


@functools.cache
def _exp_fit(degree: int) -> list[float]:
    """(exp(r) - 1 - r) / r**2, for r within half of ln 2."""
    series = [1 / math.factorial(n) for n in range(2, 20)]
    return _fit(lambda r: _polynomial(r, series), math.log(2) / 2, degree)


def _reduce(x: Any, offset: int) -> tuple[Any, Any]:
    """For exp(x) = 2**k * (1 + p): an integer whose low bits are k + offset, and the small p."""
    high, low = _LN2[x.dtype.itemsize]
    rounder = x.dtype.type(1.5 * 2 ** np.finfo(x.dtype).nmant + offset)  # Adding it rounds to an integer.
    shifted = _fused(x, 1 / math.log(2), rounder)
    k = shifted - rounder
    r = _fused(k, -low, _fused(k, -high, x))
    return _bits(shifted), _fused(r * r, _polynomial(r, _exp_fit(_terms(x, 4, 10)), _fused), r)


def _bias(x: Any) -> int:
    """The exponent field of 1. With a field of 0, a power of two is 0."""
    return int(np.finfo(x.dtype).maxexp) - 1


def _limit(x: Any, low: float, high: float) -> Any:
    return np.minimum(np.maximum(x, low), high)


def exp(x: Any) -> Any:
    """`2 ** k` times a polynomial in what is left of `x` after `k * log(2)`."""
    # Two factors, so that the result can overflow, or underflow gradually. At the lower limit, as in a mask,
    # they are 0. Really underflowing to 0 would be slow on many processors.
    reach = 2 * _bias(x) * math.log(2)
    both, p = _reduce(_limit(x, -reach, reach), 2 * _bias(x))
    half = both >> 1
    scale = _power_of_two(half, x.dtype)
    return _fused(p, scale, scale) * _power_of_two(both - half, x.dtype)


def _lifted(x: Any) -> tuple[Any, Any, float]:
    """For x <= 0: a power of two, a small p and a constant, with exp(x) = power * constant * (1 + p)."""
    lift = 8 * x.dtype.itemsize  # Binary places by which a subnormal result is held up until the end.
    k, p = _reduce(np.maximum(x, -(_bias(x) + lift) * math.log(2)), _bias(x) + lift)
    return _power_of_two(k, x.dtype), p, 2.0**-lift


def decay(x: Any) -> Any:
    """exp(x) for x <= 0, which needs fewer instructions. Arrays and ONNX use their own `exp`."""
    if not hasattr(x, "multiply_add"):
        return np.exp(x)
    power, p, constant = _lifted(x)
    return _fused(p, constant, constant) * power


def expm1(x: Any) -> Any:
    """`exp(x) - 1`, which near 0 is the polynomial itself."""
    k, p = _reduce(_limit(x, -40, _terms(x, 89, 710)), _bias(x) - 1)
    half = _power_of_two(k, x.dtype)
    return np.where(half == 0.5, p, 2 * (half * p + (half - 0.5)))


def tanh(x: Any) -> Any:
    """From `expm1(-2 * abs(x))`, which neither overflows nor cancels."""
    power, p, constant = _lifted(-2 * abs(x))
    scale = power * constant
    lost = _fused(scale, p, scale - 1)
    return np.copysign(lost / (lost + 2), x)


def sech_squared(x: Any) -> Any:
    """The derivative of `tanh`. It takes the same exponential, which a kernel that has both computes once."""
    small = decay(-2 * abs(x))
    return 4 * small / np.square(1 + small)


def _odds(x: Any) -> tuple[Any, Any]:
    """The sigmoid of -|x|, and of |x|."""
    small = decay(-abs(x * 1.0))  # Whole numbers become floats first.
    likely = 1 / (1 + small)
    return small * likely, likely


def sigmoid(x: Any) -> Any:
    """From one exponential, of `-abs(x)`, which cannot overflow."""
    return np.where(x < 0, *_odds(x))


def logistic_density(x: Any) -> Any:
    """The derivative of `sigmoid`."""
    unlikely, likely = _odds(x)
    return unlikely * likely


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
    """`k * log(2)` for the exponent `k` of `x`, plus a series for its mantissa."""
    high, low = _LN2[x.dtype.itemsize]
    k, rest = _split(x)
    return _with_log_limits(x, k * high + (rest + k * low))


def log2(x: Any) -> Any:
    """As `log`, so that a power of two gives its exponent exactly."""
    k, rest = _split(x)
    return _with_log_limits(x, k + rest * (1 / math.log(2)))


def log1p(x: Any) -> Any:
    """`log(1 + x)`, corrected for the rounding of the sum."""
    whole = 1 + x
    lost = (x - (whole - 1)) / whole  # What rounding took from 1 + x, to first order.
    return log(whole) + np.where((whole > 0) & (whole < math.inf), lost, 0)


def _exact_scaled_erfc(x: float) -> float:
    """exp(x * x) * erfc(x), for the fit. SciPy has it, but takes longer to import than a step to compile."""
    if x < 1:
        return math.exp(x * x) * math.erfc(x)
    fraction = x
    for n in range(400, 0, -1):  # Laplace's continued fraction.
        fraction = x + n / 2 / fraction
    return 1 / (math.sqrt(math.pi) * fraction)


@functools.cache
def _erfc_fit(degree: int) -> list[float]:
    """(x + 3) * exp(x * x) * erfc(x) for x >= 0, as a polynomial in (x - 3) / (x + 3)."""
    exact = np.vectorize(_exact_scaled_erfc)
    return _fit(lambda t: 6 / (1 - t) * exact(3 * (1 + t) / (1 - t)), 1, degree)


def scaled_erfc(x: Any, unit: float = 1.0, factor: float = 1.0) -> Any:
    """factor * exp(z * z) * erfc(z), for z = x / unit >= 0. The two constants cost nothing."""
    inverse = 1 / (x + 3 * unit)
    coefficients = [c * unit * factor for c in _erfc_fit(_terms(x, 10, 23))]
    return inverse * _polynomial((x - 3 * unit) * inverse, coefficients, _fused)


def erfc(x: Any) -> Any:
    """`exp(-x * x)` times the scaled function, so that the tail keeps its digits."""
    size = np.minimum(abs(x), 30)
    tail = decay(-size * size) * scaled_erfc(size)
    return np.where(x < 0, 2 - tail, np.where(x == 0, 1, tail))


def erf(x: Any) -> Any:
    """Its Taylor series below 1, and from `erfc` beyond."""
    series = [
        2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1))
        for n in range(_terms(x, 11, 19))
    ]
    return np.where(abs(x) < 1, x * _polynomial(x * x, series, _fused), np.copysign(1 - erfc(abs(x)), x))


def quarter_sine(x: Any) -> Any:
    """sin(x) for |x| <= pi / 2."""
    return x * _polynomial(x * x, [(-1) ** n / math.factorial(2 * n + 1) for n in range(_terms(x, 7, 11))])
