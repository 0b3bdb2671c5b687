"""Views that mirror or turn a tensor, or that step through its elements in a pattern."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...core.dispatch import op, register_as
from ...core.internals import stored_link
from ...core.strides import is_row_major
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views, strides_of
from ..creation import as_shape, asarray
from .gathering import take
from .repetition import flip
from .shape import moveaxis, swapaxes, view_of


@returns_views
@op
def flipud(x: TensorLike) -> Tensor:
    """A view with the rows in reverse order."""
    return flip(x, 0)


@returns_views
@op
def fliplr(x: TensorLike) -> Tensor:
    """A view with the columns in reverse order."""
    return flip(x, 1)


@returns_views
@op
def rot90(
    x: TensorLike, k: int = 1, axes: Sequence[int] = (0, 1), *, dims: Sequence[int] | None = None
) -> Tensor:
    """A view turned by `k` right angles, from the first of two axes towards the second."""
    x = asarray(x)
    first, second = normalize_axis_tuple(axes if dims is None else dims, x.ndim)
    mirrors: list[list[int]] = [[], [second], [first, second], [first]]
    mirrored = flip(x, mirrors[k % 4])
    return swapaxes(mirrored, first, second) if k % 2 else mirrored


@register_as("Tensor.flipud")
def _flipud(x: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    return flipud(x).copy()


@register_as("Tensor.fliplr")
def _fliplr(x: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    return fliplr(x).copy()


@register_as("Tensor.rot90")
def _rot90(x: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy turned by `k` right angles, from the first of two axes towards the second."""
    return rot90(x, k, dims).copy()


@returns_views
@op
def matrix_transpose(x: TensorLike) -> Tensor:
    """A view with the last two axes exchanged."""
    return swapaxes(x, -1, -2)


@register_as("numpy.rollaxis")
def _rollaxis(x: Tensor, axis: int, start: int = 0) -> Tensor:
    axis = normalize_axis_index(axis, x.ndim)
    start = start if start == x.ndim else normalize_axis_index(start, x.ndim)
    return moveaxis(x, axis, start - 1 if axis < start else start)


@returns_views
@op
def as_strided(
    x: TensorLike, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A view, for reading, that moves `stride[i]` elements through a contiguous tensor along its axis `i`."""
    x, size, stride = asarray(x), as_shape(size), as_shape(stride)
    if not is_row_major(x.shape, strides_of(x)) or (storage_offset is not None and stored_link(x)):
        raise ValueError(
            "as_strided sees only a tensor's own elements, and not those of the tensor that it is a view of. "
            "Call it on x.clone(), with the strides and the offset that the elements have there."
        )
    steps = zip(np.indices(size, sparse=True), stride, strict=True)
    places = np.asarray(sum(grid * step for grid, step in steps) + (storage_offset or 0))
    if places.size and places.min() < 0:
        raise IndexError(f"as_strided would reach position {places.min()}, before the start of the tensor")

    def read(whole: Tensor) -> Tensor:
        return take(whole, places)

    return view_of(x, read(x), read, None, stride)
