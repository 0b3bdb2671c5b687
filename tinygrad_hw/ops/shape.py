"""Rearranging elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..dispatch import op
from ..primitive import primitive
from ..tensor import Tensor, TensorLike
from ..writes import View
from . import logits
from .creation import as_shape, asarray
from .elementwise import ANY


@primitive(
    lambda g, out, x, shape: g.reshape(x.shape),
    domain=ANY,
    example=lambda draw: draw.call(x := draw.array(), shape=draw.reshaped(x.shape)),
)
def _reshape(x: Any, *, shape: tuple[int, ...]) -> Any:
    return x.reshape(shape)


def _inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def _transpose_back(g: Any, out: Any, x: Any, axes: tuple[int, ...]) -> Any:
    return _transpose.apply(g, axes=_inverse(axes))


@primitive(
    _transpose_back,
    domain=ANY,
    example=lambda draw: draw.call(x := draw.array(), axes=draw.permutation(x.ndim)),
)
def _transpose(x: Any, *, axes: tuple[int, ...]) -> Any:
    return x.transpose(axes)


@primitive(
    lambda g, out, x, shape: g,
    elementwise=True,
    domain=ANY,
    example=lambda draw: draw.call(draw.array(draw.broadcastable_to(shape := draw.shape())), shape=shape),
)
def _broadcast_to(x: Any, *, shape: tuple[int, ...]) -> Any:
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


@primitive(_split_gradient, domain=ANY, example=_parts_example)
def _concatenate(*parts: Any, axis: int, sizes: tuple[int, ...]) -> Any:
    """`sizes` are the parts' lengths, so that the rule need not keep the parts."""
    return np.concatenate(parts, axis)


def view_of(x: Tensor, select: Callable[[Tensor], Tensor], put: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """`select(x)`, such that a write to it reaches `x` as `put(x, new)`."""
    result = select(x)
    result._view = View(x, x._data, put)
    return result if x._logits is None else logits.carry(x, result, select)


@op
def reshape(x: TensorLike, *sizes: Any, shape: Any = None) -> Tensor:
    new = as_shape(*sizes) if shape is None else as_shape(shape)
    return view_of(asarray(x), lambda x: _reshape(x, shape=new), lambda old, part: part.reshape(old.shape))


@op
def permute_dims(x: TensorLike, *order: Any, axes: Any = None) -> Tensor:
    x = asarray(x)
    axes = normalize_axis_tuple(as_shape(*order) if axes is None else axes, x.ndim)
    return _permuted(x, axes)


def _permuted(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return view_of(x, lambda x: _transpose(x, axes=axes), lambda old, part: part.permute(_inverse(axes)))


@op
def transpose(x: TensorLike, *order: Any, axes: Any = None) -> Tensor:
    """As in NumPy: reverse the axes, or put them in the given order."""
    x = asarray(x)
    if len(order) == 2 and (x.ndim != 2 or [axis % 2 for axis in order] == [0, 1]):
        raise ValueError(
            f"transpose{order} lists the new order of all axes in NumPy, but swaps two axes in PyTorch. "
            f"Write swapaxes{order} to swap them, or permute(...) to reorder them."
        )
    if axes is None and order in ((), (None,)):
        return _permuted(x, tuple(range(x.ndim))[::-1])
    return permute_dims(x, *order, axes=axes)


@op
def swapaxes(x: TensorLike, axis1: int, axis2: int) -> Tensor:
    x = asarray(x)
    axes = list(range(x.ndim))
    first, second = normalize_axis_index(axis1, x.ndim), normalize_axis_index(axis2, x.ndim)
    axes[first], axes[second] = second, first
    return _permuted(x, tuple(axes))


@op
def moveaxis(x: TensorLike, source: Any, destination: Any) -> Tensor:
    x = asarray(x)
    source, destination = normalize_axis_tuple(source, x.ndim), normalize_axis_tuple(destination, x.ndim)
    axes = [axis for axis in range(x.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        axes.insert(place, axis)
    return _permuted(x, tuple(axes))


@op
def ravel(x: TensorLike) -> Tensor:
    return reshape(x, -1)


@op
def flatten(x: TensorLike, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a run of axes into one; by default all of them. As in NumPy, the result is no view."""
    shape = np.shape(x) or (1,)
    start, end = normalize_axis_index(start_dim, len(shape)), normalize_axis_index(end_dim, len(shape)) + 1
    result = reshape(x, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))
    result._view = None
    return result


@op
def squeeze(x: TensorLike, axis: Any = None) -> Tensor:
    return reshape(x, np.broadcast_to(0, np.shape(x)).squeeze(axis).shape)


@op
def expand_dims(x: TensorLike, axis: Any) -> Tensor:
    return reshape(x, np.expand_dims(np.broadcast_to(0, np.shape(x)), axis).shape)


@op
def broadcast_to(x: TensorLike, shape: Any) -> Tensor:
    return _broadcast_to(asarray(x), shape=as_shape(shape))


@op
def concatenate(tensors: Sequence[TensorLike], axis: int | None = 0) -> Tensor:
    parts = [ravel(part) if axis is None else asarray(part) for part in tensors]
    if not parts or len({part.ndim for part in parts}) > 1:
        raise ValueError(f"concatenate needs tensors with equally many axes, not {[p.shape for p in parts]}")
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    return _concatenate(*parts, axis=axis, sizes=tuple(part.shape[axis] for part in parts))


@op
def stack(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    parts = [asarray(part) for part in tensors]
    if len({part.shape for part in parts}) != 1:
        raise ValueError(f"stack needs tensors of one shape, not {[part.shape for part in parts]}")
    return concatenate([expand_dims(part, axis) for part in parts], axis)
