"""Activation functions. Each is one node with its own rule, and the compiler sees its parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core import logits
from ...core.batching import along_axes
from ...core.dispatch import op, register
from ...core.kernels import fused
from ...core.primitive import Domain, fused_op, primitive
from ...core.shapes import like_first
from ...core.tensor import Tensor, TensorLike
from .. import quick
from ..creation import as_floats, asarray
from ..reducing.reductions import Axis, as_axes, axes_example, shifted, total
from . import approximations
from .elementwise import scale, select, where
from .ufuncs import register_unary


@register_unary
@primitive(lambda g, out, x: select(out > 0, g, 0), elementwise=True, expand=True)
def relu(x: Any) -> Any:
    """`max(x, 0)` for each element. The gradient at 0 is 0.

    Args:
        x: Values of any shape.

    Returns:
        A tensor in the shape of `x`.

    Examples:
        >>> tg.relu(tg.tensor([-1.0, 2.0]))
        tensor([0., 2.], dtype=float64)
    """
    return np.maximum(x, 0)


@primitive(
    [
        lambda g, out, x, slope: select(x > 0, g, g * slope),
        lambda g, out, x, slope: scale(g, np.minimum(x, 0)),
    ],
    elementwise=True,
    expand=True,
)
@fused
def leaky_relu_p(x: Any, slope: Any) -> Any:
    """`x` where it is positive, and `slope * x` elsewhere."""
    return select(x > 0, x, x * slope)


def leaky_relu(x: TensorLike, negative_slope: TensorLike = 0.01) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return leaky_relu_p(x, negative_slope)


@primitive(lambda g, out, x: scale(g, -np.tanh(0.5 * x) * out), scalar=approximations.logistic_density)
def _logistic_density(x: Any) -> Any:
    """The derivative of the sigmoid. Where `p` is near 1, `p * (1 - p)` would be all rounding error."""
    return 0.5 / (1 + np.cosh(x))


def _complex_sigmoid(z: Tensor) -> Any:
    is_left = z.real < 0
    small = np.exp(select(is_left, z, -z))  # It cannot overflow.
    return select(is_left, small, 1) / (1 + small)


@fused_op
@primitive(
    lambda g, out, x: scale(g, _logistic_density.apply(x)),
    scalar=approximations.sigmoid,
    complex_form=_complex_sigmoid,
)
@np.errstate(over="ignore")  # It overflows only where the result would be subnormal.
def sigmoid_p(x: Any) -> Any:
    """`1 / (1 + exp(-x))`."""
    if x.dtype == np.float16:  # There that would be from -11 down.
        return sigmoid_p.apply(x.astype(np.float32)).astype(np.float16)
    return 1 / (1 + np.exp(x * -1.0))


@register
def sigmoid(x: TensorLike) -> Tensor:
    """`1 / (1 + exp(-x))` for each element. Its `log` stays exact where it saturates.

    Args:
        x: Values of any shape.

    Returns:
        A tensor in the shape of `x`.

    Examples:
        >>> tg.sigmoid(tg.tensor([0.0]))
        tensor([0.5], dtype=float64)
        >>> tg.sigmoid(tg.tensor([-1000.0])).log()
        tensor([-1000.], dtype=float64)
    """
    x = as_floats(x)
    result = sigmoid_p(x)
    kept = logits.snapshot(x)
    return logits.remember(result, lambda: kept, binary=True)


@primitive(lambda g, out, x: scale(g, sigmoid_p.apply(x)), elementwise=True, expand=True)
@fused
def softplus_p(x: Any) -> Any:
    """`log(1 + exp(x))`, without overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


