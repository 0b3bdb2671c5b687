"""Operations on each element, with broadcasting."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.dispatch import OPS, composed, op, register
from ..core.graph import state
from ..core.primitive import NUMBERS, Domain, primitive
from ..core.tensor import Tensor, TensorLike, compacted
from . import approximations, quick
from .creation import asarray
from .ufuncs import declare_ufunc

POSITIVE = Domain(low=0)
ANY = Domain(kinds="fib")
NUMERIC = Domain(kinds="fi")
BITS = Domain(kinds="ib")


def zero_slope(g: Any, out: Any, x: Any) -> Any:
    """A step's rule. Its gradient is like any other: backward still runs through it."""
    return np.zeros_like(g)


def _scale_form(g: Any, slope: Any) -> Any:
    return np.where((g == 0) | (slope == 0), 0, g * slope)


@primitive([lambda g, out, a, b: scale(g, b), lambda g, out, a, b: scale(g, a)], scalar=_scale_form)
def _scale(g: Any, slope: Any) -> Any:
    """A product in which 0 times anything is 0, so that a branch not taken leaks no NaN into gradients."""
    return scale(g, slope)


def scale(g: Any, slope: Any) -> Any:
    """An upstream gradient times a slope that may be infinite or NaN."""
    if type(slope) in NUMBERS and slope and math.isfinite(slope):
        return g * slope
    if isinstance(g, Tensor) or isinstance(slope, Tensor):
        return _scale(g, slope)
    product = np.multiply(g, slope)
    flat = product.ravel("K") if product.ndim > 1 else product
    # The quickest test for NaN is `argmax`, which picks it.
    return _scale_form(g, slope) if flat.size and math.isnan(flat.item(flat.argmax())) else product


def inverse(x: Any) -> Any:
    return math.inf if type(x) in NUMBERS and x == 0 else 1 / x


def _share(g: Any, mine: Any, other: Any) -> Any:
    """The gradient for the operand of `maximum` that is `mine`. A tie shares it equally."""
    return select(mine < other, 0, select(mine == other, g * 0.5, g))


def _exponent_gradient(g: Any, out: Any, x: Any, y: Any) -> Any:
    """At `0 ** 0` it is 0, the limit from the side where the power is finite."""
    base = x if type(x) in NUMBERS or x.dtype == out.dtype else x.astype(out.dtype)
    return scale(g, select((base == 0) & (y == 0), 0, scale(out, np.log(base))))


def _power_form(x: Any, y: Any) -> Any:
    exponent = y.literal
    if exponent == 0.5:
        return np.sqrt(x)
    if exponent in (-2, -1, 0, 1, 2, 3, 4) and (exponent >= 0 or x.dtype.kind == "f"):
        product = math.prod([x] * abs(int(exponent)))
        return product if exponent >= 0 else 1 / product
    return np.power(x, y)


add = declare_ufunc(np.add, [lambda g, out, x, y: g] * 2, domain=ANY)
difference = declare_ufunc(np.subtract, [lambda g, out, x, y: g, lambda g, out, x, y: -g], domain=NUMERIC)
multiply = declare_ufunc(
    np.multiply, [lambda g, out, x, y: scale(g, y), lambda g, out, x, y: scale(g, x)], domain=ANY
)
divide = declare_ufunc(
    np.divide,
    [lambda g, out, x, y: scale(g, inverse(y)), lambda g, out, x, y: -scale(g, out / y)],
    domain=[NUMERIC, POSITIVE],
)
_power = declare_ufunc(
    np.power,
    [
        lambda g, out, x, y: scale(g, scale(x ** (y - 1), y)),
        _exponent_gradient,
    ],
    _power_form,
    domain=[POSITIVE, Domain(-3, 3)],
)


@register
def power(x: Any, y: Any) -> Tensor:
    """`x ** y`."""
    # NumPy's power of a negative number takes as long as a hundred products.
    is_small_power = type(y) in NUMBERS and y in (3, 4) and state.trace is None
    if is_small_power and isinstance(x, Tensor) and x.numel() >= quick.MANY and x.dtype.kind == "f":
        return _repeated_product(x, int(y))
    return _power(x, y)


