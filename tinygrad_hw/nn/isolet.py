"""The layers of the ISOLET study, which PyTorch lacks."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ..core.dispatch import composed
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, rand, randn, softmax
from ..ops.contractions.products import squared_distances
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
    """Adds a learned vector, `x + bias`, which starts uniform in [0, 1).

    Args:
        features: The size of the input's last axis.
        dtype: The dtype of the bias.
    """

    def __init__(self, features: int, dtype: DTypeLike = np.float32) -> None:
        self.features = features
        self.bias = Parameter(rand(features, dtype=dtype))

    def forward(self, x: TensorLike) -> Tensor:
        """Add the bias to each row of `x`, of shape (..., features)."""
        return rows_for(self.bias, x) + self.bias


class RBF(Module):
    """Half the squared distance to each learned template, `y[j] = sum((x - templates[j]) ** 2) / 2`.

    Args:
        in_features: The size of the input's last axis.
        out_features: The number of templates. They start standard normal.
        dtype: The dtype of the templates.
    """

    def __init__(self, in_features: int, out_features: int, dtype: DTypeLike = np.float32) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.templates = Parameter(randn(out_features, in_features, dtype=dtype))

    def forward(self, x: TensorLike) -> Tensor:
        """From (..., in_features) to (..., out_features)."""
        return rbf(x, self.templates)


class _WithBeta(Module):
    def __init__(self, beta: float | None = None, dtype: DTypeLike = np.float32) -> None:
        """`beta` is one learned number. Unless given, it starts uniform in [0, 1)."""
        self.beta = Parameter(rand(dtype=dtype) if beta is None else asarray(beta, dtype))

    def exponent(self, x: TensorLike) -> Tensor:
        """`-beta * x`."""
        return -self.beta * asarray(x, self.beta.dtype)


class NegExp(_WithBeta):
    """`exp(-beta * x)`, with one learned number `beta`.

    Args:
        beta: The initial value. Unless given, it is drawn uniformly from [0, 1).
        dtype: The dtype of `beta`.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the formula. The result has the shape of `x`."""
        return self.exponent(x).exp()


class BetaSoftmax(_WithBeta):
    """`softmax(-beta * x)` along the last axis, with one learned number `beta`.

    Args:
        beta: The initial value. Unless given, it is drawn uniformly from [0, 1).
        dtype: The dtype of `beta`.
    """

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the formula. The result has the shape of `x`."""
        return softmax(self.exponent(x))
