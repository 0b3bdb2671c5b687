"""Statements: the kernels, and the calls of NumPy, that a program runs in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from ...core.graph import Array, Node, Shape
from ..ir import indices
from ..ir import values as ir
from ..ir.indices import Index
from ..ir.values import Value


@dataclass(eq=False)
class Repeat:
    """A loop around statements: over a scan's items, the threads' partitions, or a partition's chunks."""

    count: int
    parallel: bool = False
    among: Repeat | None = None  # These iterations are dealt among those of that parallel repeat.
    favours_last: bool = False  # Who gets more, when they cannot be dealt evenly.
    # The last two start with a `Break`, and have a count of 1. Only that break ends a "while".
    kind: Literal["counted", "branch", "while"] = "counted"


@dataclass(eq=False)
class Access:
    """The element of a stored value that each iteration reads or writes."""

    value: Value
    index: Index
    flat: bool = False  # The index is one offset into the value's row-major memory.
    rows: Term | None = None  # A computed row number, which moves the position by `row_step` for each row.
    row_step: tuple[int, ...] = ()
    row_count: int = 0
    moves: dict[Repeat, tuple[int, ...]] = field(default_factory=dict)  # On each axis, per iteration.


@dataclass(eq=False)
class Term:
    """One element in a register: a form applied to other terms, a load, or else a literal."""

    dtype: np.dtype[Any]
    form: ir.Form | None = None
    operands: tuple[Term, ...] = ()
    load: Access | None = None
    literal: Any = None
    origin: Node | None = None


@dataclass(eq=False)
class Kernel:
    """One loop nest: it loads elements, computes terms from them, and stores or reduces those."""

    loops: Shape
    reduced: int = 0  # How many of the last loops `combine` runs over.
    combine: np.ufunc | None = None
    precise: bool = False  # As for `ir.Reduce`.
    partial: bool = False  # It writes one piece of its value, after the kernels for the earlier pieces.
    accumulate: bool = False  # It adds to what is there.
    terms: list[Term] = field(default_factory=list)  # Operands first.
    stores: list[tuple[Access, Term]] = field(default_factory=list)  # If it reduces, that result is the last.
    within: tuple[Repeat, ...] = ()  # Outermost first.

    @property
    def kept(self) -> int:
        """How many loops come before the reduced ones."""
        return len(self.loops) - self.reduced

    @property
    def loads(self) -> list[Access]:
        return [term.load for term in self.terms if term.load]

    @property
    def accesses(self) -> list[Access]:
        return self.loads + [access for access, _ in self.stores]

    @property
    def writes(self) -> list[Value]:
        return [access.value for access, _ in self.stores]

    @property
    def reads(self) -> list[Value]:
        return [access.value for access in self.loads] + (self.writes if self.partial else [])

    @property
    def work(self) -> int:
        """About how many instructions of arithmetic one iteration takes."""
        return sum(term.form.cost for term in self.terms if term.form)

    @property
    def cost(self) -> int:
        """Its arithmetic in all, in operations on single elements."""
        return iterations(self.within) * math.prod(self.loops) * max(self.work, 1)

    @property
    def elementwise_stores(self) -> list[tuple[Access, Term]]:
        """What a reduction stores at every point, besides its result."""
        return self.stores[:-1] if self.reduced else []

    @property
    def is_idempotent(self) -> bool:
        """Whether a reduction may compute a result twice, as tiles that overlap do."""
        return not (self.accumulate or self.elementwise_stores)

    @property
    def may_collide(self) -> bool:
        """Whether two iterations may write one element: row numbers can repeat, and windows can overlap."""
        adds_windows = self.accumulate and not self.reduced
        return adds_windows or any(access.rows for access, _ in self.stores)

    @property
    def is_copy(self) -> bool:
        plain = not (self.work or self.reduced or self.accumulate or any(x.rows for x in self.accesses))
        return plain and len(self.loads) == 1 == len(self.stores)

    def walks(self, access: Access) -> bool:
        """Whether an access visits each element once, in step with the stores."""
        plain = not (self.reduced or self.partial or access.flat or access.rows or access.moves)
        return (
            plain
            and loops_over(access.value.shape) == self.loops
            and access.index == indices.identity(access.value.shape)
        )


@dataclass(eq=False)
class Fallback:
    """A statement that runs in Python, on whole arrays."""

    call: ir.Call
    operands: list[Access]
    results: list[ir.Result]
    within: tuple[Repeat, ...] = ()

    @property
    def accesses(self) -> list[Access]:
        return self.operands + list(map(all_of, self.results))

    @property
    def writes(self) -> list[Value]:
        return list(self.results)

    @property
    def reads(self) -> list[Value]:
        return [access.value for access in self.operands]