def _product_of(x: Tensor, count: int) -> Tensor:
    return square(x) * x if count == 3 else square(square(x))


_product_of.__name__ = "power"  # As a drawing shows it.
_repeated_product = composed(_product_of)

floor_divide = declare_ufunc(np.floor_divide, domain=NUMERIC)
remainder = declare_ufunc(
    np.remainder,
    [lambda g, out, x, y: g, lambda g, out, x, y: -scale(g, x // y)],
    domain=[NUMERIC, Domain(low=0, kinds="fi")],
)
maximum = declare_ufunc(
    np.maximum, [lambda g, out, x, y: _share(g, x, y), lambda g, out, x, y: _share(g, y, x)], domain=ANY
)
minimum = declare_ufunc(
    np.minimum, [lambda g, out, x, y: _share(g, y, x), lambda g, out, x, y: _share(g, x, y)], domain=ANY
)

negative = declare_ufunc(np.negative, lambda g, out, x: -g, domain=NUMERIC)
absolute = declare_ufunc(np.absolute, lambda g, out, x: scale(g, np.sign(x)), domain=ANY)
reciprocal = declare_ufunc(np.reciprocal, lambda g, out, x: -scale(g, out * out), domain=POSITIVE)
square = declare_ufunc(np.square, lambda g, out, x: scale(g, 2 * x), lambda x: x * x, domain=NUMERIC)
sqrt = declare_ufunc(np.sqrt, lambda g, out, x: scale(g, 0.5 / out), domain=POSITIVE)
exp = declare_ufunc(np.exp, lambda g, out, x: scale(g, out), approximations.exp, domain=Domain(-20, 20))
expm1 = declare_ufunc(
    np.expm1, lambda g, out, x: scale(g, np.exp(x)), approximations.expm1, domain=Domain(-20, 20)
)
natural_log = declare_ufunc(np.log, lambda g, out, x: scale(g, 1 / x), approximations.log, domain=POSITIVE)
binary_log = declare_ufunc(
    np.log2, lambda g, out, x: scale(g, 1 / math.log(2) / x), approximations.log2, domain=POSITIVE
)
decimal_log = declare_ufunc(
    np.log10,
    lambda g, out, x: scale(g, 1 / math.log(10) / x),
    lambda x: np.log(x) / math.log(10),
    domain=POSITIVE,
)
log1p = declare_ufunc(
    np.log1p, lambda g, out, x: scale(g, 1 / (1 + x)), approximations.log1p, domain=Domain(low=-1)
)
sin = declare_ufunc(np.sin, lambda g, out, x: scale(g, np.cos(x)))
cos = declare_ufunc(np.cos, lambda g, out, x: -scale(g, np.sin(x)))


def bell(size: Any) -> Any:
    """`sigmoid(size) * sigmoid(-size)` on the compiler's registers, for a size that is not negative."""
    small = np.exp(-size)
    return small / np.square(1 + small)


@primitive(lambda g, out, x: scale(g, -2 * np.tanh(x) * out), scalar=lambda x: 4 * bell(2 * abs(x)))
def sech_squared(x: Any) -> Any:
    """The derivative of tanh. In the tails, `1 - tanh(x) ** 2` would be all rounding error."""
    return 1 / np.square(np.cosh(x))


tanh = declare_ufunc(np.tanh, lambda g, out, x: scale(g, sech_squared.apply(x)), approximations.tanh)


sign = declare_ufunc(np.sign, zero_slope, domain=NUMERIC)
floor, ceil = (declare_ufunc(step, zero_slope) for step in (np.floor, np.ceil))

equal, not_equal, less, less_equal, greater, greater_equal = (
    declare_ufunc(test, domain=ANY)
    for test in (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
)
logical_and = declare_ufunc(np.logical_and, None, lambda x, y: (x != 0) & (y != 0), domain=ANY)
logical_or = declare_ufunc(np.logical_or, None, lambda x, y: (x != 0) | (y != 0), domain=ANY)
logical_not = declare_ufunc(np.logical_not, None, lambda x: x == 0, domain=ANY)
bitwise_and, bitwise_or, bitwise_xor, invert = (
    declare_ufunc(gate, domain=BITS) for gate in (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert)
)
isnan = declare_ufunc(np.isnan, None, lambda x: x != x)
isinf = declare_ufunc(np.isinf, None, lambda x: abs(x) == math.inf)
isfinite = declare_ufunc(np.isfinite, None, lambda x: abs(x) < math.inf)


def as_precise_as(x: Any, result: Any) -> Any:
    """SciPy has no loops for float16, and would widen it."""
    return result.astype(np.float16) if getattr(x, "dtype", None) == np.float16 else result


def _gaussian(g: Any, x: Any) -> Any:
    return scale(g, 2 / math.sqrt(math.pi) * np.exp(-x * x))


@register
@primitive(lambda g, out, x: _gaussian(g, x), scalar=approximations.erf)
def erf(x: Any) -> Any:
    from scipy import special

    return as_precise_as(x, special.erf(x))


@register
@primitive(lambda g, out, x: -_gaussian(g, x), scalar=approximations.erfc)
def erfc(x: Any) -> Any:
    from scipy import special

    return as_precise_as(x, special.erfc(x))


@primitive(
    [None, lambda g, out, c, x, y: select(c, g, 0), lambda g, out, c, x, y: select(c, 0, g)],
    scalar=np.where,
    domain=[Domain(kinds="b"), ANY, ANY],
)
def _where(condition: Any, x: Any, y: Any) -> Any:
    return quick.where(condition, x, y)


def select(condition: Any, x: Any, y: Any) -> Any:
    """`np.where` for rules and composed primitives, which is faster on arrays."""
    on_tensors = isinstance(condition, Tensor) or isinstance(x, Tensor) or isinstance(y, Tensor)
    return (_where if on_tensors else quick.where)(condition, x, y)


@register
def where(condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere. The side not taken leaks no NaN into gradients."""
    if x is None and y is None:
        return OPS["nonzero"](condition)  # type: ignore[no-any-return]
    return _where(condition, x, y)


@primitive(
    lambda g, out, x, dtype: g,
    scalar=lambda x, dtype: x.astype(dtype),
    domain=ANY,
    example=lambda draw: draw.call(draw.array(), dtype=np.dtype(draw.choice("f8", "f4", "i8", "i4", "?"))),
)
def cast(x: Any, *, dtype: np.dtype[Any]) -> Any:
    return np.asarray(x).astype(dtype)


@register
def astype(x: TensorLike, dtype: DTypeLike) -> Tensor:
    if np.dtype(dtype).kind not in "fiub":
        raise TypeError(f"a tensor holds floats, integers or booleans, not {np.dtype(dtype)}")
    return cast(x, dtype=np.dtype(dtype))


@primitive(lambda g, out, x: g, scalar=lambda x: x, domain=ANY)
def _copy(x: Any) -> Any:
    return x


@register
def copy(x: TensorLike) -> Tensor:
    """A tensor of its own, with the same value and history. Data moves only to free a slice's base."""
    return compacted(_copy(x))


@op
def clip(x: TensorLike, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    above = copy(x) if min is None else maximum(x, min)
    return above if max is None else minimum(above, max)


@op
def masked_fill(x: TensorLike, mask: TensorLike, value: TensorLike) -> Tensor:
    """`x`, with `value` where the mask holds. It keeps the dtype of `x`."""
    x = asarray(x)
    if x.dtype.kind != "f":  # Or a float value would take the other elements through floats.
        value = asarray(value, x.dtype)
    filled = where(mask, value, x)
    return filled if filled.dtype == x.dtype else filled.astype(x.dtype)
