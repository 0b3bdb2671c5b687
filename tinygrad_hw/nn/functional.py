"""The layers and losses as functions, by PyTorch's names."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..dispatch import composed
from ..ops import asarray, rand, tanh, where
from ..ops.activations import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    logsigmoid,
    relu,
    sigmoid,
    silu,
    softmax,
    softplus,
)
from ..ops.products import squared_distances
from ..tensor import Tensor, TensorLike
from .loss_functions import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    cross_entropy_bits,
    euclidean_loss,
    is_class,
    l1_loss,
    mse_loss,
    nll_loss,
)

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "cross_entropy_bits",
    "dropout", "elu", "euclidean_loss", "gelu", "l1_loss", "leaky_relu", "linear", "log_softmax",
    "logsigmoid", "mse_loss", "nll_loss", "one_hot", "rbf", "relu", "sigmoid", "silu", "softmax", "softplus",
    "tanh",
]  # fmt: skip


def rows_for(weight: Tensor, x: TensorLike) -> Tensor:
    """An input in the layer's dtype, whose last axis matches the weight's."""
    x = asarray(x, weight.dtype)
    if x.shape[-1:] != weight.shape[-1:]:
        raise ValueError(
            f"an input of shape {x.shape} does not fit a weight of shape {weight.shape}: "
            f"its last axis must have size {weight.shape[-1]}"
        )
    return x


@composed
def linear(x: TensorLike, weight: TensorLike, bias: TensorLike | None = None) -> Tensor:
    weight = asarray(weight)
    product = rows_for(weight, x) @ weight.T
    return product if bias is None else product + bias


@composed
def rbf(x: TensorLike, templates: TensorLike) -> Tensor:
    """Half the squared distance from `x` to each row of `templates`."""
    templates = asarray(templates)
    x = rows_for(templates, x)
    distances = squared_distances(x.reshape(-1, x.shape[-1]), templates)
    return 0.5 * distances.reshape(*x.shape[:-1], len(templates))


@composed
def dropout(x: TensorLike, p: float = 0.5, training: bool = True) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout probability must be between 0 and 1, not {p}")
    x = asarray(x)
    if not training or p == 0:
        return x
    return where(rand(x.shape) < p, 0, x * (1 / (1 - p) if p < 1 else 0.0))


@composed
def one_hot(labels: TensorLike, num_classes: int, dtype: Any = np.int64) -> Tensor:
    return is_class(labels, num_classes).astype(dtype)
