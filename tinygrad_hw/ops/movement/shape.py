"""Rearranging elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...core import logits, strides
from ...core.batching import along_axes
from ...core.dispatch import op, register
from ...core.internals import stored_array, stored_link, value_of
from ...core.kernels import LARGE
from ...core.primitive import primitive
from ...core.shapes import ArrayType
from ...core.strides import Strides
from ...core.tensor import Tensor, TensorLike, compacted
from ...core.views import Put, Take, link_view, returns_views, strides_of
from ..creation import as_shape, asarray
from ..pointwise.elementwise import ANY, copy


@primitive(
    lambda g, out, x, shape: g.reshape(x.shape),
    batch=lambda node, size, x, shape: x.value.reshape(size, *node.shape),
    view=True,
    domain=ANY,
    example=lambda draw: draw.call(x := draw.array(), shape=draw.reshaped(x.shape)),
)
def reshape_p(x: Any, *, shape: tuple[int, ...]) -> Any:
    """The elements, in row-major order, in another shape."""
    return x.reshape(shape)


def _inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def _transpose_back(g: Any, out: Any, x: Any, axes: tuple[int, ...]) -> Any:
    return transpose_p.apply(g, axes=_inverse(axes))


@primitive(
    _transpose_back,
    batch=lambda node, size, x, axes: x.value.permute(0, *(axis + 1 for axis in axes)),
    view=True,
    domain=ANY,
    example=lambda draw: draw.call(x := draw.array(), axes=draw.permutation(x.ndim)),
)
def transpose_p(x: Any, *, axes: tuple[int, ...]) -> Any:
    """The axes in the order `axes`."""
    return x.transpose(axes)


@primitive(
    lambda g, out, x, shape: g,
    elementwise=True,
    batch=lambda node, size, x, shape: x.padded(node.ndim).broadcast_to((size, *node.shape)),
    view=True,
    domain=ANY,
    example=lambda draw: draw.call(draw.array(draw.broadcastable_to(shape := draw.shape())), shape=shape),
)
def broadcast_to_p(x: Any, *, shape: tuple[int, ...]) -> Any:
    """The elements, repeated so as to fill a shape."""
    return np.broadcast_to(x, shape)


def _split_gradient(g: Any, out: Any, *parts: Any, axis: int, sizes: tuple[int, ...]) -> list[Any]:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [g[(slice(None),) * axis + (slice(start, stop),)] for start, stop in bounds]


def _parts_example(draw: Any) -> Any:
    shape = draw.shape(min_dims=1)
    axis, sizes = draw.integer(0, len(shape) - 1), draw.shape(min_dims=1)
    return draw.call(
        *(draw.array((*shape[:axis], n, *shape[axis + 1 :])) for n in sizes), axis=axis, sizes=sizes
    )


def _joined_shape(*parts: Any, axis: int, sizes: tuple[int, ...]) -> ArrayType:
    # Joining none of each part costs nothing, and lets NumPy check the other axes.
    nothing = (*[slice(None)] * axis, slice(0))
    empty = np.concatenate([part[nothing] for part in parts], axis)
    return (*empty.shape[:axis], sum(sizes), *empty.shape[axis + 1 :]), empty.dtype


@primitive(
    _split_gradient,
    shape=_joined_shape,
    batch=along_axes,
    takes_complex=True,
    domain=ANY,
    example=_parts_example,
)
def concatenate_p(*parts: Any, axis: int, sizes: tuple[int, ...]) -> Any:
    """`sizes` are the parts' lengths, so that the rule need not keep the parts."""
    largest = parts[sizes.index(max(sizes))]
    if largest.size < LARGE or largest.flags.c_contiguous or 0 in largest.strides:
        return np.concatenate(parts, axis)
    # In its order in memory, which NumPy keeps only if all the parts agree.
    shape, dtype = _joined_shape(*parts, axis=axis, sizes=sizes)
    return np.concatenate(parts, axis, out=np.empty_like(largest, dtype, shape=shape))


def view_of(x: Tensor, part: Tensor, take: Take, put: Put | None, strides: Strides) -> Tensor:
    """Make `part`, which is `take(x)`, a live view. A write to it gives `x` the value `put(x, new)`."""
    return logits.carry(x, link_view(x, part, take, put, strides), take)


