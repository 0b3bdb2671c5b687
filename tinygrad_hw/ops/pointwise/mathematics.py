"""The less common elementwise functions. Those with no form for the compiler run in NumPy."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ...core.dispatch import OPS, op, op_in_two_orders
from ...core.dtypes import is_complex, is_inexact
from ...core.graph import state
from ...core.primitive import Domain
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray
from .elementwise import ANY, POSITIVE, scale, select, sqrt, where, zero_gradient
from .ufuncs import declare_ufunc

_HUGE = 1e9  # Beyond this, x * x + 1 rounds to x * x.
_LN2 = math.log(2)


def _cosh_form(x: Any) -> Any:
    root = np.exp(0.5 * abs(x))  # exp(x) overflows before its half does.
    return 0.5 * root * root + 0.5 / (root * root)


def _sinh_form(x: Any) -> Any:
    grown = np.expm1(abs(x))
    return np.copysign(np.where(abs(x) < 20, 0.5 * (grown + grown / (grown + 1)), _cosh_form(x)), x)


def _arcsinh_form(x: Any) -> Any:
    near = np.log1p(abs(x) + x * x / (1 + np.sqrt(1 + x * x)))
    return np.copysign(np.where(abs(x) > _HUGE, np.log(abs(x)) + _LN2, near), x)


def _arccosh_form(x: Any) -> Any:
    return np.where(x > _HUGE, np.log(x) + _LN2, np.log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1)))


def _hypot_form(x: Any, y: Any) -> Any:
    larger, smaller = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    length = np.where(larger == 0, 0, larger * np.sqrt(1 + np.square(smaller / larger)))
    return np.where((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, length)


def _logaddexp_form(x: Any, y: Any) -> Any:
    return np.maximum(x, y) + np.where(x == y, _LN2, np.log1p(np.exp(-abs(x - y))))


def _rint_form(x: Any) -> Any:
    rounder = 2.0 ** np.finfo(x.dtype).nmant  # Floats from here up have no fraction.
    return np.where(abs(x) < rounder, np.copysign(abs(x) + rounder - rounder, x), x)


def _cosine_of_arcsin(x: Any) -> Any:
    return np.sqrt((1 - x) * (1 + x))


def _cosh_of_arcsinh(x: Any) -> Any:
    return np.sqrt(1 + x * x) if is_complex(x.dtype) else np.hypot(x, 1)


def _complex_logaddexp(x: Any, y: Any) -> Tensor:
    is_less = np.real(x) < np.real(y)
    larger, smaller = where(is_less, y, x), where(is_less, x, y)
    return larger + (smaller - where(larger.isinf(), 0, larger)).exp().log1p()


def _over_length(side: Any, length: Any) -> Any:
    """0 at the origin."""
    return side / np.where(length == 0, 1, length)


def _turn(g: Any, side: Any, other: Any) -> Any:
    length = np.hypot(side, other)
    return scale(g, _over_length(_over_length(side, length), length))


def _share_of_sum(g: Any, mine: Any, other: Any) -> Any:
    gap = select((mine == other) & (abs(mine) == math.inf), 0, other - mine)  # Equal infinities tie.
    return scale(g, 1 / (1 + np.exp(gap)))


_UNIT, _MODEST = Domain(-1, 1), Domain(-10, 10)

tan = declare_ufunc(
    np.tan,
    lambda g, out, x: scale(g, 1 + out * out),
    lambda x: np.sin(x) / np.cos(x),
    holomorphic=True,
    domain=Domain(-1.5, 1.5),
    doc="The tangent of each angle, given in radians.",
)
arcsin = declare_ufunc(
    np.arcsin,
    lambda g, out, x: scale(g, 1 / _cosine_of_arcsin(x)),
    holomorphic=True,
    domain=_UNIT,
    doc="The inverse sine of each element, from -pi/2 to pi/2.",
)
arccos = declare_ufunc(
    np.arccos,
    lambda g, out, x: scale(g, -1 / _cosine_of_arcsin(x)),
    holomorphic=True,
    domain=_UNIT,
    doc="The inverse cosine of each element, from 0 to pi.",
)
arctan = declare_ufunc(
    np.arctan,
    lambda g, out, x: scale(g, 1 / (1 + x * x)),
    holomorphic=True,
    doc="The inverse tangent of each element, from -pi/2 to pi/2.",
)
arctan2 = declare_ufunc(
    np.arctan2,
    [lambda g, out, y, x: _turn(g, x, y), lambda g, out, y, x: -_turn(g, y, x)],
    domain=[POSITIVE, Domain()],
    doc="The angle whose tangent is `x / y`, in the quadrant of their signs: from -pi to pi.",
)
sinh = declare_ufunc(
    np.sinh,
    lambda g, out, x: scale(g, np.cosh(x)),
    _sinh_form,
    holomorphic=True,
    domain=_MODEST,
    doc="The hyperbolic sine of each element.",
)
cosh = declare_ufunc(
    np.cosh,
    lambda g, out, x: scale(g, np.sinh(x)),
    _cosh_form,
    holomorphic=True,
    domain=_MODEST,
    doc="The hyperbolic cosine of each element.",
)
arcsinh = declare_ufunc(
    np.arcsinh,
    lambda g, out, x: scale(g, 1 / _cosh_of_arcsinh(x)),
    _arcsinh_form,
    holomorphic=True,
    doc="The inverse of `sinh`.",
)
arccosh = declare_ufunc(
    np.arccosh,
    lambda g, out, x: scale(g, 1 / (np.sqrt(x - 1) * np.sqrt(x + 1))),
    _arccosh_form,
    holomorphic=True,
    domain=Domain(low=1),
    doc="The inverse of `cosh`, for elements from 1 up.",
)
arctanh = declare_ufunc(
    np.arctanh,
    lambda g, out, x: scale(g, 1 / ((1 - x) * (1 + x))),
    lambda x: np.copysign(0.5 * np.log1p(2 * abs(x) / (1 - abs(x))), x),
    holomorphic=True,
    domain=_UNIT,
    doc="The inverse of `tanh`, for elements between -1 and 1.",
)
deg2rad = declare_ufunc(
    np.deg2rad,
    lambda g, out, x: g * math.radians(1),
    lambda x: x * math.radians(1),
    doc="Degrees as radians.",
)
rad2deg = declare_ufunc(
    np.rad2deg,
    lambda g, out, x: g * math.degrees(1),
    lambda x: x * math.degrees(1),
    doc="Radians as degrees.",
)

exp2 = declare_ufunc(
    np.exp2,
    lambda g, out, x: scale(g, out * _LN2),
    lambda x: 2**x,
    holomorphic=True,
    domain=_MODEST,
    doc="`2 ** x` for each element.",
)
cbrt = declare_ufunc(
    np.cbrt,
    lambda g, out, x: scale(g, 1 / (3 * out * out)),
    domain=POSITIVE,
    doc="The cube root of each element.",
)
hypot = declare_ufunc(
    np.hypot,
    [
        lambda g, out, x, y: scale(g, _over_length(x, out)),
        lambda g, out, x, y: scale(g, _over_length(y, out)),
    ],
    _hypot_form,
    doc="`sqrt(x * x + y * y)`, without overflow on the way.",
)
logaddexp = declare_ufunc(
    np.logaddexp,
    [lambda g, out, x, y: _share_of_sum(g, x, y), lambda g, out, x, y: _share_of_sum(g, y, x)],
    _logaddexp_form,
    complex_form=_complex_logaddexp,
    doc="`log(exp(x) + exp(y))`, without overflow or underflow.",
)
copysign = declare_ufunc(
    np.copysign,
    [lambda g, out, x, y: g * np.sign(x) * np.sign(out), None],
    exact=True,
    doc="The size of `x` with the sign of `y`.",
)
fmod = declare_ufunc(
    np.fmod,
    [lambda g, out, x, y: g, lambda g, out, x, y: scale(g, np.rint((out - x) / y))],
    exact=True,
    domain=[Domain(), POSITIVE],
    doc="The remainder of `x / y` that has the sign of `x`.",
)
rint = declare_ufunc(
    np.rint,
    zero_gradient,
    _rint_form,
    exact=True,
    takes_complex=True,
    doc="Round to whole numbers, with halves to the even one. The gradient is 0.",
)
trunc = declare_ufunc(
    np.trunc,
    zero_gradient,
    lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
    exact=True,
    doc="Round each element towards 0. The gradient is 0.",
)
logical_xor = declare_ufunc(
    np.logical_xor,
    None,
    lambda x, y: (x != 0) != (y != 0),
    takes_complex=True,
    domain=ANY,
    doc="True where exactly one element is not zero.",
)


def _round_whole(x: Tensor, unit: int) -> Tensor:
    """To a multiple of `unit`, without passing through floats, which hold fewer digits."""
    wide = x if x.dtype == np.uint64 else x.astype(np.int64)
    if unit > np.iinfo(wide.dtype).max:
        return x * False
    count, rest = wide // unit, wide % unit
    goes_up = (rest > unit // 2) | ((rest == unit // 2) & (count % 2 == 1))
    return ((count + goes_up) * unit).astype(x.dtype)


@op
def round(x: TensorLike, decimals: int = 0) -> Tensor:
    """Round to a number of decimal places, which may be negative. Halves go to the even neighbour."""
    x = asarray(x)
    unit = 10 ** abs(operator.index(decimals))
    if not is_inexact(x.dtype):
        return _round_whole(x, unit) if decimals < 0 else x.copy()
    if decimals < 0:
        return rint(x / float(unit)) * float(unit)
    return rint(x * float(unit)) / float(unit)


@op
def rsqrt(x: TensorLike) -> Tensor:
    """`1 / sqrt(x)` for each element."""
    return 1 / sqrt(x)


@op
def sinc(x: TensorLike) -> Tensor:
    """`sin(pi x) / (pi x)`. Near 0 it is a series, since the quotient's derivatives cancel there."""
    angle = math.pi * as_floats(x)
    is_small = abs(angle) < 1
    square = where(is_small, angle, 0).square()
    divisor = where(is_small, 1, angle)
    series: Any = 1
    for n in range(20, 0, -2):
        series = 1 - series * square / (n * (n + 1))
    return where(is_small, series, divisor.sin() / divisor)


