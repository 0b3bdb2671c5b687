"""The rules, as in `rules.py`, of the ops that choose elements by their positions."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Array, Node
from ...core.primitive import Primitive
from ...core.shapes import abstract
from ...ops.movement.indexing import add_rows_p, check_range, set_rows_p, set_slice_p, slice_p, take_rows_p
from ...ops.movement.shape import concatenate_p, reshape_p
from ...ops.pointwise.elementwise import (
    add,
    cast,
    floor_divide,
    greater_equal,
    less,
    logical_or,
    multiply,
    where_p,
)
from .formulas import Number, Unsupported, bound, varies
from .padding import Axis, Padding, become, bounds, mask
from .rules import Rule

_ALL = slice(None)
_INT = np.dtype(np.int64)


class Run(NamedTuple):
    """The elements that an index takes along one axis."""

    start: Number
    step: Number
    count: Number
    is_whole: bool
    is_kept: bool  # A whole number drops its axis.

    def is_in_place(self) -> bool:
        """Whether the slice at the bounds starts with the true one."""
        return not (varies(self.start) or varies(self.step))


def _range(length: int, start: int | None, stop: int | None, step: int | None) -> range:
    return range(length)[start:stop:step]


def _start(*entry: Any) -> int:
    return _range(*entry).start


def _count(*entry: Any) -> int:
    return len(_range(*entry))


def _position(length: int, index: int) -> int:
    return range(length)[index]


def _spelled_out(index: tuple[Any, ...], ndim: int) -> list[Any]:
    """An entry for each axis, beside any None."""
    rest = [_ALL] * (ndim - sum(entry is not None and entry is not ... for entry in index))
    place = index.index(...) if ... in index else len(index)
    return [*index[:place], *rest, *index[place + 1 :]]


def _runs(pad: Padding, node: Node, x: Node) -> list[Run]:
    formulas, runs = pad.formulas, []
    indices = [_spelled_out(twin.settings["index"], x.ndim) for twin in pad.twins[node]]
    if len({tuple(map(type, index)) for index in indices}) > 1:
        raise Unsupported("it indexes in other ways at other sizes")
    columns = [column for column in zip(*indices, strict=True) if column[0] is not None]
    for axis, entries in zip(pad.axes[x], columns, strict=True):
        if type(entries[0]) is not slice:
            start = formulas.apply(_position, axis.length, formulas.whole(entries))
            runs.append(Run(start, 1, 1, is_whole=False, is_kept=False))
            continue
        parts = [[getattr(entry, name) for entry in entries] for name in ("start", "stop", "step")]
        if any(None in part and len(set(part)) > 1 for part in parts):
            raise Unsupported("it indexes in other ways at other sizes")
        given_step, given_stop, given_start = map(
            formulas.whole, reversed(parts)
        )  # The ends may use the step.
        entry = axis.length, given_start, given_stop, given_step
        start, count = formulas.apply(_start, *entry), formulas.apply(_count, *entry)
        step = given_step or 1
        is_whole = (start, step, count) == (0, 1, axis.length)
        runs.append(Run(start, step, count, is_whole, is_kept=True))
    return runs


def _with_new_axes(index: list[Any], items: Sequence[Any], new: Any) -> list[Any]:
    supply = iter(items)
    return [new if entry is None else next(supply) for entry in index]


def _sliced(pad: Padding, x: Node, index: list[Any], runs: list[Run]) -> list[Axis]:

    def part(axis: Axis, run: Run) -> Axis | None:
        if run.is_whole:
            return axis
        return pad.axis(run.count) if run.is_kept else None

    axes = [part(axis, run) for axis, run in zip(pad.axes[x], runs, strict=True)]
    return [axis for axis in _with_new_axes(index, axes, pad.axis()) if axis is not None]


def _places(length: int, size: int, start: int, step: int) -> Array:
    return np.clip(start + step * np.arange(size), 0, length - 1)


def _sources(length: int, start: int, step: int, count: int) -> Array:
    """For each place along an axis, which element of a part is written there, or else the first."""
    result = np.zeros(length, np.int64)
    result[start + step * np.arange(count)] = np.arange(count)
    return result


def _written(length: int, start: int, step: int, count: int) -> Array:
    result = np.zeros(length, bool)
    result[start + step * np.arange(count)] = True
    return result


def _slice(pad: Padding, node: Node, x: Node, index: tuple[Any, ...]) -> Sequence[Axis]:
    runs, full = _runs(pad, node, x), _spelled_out(index, x.ndim)
    x = pad.packed(x, [i for i, run in enumerate(runs) if not run.is_whole])
    axes, entries = _sliced(pad, x, full, runs), [entry for entry in full if entry is not None]
    for i, run in enumerate(runs):
        if not run.is_in_place():
            size = bound(run.count)
            x = pad.taken(x, i, pad.table((size,), _INT, _places, x.shape[i], size, run.start, run.step))
            entries[i] = _ALL if run.is_kept else 0
    node.inputs, node.settings = (x,), {"index": tuple(_with_new_axes(full, entries, None))}
    return axes


def _set_slice(pad: Padding, node: Node, x: Node, part: Node, index: tuple[Any, ...]) -> Sequence[Axis]:
    runs, full = _runs(pad, node, x), _spelled_out(index, x.ndim)
    x = pad.packed(x, [i for i, run in enumerate(runs) if not run.is_whole])
    entries = [entry for entry in full if entry is not None]
    own = [k for k, i in enumerate(_with_new_axes(full, range(x.ndim), None)) if i is None or runs[i].is_kept]
    for position, k in enumerate(own):  # A whole axis of zeros, as in a gradient, takes the part's layout.
        i = sum(entry is not None for entry in full[:k])
        if full[k] is not None and runs[i].is_whole:
            x = pad.laid_out(x, i, pad.fixed(pad.common([(x, i), (part, position)])))
    part = pad.like(part, _sliced(pad, x, full, runs))
    axes, kept = pad.axes[x], []
    part = pad.emit(reshape_p, part, shape=tuple(bound(run.count) for run in runs))
    for i, run in enumerate(runs):
        entries[i] = entries[i] if run.is_kept else slice(bound(run.start), bound(run.start) + 1)
        if not run.is_in_place():
            where = x.shape[i], run.start, run.step, run.count
            if part.shape[i] > 1:
                part = pad.taken(part, i, pad.table(x.shape[i : i + 1], _INT, _sources, *where))
            kept.append(pad.along(pad.table(x.shape[i : i + 1], bool, _written, *where), i, x.ndim))
            entries[i] = _ALL
        elif varies(run.count) and not run.is_whole:
            kept.append(pad.along(pad.mask(pad.axis(run.count)), i, x.ndim))
    old = pad.emit(slice_p, x, index=tuple(entries))
    for condition in kept:
        part = pad.emit(where_p, condition, part, old)
    node.inputs, node.settings = (x, part), {"index": tuple(entries)}
    return axes


def _joined(sizes: tuple[int, ...], *lengths: int) -> Array:
    """Where the true elements of concatenated parts lie. Each part is padded to its size."""
    masks = [mask((size,), length) for size, length in zip(sizes, lengths, strict=True)]
    places = np.flatnonzero(np.concatenate(masks))
    return np.pad(places, (0, sum(sizes) - len(places)))


def _concatenate(pad: Padding, node: Node, *parts: Node, axis: int, sizes: tuple[int, ...]) -> Sequence[Axis]:
    others = {i: pad.fixed(pad.common([(x, i) for x in parts])) for i in range(node.ndim) if i != axis}
    own = [pad.axes[x][axis].length for x in parts]
    node.inputs = tuple(
        pad.like(x, [others.get(i) or pad.axis(length) for i in range(node.ndim)])
        for x, length in zip(parts, own, strict=True)
    )
    *_, total = itertools.accumulate(own, lambda a, b: pad.formulas.apply(operator.add, a, b))
    if any(map(varies, own[:-1])):  # Close the gaps.
        whole = Node(abstract(node.shape, node.dtype), False, concatenate_p, node.inputs, node.settings)
        become(node, pad.taken(whole, axis, pad.table((sum(sizes),), _INT, _joined, sizes, *own)))
    return [others.get(i) or pad.axis(total) for i in range(node.ndim)]


def _located(pad: Padding, x: Node, rows: Node, spare: int = 0) -> Node:
    """Where the true rows of these numbers lie. Padding among the numbers goes to row `spare`."""
    axes, (_, *inner) = pad.layout(rows), pad.fixed(pad.axes[x][0]).factors
    rows = true = pad.emit(cast, rows, dtype=_INT)
    for i in range(len(inner)):  # Each block of the inner factors is followed by its padding.
        block = pad.scalar(pad.formulas.product(inner[i:]), _INT)
        gap = pad.formulas.apply(_gap, inner[i], bounds(inner[i:]))
        skipped = pad.emit(multiply, pad.emit(floor_divide, true, block), pad.scalar(gap, _INT))
        rows = pad.emit(add, rows, skipped)
    pad.axes[rows] = axes
    return pad.masked(rows, range(rows.ndim), spare)


def _gap(length: int, sizes: tuple[int, ...]) -> int:
    return (sizes[0] - length) * int(np.prod(sizes[1:]))


def _take_rows(pad: Padding, node: Node, x: Node, rows: Node) -> Sequence[Axis]:
    node.inputs = x, _located(pad, x, rows)
    return [*pad.layout(rows), *pad.axes[x][1:]]


def _write_rows(pad: Padding, node: Node, x: Node, rows: Node, values: Node) -> Sequence[Axis]:
    leading = [pad.fixed(pad.common([(rows, i), (values, i)])) for i in range(rows.ndim)]
    within = [pad.fixed(pad.common([(x, i), (values, i)])) for i in range(1 - x.ndim, 0)]
    x = pad.like(x, [pad.fixed(pad.axes[x][0]), *within])
    rows, values = pad.like(rows, leading), pad.like(values, [*leading, *within])
    if node.primitive is add_rows_p or not pad.varying(rows):
        node.inputs = x, _located(pad, x, rows), pad.masked(values, range(rows.ndim))
        return pad.axes[x]
    length, spare = x.shape[0], pad.emit(slice_p, x, index=(slice(1),))
    longer = pad.emit(concatenate_p, x, spare, axis=0, sizes=(length, 1))
    written = pad.emit(set_rows_p, longer, _located(pad, x, rows, length), values)
    become(node, pad.emit(slice_p, written, index=(slice(length),)))
    return pad.axes[x]


def _check_range(pad: Padding, node: Node, x: Node, low: int, high: int, message: str) -> Sequence[Axis]:
    """The check at the bounds stays. It gets a bad number for each that is outside the true range."""
    axes, formulas = pad.layout(x), pad.formulas
    least, end = (formulas.whole([twin.settings[key] for twin in pad.twins[node]]) for key in ("low", "high"))
    if varies(least) or varies(end):
        formulas.require(lambda a, b: low <= a and b <= high, least, end)
        if x.dtype not in (np.int32, np.int64):
            raise Unsupported(f"it indexes an axis whose length varies by {x.dtype}")
        below = pad.emit(less, x, pad.scalar(least, x.dtype))
        outside = pad.emit(logical_or, below, pad.emit(greater_equal, x, pad.scalar(end, x.dtype)))
        x = pad.emit(where_p, outside, pad.scalar(high, x.dtype), x)
        pad.axes[x] = axes
    x = pad.masked(x, range(x.ndim), max(low, 0))
    if pad.active is not None:
        x = pad.emit(where_p, pad.active, x, pad.scalar(max(low, 0), x.dtype))
    node.inputs = (x,)
    return axes


RULES: dict[Primitive, Rule] = {
    slice_p: _slice,
    set_slice_p: _set_slice,
    concatenate_p: _concatenate,
    take_rows_p: _take_rows,
    add_rows_p: _write_rows,
    set_rows_p: _write_rows,
    check_range: _check_range,
}