@op
def softplus(x: TensorLike, beta: float = 1.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, a smooth `relu`, without overflow."""
    x = as_floats(x)
    return softplus_p(x) if beta == 1 else softplus_p(x * beta) / beta


@op
def logsigmoid(x: TensorLike) -> Tensor:
    """`log(sigmoid(x))`, without underflow."""
    return -softplus_p(-as_floats(x))


def _silu_gradient(g: Any, x: Any) -> Any:
    gate = sigmoid_p.apply(x)
    return scale(g, gate + scale(x, gate * (1 - gate)))


@primitive(
    lambda g, out, x: _silu_gradient(g, x),
    elementwise=True,
    expand=True,
    complex_form=lambda z: _complex_sigmoid(z) * z,
)
@fused
def _silu(x: Any) -> Any:
    return sigmoid_p.apply(x) * x


@op
def silu(x: TensorLike) -> Tensor:
    """`x * sigmoid(x)`, also known as swish."""
    return _silu(x)


@op
def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    x = as_floats(x)
    return where(x > 0, x, alpha * where(x > 0, 0, x).expm1())


_PEAK = 1 / math.sqrt(2 * math.pi)  # Of the standard normal density.


def _normal_tail(size: Any) -> Any:
    """The probability beyond `size`, divided by `exp(-size * size / 2)`."""
    is_array = isinstance(size, np.ndarray | np.generic)
    if is_array and (size.size < quick.MANY or size.dtype != np.float32):
        from scipy.special import erfcx

        return 0.5 * erfcx(size * math.sqrt(0.5))
    # SciPy takes one element at a time. The compiler's polynomial is several times faster, even in NumPy.
    return approximations.scaled_erfc(size, unit=math.sqrt(2), factor=0.5)


def _from_tail(x: Any, tail: Callable[[Any], Any]) -> Any:
    """A function with `f(x) + f(-x) == 1`, and `f(-size) == tail(size) * exp(-size * size / 2)`."""
    size = np.minimum(abs(x), 40)  # From there on the exponential is 0.
    left = tail(size) * approximations.decay(-0.5 * size * size)
    return select(x > 0, 1 - left, left)


def _gelu_form(x: Any) -> Any:
    return x * _from_tail(x, _normal_tail)


def _gelu_derivative_form(x: Any) -> Any:
    """Its two terms, the distribution function and `x` times the density, share one exponential."""
    return _from_tail(x, lambda size: _normal_tail(size) - size * _PEAK)


def _gelu_curvature(g: Any, out: Any, x: Any) -> Any:
    return scale(g, scale(2 - x * x, np.exp(-0.5 * x * x) * _PEAK))


@fused_op
@primitive(_gelu_curvature, scalar=_gelu_derivative_form, shape=like_first, domain=Domain(-10, 10))
def _gelu_derivative(x: Any) -> Any:
    return _gelu_derivative_form(x).astype(x.dtype, copy=False)


@fused_op
@primitive(
    lambda g, out, x: scale(g, _gelu_derivative.apply(x)),
    scalar=_gelu_form,
    shape=like_first,
    domain=Domain(-10, 10),
)
def gelu_p(x: Any) -> Any:
    """`x` times the normal distribution function of `x`."""
    return _gelu_form(x).astype(x.dtype, copy=False)


_LINEAR, _CUBIC = math.sqrt(2 / math.pi), 0.044715 * math.sqrt(2 / math.pi)


def _tanh_gate(x: Any) -> Any:
    """`(1 + tanh(u)) / 2` as `sigmoid(2 u)`, which does not cancel where `x` is negative."""
    return sigmoid_p.apply(x * (2 * _LINEAR + 2 * _CUBIC * x * x))


def _tanh_gelu_gradient(g: Any, x: Any) -> Any:
    gate = _tanh_gate(x)
    return scale(g, gate + scale(x * (2 * _LINEAR + 6 * _CUBIC * x * x), gate * (1 - gate)))


@primitive(lambda g, out, x: _tanh_gelu_gradient(g, x), elementwise=True, expand=True, domain=Domain(-10, 10))
@fused
def _tanh_gelu(x: Any) -> Any:
    return x * _tanh_gate(x)


@op
def gelu(x: TensorLike, approximate: str = "none") -> Tensor:
    """`x` times the standard normal distribution function of `x`, or with "tanh" an approximation of it."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return gelu_p(as_floats(x)) if approximate == "none" else _tanh_gelu(x)


def balanced(gradient: Any, probabilities: Any, axes: tuple[int, ...]) -> Any:
    """The gradient of logits adds up to 0. Making it so restores what cancels at a probability near 1."""
    return gradient - scale(total(gradient, axes), probabilities)


@fused
def _softmax_gradient(g: Any, out: Any, axes: tuple[int, ...]) -> Any:
    return balanced(scale(out, g - total(scale(g, out), axes)), out, axes)


@fused
def _log_softmax_gradient(g: Any, out: Any, axes: tuple[int, ...]) -> Any:
    probabilities = np.exp(out)
    return balanced(balanced(g, probabilities, axes), probabilities, axes)


@primitive(
    lambda g, out, x, axes: _softmax_gradient(g, out, axes=axes),
    expand=True,
    batch=along_axes,
    example=axes_example,
)
@fused
def softmax_p(x: Any, *, axes: tuple[int, ...]) -> Any:
    """`exp(x)` over its sum along the axes, without overflow."""
    weights = np.exp(shifted(x, axes)[0])
    return weights / total(weights, axes)


@primitive(
    lambda g, out, x, axes: _log_softmax_gradient(g, out, axes=axes),
    expand=True,
    batch=along_axes,
    example=axes_example,
)
@fused
@np.errstate(divide="ignore", invalid="ignore")  # A row of -inf, which a loss goes on to ignore.
def log_softmax_p(x: Any, *, axes: tuple[int, ...]) -> Any:
    """`x` less the logarithm of the sum of `exp(x)` along the axes, without overflow."""
    rest = shifted(x, axes)[0]
    return rest - np.log(total(np.exp(rest), axes))


def _class_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """A single number is one class."""
    return () if not ndim and axis in (0, -1) else as_axes(axis, ndim)


@op
def softmax(x: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Probabilities in proportion to `exp(x)`, without overflow.

    Args:
        x: The logits.
        axis: The axis or axes that hold the classes. Also spelled `dim`.
        dtype: A dtype to cast `x` to first.

    Returns:
        Floats in the shape of `x`.

    Examples:
        >>> tg.softmax(tg.tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=1).round(2)
        tensor([[0.5 , 0.5 ],
                [0.25, 0.75]], dtype=float64)
    """
    x = as_floats(x if dtype is None else asarray(x, dtype))
    result = softmax_p(x, axes=_class_axes(axis, x.ndim))
    kept = logits.snapshot(x)
    return logits.remember(result, lambda: log_softmax(kept, axis), binary=False)


@op
def log_softmax(x: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """`log(softmax(x))`, without overflow or underflow.

    Args:
        x: The logits.
        axis: The axis or axes that hold the classes. Also spelled `dim`.
        dtype: A dtype to cast `x` to first.

    Returns:
        Floats in the shape of `x`.

    Examples:
        >>> tg.log_softmax(tg.tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=1).round(2)
        tensor([[-0.69, -0.69],
                [-1.39, -0.29]], dtype=float64)
    """
    x = as_floats(x if dtype is None else asarray(x, dtype))
    return log_softmax_p(x, axes=_class_axes(axis, x.ndim))
