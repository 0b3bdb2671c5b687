"""Faster ways to do, on bare arrays, what NumPy's own functions do slowly."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..core.dtypes import is_floating
from ..core.graph import Array, Shape

FEW = 256  # Up to this many elements, the cost of a call outweighs that of NumPy's loop.
MANY = 4096  # From this many on, several fast passes beat a slow one.
# Like terms all round the same way, so a float32 sum drifts in step with the terms added one after another.
CHAIN = 32  # So many are harmless.
LONG = CHAIN * CHAIN  # BLAS adds a row in many lanes, so one of this length is harmless too.

_sum: Any = np.add.reduce  # What `x.sum` calls in the end.
_max: Any = np.maximum.reduce
_ONES = {np.dtype(kind): np.ones(LONG, kind) for kind in (np.float32, np.float64)}


def where(condition: Any, x: Any, y: Any) -> Any:
    """NumPy's branches on each element, so an irregular mask makes it ten times slower. This masks bits."""
    if type(condition) is not np.ndarray or condition.size < MANY or condition.dtype != bool:
        return np.where(condition, x, y)
    if not is_floating(dtype := np.result_type(x, y)):
        return np.where(condition, x, y)
    integer = f"i{dtype.itemsize}"
    chosen = np.asarray(x, dtype).view(integer)
    other = np.asarray(y, dtype).view(integer)
    if not other.ndim and not other:  # The other side is +0.0, which has no bit set.
        return (chosen * condition).view(dtype)
    # `chosen ^ other ^ other` is `chosen`, and `0 ^ other` is `other`.
    bits = (chosen ^ other) * condition
    bits ^= other
    return bits.view(dtype)


def matmul(a: Array, b: Array) -> Any:
    """`dot` is cheaper to call, and quick on outer products. But it takes a lone 0 to cancel NaN."""
    if a.shape[-1] > LONG * CHAIN:
        has_vector = a.shape[-2] == 1 or b.shape[-1] == 1
        if has_vector and a.dtype == b.dtype and a.dtype.char in "fF":
            return _long_matmul(a, b)
    if a.ndim == b.ndim == 2 and a.size > 1 and b.size > 1:
        return a.dot(b)
    if a.shape[-1] == b.shape[-2] == 1:  # Outer products.
        return a * b
    return np.matmul(a, b)


def _long_matmul(a: Array, b: Array) -> Any:
    """In blocks, whose products are added in float64. BLAS blocks only a product of two matrices."""
    blocks, rest = divmod(a.shape[-1], FEW)
    left = a[..., rest:].reshape(*a.shape[:-1], blocks, FEW).swapaxes(-2, -3)
    right = b[..., rest:, :].reshape(*b.shape[:-2], blocks, FEW, b.shape[-1])
    total = np.matmul(left, right).sum(-3, np.promote_types(a.dtype, np.float64))
    total += np.matmul(a[..., :rest], b[..., :rest, :])
    return total.astype(a.dtype)


class _Matrix(NamedTuple):
    """How to see an array as a matrix with one reduction in each row, in the order of its memory."""

    order: Shape
    terms: int  # In a row.
    shape: Shape  # Of the result, before its axes are put `back` in order.
    back: Shape


@functools.lru_cache(1024)
def _as_matrix(shape: Shape, strides: Shape, axes: Shape, keepdims: bool) -> _Matrix:
    # The kept axes come first, and then the reduced ones, each from the outermost in memory.
    order = sorted(range(len(shape)), key=lambda axis: (axis in axes, -strides[axis]))
    shown = order if keepdims else order[: len(shape) - len(axes)]
    sides = tuple(1 if axis in axes else shape[axis] for axis in shown)
    count = math.prod(shape[axis] for axis in axes)
    back = tuple(shown.index(axis) for axis in sorted(shown))
    return _Matrix(tuple(order), count, sides, back)


def accumulator(dtype: np.dtype[Any], terms: int, limit: int = FEW) -> np.dtype[Any]:
    """The dtype in which terms can be added one after another without drifting."""
    drifts = dtype == np.float16 or (dtype.char in "fF" and terms > limit)
    return np.promote_types(dtype, np.float64) if drifts else dtype


