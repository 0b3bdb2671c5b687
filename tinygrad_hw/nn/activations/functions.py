"""Activations as functions. Those that are primitives are declared in `ops`."""

from __future__ import annotations

from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import composed
from ...core.kernels import fused
from ...core.primitive import primitive
from ...core.tensor import Tensor, TensorLike
from ...ops import arange, asarray, chunk, rand, where
from ...ops.checks import require
from ...ops.creation import as_floats
from ...ops.pointwise import activations
from ...ops.pointwise.elementwise import select
from ...ops.reducing.reductions import Axis
from ..weights import floating, misfit

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def written_back(input: TensorLike, result: Tensor, inplace: bool) -> Tensor:
    """What `inplace=True` means: the input tensor becomes the result. It saves no memory."""
    return input.copy_(result) if inplace and isinstance(input, Tensor) else result


def relu(input: TensorLike, inplace: bool = False) -> Tensor:
    """`max(x, 0)`, elementwise. The gradient at 0 is 0.

    Args:
        input: Any shape.
        inplace: Also write the result to `input`. This saves no memory.

    Examples:
        >>> F.relu(tg.tensor([-1.0, 2.0])).tolist()
        [0.0, 2.0]
    """
    return written_back(input, activations.relu(input), inplace)


def leaky_relu(input: TensorLike, negative_slope: TensorLike = 0.01, inplace: bool = False) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return written_back(input, activations.leaky_relu(input, negative_slope), inplace)


def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""
    return relu(input, inplace=True)


def leaky_relu_(input: Tensor, negative_slope: TensorLike = 0.01) -> Tensor:
    """`leaky_relu`, in place."""
    return leaky_relu(input, negative_slope, inplace=True)


