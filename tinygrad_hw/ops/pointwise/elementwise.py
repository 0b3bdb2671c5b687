"""Operations on each element, with broadcasting."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import OPS, composed, op, register
from ...core.dtypes import NUMBERS, is_boolean, is_complex, is_floating, is_inexact, is_numeric
from ...core.graph import state
from ...core.kernels import LARGE, compiled, fused
from ...core.primitive import Domain, fused_op, primitive
from ...core.tensor import Tensor, TensorLike, compacted
from .. import quick
from ..creation import asarray
from . import approximations
from .ufuncs import Ufunc, declare_ufunc, register_unary, ufunc_primitive

POSITIVE: Domain = Domain(low=0)
ANY: Domain = Domain(kinds="fib")
NUMERIC: Domain = Domain(kinds="fi")
BITS: Domain = Domain(kinds="ib")


def zero_gradient(g: Any, out: Any, x: Any) -> Any:
    """A step's rule. Its gradient is like any other: backward still runs through it."""
    return np.zeros_like(g)


def _scale_form(g: Any, derivative: Any) -> Any:
    return np.where((g == 0) | (derivative == 0), 0, g * derivative)


@primitive(
    [lambda g, out, a, b: scale(g, b), lambda g, out, a, b: scale(g, a)],
    scalar=_scale_form,
    exact=True,
    holomorphic=True,
)
def scale_p(g: Any, derivative: Any) -> Any:
    """A product in which 0 times anything is 0, so that a branch not taken leaks no NaN into gradients."""
    return scale(g, derivative)


def scale(g: Any, derivative: Any) -> Any:
    """An upstream gradient times a derivative that may be infinite or NaN."""
    if type(derivative) in NUMBERS and derivative and cmath.isfinite(derivative):
        return g * derivative
    if isinstance(g, Tensor) or isinstance(derivative, Tensor):
        return scale_p(g, derivative)
    is_large = type(derivative) is np.ndarray and derivative.size >= LARGE
    if is_large and (product := compiled(scale_p, (g, derivative), {})) is not None:
        return product
    product = np.multiply(g, derivative)
    flat = product.ravel("K") if product.ndim > 1 else product
    # The quickest test for NaN is `argmax`, which picks it.
    return _scale_form(g, derivative) if flat.size and cmath.isnan(flat.item(flat.argmax())) else product


def inverse(x: Any) -> Any:
    """`1 / x`, for rules. A Python 0 gives infinity, as an array's would."""
    return math.inf if type(x) in NUMBERS and x == 0 else 1 / x


def _share(g: Any, mine: Any, other: Any) -> Any:
    """The gradient for the operand of `maximum` that is `mine`. A tie shares it equally."""
    return select(mine < other, 0, select(mine == other, g * 0.5, g))


def _exponent_gradient(g: Any, out: Any, x: Any, y: Any) -> Any:
    """At `0 ** 0` it is 0, the limit from the side where the power is finite."""
    if type(x) in NUMBERS:
        base = complex(x) if is_complex(out.dtype) else x
    else:
        base = x if x.dtype == out.dtype else x.astype(out.dtype)
    return scale(g, select((base == 0) & (y == 0), 0, scale(out, np.log(base))))


def _power_form(x: Any, y: Any) -> Any:
    exponent = y.literal
    if exponent == 0.5:
        return np.sqrt(x)
    if exponent in (-2, -1, 0, 1, 2, 3, 4) and (exponent >= 0 or is_floating(x.dtype)):
        product = math.prod([x] * abs(int(exponent)))
        return product if exponent >= 0 else 1 / product
    return np.power(x, y)


add: Ufunc = declare_ufunc(
    np.add,
    [lambda g, out, x, y: g] * 2,
    exact=True,
    takes_complex=True,
    domain=ANY,
    doc="`x + y` for each element.",
)
difference: Ufunc = ufunc_primitive(
    np.subtract,
    [lambda g, out, x, y: g, lambda g, out, x, y: -g],
    exact=True,
    takes_complex=True,
    domain=NUMERIC,
)
multiply = declare_ufunc(
    np.multiply,
    [lambda g, out, x, y: scale(g, y), lambda g, out, x, y: scale(g, x)],
    exact=True,
    holomorphic=True,
    domain=ANY,
    doc="`x * y` for each element.",
)
divide = declare_ufunc(
    np.divide,
    [lambda g, out, x, y: scale(g, inverse(y)), lambda g, out, x, y: -scale(g, out / y)],
    exact=True,
    holomorphic=True,
    domain=[NUMERIC, POSITIVE],
    doc="`x / y` for each element.",
)
power_p = ufunc_primitive(
    np.power,
    [
        lambda g, out, x, y: scale(g, scale(x ** (y - 1), y)),
        _exponent_gradient,
    ],
    _power_form,
    holomorphic=True,
    domain=[POSITIVE, Domain(-3, 3)],
)


