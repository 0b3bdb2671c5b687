"""Activations as modules: each holds the settings of its function in `nn.functional`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Unpack

from ..core.tensor import Tensor, TensorLike
from . import functional as F
from . import init
from .module import Module
from .weights import Placement, new_parameter


class Identity(Module):
    def __init__(self, *ignored: Any, **also_ignored: Any) -> None:
        """It takes any arguments, so that it can stand in for any layer."""

    def forward(self, x: Any) -> Any:
        return x


@dataclass(eq=False)
class _InPlace(Module):
    inplace: bool = False


class ReLU(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.relu(x, self.inplace)


class ReLU6(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.relu6(x, self.inplace)


class SELU(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.selu(x, self.inplace)


class SiLU(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.silu(x, self.inplace)


class Mish(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.mish(x, self.inplace)


class Hardsigmoid(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.hardsigmoid(x, self.inplace)


class Hardswish(_InPlace):
    def forward(self, x: TensorLike) -> Tensor:
        return F.hardswish(x, self.inplace)


class Tanh(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.tanh(x)


class Sigmoid(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.sigmoid(x)


class LogSigmoid(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.logsigmoid(x)


class Softsign(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.softsign(x)


@dataclass(eq=False)
class LeakyReLU(Module):
    negative_slope: float = 0.01
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        return F.leaky_relu(x, self.negative_slope, self.inplace)


@dataclass(eq=False)
class ELU(Module):
    alpha: float = 1.0
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        return F.elu(x, self.alpha, self.inplace)


@dataclass(eq=False)
class CELU(Module):
    alpha: float = 1.0
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        return F.celu(x, self.alpha, self.inplace)


@dataclass(eq=False)
class Hardtanh(Module):
    min_val: float = -1.0
    max_val: float = 1.0
    inplace: bool = False

    def __post_init__(self) -> None:
        F.hardtanh(0.0, self.min_val, self.max_val)  # Bad bounds fail here, not in use.

    def forward(self, x: TensorLike) -> Tensor:
        return F.hardtanh(x, self.min_val, self.max_val, self.inplace)


@dataclass(eq=False)
class GELU(Module):
    approximate: str = "none"

    def forward(self, x: TensorLike) -> Tensor:
        return F.gelu(x, self.approximate)


@dataclass(eq=False)
class Softplus(Module):
    beta: float = 1.0
    threshold: float = 20.0

    def forward(self, x: TensorLike) -> Tensor:
        return F.softplus(x, self.beta, self.threshold)


@dataclass(eq=False)
class Softmax(Module):
    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        return F.softmax(x, self.dim)


@dataclass(eq=False)
class LogSoftmax(Module):
    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        return F.log_softmax(x, self.dim)


@dataclass(eq=False)
class Softmin(Module):
    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        return F.softmin(x, self.dim)


@dataclass(eq=False)
class GLU(Module):
    dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        return F.glu(x, self.dim)


class PReLU(Module):
    """A leaky ReLU that learns its slope, or one for each channel."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, **placement: Unpack[Placement]) -> None:
        self.num_parameters, self.init = num_parameters, init
        self.weight = new_parameter(num_parameters, **placement)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.constant_(self.weight, self.init)

    def forward(self, x: TensorLike) -> Tensor:
        return F.prelu(x, self.weight)
