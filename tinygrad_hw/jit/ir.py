"""The compiler's language: a few kinds of array value, and the simplifications made while building them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..graph import Array, Node, Shape

# For each axis of an array: its position as a coefficient for each loop, and then a constant.
Index: TypeAlias = tuple[tuple[int, ...], ...]

V = TypeVar("V", bound="Value")

_LARGE, _LONG_AGO = 2**15, 100  # In elements, and in values made since.


class Form(NamedTuple):
    """An elementwise function of vector registers, and about how many instructions it takes."""

    name: str
    function: Callable[..., Any]
    settings: tuple[tuple[str, Any], ...] = ()
    cost: int = 1


COPY = Form("copy", lambda x: x, cost=0)
BARRIER = Form("barrier", lambda x: x, cost=0)  # A copy that is neither shared nor seen through.
CAST = Form("cast", lambda x: x)  # Every result is cast to its value's dtype.


@dataclass(eq=False)
class Value:
    shape: Shape
    dtype: np.dtype[Any]
    operands: tuple[Value, ...]
    serial: int = field(default=0, init=False)
    origin: Node | None = field(default=None, init=False)  # The traced op that it is a part of.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Input(Value):
    """An argument, or state as it was before the step."""


@dataclass(eq=False)
class Constant(Value):
    array: Array


@dataclass(eq=False)
class View(Value):
    """Its operand's elements at `index`: a slice, transposition, broadcast or reshape."""

    index: Index


class Flat(Value):
    """Its operand's memory, in row-major order, as one axis."""


@dataclass(eq=False)
class Map(Value):
    """An elementwise function of operands that all have its shape."""

    form: Form


@dataclass(eq=False)
class Reduce(Value):
    """Its operand, with the trailing axes combined. A matrix product is a `Reduce` of a `Map`."""

    combine: np.ufunc


class Gather(Value):
    """`source[rows]`, with `rows` broadcast to the result's shape."""


class Piece(NamedTuple):
    source: Value
    place: Index  # Where each element of the source goes.
    rows: Value | None = None  # Added to the position on axis 0.
    accumulate: bool = False


@dataclass(eq=False)
class Assemble(Value):
    """An array that is written piece by piece, in order."""

    pieces: tuple[Piece, ...]


@dataclass(eq=False)
class Call(Value):
    """A node that NumPy computes. With `only_if`, it runs only to raise its error when that flag is set."""

    node: Node
    only_if: Value | None = None


@dataclass(eq=False)
class Result(Value):
    """What a `Call` returned; for several results, the one at `position`."""

    position: int = 0


@functools.lru_cache(maxsize=1024)
def identity(shape: Shape, loops: Shape | None = None) -> Index:
    """Each axis follows its own loop. Axes of size 1 have none, unless `loops` gives one for every axis."""
    followed = [axis for axis, size in enumerate(shape) if size != 1 or loops is not None]
    return tuple(
        (*[int(axis == other and size != 1) for other in followed], 0) for axis, size in enumerate(shape)
    )


def compose(outer: Index, inner: Index, loops: int) -> Index:
    """`outer` is in terms of the axes that `inner` positions. The result is in terms of `inner`'s loops."""
    rows = []
    for row in outer:
        total = [0] * loops + [row[-1]]
        for weight, axis in zip(row, inner, strict=False):
            if weight:
                total = [a + weight * b for a, b in zip(total, axis, strict=True)]
        rows.append(tuple(total))
    return tuple(rows)


def moved(index: Index, steps: Sequence[int]) -> tuple[int, ...]:
    """How far each axis moves when the loops move by these steps."""
    return tuple(sum(a * b for a, b in zip(row[:-1], steps, strict=True)) for row in index)


def reach(row: Sequence[int], loops: Shape) -> tuple[int, int]:
    """The lowest and highest position on one axis."""
    ends = [step * (size - 1) for step, size in zip(row, loops, strict=False)]
    return row[-1] + sum(min(x, 0) for x in ends), row[-1] + sum(max(x, 0) for x in ends)


