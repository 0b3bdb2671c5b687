"""Rewriting a run of kernels so that each thread takes it through a chunk of a dimension at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.graph import Shape
from .. import tuning
from ..ir import indices
from ..ir.integers import ceil_div, equal_runs
from ..ir.values import Value
from .dimensions import Dimension, axis_along
from .statements import Access, Kernel, Repeat, Statement, Term, copy_kernel, reindexed, sum_kernel


class Cut(NamedTuple):
    """The chunks are dealt into partitions, one for each thread. A last, short chunk joins the last one."""

    dimension: Dimension
    chunk: int
    partitions: int


def in_chunks(
    statements: Sequence[Statement], cut: Cut, is_private: Callable[[Value], bool]
) -> Iterator[Kernel]:
    """A value that is private needs to exist only for the chunk at hand."""
    kernels = {
        statement: cut.dimension.loops[statement] for statement in statements if isinstance(statement, Kernel)
    }
    partitions = Repeat(cut.partitions, parallel=True)
    sums = {
        kernel: _Sum(kernel, partitions, chunks=ceil_div(cut.dimension.size, cut.chunk))
        for kernel, loop in kernels.items()
        if loop >= kernel.kept
    }
    yield from (x.cleared() for x in sums.values() if x.accumulates)
    for run in equal_runs(cut.dimension.size, cut.chunk):
        repeat = Repeat(run.count, among=partitions, favours_last=run.start > 0)
        chunk = Chunk(cut.dimension.size, run.start, run.size, repeat, is_private)
        for kernel, loop in kernels.items():
            part = chunk.part_of(kernel, loop)
            if kernel in sums:
                part = sums[kernel].added(part)
            yield replace(part, within=(partitions, repeat, *part.within))
    yield from (x.total() for x in sums.values())


@dataclass
class Chunk:
    """The range of a dimension that one iteration of a repeat works on."""

    whole: int
    start: int
    size: int
    repeat: Repeat
    is_private: Callable[[Value], bool]
    shrunk: dict[Value, Value] = field(default_factory=dict)

    def part_of(self, kernel: Kernel, loop: int) -> Kernel:
        loops = self._shortened(kernel.loops, loop)
        place = partial(self._placed, kernel=kernel, loop=loop)
        return reindexed(kernel, loops, kernel.reduced, indices.identity(loops, loops), place)

    def _placed(self, access: Access, kernel: Kernel, loop: int) -> Access:
        if self.is_private(value := access.value):
            if value not in self.shrunk:
                shape = self._shortened(value.shape, axis_along(access, kernel, loop))
                self.shrunk[value] = Value(shape, value.dtype, ())
                self.shrunk[value].origin = value.origin
            return replace(access, value=self.shrunk[value])
        strides = [row[loop] * (kernel.loops[loop] // self.whole) for row in access.index]
        if not any(strides):
            return access
        index = tuple(
            (*row[:-1], row[-1] + n * self.start) for row, n in zip(access.index, strides, strict=True)
        )
        return replace(
            access, index=index, moves=access.moves | {self.repeat: tuple(x * self.size for x in strides)}
        )

    def _shortened(self, shape: Shape, axis: int | None) -> Shape:
        return tuple(n // self.whole * self.size if i == axis else n for i, n in enumerate(shape))


class _Sum:
    """Each partition adds up its own chunks, in order. Then those partial sums are added."""

    def __init__(self, kernel: Kernel, partitions: Repeat, chunks: int) -> None:
        self.result = result = kernel.writes[0]
        self.partitions = partitions
        self.accumulates = chunks > partitions.count  # Some partition has more than one chunk.
        is_long = chunks > tuning.LONGEST_CHAIN * partitions.count
        widens = is_long and kernel.precise and result.dtype == np.float32
        dtype = np.dtype(np.float64) if widens else result.dtype
        self.parts = Value((partitions.count, *result.shape), dtype, ())
        first = indices.slice_index(self.parts.shape, [0])[1]
        self.partial_sum = Access(self.parts, first, moves={partitions: (1, *[0] * len(result.shape))})

    def cleared(self) -> Kernel:
        kernel = copy_kernel(self.result.shape, self.partial_sum, self.partial_sum)
        zero = Term(self.parts.dtype, literal=0)
        return replace(kernel, terms=[zero], stores=[(kernel.stores[0][0], zero)], within=(self.partitions,))

    def added(self, kernel: Kernel) -> Kernel:
        ((store, term),) = kernel.stores
        index = indices.compose(self.partial_sum.index, store.index, len(kernel.loops))
        stores = [(replace(self.partial_sum, index=index), term)]
        return replace(kernel, stores=stores, partial=self.accumulates, accumulate=self.accumulates)

    def total(self) -> Kernel:
        shape = (*self.result.shape, self.partitions.count)
        *kept, which = indices.identity(shape, shape)
        return sum_kernel(shape, Access(self.parts, (which, *kept)), Access(self.result, tuple(kept)))
