"""Writing a product that `blocking.py` has cut into blocks, with the copies that pack its operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from ..ir.integers import ceil_div
from ..ir.lanes import INT64, Lanes, element_type
from ..passes.statements import Access, Term
from .blocking import batch_loops, row_loops, shared_rows, tile_count
from .emit import KernelWriter, Point, Position, Registers
from .nests import Loop


class BlockedWriter(KernelWriter):
    """Tiles are written as for any reduction, but they read the packed copies and sum over one block."""

    def _write(self) -> None:
        nest = self.nest
        assert nest.blocks is not None
        self.blocks = nest.blocks
        self.vector, self.row = nest.tile
        self.dtype = self.blocks.columns.value.dtype
        self.panel_width = nest.tile[self.vector] * nest.lanes
        self.terms = self.blocks.depth * math.prod(loop.size for loop in nest.sums[1:])
        self.ranges: dict[Loop, tuple[Lanes | int, Lanes | int]] = {}  # In tiles, for the block at hand.
        self.packed: dict[Access, Callable[[Point], Lanes]] = {}
        self.scratch = f"%p{len(self.parameters) - 1}"
        if nest.parallel:
            self.scratch = self._advance(
                self.scratch, self._argument("%thread") * self.blocks.scratch.strides[0]
            )
        self.counts = [self.blocks.parts, ceil_div(tile_count(nest, self.vector), self.blocks.width)]
        self.counts += [loop.size for loop in batch_loops(nest, self.blocks.columns)]
        if nest.parallel:
            self.function.loop(self._argument("%begin"), self._argument("%end"), (), self._job)
        else:
            self.function.loop(0, math.prod(self.counts), (), self._job)

    def _job(self, job: Lanes, _: Registers) -> Registers:
        nest, digits = self.nest, []
        for count in self.counts:
            digits.append(job.emit(f"urem {job}, {count}"))
            job = job.quotient(count)
        part, block, *batch = digits
        point = dict(zip(batch_loops(nest, self.blocks.columns), map(Position, batch), strict=True))
        self._limit(self.vector, block, self.blocks.width)
        rows = shared_rows(nest, self.blocks.columns)
        scaled = [(part + side) * tile_count(nest, rows) for side in (0, 1)]
        start, stop = (x.quotient(self.blocks.parts) for x in scaled)
        self.ranges[rows] = start, stop
        blocks = ceil_div(nest.sums[0].size, self.blocks.depth)
        return self.function.loop(0, blocks, (), lambda number, _: self._block(point, number))

    def _limit(self, loop: Loop, block: Lanes, length: int) -> None:
        start = block * length
        self.ranges[loop] = start, (start + length).clipped(0, tile_count(self.nest, loop))

    def _bounds(self, loop: Loop, count: int) -> tuple[Lanes | int, Lanes | int]:
        return self.ranges.get(loop, (0, count))

    def _block(self, point: Point, number: Lanes) -> Registers:
        columns = self.blocks.columns
        self.is_first_block = number == 0
        self._limit(self.nest.sums[0], number, self.blocks.depth)
        self._cover([*self.nest.sums, self.vector], [point], self._pack_columns)
        self.packed[columns] = self._packed_column
        self._cover(row_loops(self.nest, columns), [point], self._rows)
        return ()

    def _rows(self, points: list[Point]) -> Registers:
        rows = self.blocks.rows
        self.packed.pop(rows, None)
        if self.blocks.packs_rows:
            self._cover(self.nest.sums, points[:1], partial(self._pack_rows, count=len(points)))
            self.packed[rows] = self._packed_row
        # With the vectors of a row together, each of the row's numbers needs a register only briefly.
        return self._cover([self.vector], points, lambda tile: self._reduce(sorted(tile, key=self._row_of)))

    def _row_of(self, point: Point) -> int:
        return point[self.row].shift

    def _pack_columns(self, points: list[Point]) -> Registers:
        for point in points:
            vector = super()._load(self.blocks.columns, point, {}).splat(self.nest.lanes)
            self.function.line(
                f"store {vector}, ptr {self._column_pointer(point)}, align {self.dtype.itemsize}"
            )
        return ()

    def _pack_rows(self, points: list[Point], count: int) -> Registers:
        (source,), _ = self._pointers(self.blocks.rows, points[0], {})
        numbers = self._load_from(source, count)
        self.function.line(
            f"store {numbers}, ptr {self._row_pointer(points[0])}, align {self.dtype.itemsize}"
        )
        return ()

    def _load(self, access: Access, point: Point, values: dict[Term, Lanes]) -> Lanes:
        return self.packed[access](point) if access in self.packed else super()._load(access, point, values)

    def _evaluate(self, point: Point, skip: Term | None = None) -> dict[Term, Lanes]:
        """Packed operands have a place only inside the sum."""
        return super()._evaluate(point, skip) if self.nest.sums[-1] in point else {}

    def _store_sum(self, access: Access, point: Point, total: Lanes) -> None:
        if self.kernel.accumulate or self.blocks.depth == self.nest.sums[0].size:
            super()._store_sum(access, point, total)
            return
        earlier = self.is_first_block.select(total.coerce(0, self.dtype), self._load(access, point, {}))
        self._store(access, point, {}, earlier + total)

    def _packed_column(self, point: Point) -> Lanes:
        return self._load_from(self._column_pointer(point), self.nest.lanes)

    def _packed_row(self, point: Point) -> Lanes:
        return self._load_from(self._row_pointer(point), 1)

    def _column_pointer(self, point: Point) -> str:
        """Each tile of the block has a panel, in which the vectors of one term follow those of the last."""
        place, (first_tile, _) = point[self.vector], self.ranges[self.vector]
        panel = self._advance(self.scratch, (place.start - first_tile * self.panel_width) * self.terms)
        return self._advance(self._at_term(panel, point, self.panel_width), place.shift)

    def _row_pointer(self, point: Point) -> str:
        start = self._advance(self.scratch, (self.blocks.width + 1) * self.panel_width * self.terms)
        return self._advance(self._at_term(start, point, self.nest.tile[self.row]), self._row_of(point))

    def _at_term(self, pointer: str, point: Point, stride: int) -> str:
        sums = self.nest.sums
        for depth, loop in enumerate(sums):
            position = point[loop].start - self._bounds(loop, loop.size)[0]
            pointer = self._advance(
                pointer, position * (stride * math.prod(x.size for x in sums[depth + 1 :]))
            )
        return pointer

    def _advance(self, pointer: str, offset: Lanes | int) -> str:
        offset = self.function.literal(offset, INT64) if isinstance(offset, int) else offset
        return self.function.assign(f"getelementptr {element_type(self.dtype)}, ptr {pointer}, {offset}")

    def _load_from(self, pointer: str, count: int) -> Lanes:
        like = Lanes(self.function, pointer, self.dtype, count)
        return like.emit(f"load {like.type}, ptr {pointer}, align {self.dtype.itemsize}")
