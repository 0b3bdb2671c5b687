"""Activations as modules: each holds the settings of its function in `nn.functional`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Unpack

from ...core.tensor import Tensor, TensorLike
from ...ops import asarray
from .. import functional as F
from .. import init
from ..module import Module
from ..settings import check_spatial
from ..weights import Placement, new_parameter


class Identity(Module):
    """Returns its input. It accepts and ignores any arguments, so that it can stand in for any layer."""

    def __init__(self, *ignored: Any, **also_ignored: Any) -> None:
        """Ignore the arguments."""

    def forward(self, x: Any) -> Any:
        """Return `x` itself."""
        return x


@dataclass(eq=False)
class _InPlace(Module):
    inplace: bool = False


class ReLU(_InPlace):
    """The rectified linear unit, `max(x, 0)`.

    Args:
        inplace: Also write the result to the input. This saves no memory.

    Examples:
        >>> nn.ReLU()(tg.tensor([-1.0, 2.0])).tolist()
        [0.0, 2.0]
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.relu(x, self.inplace)


class ReLU6(_InPlace):
    """A ReLU with a ceiling, `min(max(x, 0), 6)`.

    Args:
        inplace: Also write the result to the input. This saves no memory.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.relu6(x, self.inplace)


class SELU(_InPlace):
    """The scaled exponential linear unit, `1.0507 * elu(x, alpha=1.6733)`.

    Args:
        inplace: Also write the result to the input. This saves no memory.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.selu(x, self.inplace)


class SiLU(_InPlace):
    """The sigmoid linear unit, or swish: `x * sigmoid(x)`.

    Args:
        inplace: Also write the result to the input. This saves no memory.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.silu(x, self.inplace)


class Mish(_InPlace):
    """`x * tanh(softplus(x))`.

    Args:
        inplace: Also write the result to the input. This saves no memory.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.mish(x, self.inplace)


class Hardsigmoid(_InPlace):
    """A piecewise linear sigmoid, `clip(x / 6 + 1 / 2, 0, 1)`.

    Args:
        inplace: Also write the result to the input. This saves no memory.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.hardsigmoid(x, self.inplace)


class Hardswish(_InPlace):
    """A piecewise quadratic swish, `x * hardsigmoid(x)`.

    Args:
        inplace: Also write the result to the input. This saves no memory.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.hardswish(x, self.inplace)


class Tanh(Module):
    """The hyperbolic tangent, `(exp(x) - exp(-x)) / (exp(x) + exp(-x))`."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.tanh(x)


class Sigmoid(Module):
    """The logistic function, `1 / (1 + exp(-x))`."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.sigmoid(x)


class LogSigmoid(Module):
    """`log(sigmoid(x))`, which stays accurate for large negative `x`."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.logsigmoid(x)


class Softsign(Module):
    """`x / (1 + abs(x))`."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.softsign(x)


@dataclass(eq=False)
class LeakyReLU(Module):
    """`x` where it is positive, and `negative_slope * x` elsewhere.

    Args:
        negative_slope: The factor on negative inputs.
        inplace: Also write the result to the input. This saves no memory.
    """

    negative_slope: float = 0.01
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.leaky_relu(x, self.negative_slope, self.inplace)


@dataclass(eq=False)
class ELU(Module):
    """The exponential linear unit: `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    Args:
        alpha: Very negative inputs give `-alpha`.
        inplace: Also write the result to the input. This saves no memory.
    """

    alpha: float = 1.0
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.elu(x, self.alpha, self.inplace)


@dataclass(eq=False)
class CELU(Module):
    """An ELU with a continuous gradient: `x` where positive, and `alpha * (exp(x / alpha) - 1)` elsewhere.

    Args:
        alpha: Very negative inputs give `-alpha`. It must not be 0.
        inplace: Also write the result to the input. This saves no memory.
    """

    alpha: float = 1.0
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.celu(x, self.alpha, self.inplace)


@dataclass(eq=False)
class Hardtanh(Module):
    """`clip(x, min_val, max_val)`, with a gradient of 0 at both bounds.

    Args:
        min_val: The lower bound.
        max_val: The upper bound.
        inplace: Also write the result to the input. This saves no memory.
    """

    min_val: float = -1.0
    max_val: float = 1.0
    inplace: bool = False

    def __post_init__(self) -> None:
        F.hardtanh(0.0, self.min_val, self.max_val)  # Bad bounds fail here, not in use.

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.hardtanh(x, self.min_val, self.max_val, self.inplace)


@dataclass(eq=False)
class GELU(Module):
    """The Gaussian error linear unit, `x * (1 + erf(x / sqrt(2))) / 2`.

    Args:
        approximate: "none" for that formula, or "tanh" for the approximation that GPT-2 uses.
    """

    approximate: str = "none"

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.gelu(x, self.approximate)


@dataclass(eq=False)
class Softplus(Module):
    """A smooth ReLU, `log(1 + exp(beta * x)) / beta`.

    Args:
        beta: The larger it is, the sharper the bend.
        threshold: Where `beta * x` is above it, the result is `x`. From 20 up, it has no effect.
    """

    beta: float = 1.0
    threshold: float = 20.0

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.softplus(x, self.beta, self.threshold)


@dataclass(eq=False)
class Softmax(Module):
    """`exp(x) / sum(exp(x))`, which turns logits into probabilities.

    Args:
        dim: The axis along which the result sums to 1.

    Examples:
        >>> nn.Softmax()(tg.zeros(1, 4)).tolist()
        [[0.25, 0.25, 0.25, 0.25]]
    """

    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.softmax(x, self.dim)


@dataclass(eq=False)
class LogSoftmax(Module):
    """`x - log(sum(exp(x)))`, which turns logits into log-probabilities.

    Args:
        dim: The axis of the classes.
    """

    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.log_softmax(x, self.dim)


@dataclass(eq=False)
class Softmin(Module):
    """`softmax(-x)`: the smallest element gets the largest probability.

    Args:
        dim: The axis along which the result sums to 1.
    """

    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.softmin(x, self.dim)


@dataclass(eq=False)
class GLU(Module):
    """The gated linear unit, `a * sigmoid(b)`, where `a` and `b` are the halves of the input.

    Args:
        dim: The axis to split. Its size must be even.
    """

    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the gate. The axis `dim` of the result is half as long as that of `x`."""
        return F.glu(x, self.dim)


class Softmax2d(Module):
    """A softmax over the channels at each place of an image."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply it to `x`, of shape (batch, channels, height, width). The batch may be left out."""
        x = asarray(x)
        check_spatial(x, 2)
        return F.softmax(x, -3)


@dataclass(eq=False)
class RReLU(Module):
    """A leaky ReLU. In training each slope is uniform between the bounds, and in evaluation it is their mean.

    Args:
        lower: The least slope.
        upper: The greatest slope.
        inplace: Also write the result to the input. This saves no memory.
    """

    lower: float = 1 / 8
    upper: float = 1 / 3
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.rrelu(x, self.lower, self.upper, self.training, self.inplace)


class PReLU(Module):
    """A leaky ReLU that learns its slope: `x` where it is positive, and `weight * x` elsewhere.

    Args:
        num_parameters: 1 for a single slope, or the number of channels along axis 1 for one each.
        init: The initial slope.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(self, num_parameters: int = 1, init: float = 0.25, **placement: Unpack[Placement]) -> None:
        self.num_parameters, self.init = num_parameters, init
        self.weight = new_parameter(num_parameters, **placement)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope back to `init`."""
        init.constant_(self.weight, self.init)

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return F.prelu(x, self.weight)
