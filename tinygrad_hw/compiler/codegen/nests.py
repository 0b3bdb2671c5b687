"""Kernels as concrete loops over concrete memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.graph import Array
from ...core.strides import row_major
from .. import tuning
from ..ir import indices
from ..ir.integers import ceil_div, round_up
from ..ir.values import Value
from ..passes.dimensions import axis_along
from ..passes.statements import Access, Fallback, Kernel, Repeat, Statement, Term

Moves: TypeAlias = tuple[tuple[Repeat, int], ...]  # How far each iteration of a repeat takes a pointer.


@dataclass(eq=False)
class Buffer:
    """Memory for one value. Strides and size count elements."""

    strides: tuple[int, ...]
    size: int
    itemsize: int
    slot: int | None = None  # Its place among the program's arrays, or None for a part of the arena.
    offset: int = 0  # In the arena, in bytes.
    padded: bool = False  # Its kernel may store whole vectors past the end of a row.
    host: Buffer | None = None  # An earlier buffer that this one overwrites, element by element.
    ahead: bool = False  # It is an argument of the next step.
    private: int = 0  # If each thread has its own copy, how many bytes lie between them.

    @property
    def memory(self) -> Buffer:
        return self.host or self

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @classmethod
    def row_major(cls, value: Value, slot: int | None = None) -> Buffer:
        return cls(row_major(value.shape), value.size, value.dtype.itemsize, slot)

    @classmethod
    def ordered(cls, value: Value, axes: Sequence[int], row_axes: int = 1, lanes: int = 1) -> Buffer:
        """With its axes in this order. The last `row_axes` make a row, which is padded to whole vectors."""
        itemsize = value.dtype.itemsize
        strides = [0] * len(value.shape)
        size = 1  # Of the axes placed so far, from the innermost out.
        for depth, axis in enumerate(reversed(axes), 1):
            strides[axis] = size
            size *= value.shape[axis]
            if depth == row_axes and lanes > 1:
                size = round_up(size, lanes)
                if depth < len(axes) and size * itemsize % tuning.CONFLICT_STRIDE == 0:
                    size += lanes  # So that the rows fall into different sets of the cache.
        return cls(tuple(strides), size, itemsize)

    @classmethod
    def with_innermost(cls, value: Value, axis: int, lanes: int = 1) -> Buffer:
        return cls.ordered(value, [*(x for x in range(len(value.shape)) if x != axis), axis], 1, lanes)


class Address(NamedTuple):
    """An access, in elements of its buffer."""

    buffer: Buffer
    strides: tuple[int, ...]  # For each loop.
    offset: int
    row_stride: int
    moves: Moves


@dataclass(eq=False)
class Loop:
    """One loop of a nest, as it will run."""

    size: int
    merged: list[int]  # The kernel's loops that this one runs as one, outermost first.
    reduced: bool


class ParallelLoop(NamedTuple):
    """The loop of a kernel whose iterations the thread pool runs."""

    loop: Loop | None  # None for the jobs of a product that is cut into blocks.
    iterations: int  # In all the strips together.
    most: int  # How many parts the work is worth cutting into.
    second: Loop | None = None  # If the first is too short for the cores, this one is cut into strips.
    strips: int = 1


@dataclass(eq=False)
class Team:
    """Neighbouring kernels that do not depend on each other, and that the thread pool runs as one job."""

    parts: int
    owners: dict[Nest, int]  # The part that runs each whole kernel. The others have parallel loops.


class Blocks(NamedTuple):
    """How a large product is cut up to suit the caches. `blocking.py` describes the loops."""

    columns: Access  # The operand that moves with the vector loop.
    rows: Access
    width: int  # Tiles in a block, along the vector loop.
    depth: int  # Iterations of the outermost reduced loop in a block.
    parts: int  # Into how many jobs the rows are cut.
    packs_rows: bool
    scratch: Buffer  # For the packed copies, with a row for each thread.


@dataclass(eq=False)
class Nest:
    """A kernel with its loops and addresses settled."""

    kernel: Kernel
    loops: list[Loop]  # Outermost first.
    vector: Loop | None
    lanes: int
    addresses: dict[Access, Address]
    across: Loop | None = None  # For a transposing copy, the loop along which its source is contiguous.
    tile: dict[Loop, int] = field(default_factory=dict)
    overlapping: set[Loop] = field(default_factory=set)  # Their last tile steps back, to be whole too.
    blocks: Blocks | None = None
    prefetches: dict[Access, range] = field(default_factory=dict)  # Bytes ahead, at each term of a sum.
    parallel: ParallelLoop | None = None
    team: Team | None = None

    @property
    def within(self) -> tuple[Repeat, ...]:
        return self.kernel.within

    @property
    def parameters(self) -> list[tuple[Buffer, Moves]]:
        """The pointers that its function is given."""
        operands = list(dict.fromkeys((x.buffer, x.moves) for x in self.addresses.values()))
        return [*operands, (self.blocks.scratch, ())] if self.blocks else operands

    @property
    def starts(self) -> list[int]:
        """For each parameter, the element at which its first access begins."""
        offsets = {(x.buffer, x.moves): x.offset for x in reversed(self.addresses.values())}
        return [offsets.get(parameter, 0) for parameter in self.parameters]

    @property
    def used(self) -> set[Buffer]:
        return {x.buffer for x in self.addresses.values()}

    @property
    def written(self) -> set[Buffer]:
        return {self.addresses[access].buffer for access, _ in self.kernel.stores}

    @property
    def adds_in_float64(self) -> bool:
        """Like terms all round the same way, so the error of a float32 sum grows with its length."""
        kernel = self.kernel
        if not (kernel.precise and kernel.reduced and kernel.stores[-1][1].dtype == np.float32):
            return False
        if len(kernel.loads) > 1 and all(self.loops_of(x) != self.loops for x in kernel.loads):
            return False  # A matrix product or a distance, spelled as a sum over broadcast operands.
        return math.prod(self.extent(loop) for loop in self.loops if loop.reduced) > tuning.LONGEST_CHAIN

    def extent(self, loop: Loop) -> int:
        """A loop's length: in vectors for the vector loop, and in elements for any other."""
        return ceil_div(loop.size, self.lanes) if loop is self.vector else loop.size

    def span(self, loop: Loop) -> int:
        """How many elements of a loop one tile, or one iteration, covers."""
        return min(self.tile.get(loop, 1) * (self.lanes if loop is self.vector else 1), loop.size)

    def stride(self, access: Access, loop: Loop) -> int:
        return self.addresses[access].strides[loop.merged[-1]]

    @property
    def sums(self) -> list[Loop]:
        return [loop for loop in self.loops if loop.reduced]

    def is_strided(self, access: Access, loop: Loop) -> bool:
        return self.stride(access, loop) not in (0, 1)

    def writes_apart(self, loop: Loop) -> bool:
        """Whether no two iterations of a loop write one element, so that threads may share them."""
        kernel = self.kernel
        if not kernel.may_collide:
            return all(self.stride(store, loop) for store, _ in kernel.stores)
        return all(axis_along(x, kernel, i) is not None for x, _ in kernel.stores for i in loop.merged)

    def loops_of(self, access: Access) -> list[Loop]:
        return [loop for loop in self.loops if self.stride(access, loop)]


