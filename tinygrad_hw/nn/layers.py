"""Layers with weights."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ..ops import asarray, rand, randn
from ..tensor import Tensor, TensorLike
from . import functional as F
from .module import Module, Parameter


class Linear(Module):
    """`x @ weight.T + bias`, with both starting uniform in +-1/sqrt(in_features)."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, dtype: DTypeLike = np.float32
    ) -> None:
        if in_features < 1 or out_features < 1:
            raise ValueError(
                f"Linear needs at least one input and one output, not {in_features} and {out_features}"
            )
        self.in_features, self.out_features = in_features, out_features
        bound = float(in_features) ** -0.5
        self.weight = Parameter((2 * rand(out_features, in_features, dtype=dtype) - 1) * bound)
        self.bias = Parameter((2 * rand(out_features, dtype=dtype) - 1) * bound) if bias else None

    def forward(self, x: TensorLike) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Bias(Module):
    """`x + bias`, which starts uniform in [0, 1)."""

    def __init__(self, features: int, dtype: DTypeLike = np.float32) -> None:
        self.features = features
        self.bias = Parameter(rand(features, dtype=dtype))

    def forward(self, x: TensorLike) -> Tensor:
        return F.rows_for(self.bias, x) + self.bias


class RBF(Module):
    """Half the squared distance to each learned template. The templates start standard normal."""

    def __init__(self, in_features: int, out_features: int, dtype: DTypeLike = np.float32) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.templates = Parameter(randn(out_features, in_features, dtype=dtype))

    def forward(self, x: TensorLike) -> Tensor:
        return F.rbf(x, self.templates)


class _WithBeta(Module):
    def __init__(self, beta: float | None = None, dtype: DTypeLike = np.float32) -> None:
        """`beta` is one learned number. Unless given, it starts uniform in [0, 1)."""
        self.beta = Parameter(rand(dtype=dtype) if beta is None else asarray(beta, dtype))

    def exponent(self, x: TensorLike) -> Tensor:
        return -self.beta * asarray(x, self.beta.dtype)


class NegExp(_WithBeta):
    """exp(-beta x)."""

    def forward(self, x: TensorLike) -> Tensor:
        return self.exponent(x).exp()


class BetaSoftmax(_WithBeta):
    """exp(-beta x), normalised along the last axis."""

    def forward(self, x: TensorLike) -> Tensor:
        return F.softmax(self.exponent(x))