@register
def power(x: Any, y: Any) -> Tensor:
    """`x ** y` for each element, with broadcasting."""
    # NumPy's power of a negative number takes as long as a hundred products.
    is_small_power = type(y) in NUMBERS and y in (3, 4) and state.trace is None
    if is_small_power and isinstance(x, Tensor) and x.numel() >= quick.MANY and is_floating(x.dtype):
        return _repeated_product(x, int(y))
    return power_p(x, y)


def _product_of(x: Tensor, count: int) -> Tensor:
    return square(x) * x if count == 3 else square(square(x))


_product_of.__name__ = "power"  # As a drawing shows it.
_repeated_product = composed(_product_of)

floor_divide = declare_ufunc(np.floor_divide, exact=True, domain=NUMERIC, doc="`x // y` for each element.")
remainder = declare_ufunc(
    np.remainder,
    [lambda g, out, x, y: g, lambda g, out, x, y: -scale(g, x // y)],
    exact=True,
    domain=[NUMERIC, Domain(low=0, kinds="fi")],
    doc="`x % y` for each element. The result has the sign of `y`.",
)
maximum = declare_ufunc(
    np.maximum,
    [lambda g, out, x, y: _share(g, x, y), lambda g, out, x, y: _share(g, y, x)],
    exact=True,
    domain=ANY,
    doc="The larger of each pair of elements. A tie shares the gradient equally.",
)
minimum = declare_ufunc(
    np.minimum,
    [lambda g, out, x, y: _share(g, y, x), lambda g, out, x, y: _share(g, x, y)],
    exact=True,
    domain=ANY,
    doc="The smaller of each pair of elements. A tie shares the gradient equally.",
)

negative: Ufunc = declare_ufunc(
    np.negative,
    lambda g, out, x: -g,
    exact=True,
    takes_complex=True,
    domain=NUMERIC,
    doc="`-x` for each element.",
)
absolute = declare_ufunc(
    np.absolute,
    lambda g, out, x: scale(g, np.sign(x)),
    exact=True,
    takes_complex=True,
    domain=ANY,
    doc="The absolute value of each element. The gradient at 0 is 0.",
)
reciprocal = declare_ufunc(
    np.reciprocal,
    lambda g, out, x: -scale(g, out * out),
    exact=True,
    holomorphic=True,
    domain=POSITIVE,
    doc="`1 / x` for each element. As in NumPy, integers give integers.",
)
square = declare_ufunc(
    np.square,
    lambda g, out, x: scale(g, 2 * x),
    lambda x: x * x,
    exact=True,
    holomorphic=True,
    domain=NUMERIC,
    doc="`x * x` for each element.",
)


def squared_size(x: Tensor) -> Tensor:
    """`abs(x) ** 2`, without the kink of `abs`, which would hide the curvature at 0."""
    return square(x.real) + square(x.imag) if x.is_complex() else square(x)


sqrt = declare_ufunc(
    np.sqrt,
    lambda g, out, x: scale(g, 0.5 / out),
    exact=True,
    holomorphic=True,
    domain=POSITIVE,
    doc="The square root of each element.",
)
exp = declare_ufunc(
    np.exp,
    lambda g, out, x: scale(g, out),
    approximations.exp,
    holomorphic=True,
    domain=Domain(-20, 20),
    doc="""`e ** x` for each element.

    Args:
        x: Values of any shape.

    Returns:
        A tensor in the shape of `x`.

    Examples:
        >>> tg.exp(tg.tensor([0.0, 1.0])).round(3)
        tensor([1.   , 2.718], dtype=float64)
    """,
)
expm1 = declare_ufunc(
    np.expm1,
    lambda g, out, x: scale(g, np.exp(x)),
    approximations.expm1,
    holomorphic=True,
    domain=Domain(-20, 20),
    doc="`exp(x) - 1`, which stays accurate near 0.",
)
natural_log = ufunc_primitive(
    np.log, lambda g, out, x: scale(g, 1 / x), approximations.log, holomorphic=True, domain=POSITIVE
)
binary_log = ufunc_primitive(
    np.log2,
    lambda g, out, x: scale(g, 1 / math.log(2) / x),
    approximations.log2,
    holomorphic=True,
    domain=POSITIVE,
)
decimal_log = ufunc_primitive(
    np.log10,
    lambda g, out, x: scale(g, 1 / math.log(10) / x),
    lambda x: np.log(x) / math.log(10),
    holomorphic=True,
    domain=POSITIVE,
)
log1p = declare_ufunc(
    np.log1p,
    lambda g, out, x: scale(g, 1 / (1 + x)),
    approximations.log1p,
    holomorphic=True,
    domain=Domain(low=-1),
    doc="`log(1 + x)`, which stays accurate near 0.",
)
sin = declare_ufunc(
    np.sin,
    lambda g, out, x: scale(g, np.cos(x)),
    holomorphic=True,
    doc="The sine of each angle, given in radians.",
)
cos = declare_ufunc(
    np.cos,
    lambda g, out, x: -scale(g, np.sin(x)),
    holomorphic=True,
    doc="The cosine of each angle, given in radians.",
)


@primitive(
    lambda g, out, x: scale(g, -2 * np.tanh(x) * out), scalar=approximations.sech_squared, holomorphic=True
)
def sech_squared(x: Any) -> Any:
    """The derivative of tanh. In the tails, `1 - tanh(x) ** 2` would be all rounding error."""
    return 1 / np.square(np.cosh(x))


tanh = declare_ufunc(
    np.tanh,
    lambda g, out, x: scale(g, sech_squared.apply(x)),
    approximations.tanh,
    holomorphic=True,
    doc="The hyperbolic tangent of each element, between -1 and 1.",
)


def _direction(z: Tensor) -> Tensor:
    return where(z == 0, 0, z / where(z == 0, 1, abs(z)))


sign = declare_ufunc(
    np.sign,
    zero_gradient,
    complex_form=_direction,
    exact=True,
    domain=NUMERIC,
    doc="-1, 0 or 1, by the sign of each element, with a gradient of 0. A complex one gives `x / abs(x)`.",
)
floor = declare_ufunc(np.floor, zero_gradient, exact=True, doc="Round each element down. The gradient is 0.")
ceil = declare_ufunc(np.ceil, zero_gradient, exact=True, doc="Round each element up. The gradient is 0.")

equal = declare_ufunc(np.equal, takes_complex=True, domain=ANY, doc="`x == y` for each element.")
not_equal = declare_ufunc(np.not_equal, takes_complex=True, domain=ANY, doc="`x != y` for each element.")
less = declare_ufunc(np.less, domain=ANY, doc="`x < y` for each element.")
less_equal = declare_ufunc(np.less_equal, domain=ANY, doc="`x <= y` for each element.")
greater = declare_ufunc(np.greater, domain=ANY, doc="`x > y` for each element.")
greater_equal = declare_ufunc(np.greater_equal, domain=ANY, doc="`x >= y` for each element.")
logical_and = declare_ufunc(
    np.logical_and,
    None,
    lambda x, y: (x != 0) & (y != 0),
    takes_complex=True,
    domain=ANY,
    doc="True where neither element is zero.",
)
logical_or = declare_ufunc(
    np.logical_or,
    None,
    lambda x, y: (x != 0) | (y != 0),
    takes_complex=True,
    domain=ANY,
    doc="True where at least one element is not zero.",
)
logical_not = declare_ufunc(
    np.logical_not,
    None,
    lambda x: x == 0,
    takes_complex=True,
    domain=ANY,
    doc="True where the element is zero.",
)
bitwise_and = declare_ufunc(np.bitwise_and, domain=BITS, doc="`x & y` for each element.")
bitwise_or = declare_ufunc(np.bitwise_or, domain=BITS, doc="`x | y` for each element.")
bitwise_xor = declare_ufunc(np.bitwise_xor, domain=BITS, doc="`x ^ y` for each element.")
invert = declare_ufunc(np.invert, domain=BITS, doc="`~x` for each element.")
isnan = declare_ufunc(
    np.isnan, None, lambda x: x != x, takes_complex=True, doc="True where the element is NaN."
)
isinf = declare_ufunc(
    np.isinf,
    None,
    lambda x: abs(x) == math.inf,
    takes_complex=True,
    doc="True where the element is infinite.",
)
isfinite = declare_ufunc(
    np.isfinite,
    None,
    lambda x: abs(x) < math.inf,
    takes_complex=True,
    doc="True where the element is neither infinite nor NaN.",
)


def as_precise_as(x: Any, result: Any) -> Any:
    """SciPy has no loops for float16, and would widen it."""
    return result.astype(np.float16) if getattr(x, "dtype", None) == np.float16 else result


def _floats_like(x: Any) -> Any:
    """A shape rule, so that tracing need not import SciPy to learn a dtype."""
    return np.shape(x), np.result_type(x, 1.0)


def _gaussian(g: Any, x: Any) -> Any:
    return scale(g, 2 / math.sqrt(math.pi) * np.exp(-x * x))


@register_unary
@fused_op
@primitive(lambda g, out, x: _gaussian(g, x), scalar=approximations.erf, shape=_floats_like)
def erf(x: Any) -> Any:
    """The error function of each element."""
    from scipy import special

    return as_precise_as(x, special.erf(x))


@register_unary
@fused_op
@primitive(lambda g, out, x: -_gaussian(g, x), scalar=approximations.erfc, shape=_floats_like)
def erfc(x: Any) -> Any:
    """`1 - erf(x)`, which stays accurate for large `x`."""
    from scipy import special

    return as_precise_as(x, special.erfc(x))


@fused
def select(condition: Any, x: Any, y: Any) -> Any:
    """`np.where` for rules and composed primitives, which is faster on arrays."""
    on_tensors = isinstance(condition, Tensor) or isinstance(x, Tensor) or isinstance(y, Tensor)
    return (where_p if on_tensors else quick.where)(condition, x, y)


@primitive(
    [None, lambda g, out, c, x, y: select(c, g, 0), lambda g, out, c, x, y: select(c, 0, g)],
    scalar=np.where,
    exact=True,
    takes_complex=True,
    domain=[Domain(kinds="b"), ANY, ANY],
)
def where_p(condition: Any, x: Any, y: Any) -> Any:
    """`x` where the condition holds, and `y` elsewhere."""
    return select(condition, x, y)


@register
def where(condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere. The side not taken leaks no NaN into gradients.

    Args:
        condition: Booleans. Given alone, it goes to `nonzero`, which returns a tuple.
        x: The values for True.
        y: The values for False.

    Returns:
        A tensor in the shape that all three broadcast to.

    Examples:
        >>> x = tg.tensor([-1.0, 2.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2.], dtype=float64)
    """
    if x is None and y is None:
        return OPS["nonzero"](condition)  # type: ignore[no-any-return]
    return where_p(condition, x, y)


@primitive(
    lambda g, out, x, dtype: g,
    scalar=lambda x, dtype: x.astype(dtype),
    exact=True,
    takes_complex=True,
    domain=ANY,
    example=lambda draw: draw.call(draw.array(), dtype=np.dtype(draw.choice("f8", "f4", "i8", "i4", "?"))),
)
def cast(x: Any, *, dtype: np.dtype[Any]) -> Any:
    """The values in another dtype."""
    return np.asarray(x).astype(dtype)


@register
def astype(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """A copy in another dtype. Gradients pass through a cast between floats, real or complex."""
    if not is_numeric(np.dtype(dtype)):
        raise TypeError(f"a tensor holds floats, integers or booleans, not {np.dtype(dtype)}")
    x = asarray(x)
    if is_complex(x.dtype) and not is_complex(np.dtype(dtype)):
        if is_boolean(np.dtype(dtype)):
            return x != 0
        raise TypeError(
            f"casting {x.dtype} to {np.dtype(dtype)} would drop the imaginary parts. Take .real or .abs()."
        )
    return cast(x, dtype=np.dtype(dtype))


@primitive(lambda g, out, x: g, scalar=lambda x: x, identity=True, domain=ANY)
def copy_p(x: Any) -> Any:
    """The same value as a node of its own. Values are immutable, so no memory is copied."""
    return x


@register
def copy(x: TensorLike) -> Tensor:
    """A tensor of its own, with the same value and history. Data moves only to free a slice's base."""
    return compacted(copy_p(x))


@op
def clip(x: TensorLike, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Limit each element to a range. PyTorch calls this `clamp`.

    Args:
        x: The values.
        min: The lower limit, or None for none.
        max: The upper limit, or None for none.

    Returns:
        A tensor in the shape that `x` and the limits broadcast to.

    Examples:
        >>> tg.clip(tg.tensor([-2.0, 0.5, 3.0]), 0, 1)
        tensor([0. , 0.5, 1. ], dtype=float64)
    """
    above = copy(x) if min is None else maximum(x, min)
    return above if max is None else minimum(above, max)


@op
def masked_fill(x: TensorLike, mask: TensorLike, value: TensorLike) -> Tensor:
    """`x`, with `value` where the mask holds.

    Args:
        x: The values.
        mask: Booleans that broadcast with `x`.
        value: What to put in.

    Returns:
        A new tensor with the dtype of `x`.

    Examples:
        >>> tg.ones(3).masked_fill(tg.arange(3) > 1, -np.inf)
        tensor([  1.,   1., -inf], dtype=float32)
    """
    x = asarray(x)
    if not is_inexact(x.dtype):  # Or a float value would take the other elements through floats.
        value = asarray(value, x.dtype)
    filled = where(mask, value, x)
    return filled if filled.dtype == x.dtype else filled.astype(x.dtype)