def row_major(shape: Shape) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def unviewed(value: Value) -> tuple[Value, Index]:
    if isinstance(value, View):
        return value.operands[0], value.index
    return value, identity(value.shape, value.shape)


def literal(value: Value) -> Any:
    """The one number that fills a value, or None."""
    source = value.operands[0] if isinstance(value, View) else value
    return source.array.item() if isinstance(source, Constant) and not source.shape else None


def slice_index(shape: Shape, index: Sequence[Any]) -> tuple[Shape, Index]:
    """The shape and positions that a basic index selects."""
    missing = [slice(None)] * (len(shape) - sum(entry is not None and entry is not ... for entry in index))
    entries = [part for entry in index for part in (missing if entry is ... else [entry])]
    entries += [] if ... in index else missing
    sizes: list[int] = []
    axes: list[
        tuple[int, int, int]
    ] = []  # For each axis of the source: the result's axis, the step, the start.
    for entry in entries:
        if entry is None:
            sizes.append(1)
        elif isinstance(entry, slice):
            chosen = range(shape[len(axes)])[entry]
            axes.append((len(sizes), chosen.step, chosen.start))
            sizes.append(len(chosen))
        else:
            axes.append((-1, 0, entry % shape[len(axes)]))
    return tuple(sizes), tuple(
        (*[step * (i == axis) for i in range(len(sizes))], start) for axis, step, start in axes
    )


def _reshaped(index: Index, old: Shape, new: Shape) -> Index | None:
    """The same positions in terms of another shape's axes, if they are still linear. NumPy knows when."""
    try:
        views = [np.lib.stride_tricks.as_strided(np.empty(1, np.int8), old, row[:-1]) for row in index]
        return tuple(
            (*view.reshape(new, copy=False).strides, row[-1]) for view, row in zip(views, index, strict=True)
        )
    except ValueError:
        return None


def _unflattened(offsets: Sequence[int], loops: Shape, shape: Shape) -> Index | None:
    """Offsets into row-major memory as positions on the axes, if no loop runs across two of those."""
    strides = row_major(shape)
    if not math.prod(shape) or not math.prod(loops):
        return None
    starts = np.unravel_index(offsets[-1], shape)
    rows = [[0] * len(loops) + [int(start)] for start in starts]
    for loop, step in enumerate(offsets[:-1]):
        for row, size, stride in zip(rows, shape, strides, strict=True):
            if stride <= abs(step) < stride * size and step % stride == 0:
                row[loop], step = step // stride, 0
        if step:
            return None
    bounds = [reach(row, loops) for row in rows]
    fits = all(low >= 0 and high < size for (low, high), size in zip(bounds, shape, strict=True))
    return tuple(map(tuple, rows)) if fits else None


