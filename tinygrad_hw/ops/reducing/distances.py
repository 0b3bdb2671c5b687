"""PyTorch's functions that are built on a vector's norm."""

from __future__ import annotations

from numpy.lib.array_utils import normalize_axis_index

from ...core.dispatch import op
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats
from ..pointwise.elementwise import where
from .norms import vector_norm


@op
def dist(x: TensorLike, other: TensorLike, p: float = 2) -> Tensor:
    """The p-norm of `x - other`, over all the elements."""
    return vector_norm(as_floats(x) - other, p)


@op
def renorm(x: TensorLike, p: float, axis: int, maxnorm: float) -> Tensor:
    """Scale down each slice along an axis whose p-norm exceeds `maxnorm`, so that it has that norm."""
    x = as_floats(x)
    axis = normalize_axis_index(axis, x.ndim)
    norms = vector_norm(x, p, [i for i in range(x.ndim) if i != axis], keepdims=True)
    return x * where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)