@dataclass
class NestedPlan:
    """A plan whose kernels have become nests, and whose values have buffers."""

    prologue: list[Nest | Fallback]
    statements: list[Nest | Fallback]
    buffers: dict[Value, Buffer]
    moving: int  # How many slots, from slot 1, hold results and arguments, which move on with each step.
    slots: int  # How many hold values at all. The thread pool and the arena come after them.
    own: list[Array]  # The arrays of the last of those.
    arena_bytes: int = 0  # Until `allocate`.

    @property
    def everything(self) -> list[Nest | Fallback]:
        return self.prologue + self.statements

    @property
    def unnested(self) -> list[Statement]:
        """Everything, with each nest's kernel in its place."""
        return [x.kernel if isinstance(x, Nest) else x for x in self.everything]

    @property
    def nests(self) -> list[Nest]:
        return [statement for statement in self.everything if isinstance(statement, Nest)]


def address(access: Access, buffer: Buffer, loops: int) -> Address:
    """Where an access lies in memory, as a linear function of the kernel's loops and its repeats."""
    index = ((1, 0),) if access.flat else ((*buffer.strides, 0),)
    ((*strides, offset),) = indices.compose(index, access.index, loops)
    (row_stride,) = indices.moved(index, access.row_step) if access.rows else (0,)
    moves = tuple((repeat, indices.moved(index, move)[0]) for repeat, move in access.moves.items())
    return Address(buffer.memory, tuple(strides), offset, row_stride, moves)


def dependencies(nest: Nest) -> dict[Term, frozenset[Loop]]:
    """The loops along which each term changes."""
    found: dict[Term, frozenset[Loop]] = {}
    for term in nest.kernel.terms:
        sources, own = list(term.operands), []
        if term.load is not None:
            own = nest.loops_of(term.load)
            sources += [term.load.rows] if term.load.rows else []
        found[term] = frozenset(own).union(*(found[source] for source in sources))
    return found


def collapse(kernel: Kernel, addresses: list[Address]) -> list[Loop]:
    """Run as one any two loops that step through every buffer as one."""
    kept = kernel.kept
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
