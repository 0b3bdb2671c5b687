"""Functions of complex numbers, on the vector registers that hold their parts.

Branch cuts, signed zeros and infinities follow NumPy, which follows C for the most part.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np


class Complex(NamedTuple):
    """A complex number as two registers. The functions below are NumPy's of the same names."""

    real: Any
    imag: Any


def _where(condition: Any, z: Complex, w: Complex) -> Complex:
    return Complex(np.where(condition, z.real, w.real), np.where(condition, z.imag, w.imag))


def _times_i(z: Complex) -> Complex:
    """Exactly, where a product would make NaN of an infinity."""
    return Complex(-z.imag, z.real)


def _times_minus_i(z: Complex) -> Complex:
    return Complex(z.imag, -z.real)


def _is_zero(z: Complex) -> Any:
    return (z.real == 0) & (z.imag == 0)


def is_nonzero(z: Complex) -> Any:
    """`z != 0`."""
    return ~_is_zero(z)


def equal(z: Complex, w: Complex) -> Any:
    """`z == w`."""
    return (z.real == w.real) & (z.imag == w.imag)


def not_equal(z: Complex, w: Complex) -> Any:
    """`z != w`."""
    return ~equal(z, w)


def isnan(z: Complex) -> Any:
    """Whether either part is NaN."""
    return np.isnan(z.real) | np.isnan(z.imag)


def isinf(z: Complex) -> Any:
    """Whether either part is infinite."""
    return np.isinf(z.real) | np.isinf(z.imag)


def isfinite(z: Complex) -> Any:
    """Whether both parts are finite."""
    return np.isfinite(z.real) & np.isfinite(z.imag)


def absolute(z: Complex) -> Any:
    """The modulus, without overflow."""
    return np.hypot(z.real, z.imag)


def angle(z: Complex) -> Any:
    """The argument, from -pi to pi."""
    return np.arctan2(z.imag, z.real)


def multiply(z: Complex, w: Complex) -> Complex:
    """It rounds where NumPy's vector loop does."""
    return Complex(
        z.real.multiply_add(w.real, -(z.imag * w.imag)), z.real.multiply_add(w.imag, z.imag * w.real)
    )


def scale(z: Complex, w: Complex) -> Complex:
    """A product in which 0 times anything is 0."""
    return _where(_is_zero(z) | _is_zero(w), Complex(0, 0), multiply(z, w))


def square(z: Complex) -> Complex:
    """`z * z`."""
    return multiply(z, z)


def divide(z: Complex, w: Complex) -> Complex:
    """Smith's method, which divides by the larger part first, so that no square overflows."""
    is_flat = abs(w.real) >= abs(w.imag)
    top, (larger, smaller) = _where(is_flat, z, _times_minus_i(z)), _where(is_flat, w, _times_minus_i(w))
    ratio = smaller / larger
    factor = 1 / (larger + smaller * ratio)
    quotient = Complex((top.real + top.imag * ratio) * factor, (top.imag - top.real * ratio) * factor)
    return _where(_is_zero(w), Complex(z.real * math.inf, z.imag * math.inf), quotient)


def reciprocal(z: Complex) -> Complex:
    """`1 / z` by Smith's method, which does not square the parts."""
    is_flat = abs(z.real) >= abs(z.imag)
    larger, smaller = _where(is_flat, z, Complex(z.imag, z.real))
    ratio = smaller / larger
    size = larger + smaller * ratio
    return Complex(np.where(is_flat, 1, ratio) / size, -np.where(is_flat, ratio, 1) / size)


def sqrt(z: Complex) -> Complex:
    """The root whose real part is not negative."""
    # Scaled, so that the sum neither overflows nor loses digits among the subnormal numbers.
    up = z.real.coerce(2.0**32, z.real.dtype)
    factor = np.where((abs(z.real) > 1) | (abs(z.imag) > 1), 1 / up, up)
    x, y = z.real * factor * factor, z.imag * factor * factor
    larger = np.where(np.isinf(y), math.inf, np.sqrt((abs(x) + np.hypot(x, y)) / 2) / factor)
    smaller = np.where(_is_zero(z), 0, abs(z.imag) / (2 * larger))
    root = _where((z.real < 0) & ~np.isinf(y), Complex(smaller, larger), Complex(larger, smaller))
    return Complex(root.real, np.copysign(np.where(np.isinf(y), math.inf, root.imag), z.imag))


def exp(z: Complex) -> Complex:
    """`e ** x * (cos y + i sin y)`."""
    # In two factors, since a part can be finite where the modulus is not.
    is_large = z.real > 80
    size = np.exp(np.where(is_large, z.real / 2, z.real))
    again = np.where(is_large, size, 1)
    y = np.where((z.real == -math.inf) & ~np.isfinite(z.imag), np.copysign(0, z.imag), z.imag)
    real = np.where((z.real == math.inf) & ~np.isfinite(y), math.inf, size * np.cos(y) * again)
    return Complex(real, np.where(y == 0, y, size * np.sin(y) * again))