def _copy_of(x: Tensor, part: Tensor, take: Take) -> Tensor:
    return logits.carry_copied(x, compacted(part), take)


def _put_reshaped(whole: Tensor, part: Tensor) -> Tensor:
    return reshape_p(part, shape=whole.shape)


@returns_views
@op
def reshape(x: TensorLike, *sizes: Any, shape: Any = None) -> Tensor:
    """The same elements in another shape: a view where NumPy gives one, and otherwise a copy.

    Args:
        x: The values.
        *sizes: The new sizes, one by one or as one sequence. One may be -1, for whatever is left.
        shape: The same, by keyword.

    Returns:
        A tensor of the new shape, with the elements in row-major order.

    Examples:
        >>> tg.arange(6).reshape(2, -1)
        tensor([[0, 1, 2],
                [3, 4, 5]], dtype=int64)
    """
    x = asarray(x)
    take = partial(reshape_p, shape=as_shape(*sizes) if shape is None else as_shape(shape))
    part = take(x)
    new_strides = strides.reshaped(value_of(x).shape, strides_of(x), stored_array(part).shape)
    if new_strides is None:
        return _copy_of(x, part, take)
    return view_of(x, part, take, _put_reshaped, new_strides)


@register
def view(x: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """PyTorch's reshape that is always a view."""
    result = reshape(x, *sizes, shape=size)
    if stored_link(result) is None:
        raise RuntimeError(
            f"view cannot give shape {result.shape} to this transposed or sliced tensor of shape {x.shape} "
            "without copying it. Use .reshape(...), or .contiguous().view(...)."
        )
    return result


def _is_contiguous(x: Tensor) -> bool:
    """Whether the elements lie in row-major order with no gaps. A computed result's always do."""
    return strides.is_row_major(value_of(x).shape, strides_of(x))


@register
def contiguous(x: Tensor) -> Tensor:
    """The tensor itself if it is contiguous, and otherwise a copy."""
    return x if _is_contiguous(x) else _copy_of(x, copy(x), copy)


@returns_views
@op
def permute_dims(x: TensorLike, *order: Any, axes: Any = None, dims: Any = None) -> Tensor:
    """A view with the axes in a new order.

    Args:
        x: The values.
        *order: For each axis of the result, the axis of `x` that it is.
        axes: The same, by keyword.
        dims: PyTorch's name for `axes`.

    Returns:
        A view whose axis `i` has the size `x.shape[order[i]]`.

    Examples:
        >>> tg.zeros(2, 3, 4).permute(2, 0, 1).shape
        (4, 2, 3)
    """
    x = asarray(x)
    axes = dims if axes is None else axes
    axes = normalize_axis_tuple(as_shape(*order) if axes is None else axes, x.ndim)
    return _permuted(x, axes)


def _permuted(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    def put(whole: Tensor, part: Tensor) -> Tensor:
        return transpose_p(part, axes=_inverse(axes))

    take = partial(transpose_p, axes=axes)
    before = strides_of(x)
    return view_of(x, take(x), take, put, tuple([before[axis] for axis in axes]))


@returns_views
@op
def transpose(x: TensorLike, *order: Any, axes: Any = None) -> Tensor:
    """As in NumPy: reverse the axes, or put them in the given order."""
    x = asarray(x)
    if axes is None and order in ((), (None,)):
        return _permuted(x, tuple(range(x.ndim))[::-1])
    return permute_dims(x, *order, axes=axes)


@returns_views
@op
def swapaxes(x: TensorLike, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged. PyTorch calls this `transpose`."""
    x = asarray(x)
    axes = list(range(x.ndim))
    first = normalize_axis_index(axis1, x.ndim)
    second = normalize_axis_index(axis2, x.ndim)
    axes[first], axes[second] = second, first
    return _permuted(x, tuple(axes))


@returns_views
@op
def moveaxis(x: TensorLike, source: Any, destination: Any) -> Tensor:
    """A view with the axes `source` moved to the places `destination`. The others keep their order."""
    x = asarray(x)
    source = normalize_axis_tuple(source, x.ndim)
    destination = normalize_axis_tuple(destination, x.ndim)
    axes = [axis for axis in range(x.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        axes.insert(place, axis)
    return _permuted(x, tuple(axes))


@returns_views
@op
def ravel(x: TensorLike) -> Tensor:
    """The elements along one axis: a view of a contiguous tensor, and otherwise a copy."""
    x = asarray(x)
    return reshape(x, -1) if _is_contiguous(x) else flatten(x)


@returns_views
@op
def flatten(x: TensorLike, start_dim: int | None = None, end_dim: int | None = None) -> Tensor:
    """With no axes given, a flat copy, as in NumPy. Otherwise PyTorch's reshape that merges those axes."""
    x = asarray(x)
    if start_dim is None and end_dim is None:
        take = partial(reshape_p, shape=(-1,))
        return _copy_of(x, take(x), take)
    shape = x.shape or (1,)
    start = normalize_axis_index(start_dim or 0, len(shape))
    end = normalize_axis_index(-1 if end_dim is None else end_dim, len(shape)) + 1
    if start >= end:
        raise ValueError(f"flatten's start_dim, {start_dim}, comes after its end_dim, {end_dim}")
    return reshape(x, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@returns_views
@op
def squeeze(x: TensorLike, axis: Any = None) -> Tensor:
    """A view without axes of size 1.

    Args:
        x: The values.
        axis: The axis or axes to drop, or None for all of size 1. Also spelled `dim`.

    Returns:
        The shape of `x`, without those axes.

    Examples:
        >>> tg.squeeze(tg.zeros(1, 3, 1), 0).shape
        (3, 1)
    """
    return reshape(x, np.broadcast_to(0, np.shape(x)).squeeze(axis).shape)


@returns_views
@op
def expand_dims(x: TensorLike, axis: Any) -> Tensor:
    """A view with a new axis of size 1. PyTorch calls this `unsqueeze`.

    Args:
        x: The values.
        axis: The new axis's place in the result, or several places. Also spelled `dim`.

    Returns:
        The shape of `x`, with a 1 at each such place.

    Examples:
        >>> tg.expand_dims(tg.zeros(2, 3), 1).shape
        (2, 1, 3)
    """
    return reshape(x, np.expand_dims(np.broadcast_to(0, np.shape(x)), axis).shape)


@returns_views
@op
def broadcast_to(x: TensorLike, shape: Any) -> Tensor:
    """A view that repeats `x` along new axes, and along those of size 1."""
    x = asarray(x)
    take = partial(broadcast_to_p, shape=as_shape(shape))
    part = take(x)
    return view_of(
        x, part, take, None, strides.broadcast(value_of(x).shape, strides_of(x), stored_array(part).shape)
    )


@op
def concatenate(tensors: Sequence[TensorLike], axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have.

    Args:
        tensors: Their shapes may differ only on `axis`.
        axis: The axis to join along, or None to flatten them first. Also spelled `dim`.

    Returns:
        A tensor whose size on `axis` is the sum of theirs.

    Examples:
        >>> tg.concatenate([tg.zeros(2, 3), tg.ones(2, 1)], axis=1).shape
        (2, 4)
    """
    parts = [ravel(part) if axis is None else asarray(part) for part in tensors]
    if not parts or len({part.ndim for part in parts}) > 1:
        raise ValueError(f"concatenate needs tensors with equally many axes, not {[p.shape for p in parts]}")
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    return concatenate_p(*parts, axis=axis, sizes=tuple(part.shape[axis] for part in parts))


@op
def stack(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Join tensors along a new axis.

    Args:
        tensors: All of one shape.
        axis: The new axis's place in the result. Also spelled `dim`.

    Returns:
        Their shape, with `len(tensors)` put in at `axis`.

    Examples:
        >>> tg.stack([tg.zeros(3), tg.ones(3)], axis=1).shape
        (3, 2)
    """
    parts = [asarray(part) for part in tensors]
    if len({part.shape for part in parts}) != 1:
        raise ValueError(f"stack needs tensors of one shape, not {[part.shape for part in parts]}")
    return concatenate([expand_dims(part, axis) for part in parts], axis)