def elu(input: TensorLike, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return written_back(input, activations.elu(input, alpha), inplace)


def silu(input: TensorLike, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`, also known as swish."""
    return written_back(input, activations.silu(input), inplace)


@composed
def softplus(input: TensorLike, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, and `x` itself where `beta * x` is above the threshold."""
    x = as_floats(input)
    smooth = activations.softplus(x, beta)
    # From 20 on, the two agree to ten digits, and the smooth one cannot overflow.
    return smooth if threshold >= 20 else where(x * beta > threshold, x, smooth)


@composed
def prelu(input: TensorLike, weight: TensorLike) -> Tensor:
    """A leaky ReLU with one slope, or one for each channel along axis 1."""
    weight = asarray(weight)
    x = floating(input, weight)
    if weight.size != 1 and weight.shape != x.shape[1:2]:
        raise misfit(x, weight, f"its axis 1 must have {weight.size} channels")
    return activations.leaky_relu(x, weight.reshape((-1, *[1] * (x.ndim - 2)) if x.ndim else ()))


@composed
def celu(input: TensorLike, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    require(alpha != 0, "celu divides by alpha, so that must not be 0")
    x = asarray(input)
    return written_back(input, where(x > 0, x, alpha * (where(x > 0, 0, x) / alpha).expm1()), inplace)


@composed
def selu(input: TensorLike, inplace: bool = False) -> Tensor:
    """`1.0507 * elu(x, alpha=1.6733)`, whose constants preserve a mean of 0 and a variance of 1."""
    return written_back(input, SELU_SCALE * activations.elu(input, SELU_ALPHA), inplace)


@composed
def mish(input: TensorLike, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return written_back(input, activations.softplus(input).tanh() * input, inplace)


@primitive(
    [
        lambda g, out, x, low, high: select((x <= low) | (x >= high), 0, g),
        lambda g, out, x, low, high: select(x <= low, g, 0),
        lambda g, out, x, low, high: select(x <= low, 0, select(x >= high, g, 0)),
    ],
    elementwise=True,
    expand=True,
)
@fused
def _hardtanh(x: Any, low: Any, high: Any) -> Any:
    return select(x <= low, low, select(x >= high, high, x))


@composed
def hardtanh(input: TensorLike, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` clipped to the range from `min_val` to `max_val`. Unlike `clip`, its gradient at both is 0."""
    require(min_val <= max_val, "hardtanh's min_val must not be above its max_val")
    x = asarray(input)
    return written_back(input, _hardtanh(x, min_val, max_val), inplace)


@composed
def relu6(input: TensorLike, inplace: bool = False) -> Tensor:
    """`min(max(x, 0), 6)`."""
    return hardtanh(input, 0, 6, inplace)


@composed
def hardsigmoid(input: TensorLike, inplace: bool = False) -> Tensor:
    """`clip(x / 6 + 1 / 2, 0, 1)`, a piecewise linear sigmoid."""
    return written_back(input, hardtanh(input, -3, 3) / 6 + 0.5, inplace)


@composed
def hardswish(input: TensorLike, inplace: bool = False) -> Tensor:
    """`x * hardsigmoid(x)`."""
    return written_back(input, hardsigmoid(input) * input, inplace)


@composed
def softsign(input: TensorLike) -> Tensor:
    """`x / (1 + abs(x))`."""
    x = as_floats(input)
    divisor = 1 + abs(x)
    # Far out, the two terms of the quotient's gradient would cancel.
    return where(divisor < 2, x / divisor, x.sign() * (1 - 1 / divisor))


# `composed` also takes PyTorch's `dim`. The overloads tell type checkers so.
@overload
def softmin(input: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor: ...
@overload
def softmin(input: TensorLike, *, dim: Axis, dtype: DTypeLike | None = None) -> Tensor: ...
@composed  # type: ignore[misc]
def softmin(input: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """`softmax(-x)` along an axis: the smallest element gets the largest probability."""
    return activations.softmax(-as_floats(asarray(input, dtype)), axis)


@overload
def glu(input: TensorLike, axis: int = -1) -> Tensor: ...
@overload
def glu(input: TensorLike, *, dim: int) -> Tensor: ...
@composed  # type: ignore[misc]
def glu(input: TensorLike, axis: int = -1) -> Tensor:
    """The first half along an axis, gated by the sigmoid of the second."""
    x = asarray(input)
    if x.shape[axis] % 2:
        raise ValueError(f"glu halves axis {axis}, but its size in an input of shape {x.shape} is odd")
    values, gates = chunk(x, 2, axis)
    return values * activations.sigmoid(gates)


@composed
def rrelu(
    input: TensorLike,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """A leaky ReLU. In training each slope is uniform between the bounds, and otherwise it is their mean."""
    require(lower <= upper, "rrelu's lower bound must not be above its upper")
    x = as_floats(input)
    slope = lower + (upper - lower) * (rand(x.shape).astype(x.dtype) if training else 0.5)
    return written_back(input, activations.leaky_relu(x, slope), inplace)


@composed
def gumbel_softmax(
    logits: TensorLike, tau: float | Tensor = 1.0, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable draw of a class: `softmax((logits + g) / tau)`, where `g = -log(-log(uniform))`.

    Args:
        logits: Unnormalised log-probabilities.
        tau: The temperature. The lower it is, the nearer the result is to one-hot.
        hard: Give the one-hot vector of the largest entry, with the gradient of the soft result.
        eps: It has no effect, as in PyTorch.
        dim: The axis of the classes.

    Examples:
        >>> F.gumbel_softmax(tg.tensor([0.0, 50.0]), hard=True).tolist()
        [0.0, 1.0]
    """
    x = as_floats(logits)
    uniform = rand(x.shape, dtype=np.promote_types(x.dtype, np.float32))
    noise = -(-uniform.clip(1e-30).log()).log()  # A draw of 0 would rule its class out.
    soft = activations.softmax(((x + noise) / tau).astype(x.dtype), dim)
    if not hard:
        return soft
    classes = arange(x.shape[dim]).reshape(-1, *[1] * (x.ndim - 1 - dim % x.ndim))
    chosen = classes == soft.argmax(axis=dim, keepdims=True)
    return chosen.astype(x.dtype) + (soft - soft.detach(deliberate=True))