def log(z: Complex) -> Complex:
    """`log |z| + i angle(z)`."""
    larger, smaller = np.maximum(abs(z.real), abs(z.imag)), np.minimum(abs(z.real), abs(z.imag))
    ratio = np.where(smaller == 0, 0, smaller / larger)
    # Near the unit circle, the logarithm of a rounded modulus would be all rounding error.
    is_near = (larger > 0.5) & (larger < 2)
    excess = np.where(is_near, (larger - 1).multiply_add(larger + 1, smaller * smaller), ratio * ratio)
    size = np.where(is_near, 0, np.log(larger)) + 0.5 * np.log1p(excess)
    return Complex(np.where(isinf(z), math.inf, size), angle(z))


def power(z: Complex, w: Complex) -> Complex:
    """`z ** w`: by multiplying for a small whole constant, and otherwise as `exp(w * log(z))`."""
    exponent = w.real.literal if w.imag.literal == 0 else None
    if exponent is not None and 0 < abs(exponent) < 100 and exponent % 1 == 0:
        result = _whole_power(z, int(abs(exponent)))
        if exponent < 0:
            result = divide(Complex(*(z.real.coerce(part, z.real.dtype) for part in (1, 0))), result)
    else:
        result = exp(multiply(w, log(z)))
    of_zero = np.where(w.real > 0, 0, w.real * math.nan)
    return _where(_is_zero(w), Complex(1, 0), _where(_is_zero(z), Complex(of_zero, of_zero), result))


def _whole_power(z: Complex, exponent: int) -> Complex:
    if exponent == 1:
        return z
    even = _whole_power(square(z), exponent // 2)
    return multiply(z, even) if exponent % 2 else even


def _hyperbolic(x: Any, factor: Any, is_odd: bool) -> Any:
    """sinh(x) or cosh(x), times a sine or a cosine. The product can be finite where its factor is not."""
    half = np.exp(abs(x) / 2)
    far = (np.copysign(half, x) if is_odd else half) * (0.5 * factor) * half
    near = (np.sinh(x) if is_odd else np.cosh(x)) * factor
    product = np.where(abs(x) > 80, far, near)
    zero = np.copysign(1, x) * factor if is_odd else factor
    product = np.where(factor == 0, zero, product)
    return np.where((x == 0) & np.isnan(factor), 0, product) if is_odd else product


def _infinite_for(z: Complex, part: Any) -> Any:
    """An infinite modulus stays infinite, though its direction be unknown."""
    return np.where(np.isinf(z.real) & ~np.isfinite(z.imag), math.inf, part)


def sinh(z: Complex) -> Complex:
    """`sinh x cos y + i cosh x sin y`."""
    real = _hyperbolic(z.real, np.cos(z.imag), is_odd=True)
    return Complex(_infinite_for(z, real), _hyperbolic(z.real, np.sin(z.imag), is_odd=False))


def cosh(z: Complex) -> Complex:
    """`cosh x cos y + i sinh x sin y`."""
    real = _hyperbolic(z.real, np.cos(z.imag), is_odd=False)
    return Complex(_infinite_for(z, real), _hyperbolic(z.real, np.sin(z.imag), is_odd=True))


def tanh(z: Complex) -> Complex:
    """(sinh x cosh x + i sin y cos y) / (sinh² x + cos² y), in terms of exp(-2|x|), which cannot overflow."""
    decay, rise = np.exp(-2 * abs(z.real)), -np.expm1(-2 * abs(z.real))
    y = np.where(np.isinf(z.real) & ~np.isfinite(z.imag), np.copysign(0, z.imag), z.imag)
    weighted = 4 * decay * np.cos(y)
    below = rise * rise + weighted * np.cos(y)
    real = np.where(z.real == 0, z.real, np.copysign(rise * (1 + decay) / below, z.real))
    return Complex(real, np.where(y == 0, y, weighted * np.sin(y) / below))


def sech_squared(z: Complex) -> Complex:
    """The derivative of `tanh`."""
    return reciprocal(square(cosh(z)))


def sin(z: Complex) -> Complex:
    """`i sinh(-iz)`."""
    return _times_i(sinh(_times_minus_i(z)))


def cos(z: Complex) -> Complex:
    """`cosh(iz)`."""
    return cosh(_times_i(z))


def tan(z: Complex) -> Complex:
    """`-i tanh(iz)`."""
    return _times_minus_i(tanh(_times_i(z)))
