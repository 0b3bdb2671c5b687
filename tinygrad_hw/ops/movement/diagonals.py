"""Diagonals and triangles of matrices."""

from __future__ import annotations

import numpy as np

from ...core.dispatch import op
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views, strides_of
from ..creation import asarray, zeros
from ..pointwise.elementwise import where
from .shape import moveaxis, view_of


@returns_views
@op
def diagonal(x: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view in which the two axes give way to a last one that runs along the diagonal."""
    matrices = moveaxis(x, (axis1, axis2), (-2, -1))
    *batch, rows, columns = matrices.shape
    row, column = max(-offset, 0), max(offset, 0)
    start = row * columns + column
    length = max(min(rows - row, columns - column), 0)
    places = slice(start, start + length * (columns + 1), columns + 1)

    def take(whole: Tensor) -> Tensor:
        return whole.reshape(*batch, rows * columns)[..., places].copy()

    def put(whole: Tensor, part: Tensor) -> Tensor:
        flat = whole.reshape(*batch, rows * columns).copy()
        flat[..., places] = part
        return flat.reshape(whole.shape).copy()

    *outer, down, across = strides_of(matrices)
    return view_of(matrices, take(matrices), take, put, (*outer, down + across))


@op
def trace(x: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum along a diagonal of two axes. A positive `offset` is above the main diagonal."""
    return diagonal(x, offset, axis1, axis2).sum(-1)


@op
def diag_embed(x: TensorLike, offset: int = 0) -> Tensor:
    """Square matrices with the last axis of `x` on a diagonal, and zeros elsewhere."""
    x = asarray(x)
    side = x.shape[-1] + abs(offset)
    matrices = zeros(*x.shape[:-1], side, side, dtype=x.dtype)
    diagonal(matrices, offset, -2, -1).copy_(x)
    return matrices


@returns_views
@op
def diag(x: TensorLike, k: int = 0) -> Tensor:
    """A vector as a diagonal matrix, or a matrix's diagonal."""
    x = asarray(x)
    if x.ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix, not shape {x.shape}; use diag_embed or diagonal")
    return diag_embed(x, k) if x.ndim == 1 else diagonal(x, k)


def _on_or_below(x: Tensor, k: int) -> Tensor:
    """From two ranges, so that a compiled step stores no mask."""
    if not x.ndim:
        raise ValueError("tril and triu need a tensor with at least one axis")
    columns = x.shape[-1]
    rows = x.shape[-2] if x.ndim > 1 else columns  # A vector stands for each row of a square.
    return asarray(np.arange(columns, dtype=np.int32)) <= np.arange(k, rows + k, dtype=np.int32)[:, None]


@op
def tril(x: TensorLike, k: int = 0) -> Tensor:
    """The last two axes, with zeros above diagonal `k`."""
    x = asarray(x)
    return where(_on_or_below(x, k), x, False)


@op
def triu(x: TensorLike, k: int = 0) -> Tensor:
    """The last two axes, with zeros below diagonal `k`."""
    x = asarray(x)
    return where(_on_or_below(x, k - 1), False, x)
