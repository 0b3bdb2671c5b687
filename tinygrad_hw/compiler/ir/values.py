"""The compiler's language: a few kinds of array value, and the simplifications made while building them."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ...core.dtypes import is_complex
from ...core.graph import Array, Node, Shape
from ...core.strides import row_major
from .. import tuning
from . import indices
from .indices import Index

V = TypeVar("V", bound="Value")


class Form(NamedTuple):
    """An elementwise function of vector registers, and about how many instructions it takes."""

    name: str
    function: Callable[..., Any]
    settings: tuple[tuple[str, Any], ...] = ()
    cost: int = 1


COPY = Form("copy", lambda x: x, cost=0)
OPTIMIZATION_BARRIER = Form("barrier", lambda x: x, cost=0)  # A copy that is neither shared nor seen through.
CAST = Form("cast", lambda x: x)  # Every result is cast to its value's dtype.


@dataclass(eq=False)
class Value:
    """An array in the compiler's graph. Its subclass says how it is computed from its operands."""

    shape: Shape
    dtype: np.dtype[Any]
    operands: tuple[Value, ...]
    serial: int = field(default=0, init=False)
    origin: Node | None = field(default=None, init=False)  # The traced op that it is a part of.
    channels_last: bool = field(default=False, init=False)  # See `passes/channels.py`.
    row_major: bool = field(default=False, init=False)  # In memory, whatever would suit its own kernel.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Input(Value):
    """An argument, or state as it was before the step."""


@dataclass(eq=False)
class Constant(Value):
    """An array that is known when the step is compiled."""

    array: Array


@dataclass(eq=False)
class Reindex(Value):
    """Its operand's elements at `index`: a slice, transposition, broadcast or reshape. It is no copy."""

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
    precise: bool = False  # A sum that may add in float64, which would slow a matrix product too much.


class Gather(Value):
    """`source[rows]`, with `rows` broadcast to the result's shape."""


class Piece(NamedTuple):
    """An array that is written into a part of a larger one."""

    source: Value
    place: Index  # Where each element of the source goes.
    rows: Value | None = None  # Added to the position on `axis`.
    accumulate: bool = False
    axis: int = 0
    together: bool = False  # One kernel writes a run of such pieces, which have one shape and lie apart.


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


Storable: TypeAlias = Map | Reduce | Gather | Assemble | Result  # Those that a kernel or a call can write.


@dataclass
class ValueGraph:
    """A step as pure functions of arrays. Nothing is decided yet about kernels, order or memory."""

    values: list[Value]  # Operands first. Some may be unused.
    results: list[Value]
    arguments: list[Value]
    state: list[tuple[Value | None, Value | None]]  # Before, if it is read, and after, if it is written.
    effects: list[Call]  # They run even if nothing reads them, since they may raise.

    @property
    def outputs(self) -> list[Value]:
        return self.results + [new for _, new in self.state if new]


def unviewed(value: Value) -> tuple[Value, Index]:
    """The value behind a `Reindex`, and the index into it. Any other value is behind itself."""
    if isinstance(value, Reindex):
        return value.operands[0], value.index
    return value, indices.identity(value.shape, value.shape)


def literal(value: Value) -> Any:
    """The one number that fills a value, or None."""
    source = value.operands[0] if isinstance(value, Reindex) else value
    return source.array.item() if isinstance(source, Constant) and not source.shape else None


def unwidened(value: Value) -> Value:
    """The narrower float that a value was cast from, or else the value."""
    if isinstance(value, Map) and value.form is CAST:
        (narrow,) = value.operands
        if narrow.dtype.kind == value.dtype.kind == "f" and narrow.dtype.itemsize < value.dtype.itemsize:
            return narrow
    return value


