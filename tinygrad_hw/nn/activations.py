"""Layers without weights."""

from __future__ import annotations

from dataclasses import dataclass

from ..tensor import Tensor, TensorLike
from . import functional as F
from .module import Module


class Identity(Module):
    def forward(self, x: TensorLike) -> TensorLike:
        return x


class ReLU(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.relu(x)


class Tanh(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.tanh(x)


class Sigmoid(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.sigmoid(x)


class SiLU(Module):
    def forward(self, x: TensorLike) -> Tensor:
        return F.silu(x)


@dataclass(eq=False)
class LeakyReLU(Module):
    negative_slope: float = 0.01

    def forward(self, x: TensorLike) -> Tensor:
        return F.leaky_relu(x, self.negative_slope)


@dataclass(eq=False)
class ELU(Module):
    alpha: float = 1.0

    def forward(self, x: TensorLike) -> Tensor:
        return F.elu(x, self.alpha)


@dataclass(eq=False)
class GELU(Module):
    approximate: str = "none"

    def forward(self, x: TensorLike) -> Tensor:
        return F.gelu(x, self.approximate)


@dataclass(eq=False)
class Softplus(Module):
    beta: float = 1.0

    def forward(self, x: TensorLike) -> Tensor:
        return F.softplus(x, self.beta)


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
class Dropout(Module):
    p: float = 0.5

    def forward(self, x: TensorLike) -> Tensor:
        return F.dropout(x, self.p, self.training)