@op
def lerp(start: TensorLike, end: TensorLike, weight: TensorLike) -> Tensor:
    """`start + (end - start) * weight`, measured from the nearer end, so that both ends are exact."""
    start = as_floats(start)
    span = end - start
    if isinstance(weight, int | float) and not isinstance(weight, Tensor):
        if state.trace is not None and state.trace.for_any_size:  # The weight may follow a size.
            share = asarray(weight, np.float64)
            done, left = share.astype(span.dtype), (1 - share).astype(span.dtype)
            return where(share < 0.5, start + span * done, end - span * left)
        return start + span * weight if weight < 0.5 else end - span * (1 - weight)
    share = weight if isinstance(weight, Tensor) else asarray(weight)
    return where(share.real < 0.5, start + span * share, end - span * (1 - share))


@op_in_two_orders(1, flag_is_numpys=True)
def nan_to_num(
    x: TensorLike,
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    copy: bool = True,
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the largest finite numbers.

    With `copy=False`, it writes to `x`.
    """
    x = asarray(x)
    if not copy:
        return x.copy_(nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf))
    if not is_inexact(x.dtype):
        return x.copy()
    if x.is_complex():
        parts = (nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (x.real, x.imag))
        return asarray(OPS["complex"](*parts))
    largest = float(np.finfo(x.dtype).max)
    finite = where(x == math.inf, largest if posinf is None else posinf, x)
    finite = where(x == -math.inf, -largest if neginf is None else neginf, finite)
    return where(x.isnan(), 0.0 if nan is None else nan, finite)


@op
def isclose(
    x: TensorLike, y: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """For each element, whether `abs(x - y) <= atol + rtol * abs(y)`. Equal infinities are close."""
    x, y = as_floats(x), as_floats(y)
    finite = where(y.isfinite(), y, 0)
    near = (abs(x - finite) <= atol + rtol * abs(finite)) & y.isfinite()
    return near | (x == y) | (x.isnan() & y.isnan() & equal_nan)


@op
def allclose(
    x: TensorLike, y: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds for every element, as a Python boolean."""
    return bool(isclose(x, y, rtol, atol, equal_nan).all())


@op
def array_equal(x: TensorLike, y: TensorLike, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal, as a Python boolean."""
    x, y = asarray(x), asarray(y)
    return x.shape == y.shape and bool(((x == y) | ((x != x) & (y != y) & equal_nan)).all())
