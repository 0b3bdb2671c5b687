"""Combining values into the places that indices name. Each function returns a new tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..dispatch import op
from ..primitive import primitive
from ..tensor import Tensor, TensorLike
from ..writes import fit
from .creation import asarray, zeros
from .cumulative import one_axis
from .elementwise import NUMERIC, where
from .gathering import as_indices, check_fits, full_index
from .indexing import add_at, checked_positions
from .shape import broadcast_to, moveaxis

_REDUCTIONS = ("sum", "mean", "amax", "amin", "max", "min")


def _flat_positions(x: Any, index: Any, axis: int) -> Any:
    """Where in the flattened `x` each element of `index` points."""
    grids = full_index(index.shape, index, axis)
    return np.ravel(sum(grid * math.prod(x.shape[i + 1 :]) for i, grid in enumerate(grids)))


def _add_along(x: Any, index: Any, values: Any, axis: int) -> Any:
    return add_at(x.ravel(), _flat_positions(x, index, axis), values.ravel()).reshape(x.shape)


def _to_winners(g: Any, out: Any, x: Any, index: Any, values: Any, axis: int, largest: bool) -> Any:
    """All that tie for a place share its gradient equally."""
    stayed = (x == out) | (x != x)
    won = (values == np.take_along_axis(out, index, axis)) | (values != values)
    share = g / _add_along(stayed.astype(g.dtype), index, won.astype(g.dtype), axis)
    return np.where(stayed, share, 0), None, np.where(won, np.take_along_axis(share, index, axis), 0)


def _extremes_example(draw: Any) -> Any:
    x = draw.array(draw.shape(min_dims=1, min_side=1))
    axis = draw.integer(0, x.ndim - 1)
    index = draw.indices(x.shape[axis], (*x.shape[:axis], draw.integer(0, 6), *x.shape[axis + 1 :]))
    return draw.call(x, index, draw.array(index.shape), axis=axis, largest=draw.choice(True, False))


@primitive(_to_winners, domain=NUMERIC, example=_extremes_example)
def _scatter_extreme(x: Any, index: Any, values: Any, *, axis: int, largest: bool) -> Any:
    """`index` and `values` have one shape, which differs from that of `x` only on `axis`."""
    result = x.flatten()
    (np.maximum if largest else np.minimum).at(result, _flat_positions(x, index, axis), values.ravel())
    return result.reshape(x.shape)


def _operands(
    x: TensorLike, axis: int, index: TensorLike, src: TensorLike
) -> tuple[Tensor, int, Tensor, Tensor]:
    """As in PyTorch, the source is a number, or is cut down to the shape of the index."""
    (x, axis), index, src = one_axis(asarray(x), axis), as_indices(index), asarray(src)
    check_fits(x, index, axis)
    if src.ndim == index.ndim:
        src = src[tuple(map(slice, index.shape))]
    return x, axis, checked_positions(index, axis, x.shape[axis]), fit(src, index.shape, x.dtype)


@op
def scatter(x: TensorLike, axis: int, index: TensorLike, src: TensorLike) -> Tensor:
    """`x`, with `src` written along an axis at `index`. Of several writes to one place, the last wins."""
    x, axis, index, src = _operands(x, axis, index, src)
    result = x.copy()
    result[full_index(index.shape, index, axis)] = src
    return result


@op
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, axis: int) -> None:
    """NumPy's `scatter`, which writes to `x` and broadcasts."""
    x, axis = one_axis(x, axis)
    x[full_index(x.shape, as_indices(indices), axis)] = values


@op
def scatter_add(x: TensorLike, axis: int, index: TensorLike, src: TensorLike) -> Tensor:
    x, axis, index, src = _operands(x, axis, index, src)
    total: Tensor = _add_along(x, index, src, axis)
    return total


def _worst(dtype: np.dtype[Any], largest: bool) -> Any:
    """The value that every other one beats."""
    if dtype.kind == "f":
        return -math.inf if largest else math.inf
    return np.array(np.iinfo(dtype).min if largest else np.iinfo(dtype).max, dtype)


@op
def scatter_reduce(
    x: TensorLike, axis: int, index: TensorLike, src: TensorLike, reduce: str, include_self: bool = True
) -> Tensor:
    """Combine all that goes to each place by sum, mean, amax or amin. Other places keep their value."""
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce must be one of {', '.join(_REDUCTIONS)}; not {reduce!r}")
    x, axis, index, src = _operands(x, axis, index, src)
    counts = scatter_add(zeros(x.shape, dtype=np.int64), axis, index, 1)
    kept = (counts == 0) | include_self
    if reduce in ("sum", "mean"):
        total = scatter_add(where(kept, x, 0), axis, index, src)
        return total if reduce == "sum" else total / (counts + kept).astype(x.dtype)
    largest = reduce.endswith("max")
    result = where(kept, x, _worst(x.dtype, largest))
    reached = tuple(slice(None if i == axis else size) for i, size in enumerate(index.shape))
    result[reached] = _scatter_extreme(result[reached], index, src, axis=axis, largest=largest)
    return result


@op
def index_add(x: TensorLike, axis: int, index: TensorLike, source: TensorLike) -> Tensor:
    """`x`, with each slice of `source` along an axis added to the slice that the vector `index` names."""
    x, axis = one_axis(asarray(x), axis)
    rows = checked_positions(as_indices(index).ravel(), axis, x.shape[axis])
    source = fit(asarray(source), (*x.shape[:axis], len(rows), *x.shape[axis + 1 :]), x.dtype)
    return moveaxis(add_at(moveaxis(x, axis, 0), rows, moveaxis(source, axis, 0)), 0, axis)


def _segments(values: TensorLike, segments: TensorLike, count: int) -> tuple[Tensor, Tensor, Tensor]:
    values, segments = asarray(values), as_indices(segments)
    if not values.ndim or segments.shape != values.shape[:1]:
        raise ValueError(f"values of shape {values.shape} need one segment a row, not shape {segments.shape}")
    return zeros(count, *values.shape[1:], dtype=values.dtype), segments, values


@op
def segment_sum(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Row `i` of the result is the sum of the rows whose segment is `i`, for `i` below `count`."""
    start, segments, values = _segments(values, segments, count)
    return index_add(start, 0, segments, values)


@op
def segment_mean(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Like `segment_sum`. An empty segment gives 0."""
    total = segment_sum(values, segments, count)
    sizes = index_add(zeros(count, dtype=np.int64), 0, segments, 1).clip(1).astype(total.dtype)
    return total / sizes.reshape(count, *[1] * (total.ndim - 1))


def _segment_extreme(values: TensorLike, segments: TensorLike, count: int, reduce: str) -> Tensor:
    start, segments, values = _segments(values, segments, count)
    index = broadcast_to(segments.reshape(len(segments), *[1] * (values.ndim - 1)), values.shape)
    return scatter_reduce(start, 0, index, values, reduce, include_self=False)


@op
def segment_max(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Like `segment_sum`. An empty segment gives 0."""
    return _segment_extreme(values, segments, count, "amax")


@op
def segment_min(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Like `segment_sum`. An empty segment gives 0."""
    return _segment_extreme(values, segments, count, "amin")