def _is_uniform(array: Array) -> bool:
    """Whether all its elements have the same bits."""
    if is_complex(array.dtype):
        return _is_uniform(array.real) and _is_uniform(array.imag)
    bits = array.view(f"u{array.itemsize}")
    return bool(bits.min() == bits.max())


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

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` gave the first time for this key, however long ago that was."""
        if key not in self._known:
            self._known[key] = make()
        known: Value = self._known[key]
        return known

    def _is_better_recomputed(self, value: Value) -> bool:
        """A rule that computes a large value again does so to save memory, and sharing it would undo that."""
        is_large = isinstance(value, Map | Reduce) and value.size > tuning.RECOMPUTED_SIZE
        return is_large and len(self.values) - value.serial > tuning.RECOMPUTED_DISTANCE

    def constant(self, array: Array) -> Value:
        """The array may be large, and nothing will change it, so it is not copied."""
        if array.ndim and array.size and _is_uniform(array):
            return self.broadcast(self.constant(np.asarray(array.flat[0])), array.shape)
        array = np.asarray(array, order="C")
        digest = hashlib.blake2b(array.data).digest()
        return self.shared(Constant(array.shape, array.dtype, (), array), digest)

    def view(self, value: Value, shape: Shape, index: Index) -> Value:
        source, outer = unviewed(value)
        index = indices.compose(outer, index, len(shape))
        index = tuple(
            tuple(0 if size == 1 else n for n, size in zip(row, (*shape, 0), strict=True)) for row in index
        )
        if isinstance(source, Flat) and (
            axes := indices.unflattened(index[0], shape, source.operands[0].shape)
        ):
            stored = source.operands[0]
            is_copy = isinstance(stored, Map) and stored.form is COPY
            return self.view(stored.operands[0] if is_copy else stored, shape, axes)
        if shape == source.shape and index == indices.identity(shape, shape):
            return source
        return self.shared(Reindex(shape, value.dtype, (source,), index), index)

    def broadcast(self, value: Value, shape: Shape) -> Value:
        if value.shape == shape:
            return value
        rows = indices.identity(shape, shape)[len(shape) - len(value.shape) :]
        index = tuple(
            tuple(n * (size != 1) for n in row) for row, size in zip(rows, value.shape, strict=True)
        )
        return self.view(value, shape, index)

    def permute(self, value: Value, axes: Sequence[int]) -> Value:
        shape = tuple(value.shape[axis] for axis in axes)
        rows = indices.identity(shape, shape)
        return self.view(value, shape, tuple(rows[axes.index(axis)] for axis in range(len(axes))))

    def slice(self, value: Value, index: Sequence[Any]) -> Value:
        return self.view(value, *indices.slice_index(value.shape, index))

    def reshape(self, value: Value, shape: Shape) -> Value:
        if value.shape == shape:
            return value
        source, index = unviewed(value)
        reshaped = indices.reshaped(index, value.shape, shape)
        if reshaped is None:  # Axes merge, so their layout matters.
            offsets = indices.compose(((*row_major(source.shape), 0),), index, len(value.shape))
            if (reshaped := indices.reshaped(offsets, value.shape, shape)) is None:
                return self.reshape(self.map(COPY, value.dtype, value), shape)
            source = self.flat(source)
        return self.view(source, shape, reshaped)

    def flat(self, value: Value) -> Value:
        stored = self.map(COPY, value.dtype, value) if isinstance(value, Reindex) else value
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
        if (narrow := unwidened(value)).dtype == dtype:
            return narrow
        return self.map(CAST, dtype, value)

    def reduce(self, combine: np.ufunc, value: Value, count: int, precise: bool = False) -> Value:
        """Combine the last `count` axes."""
        rank = len(value.shape) - count
        kept = value.shape[:rank]
        if math.prod(value.shape[rank:]) == 1:
            return self.reshape(value, kept)
        return self.shared(Reduce(kept, value.dtype, (value,), combine, precise), (combine, precise))

    def copy(self, value: Value) -> Assemble:
        """In row-major order. It has a kernel of its own, which can transpose a block at a time."""
        copied = self.joined(value.shape, [value], [()])
        copied.row_major = True
        return copied

    def joined(self, shape: Shape, parts: Sequence[Value], places: Sequence[Any]) -> Assemble:
        """With each part at its basic index. One kernel writes all, so they share their loads and terms."""
        pieces = [
            Piece(part, indices.slice_index(shape, place)[1], together=True)
            for part, place in zip(parts, places, strict=True)
        ]
        return self.assemble(shape, parts[0].dtype, pieces)

    def assemble(self, shape: Shape, dtype: np.dtype[Any], pieces: Sequence[Piece]) -> Assemble:
        cast = tuple(
            piece._replace(source=self.cast(piece.source, dtype)) for piece in pieces if piece.source.size
        )
        operands = tuple(x for piece in cast for x in (piece.source, piece.rows) if x is not None)
        return self.shared(Assemble(shape, dtype, operands, cast), cast)
