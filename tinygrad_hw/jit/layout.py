"""Choosing which loop of each kernel runs along the vector lanes, and so each buffer's layout."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from . import ir
from .fuse import Access, Fallback, Kernel, Step, Term, copy_kernel
from .ir import Value

# Rough costs, in vector instructions.
SCATTERED = 2  # Moving one element to or from a lane by itself.
HORIZONTAL = 8  # Combining the lanes of a register.
DOWNSTREAM = 24  # What later kernels will spend on each vector of a result.
NEW_KERNEL = 60


@dataclass(eq=False)
class Buffer:
    """Memory for one value. Strides and size count elements."""

    strides: tuple[int, ...]
    size: int
    itemsize: int
    slot: int | None = None  # Its place among the program's arrays, or None for a part of the arena.
    offset: int = 0  # In the arena, in bytes.
    padded: bool = False  # Its kernel may store whole vectors past the end of a row.

    @classmethod
    def row_major(cls, value: Value, slot: int | None = None) -> Buffer:
        return cls(ir.row_major(value.shape), value.size, value.dtype.itemsize, slot)


class Address(NamedTuple):
    """An access, in elements of its buffer."""

    buffer: Buffer
    strides: tuple[int, ...]  # For each loop.
    offset: int
    row_stride: int


@dataclass(eq=False)
class Loop:
    size: int
    merged: list[int]  # The kernel's loops that this one runs as one, outermost first.
    reduced: bool


@dataclass(eq=False)
class Nest:
    """A kernel with its loops and addresses settled."""

    kernel: Kernel
    loops: list[Loop]  # Outermost first.
    vector: Loop | None
    lanes: int
    addresses: dict[Access, Address]

    def stride(self, access: Access, loop: Loop) -> int:
        return self.addresses[access].strides[loop.merged[-1]]


def address(access: Access, buffer: Buffer, loops: int) -> Address:
    strides = (1,) if access.flat else buffer.strides
    ((*steps, offset),) = ir.compose(((*strides, 0),), access.index, loops)
    return Address(
        buffer, tuple(steps), offset, sum(a * b for a, b in zip(strides, access.row_step, strict=False))
    )


def dependencies(nest: Nest) -> dict[Term, frozenset[Loop]]:
    """The loops along which each term changes."""
    found: dict[Term, frozenset[Loop]] = {}
    for term in nest.kernel.terms:
        sources, own = list(term.operands), []
        if term.load is not None:
            own = [loop for loop in nest.loops if nest.stride(term.load, loop)]
            sources += [term.load.rows] if term.load.rows else []
        found[term] = frozenset(own).union(*(found[source] for source in sources))
    return found


class Layout:
    """Lays out the steps in order. Each kernel suits itself to its operands, and its results follow it."""

    def __init__(self, steps: Sequence[Step], external: Mapping[Value, Buffer], vector_bytes: int) -> None:
        self.buffers, self.vector_bytes = dict(external), vector_bytes
        for value in _row_major_values(steps):
            self.buffers.setdefault(value, Buffer.row_major(value))
        self._last_piece = {
            step.writes[0]: step for step in steps if isinstance(step, Kernel) and step.partial
        }
        self._transposed: dict[tuple[Value, int], Value] = {}
        self.steps = [
            planned
            for step in steps
            for planned in (self._plan(step) if isinstance(step, Kernel) else [step])
        ]

    def _vectorised(self, kernel: Kernel) -> Nest:
        known = [a for a in kernel.loads + [a for a, _ in kernel.stores] if a.value in self.buffers]
        addresses = {
            access: address(access, self.buffers[access.value], len(kernel.loops)) for access in known
        }
        nest = Nest(kernel, _collapse(kernel, list(addresses.values())), None, 1, addresses)
        varying = dependencies(nest)
        # A store by row number may hit one element twice, except along a loop within the row.
        candidates = [
            loop
            for loop in reversed(nest.loops)
            if all(
                not a.rows or (nest.stride(a, loop) and loop not in varying[a.rows]) for a, _ in kernel.stores
            )
        ]
        nest.vector = min([*candidates, None], key=lambda loop: self._cost(nest, loop))
        nest.lanes = self._lanes(kernel, nest.vector)
        return nest

    def _assembled_buffer(self, value: Value) -> Buffer:
        """An array that is written in pieces takes the layout that suits its last piece."""
        kernel = self._last_piece[value]
        store = kernel.stores[0][0]
        if store.rows is None and all(load.value in self.buffers for load in kernel.loads):
            vector = self._vectorised(kernel).vector
            if vector and (axis := _only_axis(store, vector.merged[-1])) is not None:
                return _with_innermost(value, axis, value.shape[axis])
        return Buffer.row_major(value)

    def _plan(self, kernel: Kernel) -> list[Nest | Fallback]:
        if kernel.partial and kernel.writes[0] not in self.buffers:
            self.buffers[kernel.writes[0]] = self._assembled_buffer(kernel.writes[0])
        nest = self._vectorised(kernel)
        addresses, count = nest.addresses, len(kernel.loops)
        packing: list[Nest | Fallback] = []
        for term in kernel.terms:
            if term.load and nest.vector and _packing_cost(nest, term.load, nest.vector) < _direct_cost(nest):
                packing += self._pack(nest, term, nest.vector)
        for access, _ in kernel.stores:
            if access.value not in self.buffers:
                self.buffers[access.value] = self._new_buffer(nest, access)
                addresses[access] = address(access, self.buffers[access.value], count)
        if not any(access.rows for access, _ in kernel.stores):  # Those keep their order: the last one wins.
            nest.loops.sort(key=lambda loop: -sum(abs(nest.stride(access, loop)) for access in addresses))
        nest.loops.sort(key=lambda loop: (loop.reduced, loop is nest.vector))
        return [*packing, nest]

    def _lanes(self, kernel: Kernel, loop: Loop | None) -> int:
        widest = max([term.dtype.itemsize for term in kernel.terms if term.dtype.kind == "f"] + [4])
        return 1 if loop is None else min(self.vector_bytes // widest, 1 << (loop.size - 1).bit_length())

    def _vectors(self, kernel: Kernel, loop: Loop | None, elements: int) -> int:
        return (
            elements if loop is None else elements // loop.size * -(-loop.size // self._lanes(kernel, loop))
        )

    def _innermost(self, nest: Nest, vector: Loop | None) -> Loop | None:
        """The loop along which a new result will be contiguous."""
        if vector is not None and not vector.reduced:
            return vector
        kept = [loop for loop in reversed(nest.loops) if not loop.reduced]
        elements = math.prod(loop.size for loop in kept)
        return min(kept, key=lambda loop: self._vectors(nest.kernel, loop, elements), default=None)

    def _cost(self, nest: Nest, vector: Loop | None) -> float:
        kernel = nest.kernel
        results = math.prod(loop.size for loop in nest.loops if not loop.reduced)
        work = max(sum(term.form.cost for term in kernel.terms if term.form), 1)
        cost: float = work * self._vectors(kernel, vector, math.prod(kernel.loops))
        if any(value not in self.buffers for value in kernel.writes):
            cost += DOWNSTREAM * self._vectors(kernel, self._innermost(nest, vector), results)
        if vector is None:
            return cost
        for access in nest.addresses:
            if nest.stride(access, vector) not in (0, 1):
                is_store = access not in kernel.loads
                cost += (
                    SCATTERED * results
                    if is_store
                    else min(_direct_cost(nest), _packing_cost(nest, access, vector))
                )
        return cost + HORIZONTAL * results * vector.reduced

    def _pack(self, nest: Nest, term: Term, vector: Loop) -> list[Nest | Fallback]:
        """Copy an operand that is read many times into a layout that is contiguous along the lanes."""
        assert term.load is not None
        old, count, row = term.load, len(nest.kernel.loops), -(-vector.size // nest.lanes) * nest.lanes
        if (axis := _transposable_axis(nest, old, vector)) is not None:
            return self._transpose(nest, term, axis)
        loops = [loop for loop in nest.loops if nest.stride(old, loop) and loop is not vector] + [vector]
        used = [original for loop in loops for original in loop.merged]
        packed = Value(tuple(nest.kernel.loops[original] for original in used), term.dtype, ())
        self.buffers[packed] = _padded(packed, range(len(used)), len(vector.merged), row)
        source = Access(old.value, tuple((*[row[i] for i in used], row[-1]) for row in old.index), old.flat)
        term.load = Access(
            packed, tuple(tuple(int(i == original) for i in range(count + 1)) for original in used)
        )
        del nest.addresses[old]
        nest.addresses[term.load] = address(term.load, self.buffers[packed], count)
        return self._plan(copy_kernel(source, packed))

    def _transpose(self, nest: Nest, term: Term, axis: int) -> list[Nest | Fallback]:
        """Read an operand from a copy of the whole, which later kernels may share."""
        assert term.load is not None
        old, copying = term.load, []
        if (old.value, axis) not in self._transposed:
            self._transposed[old.value, axis] = new = Value(old.value.shape, old.value.dtype, ())
            self.buffers[new] = _with_innermost(new, axis, -(-new.shape[axis] // nest.lanes) * nest.lanes)
            copying = self._plan(copy_kernel(Access(old.value, ir.identity(new.shape)), new))
        term.load = Access(self._transposed[old.value, axis], old.index)
        del nest.addresses[old]
        nest.addresses[term.load] = address(term.load, self.buffers[term.load.value], len(nest.kernel.loops))
        return copying

    def _new_buffer(self, nest: Nest, store: Access) -> Buffer:
        inner = self._innermost(nest, nest.vector)
        if inner is None:
            return Buffer.row_major(store.value)
        axis_of = {row.index(1): axis for axis, row in enumerate(store.index) if 1 in row}
        loops = [loop for loop in nest.loops if not loop.reduced and loop is not inner] + [inner]
        lanes = self._lanes(nest.kernel, inner)
        axes = [axis_of[original] for loop in loops for original in loop.merged]
        buffer = _padded(store.value, axes, len(inner.merged), -(-inner.size // lanes) * lanes)
        buffer.padded = True
        return buffer


def _padded(value: Value, axes: Sequence[int], row_axes: int, row: int) -> Buffer:
    """A buffer with its axes in the given order, the last `row_axes` of which take up `row` elements."""
    strides, step = [0] * len(value.shape), 1
    for depth, axis in enumerate(reversed(axes), 1):
        strides[axis] = step
        step = row if depth == row_axes else step * value.shape[axis]
    return Buffer(tuple(strides), step, value.dtype.itemsize)


def _with_innermost(value: Value, axis: int, row: int) -> Buffer:
    return _padded(value, [*(other for other in range(len(value.shape)) if other != axis), axis], 1, row)


def _only_axis(access: Access, loop: int) -> int | None:
    """The one axis along which a loop moves an access, if that is by single steps."""
    moved = [(axis, row[loop]) for axis, row in enumerate(access.index) if row[loop]]
    return moved[0][0] if not access.flat and len(moved) == 1 and moved[0][1] == 1 else None


def _elements_read(nest: Nest, load: Access) -> int:
    return math.prod(loop.size for loop in nest.loops if nest.stride(load, loop))


def _transposable_axis(nest: Nest, load: Access, vector: Loop) -> int | None:
    """The axis to put innermost, if copying a whole operand is no more work than copying what is read."""
    if load.value.size > _elements_read(nest, load):
        return None
    merged = [loop for loop in nest.loops if len(loop.merged) > 1 and nest.stride(load, loop)]
    axis = _only_axis(load, vector.merged[-1])
    if axis is None or vector in merged:
        return None
    # Loops that run as one must still be able to.
    strides = address(load, _with_innermost(load.value, axis, 1), len(nest.kernel.loops)).strides
    pairs = [pair for loop in merged for pair in itertools.pairwise(loop.merged)]
    return axis if all(strides[a] == strides[b] * nest.kernel.loops[b] for a, b in pairs) else None


def _direct_cost(nest: Nest) -> int:
    return SCATTERED * math.prod(nest.kernel.loops)


def _packing_cost(nest: Nest, load: Access, vector: Loop) -> float:
    if load.rows or nest.stride(load, vector) in (0, 1):
        return math.inf
    whole = _transposable_axis(nest, load, vector) is not None
    return NEW_KERNEL + SCATTERED * (load.value.size if whole else _elements_read(nest, load))


def _row_major_values(steps: Sequence[Step]) -> Iterator[Value]:
    for step in steps:
        if isinstance(step, Fallback):
            yield from step.writes
        accesses = step.operands if isinstance(step, Fallback) else step.loads
        yield from (access.value for access in accesses if access.flat)


def _collapse(kernel: Kernel, addresses: list[Address]) -> list[Loop]:
    """Run as one any two loops that step through every buffer as one."""
    kept = len(kernel.loops) - kernel.reduced
    loops = [Loop(size, [i], i >= kept) for i, size in enumerate(kernel.loops)]
    in_order = any(access.rows for access, _ in kernel.stores)
    while True:
        neighbours = list(itertools.pairwise(loops))
        for outer, inner in neighbours if in_order else [*neighbours, *itertools.permutations(loops, 2)]:
            a, b = outer.merged[-1], inner.merged[-1]
            if outer.reduced == inner.reduced and all(
                x.strides[a] == x.strides[b] * inner.size for x in addresses
            ):
                inner.size, inner.merged = inner.size * outer.size, outer.merged + inner.merged
                loops.remove(outer)
                break
        else:
            return loops
