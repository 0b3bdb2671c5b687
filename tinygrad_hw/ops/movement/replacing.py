"""PyTorch's copies of a tensor with some of its elements replaced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.dispatch import op, register_as
from ...core.tensor import Tensor, TensorLike
from ...core.writes import fit
from ..creation import asarray
from ..pointwise.elementwise import where
from ..reducing.cumulative import cumsum, one_axis
from .diagonals import diagonal
from .gathering import as_indices, index_vector
from .indexing import check_range
from .repetition import broadcast_arrays, pad
from .scattering import index_add, scatter_reduce
from .shape import broadcast_to


def _replaced(x: TensorLike, axis: int, entry: Any, values: TensorLike) -> Tensor:
    result, axis = one_axis(asarray(x).copy(), axis)
    result[(*[slice(None)] * axis, entry)] = values
    return result.reshape(np.shape(x))


def _slices(x: TensorLike, axis: int, index: Tensor, source: TensorLike) -> Tensor:
    """The source, which must have a slice for each index. Broadcasting it would hide a mistake."""
    x, axis = one_axis(asarray(x), axis)
    source, _ = one_axis(asarray(source), 0)
    shape = (*x.shape[:axis], len(index), *x.shape[axis + 1 :])
    if source.shape != shape:
        raise ValueError(
            f"{len(index)} slices along axis {axis} of shape {x.shape} need a source of shape {shape}, "
            f"not {source.shape}"
        )
    return source


@op
def index_fill(x: TensorLike, axis: int, index: TensorLike, value: TensorLike) -> Tensor:
    """`x`, with `value` throughout the slices along an axis that the vector `index` names."""
    x = asarray(x)
    return _replaced(x, axis, index_vector(index), asarray(value, x.dtype))


@op
def index_copy(x: TensorLike, axis: int, index: TensorLike, source: TensorLike) -> Tensor:
    """`x`, with each slice of `source` along an axis in place of the slice that the vector `index` names."""
    index = index_vector(index)
    return _replaced(x, axis, index, _slices(x, axis, index, source))


@op
def index_reduce(
    x: TensorLike, axis: int, index: TensorLike, source: TensorLike, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`index_add`, with the slices combined by prod, mean, amax or amin. See `scatter_reduce`."""
    index = index_vector(index)
    source = _slices(x, axis, index, source)
    target, axis = one_axis(asarray(x), axis)
    places = broadcast_to(index.reshape(len(index), *[1] * (source.ndim - axis - 1)), source.shape)
    return scatter_reduce(target, axis, places, source, reduce, include_self).reshape(np.shape(x))


@op
def index_put(
    x: TensorLike, indices: Sequence[TensorLike], values: TensorLike, accumulate: bool = False
) -> Tensor:
    """`x` after `x[tuple(indices)] = values`. With `accumulate`, all values that go to a place are added."""
    x = asarray(x)
    if accumulate:
        places = asarray(np.arange(x.numel()).reshape(x.shape))[tuple(indices)]
        addends = fit(asarray(values), places.shape, x.dtype)
        return index_add(x.ravel(), 0, places.ravel(), addends.ravel()).reshape(x.shape)
    result = x.copy()
    result[tuple(indices)] = values
    return result


@register_as("Tensor.put")
def _put(x: Tensor, index: TensorLike, source: TensorLike, accumulate: bool = False) -> Tensor:
    """Put the elements of `source` at the positions `index` of the flattened tensor, or add them there."""
    places = as_indices(index).ravel()
    return index_put(x.ravel(), [places], asarray(source).ravel(), accumulate).reshape(x.shape)


@op
def masked_scatter(x: TensorLike, mask: TensorLike, source: TensorLike) -> Tensor:
    """`x`, with the first elements of `source`, in order, in the places where the mask holds.

    Unlike `x[mask] = source`, it has no shape that depends on the data, and so works under `jit` and `vmap`.
    """
    x, mask = broadcast_arrays(x, asarray(mask, bool))
    source = asarray(source).ravel()
    message = f"masked_scatter needs at least {{}} elements, but its source has {len(source)}"
    counts = check_range(cumsum(mask), low=0, high=len(source) + 1, message=message)
    supply = pad(fit(source, source.shape, x.dtype), (1, 0))  # A count of 0 needs something to read too.
    return where(mask, supply[counts].reshape(x.shape), x)


@op
def select_scatter(x: TensorLike, src: TensorLike, axis: int, index: int) -> Tensor:
    """`x`, with `src` in place of the slice at one position along an axis."""
    return _replaced(x, axis, index, src)


@op
def slice_scatter(
    x: TensorLike,
    src: TensorLike,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """`x`, with `src` in place of `start:end:step` along an axis."""
    return _replaced(x, axis, slice(start, end, step), src)


@op
def diagonal_scatter(
    x: TensorLike, src: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1
) -> Tensor:
    """`x`, with `src` in place of a `diagonal`."""
    result = asarray(x).copy()
    diagonal(result, offset, axis1, axis2)[...] = src
    return result


@register_as("Tensor.fill_diagonal")
def _fill_diagonal(x: Tensor, fill_value: TensorLike, wrap: bool = False) -> Tensor:
    """Put a value in each place whose indices are all equal. With `wrap`, a tall matrix starts over."""
    places = np.zeros(x.shape, bool)
    np.fill_diagonal(places, True, wrap)
    return x.masked_fill(places, fill_value)