@dataclass(eq=False)
class Break(Fallback):
    """Leaves the innermost repeat, depending on its operand. It is native code, but as opaque as NumPy."""

    leaves_if: bool = False


Statement: TypeAlias = Kernel | Fallback


@dataclass
class Plan:
    """A program's statements, and the values that lie in arrays of their own."""

    statements: list[Statement]
    results: list[Value]
    arguments: list[Value]
    state: list[list[Value]]  # The values, before and after, that share each piece's memory.
    uncommitted: dict[int, Value] = field(default_factory=dict)  # New state, by piece, until `schedule`.
    own: dict[Value, Array] = field(default_factory=dict)  # Constants, and what one step leaves for the next.
    prologue: list[Kernel] = field(default_factory=list)  # It runs once, before a loop of steps.
    upcoming: dict[Value, Value] = field(default_factory=dict)  # For some arguments, the next step's.

    @property
    def slots(self) -> list[list[Value]]:
        return [[x] for x in self.results + self.arguments] + self.state + [[x] for x in self.own]

    @property
    def memory(self) -> dict[Value, Value]:
        """One name for the values in each slot."""
        return {value: values[0] for values in self.slots for value in values}


def iterations(repeats: Sequence[Repeat]) -> int:
    """How often the inside of these nested repeats runs, on all threads together."""
    dealers = {repeat.among for repeat in repeats}
    return math.prod(repeat.count for repeat in repeats if repeat not in dealers)


def loops_over(shape: Shape) -> Shape:
    """The loops that cover an array. An axis of size 1 needs none."""
    return tuple(size for size in shape if size != 1)


def access_to(value: Value, index: Index) -> Access:
    """An access at `index`. That of a `Flat` goes straight to the memory of its operand."""
    return Access(value.operands[0], index, flat=True) if isinstance(value, ir.Flat) else Access(value, index)


def reindexed(
    kernel: Kernel, loops: Shape, reduced: int, index: Index, place: Callable[[Access], Access] = lambda x: x
) -> Kernel:
    """The same work over other loops, in terms of which `index` gives the old ones. Loops of 1 are dropped.

    `place` may first point each access elsewhere.
    """
    count = len(loops_over(loops))
    terms: dict[Term, Term] = {}
    index = indices.compose(index, indices.identity(loops), count)

    def moved(access: Access) -> Access:
        placed = place(access)
        return replace(
            placed, index=indices.compose(placed.index, index, count), rows=access.rows and terms[access.rows]
        )

    for term in kernel.terms:
        operands = tuple(map(terms.__getitem__, term.operands))
        terms[term] = replace(term, operands=operands, load=term.load and moved(term.load))
    reduced = len(loops_over(loops[len(loops) - reduced :]))
    return replace(
        kernel,
        loops=loops_over(loops),
        reduced=reduced,
        combine=kernel.combine if reduced else None,
        terms=list(terms.values()),
        stores=[(moved(access), terms[term]) for access, term in kernel.stores],
    )


def rename_values(statements: Sequence[Statement], new: Mapping[Value, Value]) -> None:
    """Point each access of one of these values at the value that takes its place."""
    for statement in statements:
        for access in statement.accesses:
            access.value = new.get(access.value, access.value)


def copy_kernel(shape: Shape, source: Access, target: Access) -> Kernel:
    """Both accesses are in terms of the axes of `shape`."""
    loops, index = loops_over(shape), indices.identity(shape)
    source, target = (replace(x, index=indices.compose(x.index, index, len(loops))) for x in (source, target))
    term = Term(source.value.dtype, load=source)
    return Kernel(loops, terms=[term], stores=[(target, term)])


def sum_kernel(shape: Shape, source: Access, target: Access) -> Kernel:
    """Adds along the last axis of `shape`. Both accesses are in terms of all its axes."""
    return replace(copy_kernel(shape, source, target), reduced=1, combine=np.add, precise=True)


def all_of(value: Value) -> Access:
    """An access to each element of a value, in the loops over its shape."""
    return Access(value, indices.identity(value.shape, value.shape))


def one_iteration(access: Access, loops: Shape) -> tuple[Access, Access]:
    """Prepare to copy just the part of a value that one iteration of the repeats reads.

    It returns the access as it would be to that copy, and the access that reads the part from the value.
    """
    value = access.value
    if not access.moves or access.flat:
        return access, all_of(value)
    bounds = [
        indices.reach(row, loops) if any(move[axis] for move in access.moves.values()) else (0, size - 1)
        for axis, (row, size) in enumerate(zip(access.index, value.shape, strict=True))
    ]
    shape, index = indices.slice_index(value.shape, [slice(low, high + 1) for low, high in bounds])
    within = tuple((*row[:-1], row[-1] - low) for row, (low, _) in zip(access.index, bounds, strict=True))
    return Access(Value(shape, value.dtype, ()), within), Access(value, index, moves=access.moves)
