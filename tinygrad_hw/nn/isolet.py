"""The layers of the ISOLET study, which PyTorch lacks."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ..core.dispatch import composed
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, rand, randn, softmax
from ..ops.products import squared_distances
from .module import Module, Parameter
from .weights import rows_for


@composed
def rbf(x: TensorLike, templates: TensorLike) -> Tensor:
    """Half the squared distance from `x` to each row of `templates`."""
    templates = asarray(templates)
    x = rows_for(templates, x)
    distances = squared_distances(x.reshape(-1, x.shape[-1]), templates)
    return 0.5 * distances.reshape(*x.shape[:-1], len(templates))


class Bias(Module):
    """`x + bias`, which starts uniform in [0, 1)."""

    def __init__(self, features: int, dtype: DTypeLike = np.float32) -> None:
        self.features = features
        self.bias = Parameter(rand(features, dtype=dtype))

    def forward(self, x: TensorLike) -> Tensor:
        return rows_for(self.bias, x) + self.bias


class RBF(Module):
    """Half the squared distance to each learned template. The templates start standard normal."""

    def __init__(self, in_features: int, out_features: int, dtype: DTypeLike = np.float32) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.templates = Parameter(randn(out_features, in_features, dtype=dtype))

    def forward(self, x: TensorLike) -> Tensor:
        return rbf(x, self.templates)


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
        return softmax(self.exponent(x))
