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
from ..ir.values import Value
from .dimensions import Dimension, axis_along
from .steps import Access, Kernel, Repeat, Step, Term, all_of, copy_kernel, reindexed, sum_kernel


class Cut(NamedTuple):
    """The chunks are dealt into shares, one for each thread. A last, short chunk joins the last share."""

    dimension: Dimension
    chunk: int
    shares: int


def in_chunks(steps: Sequence[Step], cut: Cut, is_private: Callable[[Value], bool]) -> Iterator[Kernel]:
    """A value that is private needs to exist only for the chunk at hand."""
    kernels = {step: cut.dimension.loops[step] for step in steps if isinstance(step, Kernel)}
    shares, (whole, rest) = Repeat(cut.shares, parallel=True), divmod(cut.dimension.size, cut.chunk)
    sums = {
        kernel: _Sum(kernel, shares, chunks=whole + bool(rest))
        for kernel, loop in kernels.items()
        if loop >= kernel.kept
    }
    yield from (x.cleared() for x in sums.values() if x.several)
    for start, size, count in [(0, cut.chunk, whole), *([(whole * cut.chunk, rest, 1)] if rest else [])]:
        repeat = Repeat(count, among=shares, favours_last=start > 0)
        chunk = _Chunk(cut.dimension.size, start, size, repeat, is_private)
        for kernel, loop in kernels.items():
            part = chunk.part_of(kernel, loop)
            for step in sums[kernel].added(part) if kernel in sums else [part]:
                yield replace(step, within=(shares, repeat, *step.within))
    yield from (x.total() for x in sums.values())


@dataclass
class _Chunk:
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
        steps = [row[loop] * (kernel.loops[loop] // self.whole) for row in access.index]
        if not any(steps):
            return access
        index = tuple(
            (*row[:-1], row[-1] + step * self.start) for row, step in zip(access.index, steps, strict=True)
        )
        return replace(
            access, index=index, moves=access.moves | {self.repeat: tuple(x * self.size for x in steps)}
        )

    def _shortened(self, shape: Shape, axis: int | None) -> Shape:
        return tuple(n // self.whole * self.size if i == axis else n for i, n in enumerate(shape))


class _Sum:
    """Each share adds up its own chunks, in order. Then the shares are added."""

    def __init__(self, kernel: Kernel, shares: Repeat, chunks: int) -> None:
        self.result = result = kernel.writes[0]
        self.shares, self.several = shares, chunks > shares.count
        widens = (
            kernel.precise and result.dtype == np.float32 and chunks > tuning.LONGEST_CHAIN * shares.count
        )
        self.parts = Value(
            (shares.count, *result.shape), np.dtype(np.float64) if widens else result.dtype, ()
        )
        first = indices.slice_index(self.parts.shape, [0])[1]
        self.share = Access(self.parts, first, moves={shares: (1, *[0] * len(result.shape))})

    def cleared(self) -> Kernel:
        kernel, zero = (
            copy_kernel(self.result.shape, self.share, self.share),
            Term(self.parts.dtype, literal=0),
        )
        return replace(kernel, terms=[zero], stores=[(kernel.stores[0][0], zero)], within=(self.shares,))

    def added(self, kernel: Kernel) -> list[Kernel]:
        ((store, term),), shape = kernel.stores, self.result.shape
        if not self.several:
            share = replace(
                self.share, index=indices.compose(self.share.index, store.index, len(kernel.loops))
            )
            return [replace(kernel, stores=[(share, term)])]
        # Not in the product itself: its tiles may overlap, and would add twice.
        part = Value(shape, self.result.dtype, ())
        adding = replace(copy_kernel(shape, all_of(part), self.share), partial=True, accumulate=True)
        return [replace(kernel, stores=[(replace(store, value=part), term)]), adding]

    def total(self) -> Kernel:
        shape = (*self.result.shape, self.shares.count)
        *kept, which = indices.identity(shape, shape)
        return sum_kernel(shape, Access(self.parts, (which, *kept)), Access(self.result, tuple(kept)))
