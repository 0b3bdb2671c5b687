"""Cutting a tensor into parts, and putting parts side by side."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core.dispatch import op
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views
from ..creation import as_shape, asarray
from ..pointwise.elementwise import where
from .indexing import moving_slice, sliced
from .positions import is_unknown_position
from .shape import concatenate, ravel


def along(x: Any, axis: int, entry: Any) -> Any:
    """Index one axis of a tensor or an array, and keep the others whole."""
    return x[(slice(None),) * normalize_axis_index(axis, x.ndim) + (entry,)]


def axis_length(x: Tensor, axis: int) -> int:
    """The size of an axis, with NumPy's error if there is no such axis."""
    return x.shape[normalize_axis_index(axis, x.ndim)]


def _cut(x: Tensor, axis: int, places: Iterable[int]) -> list[Tensor]:
    return [along(x, axis, slice(*ends)) for ends in itertools.pairwise([0, *places, None])]


def _positive(number: int, what: str) -> int:
    if operator.index(number) < 1:
        raise ValueError(f"{what} must be at least 1, not {number}")
    return number


@returns_views
@op
def array_split(x: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Cut at the given positions, or into that many parts whose lengths differ by at most 1."""
    x = asarray(x)
    if np.ndim(indices_or_sections):
        return _cut(x, axis, indices_or_sections)
    size, longer = divmod(axis_length(x, axis), _positive(indices_or_sections, "the number of parts"))
    return _cut(x, axis, [i * size + min(i, longer) for i in range(1, indices_or_sections)])


@returns_views
@op
def split(x: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """As in NumPy: cut at the given positions, or into that many equal parts."""
    parts = array_split(x, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(
            f"axis {axis} of shape {np.shape(x)} does not divide into {indices_or_sections} equal parts. "
            "Use array_split for unequal parts, or split_with_sizes to give their size."
        )
    return parts


@returns_views
@op
def split_with_sizes(x: TensorLike, sizes: Any, axis: int = 0) -> list[Tensor]:
    """PyTorch's `split`: parts of the listed sizes, or all of one size but for a short last one."""
    x = asarray(x)
    length = axis_length(x, axis)
    if not np.ndim(sizes):
        starts = range(0, length or 1, _positive(sizes, "a part's size"))
        return [along(x, axis, slice(start, start + sizes)) for start in starts]
    if sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"parts of sizes {list(sizes)} do not make up axis {axis} of shape {x.shape}")
    return _cut(x, axis, itertools.accumulate(sizes[:-1]))


@returns_views
@op
def chunk(x: TensorLike, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """As in PyTorch: at most `chunks` parts, all of one size but for a short last one."""
    length = axis_length(asarray(x), axis)
    size = -(-length // _positive(chunks, "chunks"))  # Rounded up.
    return tuple(split_with_sizes(x, size or [0] * chunks, axis))


@returns_views
@op
def unstack(x: TensorLike, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each position along an axis."""
    x = asarray(x)
    before = (slice(None),) * normalize_axis_index(axis, x.ndim)
    return tuple(sliced(x, (*before, i, ...)) for i in range(axis_length(x, axis)))


@returns_views
@op
def narrow(x: TensorLike, axis: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` positions along an axis, from `start` on."""
    x = asarray(x)
    size = axis_length(x, axis)
    if isinstance(start, Tensor) and is_unknown_position(start) and length > 0:
        return moving_slice(x, axis % x.ndim, where(start < 0, start + size, start), length)
    start = operator.index(start)
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise IndexError(f"{length} elements from {start} do not fit axis {axis} of shape {x.shape}")
    part: Tensor = along(x, axis, slice(first, first + length))
    return part


@returns_views
@op
def unflatten(x: TensorLike, axis: int, sizes: Any) -> Tensor:
    """Divide one axis into several."""
    x = asarray(x)
    axis = normalize_axis_index(axis, x.ndim)
    return x.reshape(*x.shape[:axis], *as_shape(sizes), *x.shape[axis + 1 :])


def with_axes(x: TensorLike, count: int) -> Tensor:
    """With leading axes of size 1 added until there are at least `count`."""
    x = asarray(x)
    return x.reshape((1,) * (count - x.ndim) + x.shape)


@returns_views
@op
def atleast_1d(x: TensorLike) -> Tensor:
    """A view in which a single number has one axis. Other shapes stay as they are."""
    return with_axes(x, 1)


@returns_views
@op
def atleast_2d(x: TensorLike) -> Tensor:
    """A view with leading axes of size 1 added until there are at least two."""
    return with_axes(x, 2)


@returns_views
@op
def atleast_3d(x: TensorLike) -> Tensor:
    """`atleast_2d`, and then with a last axis of size 1 added to a matrix."""
    x = atleast_2d(x)
    return x[..., None] if x.ndim == 2 else x


@returns_views
@op
def hsplit(x: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the second axis, or along the only one of a vector."""
    return split(x, indices_or_sections, 0 if np.ndim(x) == 1 else 1)


@returns_views
@op
def vsplit(x: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the first axis."""
    return split(x, indices_or_sections, 0)


@returns_views
@op
def dsplit(x: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the third axis."""
    return split(x, indices_or_sections, 2)


@returns_views
@op
def select(x: TensorLike, axis: int, index: int | Tensor) -> Tensor:
    """As in PyTorch: a view of the slice at one position along an axis."""
    x = asarray(x)
    return x[(*[slice(None)] * normalize_axis_index(axis, x.ndim), index, ...)]


@op
def dstack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their third axis, which `atleast_3d` gives them."""
    return concatenate([atleast_3d(part) for part in tensors], 2)


@op
def vstack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their first axis. A vector counts as one row."""
    return concatenate([atleast_2d(part) for part in tensors])


@op
def hstack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their second axis, or vectors end to end."""
    parts = [atleast_1d(part) for part in tensors]
    are_vectors = all(part.ndim == 1 for part in parts)
    return concatenate(parts, 0 if are_vectors else 1)


@op
def column_stack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their second axis. A vector counts as one column."""
    return concatenate([x if x.ndim > 1 else ravel(x)[:, None] for x in map(asarray, tensors)], 1)


@op
def append(x: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    """A new tensor with `values` after `x` along an axis. With no axis, both are flattened."""
    return concatenate([x, values], axis)