def accurate_sum(x: Array, axes: Shape, keepdims: bool) -> Any:
    """NumPy's, which adds pairwise only along the innermost axis, and so needs float64 for long columns."""
    is_single = x.size > CHAIN and x.dtype.char in "fF"
    drifts = is_single and _has_long_columns(x.shape, x.strides, x.itemsize, axes)
    if drifts or x.dtype.char == "e":  # float16 drifts within a few terms.
        return _sum(x, axes, np.promote_types(x.dtype, np.float64), None, keepdims).astype(x.dtype)
    return _sum(x, axes, None, None, keepdims)


@functools.lru_cache(1024)
def _has_long_columns(shape: Shape, strides: Shape, itemsize: int, axes: Shape) -> bool:
    """Whether a float32 sum has many terms, apart from those that lie side by side in memory."""
    adjacent = 1
    for axis in sorted(axes, key=strides.__getitem__):
        if strides[axis] == itemsize * adjacent:
            adjacent *= shape[axis]
    terms = math.prod(shape[axis] for axis in axes)
    return terms > CHAIN * adjacent or adjacent > LONG * CHAIN


def sum(x: Array, axes: Shape, keepdims: bool) -> Any:
    """As a product with ones, since NumPy pays dearly for each short row. It rounds in its own way."""
    if x.size <= FEW or (ones := _ONES.get(x.dtype)) is None:
        return accurate_sum(x, axes, keepdims)
    order, count, shape, back = _as_matrix(x.shape, x.strides, axes, keepdims)
    moved = x.transpose(order)
    if count > MANY and not moved.flags.c_contiguous:  # Rows of it might be a large copy.
        return accurate_sum(x, axes, keepdims)
    rows = moved.reshape(-1, count)
    if not rows.flags.c_contiguous:
        sums = _column_sums(rows.T, ones)
    elif count > LONG:
        sums = rows.sum(axis=1)
    else:
        sums = np.vecdot(rows, ones[:count])  # Unlike `dot`, it gives equal rows equal sums.
    return sums.reshape(shape).transpose(back)


def _column_sums(x: Array, ones: Array) -> Any:
    """Long columns are added in groups, whose sums are then added in the same way."""
    if len(x) <= FEW:
        return ones[: len(x)].dot(x)
    whole = len(x) - len(x) % CHAIN
    groups = ones[:CHAIN].dot(x[:whole].reshape(CHAIN, -1)).reshape(-1, x.shape[1])
    sums = _column_sums(groups, ones)
    return sums if whole == len(x) else sums + _column_sums(x[whole:], ones)


def max(x: Array, axes: Shape, keepdims: bool) -> Any:
    """NumPy finds where the maximum of a row is several times faster than it finds the maximum."""
    if x.size >= MANY:
        order, count, shape, back = _as_matrix(x.shape, x.strides, axes, keepdims)
        if (moved := x.transpose(order)).flags.c_contiguous:
            row_starts = np.arange(0, x.size, count)
            places = row_starts + moved.reshape(-1, count).argmax(axis=1)
            return moved.take(places).reshape(shape).transpose(back)
    return _max(x, axes, None, None, keepdims)


def with_outermost(x: Array, count: int) -> Array:
    """A copy whose first `count` axes are the outermost in memory. The others keep their order there."""
    order = [*range(count), *sorted(range(count, x.ndim), key=lambda axis: -x.strides[axis])]
    back = [order.index(axis) for axis in range(x.ndim)]
    return x.transpose(order).copy().transpose(back)


def laid_out_as(x: Array, model: Array) -> Array:
    """In the same order in memory. Where two operands disagree, NumPy strides through one of them."""
    if x.strides == model.strides:
        return x
    result = np.empty_like(model, x.dtype)
    result[...] = x
    return result


def broadcast_to(x: Any, shape: Shape) -> Any:
    """For shapes that are known to fit. A small copy is made sooner than NumPy's view."""
    if math.prod(shape) >= MANY:
        return np.broadcast_to(x, shape)
    result = np.empty(shape, x.dtype)
    result[...] = x
    return result
