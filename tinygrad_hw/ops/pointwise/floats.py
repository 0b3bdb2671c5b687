"""Elementwise functions about floats themselves: their signs, fractions and exponents, and NaN."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.dispatch import op, register
from ...core.dtypes import NUMBERS, is_boolean, is_inexact
from ...core.primitive import Domain, primitive
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray, zeros
from .elementwise import floor_divide, maximum, minimum, power, remainder, where
from .mathematics import copysign, deg2rad, hypot, logaddexp, rad2deg, round, trunc
from .ufuncs import declare_ufunc


class Frexp(NamedTuple):
    """What `frexp` returns."""

    mantissa: Tensor
    exponent: Tensor


def _operands(*given: TensorLike) -> list[Any]:
    """A Python number stays one, so that it widens no dtype."""
    return [x if type(x) in NUMBERS else asarray(x) for x in given]


def _floats(*given: TensorLike) -> list[Tensor]:
    """In the float dtype that a function such as `hypot` would give."""
    operands = _operands(*given)
    small = [zeros((), dtype=x.dtype) if np.ndim(x) else x for x in operands]
    dtype = hypot(small[0], small[-1]).dtype
    return [asarray(x, dtype) for x in operands]


@op
def fmax(x: TensorLike, y: TensorLike) -> Tensor:
    """`maximum`, but where one element is NaN it gives the other."""
    x, y = _operands(x, y)
    return where(y != y, x, where(x != x, y, maximum(x, y)))


@op
def fmin(x: TensorLike, y: TensorLike) -> Tensor:
    """`minimum`, but where one element is NaN it gives the other."""
    x, y = _operands(x, y)
    return where(y != y, x, where(x != x, y, minimum(x, y)))


@op
def positive(x: TensorLike) -> Tensor:
    """`+x`, which is a copy."""
    x = asarray(x)
    if is_boolean(x.dtype):
        raise TypeError("positive takes numbers, not booleans; use .copy()")
    return x.copy()


@op
def fabs(x: TensorLike) -> Tensor:
    """The absolute value of each element, as a float."""
    return abs(_floats(x)[0])


@op
def signbit(x: TensorLike) -> Tensor:
    """True where the sign is negative, as it is for -0.0."""
    return copysign(1, as_floats(x)) < 0


@op
def isposinf(x: TensorLike) -> Tensor:
    """True where the element is positive infinity."""
    return as_floats(x) == math.inf


@op
def isneginf(x: TensorLike) -> Tensor:
    """True where the element is negative infinity."""
    return as_floats(x) == -math.inf


@op
def heaviside(x: TensorLike, values: TensorLike) -> Tensor:
    """0 where `x` is negative, 1 where it is positive, and `values` where it is 0. NaN stays NaN."""
    x, values = _floats(x, values)
    return where(x == 0, values, x.sign().clip(0))


@op
def frac(x: TensorLike) -> Tensor:
    """What `trunc` takes off each element: its fractional part, with its sign."""
    x = as_floats(x)
    return x - trunc(x)


@op
def modf(x: TensorLike) -> tuple[Tensor, Tensor]:
    """The fractional and the whole part of each element. An infinity has no fraction."""
    x = as_floats(x)
    return where(x.isinf(), 0, frac(x)), trunc(x)


@op
def divmod(x: TensorLike, y: TensorLike) -> tuple[Tensor, Tensor]:
    """`(x // y, x % y)`."""
    return floor_divide(x, y), remainder(x, y)


@op
def float_power(x: TensorLike, y: TensorLike) -> Tensor:
    """`x ** y`, computed in double precision."""
    x, y = asarray(x), asarray(y)
    dtype = np.result_type(x.dtype, y.dtype, np.float64)
    return power(asarray(x, dtype), asarray(y, dtype))


@op
def logaddexp2(x: TensorLike, y: TensorLike) -> Tensor:
    """`log2(2 ** x + 2 ** y)`, without overflow or underflow."""
    x, y = _floats(x, y)
    return logaddexp(x * math.log(2), y * math.log(2)) / math.log(2)


@op
def ldexp(x: TensorLike, exponent: TensorLike) -> Tensor:
    """`x * 2 ** exponent`."""
    x, exponent = as_floats(x), asarray(exponent)
    if is_inexact(exponent.dtype):
        return x * 2**exponent
    # In three steps, since the power itself may overflow where the product does not.
    exponent = exponent.astype(np.int64).clip(-2400, 2400)
    third = exponent // 3
    wide = asarray(x, np.promote_types(x.dtype, np.float64))
    for part in (third, third, exponent - 2 * third):
        wide = wide * 2.0**part
    return asarray(wide, x.dtype)


@primitive(elementwise=True)
def exponent_p(x: Any) -> Any:
    """The exponent that `frexp` gives."""
    return np.frexp(x)[1]


@op
def frexp(x: TensorLike) -> Frexp:
    """Each element as `mantissa * 2 ** exponent`, with a mantissa whose size is from 0.5 up to 1."""
    x = as_floats(x)
    exponent = exponent_p(x)
    return Frexp(ldexp(x, -exponent), exponent)


nextafter = declare_ufunc(
    np.nextafter,
    [lambda g, out, x, y: g, None],
    domain=[Domain(), Domain()],
    doc="The float next to `x` in the direction of `y`.",
)

fix = register(trunc, "fix")
around = register(round, "around")
degrees = register(rad2deg, "degrees")
radians = register(deg2rad, "radians")
