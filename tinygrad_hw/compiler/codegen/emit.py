"""Writing one kernel as an LLVM function."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.dtypes import is_floating
from ...ops.pointwise.elementwise import multiply, square
from ..ir.integers import ceil_div
from ..ir.lanes import (
    BOOL,
    INT64,
    Function,
    Lanes,
    apply,
    element_type,
    intrinsic_suffix,
    register_type,
)
from ..passes.statements import Access, Term
from .nests import Loop, Nest, dependencies


class Position(NamedTuple):
    """Where a loop is: a register plus a constant. On the vector loop, `active` lanes hold real elements."""

    start: Lanes
    shift: int = 0
    active: int = 1


Point: TypeAlias = dict[Loop, Position]
Registers: TypeAlias = Sequence[Lanes]

_PRODUCTS = (multiply.scalar, square.scalar)


def signature(nest: Nest) -> Hashable:
    """All that the writer reads of a nest. Two with the same signature differ only in their `starts`."""
    kernel, parameters, starts = nest.kernel, nest.parameters, nest.starts
    numbers = {term: i for i, term in enumerate(kernel.terms)}

    def place(access: Access) -> Hashable:
        buffer, _, offset, row_stride, moves = nest.addresses[access]
        number = parameters.index((buffer, moves))
        memory = number, access.value.dtype, buffer.slot is None, buffer.padded
        rows = access.rows and (numbers[access.rows], access.row_count, row_stride)
        return (
            *memory,
            offset - starts[number],
            rows,
            nest.prefetches.get(access),
            *(nest.stride(access, loop) for loop in nest.loops),
        )

    def role(loop: Loop) -> Hashable:
        cut = nest.parallel and (loop is nest.parallel.loop, loop is nest.parallel.second)
        tiled = loop in nest.tile and (list(nest.tile).index(loop), nest.tile[loop], loop in nest.overlapping)
        return loop.size, loop.reduced, tiled, loop is nest.vector, loop is nest.across, cut

    return (
        (kernel.combine, kernel.accumulate, nest.adds_in_float64, nest.lanes, *map(role, nest.loops)),
        nest.parallel and nest.parallel.strips,
        nest.blocks and (nest.blocks.width, nest.blocks.depth, nest.blocks.parts, nest.blocks.packs_rows),
        *(
            (x.dtype, x.form, repr(x.literal), x.load and place(x.load), *map(numbers.get, x.operands))
            for x in numbers
        ),
        *((place(access), numbers[term]) for access, term in kernel.stores),
    )


class KernelWriter:
    """Writes the loops, loads, arithmetic and stores of one nest."""

    def __init__(self, nest: Nest) -> None:
        self.nest, self.kernel, self.function = nest, nest.kernel, Function()
        self.varying = dependencies(nest)
        self.parameters = nest.parameters
        self.strip: Lanes | None = None
        if nest.parallel:  # Its buffers come in an array, as the thread pool passes them.
            for i in range(len(self.parameters)):
                place = self.function.assign(f"getelementptr ptr, ptr %buffers, i64 {i}")
                self.function.line(f"%p{i} = load ptr, ptr {place}")
        if nest.parallel and nest.parallel.second:
            length = nest.parallel.iterations // nest.parallel.strips
            first = self._argument("%begin").quotient(length)
            last = (self._argument("%end") - 1).quotient(length)
            self.function.loop(first, last + 1, (), self._write_strip)
        else:
            self._write()

    def _write_strip(self, strip: Lanes, _: Registers) -> Registers:
        self.strip = strip
        self._write()
        return ()

    def _write(self) -> None:
        nest = self.nest
        if self.kernel.reduced or nest.across:
            untiled = [loop for loop in nest.loops if not loop.reduced and loop not in nest.tile]
            self._cover([*untiled, *nest.tile], [{}], self._transpose if nest.across else self._reduce)
        else:
            self._sweep(nest.loops, [{}], (), self._store_all)

    @property
    def definition(self) -> str:
        """The function, from its parameters on. Kernels that do the same work have the same text."""
        parameters = ", ".join(f"ptr noalias %p{i}" for i in range(len(self.parameters)))
        return self.function.definition(
            "ptr %buffers, i64 %begin, i64 %end, i64 %thread" if self.nest.parallel else parameters
        )

    # Loops.

    def _sweep(
        self,
        loops: Sequence[Loop],
        points: list[Point],
        carried: Registers,
        body: Callable[[list[Point], Registers], Registers],
    ) -> Registers:
        """Run `body` at every position of `loops`, for all the points of a tile at once."""
        if not loops:
            return body(points, carried)
        for point in points:
            self._evaluate(point)  # What these loops do not change is computed before them.
        loop = loops[0]
        step = self.nest.lanes if loop is self.nest.vector else 1

        def visit(start: Lanes, length: int, carried: Registers) -> Registers:
            place = Position(start, 0, length)
            return self._sweep(loops[1:], [{**point, loop: place} for point in points], carried, body)

        return self._in_spans(loop, step, carried, visit)

    def _cover(
        self, loops: Sequence[Loop], points: list[Point], body: Callable[[list[Point]], Registers]
    ) -> Registers:
        """Run `body` on each tile. Where the last one steps back to overlap, one copy of it serves all."""
        if not loops:
            return body(points)
        loop, span = loops[0], self.nest.span(loops[0])

        def visit(start: Lanes, length: int, _: Registers) -> Registers:
            places = self._places(loop, start, length)
            return self._cover(loops[1:], [{**x, loop: place} for place in places for x in points], body)

        def overlapping(i: Lanes, _: Registers) -> Registers:
            return visit(_times(i, span).clipped(0, loop.size - span), span, ())

        if loop not in self.nest.overlapping or loop.size % span == 0:
            return self._in_spans(loop, span, (), visit)
        return self.function.loop(*self._bounds(loop, ceil_div(loop.size, span)), (), overlapping)

    def _places(self, loop: Loop, start: Lanes, length: int) -> list[Position]:
        """The rows, or the vectors, that cover a part of a loop."""
        step = self.nest.lanes if loop is self.nest.vector else 1
        return [Position(start, shift, min(step, length - shift)) for shift in range(0, length, step)]

    def _bounds(self, loop: Loop, count: int) -> tuple[Lanes | int, Lanes | int]:
        """Which of a loop's iterations this call runs."""
        parallel, strip = self.nest.parallel, self.strip
        if parallel is None or loop not in (parallel.loop, parallel.second):
            return 0, count
        begin, end = self._argument("%begin"), self._argument("%end")
        if strip is None:
            return begin, end
        if loop is parallel.loop:
            return (begin - strip * count).clipped(0, count), (end - strip * count).clipped(0, count)
        return (strip * count).quotient(parallel.strips), ((strip + 1) * count).quotient(parallel.strips)

    def _argument(self, name: str) -> Lanes:
        return Lanes(self.function, name, INT64, 1)

    def _in_spans(
        self, loop: Loop, span: int, carried: Registers, visit: Callable[[Lanes, int, Registers], Registers]
    ) -> Registers:
        """Call `visit(start, length, carried)` for each whole span of a loop, and then for what is left."""
        whole, rest = divmod(loop.size, span)
        first, stop = self._bounds(loop, whole)
        carried = self.function.loop(first, stop, carried, lambda i, x: visit(_times(i, span), span, x))
        if not rest:
            return carried
        with nullcontext() if isinstance(stop, int) else self.function.only_if(stop == whole):
            return visit(self.function.literal(whole * span, INT64), rest, carried)

    def _store_all(self, points: list[Point], _: Registers) -> Registers:
        values = self._evaluate(points[0])
        for access, term in self.kernel.stores:
            value = values[term]
            if self.kernel.accumulate:
                value = self._load(access, points[0], values) + value
            self._store(access, points[0], values, value)
        return ()

    def _transpose(self, points: list[Point]) -> Registers:
        """Copy a square block. Each point is one vector of the result."""
        nest = self.nest
        (load,) = self.kernel.loads
        ((store, _),) = self.kernel.stores
        assert nest.vector is not None
        (corner, *_), _ = self._pointers(load, points[0], {})
        dtype, lanes, stride = _in_memory(load.value.dtype), nest.lanes, nest.stride(load, nest.vector)
        start = Lanes(self.function, corner, dtype, lanes)
        places = [
            self.function.assign(f"getelementptr {element_type(dtype)}, ptr {corner}, i64 {i * stride}")
            for i in range(lanes)
        ]
        rows = [start.emit(f"load {start.type}, ptr {place}, align {dtype.alignment}") for place in places]
        half = lanes // 2
        for _ in range(half.bit_length()):  # Each round interleaves the rows of the two halves.
            rows = [
                a.interleaved(b, first)
                for a, b in zip(rows[:half], rows[half:], strict=True)
                for first in (0, half)
            ]
        for point, row in zip(points, rows, strict=True):
            self._store(store, point, {}, row)
        return ()

    def _reduce(self, points: list[Point]) -> Registers:
        access, term = self.kernel.stores[-1]
        combine, vector = self.kernel.combine, self.nest.vector
        assert combine is not None
        dtype = np.dtype(np.float64) if self.nest.adds_in_float64 else term.dtype
        neutral = self.function.literal(_neutral(combine, dtype), dtype).splat(self.nest.lanes)
        # Only here may a product and a sum round once. Elsewhere, results keep eager code's bits.
        is_product = term.form is not None and term.form.function in _PRODUCTS
        fused = is_product and combine is np.add and is_floating(dtype) and term.dtype == dtype

        def add(point: Point, total: Lanes) -> Any:
            values = self._evaluate(point, skip=term if fused else None)
            for place, passing in self.kernel.elementwise_stores:
                self._store(place, point, values, values[passing])
            if fused:
                grown = values[term.operands[0]].multiply_add(values[term.operands[-1]], total)
            else:
                grown = combine(total, values[term])
            if vector is None or not vector.reduced or point[vector].active == self.nest.lanes:
                return grown
            return self._mask(point[vector].active).select(grown, total)

        if self.kernel.accumulate or self.nest.blocks:  # The earlier sums arrive while these are computed.
            for point in points:
                self._prefetch(access, point, 0, for_writing=True)
        zeros = [neutral] * len(points)

        def add_all(points: list[Point], totals: Registers) -> Registers:
            self._prefetch_next_tile(points)
            return list(map(add, points, totals))

        totals = self._sweep(self.nest.sums, points, zeros, add_all)
        for point, total in zip(points, totals, strict=True):
            while vector is not None and vector.reduced and total.count > 1:
                half = total.count // 2
                total = combine(total.part(0, half), total.part(half, half))
            self._store_sum(access, point, total)
        return ()

    def _store_sum(self, access: Access, point: Point, total: Lanes) -> None:
        if self.kernel.accumulate:
            total = self._load(access, point, {}) + total
        self._store(access, point, {}, total)

    def _evaluate(self, point: Point, skip: Term | None = None) -> dict[Term, Lanes]:
        """Every term that the loops entered so far determine."""
        values: dict[Term, Lanes] = {}
        for term, loops in self.varying.items():
            if term is skip or not loops <= point.keys():
                continue
            if term.form is not None:
                values[term] = apply(term.form, [values[operand] for operand in term.operands], term.dtype)
            elif term.load is not None:
                values[term] = self._load(term.load, point, values)
            else:
                values[term] = self.function.literal(term.literal, term.dtype)
        return values

    # Memory.

    def _pointers(self, access: Access, point: Point, values: dict[Term, Lanes]) -> tuple[list[str], int]:
        """One pointer and how many elements follow it; or else a pointer for each active lane."""
        address, vector = self.nest.addresses[access], self.nest.vector
        kind = element_type(access.value.dtype)

        def advance(pointer: str, offset: Lanes | int) -> str:
            count = offset.name if isinstance(offset, Lanes) else offset
            return self.function.assign(f"getelementptr {kind}, ptr {pointer}, i64 {count}")

        pointer, shift = f"%p{self.parameters.index((address.buffer, address.moves))}", address.offset
        for loop, place in point.items():
            stride = self.nest.stride(access, loop)
            shift += stride * (place.shift + (place.start.literal or 0))
            if stride and place.start.literal is None:
                pointer = advance(pointer, _times(place.start, stride))
        stride, active = 0, 1
        if vector in point:
            stride, active = self.nest.stride(access, vector), point[vector].active
        if access.rows is not None:
            # A step with a bad index has failed already, but idle lanes hold any number at all.
            rows = values[access.rows].clipped(0, access.row_count - 1)
            if rows.count > 1:
                offsets = [rows.part(i, 1) * address.row_stride + (shift + i * stride) for i in range(active)]
                return [advance(pointer, offset) for offset in offsets], 1
            pointer = advance(pointer, rows * address.row_stride)
        if stride in (0, 1):
            return [advance(pointer, shift)], active if stride else 1
        return [advance(pointer, shift + i * stride) for i in range(active)], 1

    def _prefetch_next_tile(self, points: list[Point]) -> None:
        for load, offsets in self.nest.prefetches.items():
            for offset in offsets:
                self._prefetch(load, points[0], offset)

    def _prefetch(self, access: Access, point: Point, offset: int, for_writing: bool = False) -> None:
        """Ask for the cache line `offset` bytes on. It need not lie in the buffer."""
        (pointer, *_), _ = self._pointers(access, point, {})
        pointer = self.function.assign(f"getelementptr i8, ptr {pointer}, i64 {offset}")
        nearest_cache, as_data = ("i32", "3"), ("i32", "1")
        arguments = ("ptr", pointer), ("i32", str(int(for_writing))), nearest_cache, as_data
        self.function.line(self.function.call("void", "llvm.prefetch.p0", *arguments))

    def _mask(self, active: int) -> Lanes:
        flags = ", ".join(f"i1 {str(lane < active).lower()}" for lane in range(self.nest.lanes))
        return Lanes(self.function, f"<{flags}>", BOOL, self.nest.lanes)

    def _load(self, access: Access, point: Point, values: dict[Term, Lanes]) -> Lanes:
        dtype, function, lanes = _in_memory(access.value.dtype), self.function, self.nest.lanes
        pointers, run = self._pointers(access, point, values)
        kind, align = register_type(dtype, lanes), dtype.alignment
        if run == 1:
            names = [function.assign(f"load {element_type(dtype)}, ptr {p}, align {align}") for p in pointers]
            if len(names) == 1:
                return Lanes(function, names[0], dtype, 1).astype(access.value.dtype)
            name = "zeroinitializer"
            for lane, element in enumerate(names):
                operands = f"{kind} {name}, {element_type(dtype)} {element}, i32 {lane}"
                name = function.assign(f"insertelement {operands}")
        elif run == lanes or self.nest.addresses[access].buffer.slot is None:
            name = function.assign(f"load {kind}, ptr {pointers[0]}, align {align}")
        else:
            intrinsic = f"llvm.masked.load.{intrinsic_suffix(dtype, lanes)}.p0"
            place = self._masked_place(pointers[0], align, run)
            name = function.assign(function.call(kind, intrinsic, *place, (kind, "zeroinitializer")))
        return Lanes(function, name, dtype, lanes).astype(access.value.dtype)

    def _store(self, access: Access, point: Point, values: dict[Term, Lanes], value: Lanes) -> None:
        dtype, function, lanes = _in_memory(access.value.dtype), self.function, self.nest.lanes
        pointers, run = self._pointers(access, point, values)
        value, align = value.astype(dtype).splat(value.count if run == 1 else lanes), dtype.alignment
        if run == 1:
            for lane, pointer in enumerate(pointers):
                function.line(f"store {value.part(lane, 1)}, ptr {pointer}, align {align}")
        elif run == lanes or self.nest.addresses[access].buffer.padded:
            function.line(f"store {value}, ptr {pointers[0]}, align {align}")
        else:
            intrinsic = f"llvm.masked.store.{intrinsic_suffix(dtype, lanes)}.p0"
            place = self._masked_place(pointers[0], align, run)
            function.line(function.call("void", intrinsic, (value.type, value.name), *place))

    def _masked_place(self, pointer: str, align: int, active: int) -> list[tuple[str, str]]:
        """The arguments with which a masked load or store reaches only the first lanes."""
        mask = self._mask(active)
        return [("ptr", pointer), ("i32", str(align)), (mask.type, mask.name)]


def _in_memory(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.uint8) if dtype == BOOL else dtype


def _times(index: Lanes, factor: int) -> Lanes:
    if index.literal is not None:
        return index.function.literal(index.literal * factor, INT64)
    return index if factor == 1 else index.emit(f"mul nsw {index}, {factor}")


def _neutral(combine: np.ufunc, dtype: np.dtype[Any]) -> Any:
    if combine is np.add:
        return 0
    is_minimum = combine is np.minimum
    if dtype == BOOL:
        return is_minimum
    if is_floating(dtype):
        return np.inf if is_minimum else -np.inf
    return np.iinfo(dtype).max if is_minimum else np.iinfo(dtype).min
