"""Picking elements along one axis, and finding where a condition holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dispatch import op
from ...core.dtypes import is_integer
from ...core.graph import Shape
from ...core.tensor import Tensor, TensorLike
from ..creation import asarray
from ..reducing.cumulative import one_axis
from .indexing import chosen_by
from .shape import stack
from .splitting import along


def as_indices(indices: TensorLike) -> Tensor:
    """A tensor of whole numbers. An empty list counts as one."""
    indices = asarray(indices, None if np.size(indices) else np.int64)
    if not is_integer(indices.dtype):
        raise IndexError(f"indices must be whole numbers, not {indices.dtype}; use .astype(int)")
    return indices


def index_vector(indices: TensorLike) -> Tensor:
    """`as_indices`, for a vector or a single index."""
    indices = as_indices(indices)
    if indices.ndim > 1:
        raise IndexError(f"the index must be a vector, not of shape {indices.shape}; use .ravel()")
    return indices.ravel()


def full_index(shape: Shape, indices: Any, axis: int) -> tuple[Any, ...]:
    """An index that follows `indices` on one axis, and runs through `shape` on the others."""
    return tuple(indices if i == axis else grid for i, grid in enumerate(np.indices(shape, sparse=True)))


def check_fits(x: Tensor, indices: Tensor, axis: int) -> None:
    """PyTorch's indices may be shorter than the tensor on the other axes, and do not broadcast."""
    if x.ndim != indices.ndim or any(indices.shape[i] > x.shape[i] for i in range(x.ndim) if i != axis):
        raise ValueError(f"indices of shape {indices.shape} do not fit shape {x.shape} beside axis {axis}")


@op
def take(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor:
    """The slices at `indices` along an axis, or the elements of the flattened tensor if none is given."""
    x, axis = one_axis(asarray(x), axis)
    taken: Tensor = along(x, axis, as_indices(indices))
    return taken


@op
def take_along_axis(x: TensorLike, indices: TensorLike, axis: int | None = -1) -> Tensor:
    """For each position on the other axes, the elements that `indices` lists there."""
    x, axis = one_axis(asarray(x), axis)
    indices = as_indices(indices)
    if indices.ndim != x.ndim:
        raise ValueError(f"indices of shape {indices.shape} need as many axes as the tensor's {x.shape}")
    return x[full_index(x.shape, indices, axis)]


@op
def take_along_dim(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor:
    """PyTorch's name for `take_along_axis`. With no axis, it flattens both the tensor and the indices."""
    return take_along_axis(x, as_indices(indices).ravel() if axis is None else indices, axis)


@op
def gather(x: TensorLike, axis: int, index: TensorLike) -> Tensor:
    """Pick elements along one axis, as in PyTorch: for axis 1, `out[i, j] = x[i, index[i, j]]`.

    Args:
        x: The values.
        axis: The axis that `index` points along. Also spelled `dim`.
        index: Integers, with as many axes as `x`.

    Returns:
        A tensor in the shape of `index`.

    Examples:
        >>> tg.gather(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), 1, [[1], [0]])
        tensor([[2.],
                [3.]], dtype=float64)
    """
    x, axis = one_axis(asarray(x), axis)
    index = as_indices(index)
    check_fits(x, index, axis)
    return x[full_index(index.shape, index, axis)]


@op
def index_select(x: TensorLike, axis: int, index: TensorLike) -> Tensor:
    """The slices along an axis that a vector of indices names."""
    taken = take(x, index_vector(index), axis)
    return taken if np.ndim(x) else taken.reshape(())


@op
def nonzero(x: TensorLike) -> tuple[Tensor, ...]:
    """As in NumPy: the positions of the elements that are not zero, as one tensor for each axis."""
    x = asarray(x)
    if not x.ndim:
        raise ValueError("nonzero needs a tensor with at least one axis; use x.reshape(1)")
    return tuple(positions.copy() for positions in chosen_by(x if x.dtype == np.bool_ else x != 0))


@op
def argwhere(x: TensorLike) -> Tensor:
    """The positions of the elements that are not zero, one to a row. PyTorch calls this `nonzero`."""
    return stack(nonzero(x), axis=1)
