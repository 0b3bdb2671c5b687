"""Sorting short rows, choosing the first few of long ones, and searching, as maps and reductions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Node
from .. import tuning
from . import indices
from . import values as ir
from .values import Builder, Piece, Value

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
_ALL = slice(None)


def argsort(build: Builder, node: Node, x: Value, axis: int) -> Value | None:
    """All the positions in ascending order, or None where NumPy is to sort."""
    return top_positions(build, node, x, axis, x.shape[axis], largest=False)


def top_positions(build: Builder, node: Node, x: Value, axis: int, count: int, largest: bool) -> Value | None:
    """The first positions of a stable sort. It is left to NumPy if they are many, and the rows long."""
    length = x.shape[axis]
    axes = [*(i for i in range(len(x.shape)) if i != axis), axis]
    keys = _keys(build, build.permute(x, axes))
    if largest:
        keys = build.ufunc(np.invert, keys)
    if count <= min(tuning.MAX_SELECTED, length // 4) and length < 2**31:
        found = _selected(build, keys, count)
    elif length <= tuning.LONGEST_RANKED:
        found = _ranked(build, keys, count)
    else:
        return None
    return build.permute(build.cast(found, node.dtype), np.argsort(axes).tolist())


def searchsorted(build: Builder, node: Node, known: Value, sought: Value, side: str) -> Value | None:
    """A binary search, which takes the same steps for every sought value."""
    *batch, length = known.shape
    if not length or side not in ("left", "right"):
        return None
    dtype = np.result_type(known.dtype, sought.dtype)
    table = build.reshape(known, (known.size,))
    starts = build.constant(np.arange(0, known.size, length).reshape(*batch, 1))
    keys = _keys(build, build.cast(sought, dtype))
    passed = build.broadcast(build.constant(np.array(0)), node.shape)
    for level in reversed(range(length.bit_length())):
        further = build.ufunc(np.add, passed, build.constant(np.array(2**level)))
        further = build.ufunc(np.minimum, further, build.constant(np.array(length)))
        rows = build.ufunc(np.add, starts, build.ufunc(np.subtract, further, build.constant(np.array(1))))
        met = _keys(build, build.cast(build.add(ir.Gather(node.shape, known.dtype, (table, rows))), dtype))
        goes_on = build.ufunc(np.less if side == "left" else np.less_equal, met, keys)
        passed = _where(build, goes_on, further, passed)
    return build.cast(passed, node.dtype)


def _float_key(x: Any) -> Any:
    integer = np.dtype(f"i{x.dtype.itemsize}")
    top = np.iinfo(integer).max
    bits = (x + 0.0).view(integer)  # Adding zero drops the sign of a zero.
    return np.where(x != x, top, np.where(bits < 0, bits ^ top, bits))


_FLOAT_KEY = ir.Form("sort_key", _float_key, cost=6)
_UNSIGNED_KEY = ir.Form("sort_key", lambda x: x.view(_INT64) ^ np.iinfo(_INT64).min)
_WHERE = ir.Form("where", np.where)


def _keys(build: Builder, x: Value) -> Value:
    """Signed integers in the order of the elements, with NaN last."""
    if is_floating(x.dtype):
        return build.map(_FLOAT_KEY, np.dtype(f"i{x.dtype.itemsize}"), x)
    if x.dtype == np.uint64:
        return build.map(_UNSIGNED_KEY, _INT64, x)
    return build.cast(x, np.result_type(x.dtype, _INT32))


def _where(build: Builder, condition: Value, chosen: Value, other: Value) -> Value:
    return build.map(_WHERE, chosen.dtype, condition, chosen, other)


def _comes_after(build: Builder, key: Value, position: Value, other_key: Value, other: Value) -> Value:
    """Of equal keys, the earlier position goes first."""
    wins_tie = build.ufunc(np.greater, position, other)
    tied = build.ufunc(np.bitwise_and, build.ufunc(np.equal, key, other_key), wins_tie)
    return build.ufunc(np.bitwise_or, build.ufunc(np.greater, key, other_key), tied)


def _ranked(build: Builder, keys: Value, count: int) -> Value:
    """An element's rank is the number of those before it. Then each rank looks for its element."""
    positions = build.constant(np.arange(keys.shape[-1], dtype=_INT32))
    column, row = (..., None), (..., None, _ALL)
    is_later = _comes_after(
        build, build.slice(keys, column), build.slice(positions, column), build.slice(keys, row), positions
    )
    ranks = build.reduce(np.add, build.cast(is_later, _INT32), 1)
    has_rank = build.ufunc(np.equal, build.slice(ranks, row), build.slice(positions, (slice(count), None)))
    return build.reduce(np.add, _where(build, has_rank, positions, build.constant(np.zeros((), _INT32))), 1)


def _selected(build: Builder, keys: Value, count: int) -> Value:
    """Each round finds the least key after the last one chosen, and then where that is."""
    *rows, length = keys.shape
    positions = build.constant(np.arange(length, dtype=_INT32))
    nowhere, before_all = (build.constant(np.array(x, _INT32)) for x in (length, -1))
    bounds = np.iinfo(keys.dtype)
    key, highest = (build.constant(np.array(x, keys.dtype)) for x in (bounds.min, bounds.max))
    position, pieces = before_all, []

    def least(condition: Value, chosen: Value, other: Value) -> Value:
        return build.slice(build.reduce(np.minimum, _where(build, condition, chosen, other), 1), (..., None))

    for number in range(count):
        previous, key = key, least(_comes_after(build, keys, positions, key, position), keys, highest)
        taken = _where(build, build.ufunc(np.equal, key, previous), position, before_all)
        is_free = build.ufunc(np.greater, positions, taken)
        # With its operands this way round, it is not shared with the next round's, which would store it.
        is_least = build.ufunc(np.equal, key, keys)
        position = least(build.ufunc(np.bitwise_and, is_least, is_free), positions, nowhere)
        place = indices.slice_index((*rows, count), (..., slice(number, number + 1)))[1]
        pieces.append(Piece(position, place))
    return build.assemble((*rows, count), _INT32, pieces)
