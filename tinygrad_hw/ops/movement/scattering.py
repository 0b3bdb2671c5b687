"""Combining values into the places that indices name. Each function returns a new tensor."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ...core.batching import along_axes
from ...core.dispatch import op
from ...core.dtypes import is_inexact
from ...core.primitive import primitive
from ...core.shapes import like_first
from ...core.tensor import Tensor, TensorLike
from ...core.writes import fit
from .. import quick
from ..creation import as_floats, asarray, ones_like, zeros
from ..pointwise.elementwise import NUMERIC, where
from ..reducing.cumulative import one_axis
from ..reducing.reductions import widened, worst
from ..reducing.sorting import argsort
from .gathering import as_indices, check_fits, full_index, index_vector
from .indexing import add_at, checked_positions
from .shape import broadcast_to, concatenate, moveaxis

_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin", "max", "min")


def _flat_positions(x: Any, index: Any, axis: int) -> Any:
    """Where in the flattened `x` each element of `index` points."""
    grids = full_index(index.shape, index, axis)
    return np.ravel(sum(grid * math.prod(x.shape[i + 1 :]) for i, grid in enumerate(grids)))


def _accumulate(x: Any, rows: Any, values: Any) -> Any:
    """`add_at`, in a dtype that does not drift if all the values go to one row."""
    dtype = quick.accumulator(x.dtype, rows.size)
    if dtype == x.dtype:
        return add_at(x, rows, values)
    return add_at(x.astype(dtype), rows, values.astype(dtype)).astype(x.dtype)


def _add_along(x: Any, index: Any, values: Any, axis: int) -> Any:
    return _accumulate(x.ravel(), _flat_positions(x, index, axis), values.ravel()).reshape(x.shape)


def _multiply_along(x: Tensor, index: Tensor, values: Tensor, axis: int) -> Tensor:
    """Sorted by place, the values form runs. Each round doubles how far back in its run a product reaches."""
    places = _flat_positions(x, index, axis)
    order = argsort(places)
    places, products = places[order], values.ravel()[order]
    for level in range(max(index.shape[axis] - 1, 0).bit_length()):
        reach = 2**level
        earlier = where(places[reach:] == places[:-reach], products[:-reach], True)
        products = concatenate([products[:reach], products[reach:] * earlier])
    factors = ones_like(x).ravel()
    factors[places] = products  # The last of each run wins.
    return x * factors.reshape(x.shape)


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


@primitive(_to_winners, shape=like_first, batch=along_axes, domain=NUMERIC, example=_extremes_example)
def scatter_extreme_p(x: Any, index: Any, values: Any, *, axis: int, largest: bool) -> Any:
    """`index` and `values` have one shape, which differs from that of `x` only on `axis`."""
    result = x.flatten()
    (np.maximum if largest else np.minimum).at(result, _flat_positions(x, index, axis), values.ravel())
    return result.reshape(x.shape)


def _operands(
    x: TensorLike, axis: int, index: TensorLike, src: TensorLike
) -> tuple[Tensor, int, Tensor, Tensor]:
    """As in PyTorch, the source is a number, or is cut down to the shape of the index."""
    x, axis = one_axis(asarray(x), axis)
    index, src = as_indices(index), asarray(src)
    check_fits(x, index, axis)
    if src.ndim:
        if src.ndim != index.ndim or any(map(operator.lt, src.shape, index.shape)):
            raise ValueError(
                f"a source of shape {src.shape} does not cover indices of shape {index.shape}; "
                "use broadcast_to if it is to be repeated"
            )
        src = src[tuple(map(slice, index.shape))]
    return x, axis, checked_positions(index, axis, x.shape[axis]), fit(src, index.shape, x.dtype)


@op
def scatter(
    x: TensorLike,
    axis: int,
    index: TensorLike,
    src: TensorLike | None = None,
    *,
    value: TensorLike | None = None,
    reduce: str | None = None,
) -> Tensor:
    """`x`, with `src` written along an axis at `index`. Of several writes to one place, the last wins.

    `value` is PyTorch's name for a source that is a number. `reduce` may be "add" or "multiply".
    """
    src = value if src is None else src
    if src is None or reduce not in (None, "add", "multiply"):
        raise TypeError("scatter needs `src` or `value`, and its `reduce` may only be 'add' or 'multiply'")
    if reduce:
        return scatter_reduce(x, axis, index, src, "sum" if reduce == "add" else "prod")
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
    """`x`, with `src` added along an axis at `index`. Values that go to one place add up."""
    x, axis, index, src = _operands(x, axis, index, src)
    total: Tensor = _add_along(x, index, src, axis)
    return total


@op
def scatter_reduce(
    x: TensorLike, axis: int, index: TensorLike, src: TensorLike, reduce: str, include_self: bool = True
) -> Tensor:
    """Combine all that goes to each place by sum, prod, mean, amax or amin. Other places keep their value."""
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce must be one of {', '.join(_REDUCTIONS)}; not {reduce!r}")
    x, axis, index, src = _operands(x, axis, index, src)
    counts = scatter_add(zeros(x.shape, dtype=np.int64), axis, index, 1)
    kept = (counts == 0) | include_self
    if reduce in ("sum", "mean"):
        start = where(kept, x, False)
        if reduce == "sum":
            return scatter_add(start, axis, index, src)
        if not is_inexact(x.dtype):  # As in PyTorch, it rounds down.
            total = scatter_add(start.astype(np.int64), axis, index, src)
            return (total // (counts + kept)).astype(x.dtype)
        total = scatter_add(widened(start), axis, index, src)
        return asarray(total / (counts + kept).astype(total.dtype), x.dtype)
    if reduce == "prod":
        return _multiply_along(where(kept, x, True), index, src, axis)
    largest = reduce.endswith("max")
    result = where(kept, x, worst(x.dtype, largest))
    reached = tuple(slice(None if i == axis else size) for i, size in enumerate(index.shape))
    result[reached] = scatter_extreme_p(result[reached], index, src, axis=axis, largest=largest)
    return result


@op
def index_add(
    x: TensorLike, axis: int, index: TensorLike, source: TensorLike, *, alpha: TensorLike | None = None
) -> Tensor:
    """`x`, with each slice of `source` along an axis added to the slice that the vector `index` names.

    With `alpha`, the source is first multiplied by it.
    """
    if not np.ndim(x):  # PyTorch gives a single number one axis.
        return index_add(asarray(x)[None], axis, index, source, alpha=alpha).reshape(())
    x, axis = one_axis(asarray(x), axis)
    rows = checked_positions(index_vector(index), axis, x.shape[axis])
    source = asarray(source) if alpha is None else asarray(source) * alpha
    shape = (*x.shape[:axis], len(rows), *x.shape[axis + 1 :])
    if source.ndim and source.shape != shape:
        raise ValueError(
            f"index_add needs a source of shape {shape} to add {len(rows)} slices along axis {axis} of shape "
            f"{x.shape}, not one of shape {source.shape}; use broadcast_to if it is to be repeated"
        )
    slices = moveaxis(fit(source, shape, x.dtype), axis, 0)
    return moveaxis(_accumulate(moveaxis(x, axis, 0), rows, slices), 0, axis)


def _segments(values: TensorLike, segments: TensorLike, count: int) -> tuple[Tensor, Tensor, Tensor]:
    values, segments = asarray(values), as_indices(segments)
    if not values.ndim or segments.shape != values.shape[:1]:
        raise ValueError(f"values of shape {values.shape} need one segment a row, not shape {segments.shape}")
    return zeros(count, *values.shape[1:], dtype=values.dtype), segments, values


@op
def segment_sum(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Row `i` of the result is the sum of the rows whose segment is `i`, for `i` below `count`."""
    values = asarray(values)
    if not is_inexact(values.dtype) and values.dtype.itemsize < 8:
        # As `sum` does, so that nothing wraps round.
        values = values.astype(np.int64)
    start, segments, values = _segments(values, segments, count)
    return index_add(start, 0, segments, values)


@op
def segment_mean(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Row `i` of the result is the mean of the rows whose segment is `i`. An empty segment gives 0."""
    values = as_floats(values)
    total = segment_sum(widened(values), segments, count)
    sizes = index_add(zeros(count, dtype=np.int64), 0, segments, 1).clip(1).astype(total.dtype)
    return asarray(total / sizes.reshape(count, *[1] * (total.ndim - 1)), values.dtype)


def _segment_extreme(values: TensorLike, segments: TensorLike, count: int, reduce: str) -> Tensor:
    start, segments, values = _segments(values, segments, count)
    index = broadcast_to(segments.reshape(len(segments), *[1] * (values.ndim - 1)), values.shape)
    return scatter_reduce(start, 0, index, values, reduce, include_self=False)


@op
def segment_max(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Row `i` of the result is the maximum of the rows whose segment is `i`. An empty segment gives 0."""
    return _segment_extreme(values, segments, count, "amax")


@op
def segment_min(values: TensorLike, segments: TensorLike, count: int) -> Tensor:
    """Row `i` of the result is the minimum of the rows whose segment is `i`. An empty segment gives 0."""
    return _segment_extreme(values, segments, count, "amin")