class Builder:
    """Makes values, each distinct one once. `values` lists them with operands first."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.origin: Node | None = None
        self._known: dict[Hashable, Any] = {}

    def add(self, value: V) -> V:
        value.serial, value.origin = len(self.values), self.origin
        self.values.append(value)
        return value

    def shared(self, value: V, detail: Hashable = None) -> V:
        key: Any = (type(value), value.shape, value.dtype, value.operands, detail)
        if key not in self._known or self._is_better_recomputed(self._known[key]):
            self._known[key] = self.add(value)
        known: V = self._known[key]
        return known

    def _is_better_recomputed(self, value: Value) -> bool:
        """A rule that computes a large value again does so to save memory, and sharing it would undo that."""
        is_large = isinstance(value, Map | Reduce) and value.size > _LARGE
        return is_large and len(self.values) - value.serial > _LONG_AGO

    def constant(self, array: Array) -> Value:
        data = array.tobytes()
        if array.ndim and array.size and data == data[: array.itemsize] * array.size:
            return self.broadcast(self.constant(np.asarray(array.flat[0])), array.shape)
        return self.shared(Constant(array.shape, array.dtype, (), np.array(array, order="C")), data)

    def view(self, value: Value, shape: Shape, index: Index) -> Value:
        source, outer = unviewed(value)
        index = compose(outer, index, len(shape))
        index = tuple(
            tuple(0 if size == 1 else n for n, size in zip(row, (*shape, 0), strict=True)) for row in index
        )
        if isinstance(source, Flat) and (axes := _unflattened(index[0], shape, source.operands[0].shape)):
            stored = source.operands[0]
            is_copy = isinstance(stored, Map) and stored.form is COPY
            return self.view(stored.operands[0] if is_copy else stored, shape, axes)
        if shape == source.shape and index == identity(shape, shape):
            return source
        return self.shared(View(shape, value.dtype, (source,), index), index)

    def broadcast(self, value: Value, shape: Shape) -> Value:
        if value.shape == shape:
            return value
        rows = identity(shape, shape)[len(shape) - len(value.shape) :]
        index = tuple(
            tuple(n * (size != 1) for n in row) for row, size in zip(rows, value.shape, strict=True)
        )
        return self.view(value, shape, index)

    def permute(self, value: Value, axes: Sequence[int]) -> Value:
        shape = tuple(value.shape[axis] for axis in axes)
        rows = identity(shape, shape)
        return self.view(value, shape, tuple(rows[axes.index(axis)] for axis in range(len(axes))))

    def slice(self, value: Value, index: Sequence[Any]) -> Value:
        return self.view(value, *slice_index(value.shape, index))

    def reshape(self, value: Value, shape: Shape) -> Value:
        if value.shape == shape:
            return value
        source, index = unviewed(value)
        if (reshaped := _reshaped(index, value.shape, shape)) is None:  # Axes merge, so their layout matters.
            offsets = compose(((*row_major(source.shape), 0),), index, len(value.shape))
            if (reshaped := _reshaped(offsets, value.shape, shape)) is None:
                return self.reshape(self.map(COPY, value.dtype, value), shape)
            source = self.flat(source)
        return self.view(source, shape, reshaped)

    def flat(self, value: Value) -> Value:
        stored = self.map(COPY, value.dtype, value) if isinstance(value, View) else value
        return value if isinstance(value, Flat) else self.shared(Flat((value.size,), value.dtype, (stored,)))

    def map(self, form: Form, dtype: np.dtype[Any], *operands: Value) -> Value:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        return self.shared(Map(shape, dtype, tuple(self.broadcast(x, shape) for x in operands), form), form)

    def ufunc(self, function: np.ufunc, *operands: Value) -> Value:
        dtype = function.resolve_dtypes((*(operand.dtype for operand in operands), None))[-1]
        return self.map(Form(function.__name__, function), dtype, *operands)

    def cast(self, value: Value, dtype: np.dtype[Any]) -> Value:
        if value.dtype == dtype:
            return value
        source, index = unviewed(value)
        if isinstance(source, Constant):
            return self.view(self.constant(source.array.astype(dtype)), value.shape, index)
        return self.map(CAST, dtype, value)

    def reduce(self, combine: np.ufunc, value: Value, count: int) -> Value:
        """Combine the last `count` axes."""
        kept, length = (
            value.shape[: len(value.shape) - count],
            math.prod(value.shape[len(value.shape) - count :]),
        )
        if length == 1:
            return self.reshape(value, kept)
        return self.shared(Reduce(kept, value.dtype, (value,), combine), combine)

    def assemble(self, shape: Shape, dtype: np.dtype[Any], pieces: Sequence[Piece]) -> Value:
        cast = tuple(
            piece._replace(source=self.cast(piece.source, dtype)) for piece in pieces if piece.source.size
        )
        operands = tuple(x for piece in cast for x in (piece.source, piece.rows) if x is not None)
        return self.shared(Assemble(shape, dtype, operands, cast), cast)
