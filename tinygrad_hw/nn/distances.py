"""Lengths of vectors, and angles and distances between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.dispatch import composed
from ..core.dtypes import conjugated
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, broadcast_arrays, linalg, maximum
from ..ops.creation import as_floats
from .module import Module


# `composed` also takes PyTorch's `dim` and `keepdim`. The overloads tell type checkers so.
@overload
def normalize(input: TensorLike, p: float = 2.0, axis: int = 1, eps: float = 1e-12) -> Tensor: ...
@overload
def normalize(input: TensorLike, p: float = 2.0, *, dim: int, eps: float = 1e-12) -> Tensor: ...
@composed  # type: ignore[misc]
def normalize(input: TensorLike, p: float = 2.0, axis: int = 1, eps: float = 1e-12) -> Tensor:
    """Vectors divided by their length, or by `eps` if that is more."""
    return asarray(input) / maximum(linalg.vector_norm(input, p, axis=axis, keepdims=True), eps)


@overload
def cosine_similarity(x1: TensorLike, x2: TensorLike, axis: int = 1, eps: float = 1e-8) -> Tensor: ...
@overload
def cosine_similarity(x1: TensorLike, x2: TensorLike, *, dim: int, eps: float = 1e-8) -> Tensor: ...
@composed  # type: ignore[misc]
def cosine_similarity(x1: TensorLike, x2: TensorLike, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along an axis, after broadcasting."""
    x1, x2 = asarray(x1), asarray(x2)
    ndim = max(x1.ndim, x2.ndim)
    axis = normalize_axis_index(axis, ndim) - ndim  # Counted from the end, where broadcasting aligns axes.
    if min(x1.ndim, x2.ndim) < -axis or x1.shape[axis] != x2.shape[axis]:  # Repeats add to a length.
        x1, x2 = broadcast_arrays(x1, x2)
    first: Tensor = conjugated(normalize(x1, 2, axis, eps))
    return (first * normalize(x2, 2, axis, eps)).sum(axis=axis)


@overload
def pairwise_distance(
    x1: TensorLike, x2: TensorLike, p: float = 2.0, eps: float = 1e-6, keepdims: bool = False
) -> Tensor: ...
@overload
def pairwise_distance(
    x1: TensorLike, x2: TensorLike, p: float = 2.0, eps: float = 1e-6, *, keepdim: bool
) -> Tensor: ...
@composed  # type: ignore[misc]
def pairwise_distance(
    x1: TensorLike, x2: TensorLike, p: float = 2.0, eps: float = 1e-6, keepdims: bool = False
) -> Tensor:
    """From each row of `x1` to the same row of `x2`. `eps` is added to each difference."""
    return linalg.norm(as_floats(x1) - x2 + eps, p, axis=-1, keepdims=keepdims)


@composed
def pdist(input: TensorLike, p: float = 2.0) -> Tensor:
    """The distance between each pair of a matrix's rows, in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    x = as_floats(input)
    if x.ndim != 2 or p < 0:
        raise ValueError(f"pdist needs a matrix and a p of at least 0, not shape {x.shape} and {p}")
    first, second = np.triu_indices(len(x), 1)
    return linalg.norm(x[first] - x[second], p, axis=-1)


@dataclass(eq=False)
class PairwiseDistance(Module):
    """The distance between matching rows, `norm(x1 - x2 + eps, p)`. `keepdim` keeps the reduced axis."""

    p: float = 2.0
    eps: float = 1e-6
    keepdim: bool = False

    def forward(self, x1: TensorLike, x2: TensorLike) -> Tensor:
        """Broadcast the two inputs, and reduce their last axis to its distance."""
        return pairwise_distance(x1, x2, self.p, self.eps, self.keepdim)


@dataclass(eq=False)
class CosineSimilarity(Module):
    """The cosine of the angle between vectors, `sum(x1 * x2) / (norm(x1) * norm(x2))`.

    Args:
        dim: The axis along which the vectors lie.
        eps: A norm below this counts as `eps`.
    """

    dim: int = 1
    eps: float = 1e-8

    def forward(self, x1: TensorLike, x2: TensorLike) -> Tensor:
        """Broadcast the two inputs, and reduce their axis `dim` to its cosine."""
        return cosine_similarity(x1, x2, self.dim, self.eps)
