"""Cutting a kernel into register tiles, whose sums share what they load."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import tuning
from ..ir.integers import Run, ceil_div, equal_runs
from ..passes.statements import Access, iterations
from .nests import Loop, Nest, NestedPlan, dependencies


class _Load(NamedTuple):
    loops: frozenset[int]  # The kept loops that it moves with.
    cost: float
    spread: tuple[float, ...]  # For each kept loop, the part of a cache line that one step moves it.
    advance: float  # The same for the innermost sum.


class _Problem(NamedTuple):
    """All that the choice of a tile depends on. Repeated layers pose the same one."""

    extents: tuple[int, ...]  # Of the kept loops, in rows or vectors.
    loads: tuple[_Load, ...]
    work: int
    budget: int  # Sums in a tile.
    may_overlap: bool
    remainder_cost: float  # Of compiling one more shape of tile, as a fraction of the kernel's time.


class _Side(NamedTuple):
    """How one loop is tiled."""

    loop: int
    length: int
    overlaps: bool  # The last tile steps back. Otherwise a shorter one takes what is left.


def tile(plan: NestedPlan, registers: int) -> NestedPlan:
    """Give each reduction, and each transposing copy, a tile that fits in the vector registers."""
    for nest in plan.nests:
        if nest.across and nest.vector:  # Along the source's rows, so that the processor can prefetch them.
            nest.tile = {nest.vector: 1, nest.across: nest.lanes}
            nest.overlapping = set(nest.tile)
        elif nest.kernel.reduced:
            tile_reduction(nest, registers, may_overlap=nest.kernel.is_idempotent)
    return plan


def tile_reduction(nest: Nest, registers: int, may_overlap: bool) -> None:
    """Set the tile for up to two loops, the vector loop first."""
    kernel = nest.kernel
    kept = sorted((loop for loop in nest.loops if not loop.reduced), key=lambda loop: loop is not nest.vector)
    loads = []
    for term, loops in dependencies(nest).items():
        if term.load:
            moving = frozenset(i for i, loop in enumerate(kept) if loop in loops)
            cost = 1.0 if nest.vector in loops else tuning.BROADCAST_LOAD_COST
            *spread, advance = (_lines_moved(nest, term.load, loop) for loop in [*kept, nest.sums[-1]])
            loads.append(_Load(moving, cost, tuple(spread), advance))
    work = max(kernel.work, 1)
    if nest.adds_in_float64:
        registers //= 2  # Each sum takes two.
    budget = max(min(int(registers * tuning.TILE_REGISTERS), tuning.MAX_TILE_WORK // work), 1)
    instructions = iterations(kernel.within) * math.prod(map(nest.extent, nest.loops)) * work
    remainder_cost = tuning.REMAINDER_GAIN + tuning.REMAINDER_WORK / instructions
    problem = _Problem(tuple(map(nest.extent, kept)), tuple(loads), work, budget, may_overlap, remainder_cost)
    sides = _best_tile(problem)
    nest.tile = {kept[side.loop]: side.length for side in sides}
    nest.overlapping = {kept[side.loop] for side in sides if side.overlaps}


def _lines_moved(nest: Nest, load: Access, loop: Loop) -> float:
    elements = abs(nest.stride(load, loop)) * (nest.lanes if loop is nest.vector else 1)
    return min(elements * load.value.dtype.itemsize / tuning.CACHE_LINE, 1)


@functools.lru_cache(maxsize=1024)
def _best_tile(problem: _Problem) -> Sequence[_Side]:
    count = len(problem.extents)
    choices = [list(_sides(problem, loop)) for loop in range(count)]
    tiles = [
        sides
        for chosen in itertools.combinations(choices, min(count, 2))
        for sides in itertools.product(*chosen)
        if math.prod(side.length for side in sides) <= problem.budget
    ]
    return min(tiles, key=lambda sides: _cost(problem, sides))


def _sides(problem: _Problem, loop: int) -> Iterator[_Side]:
    extent = problem.extents[loop]
    for length in range(1, min(extent, tuning.MAX_TILE_SIDE, problem.budget) + 1):
        yield _Side(loop, length, problem.may_overlap)
        if problem.may_overlap and extent % length and problem.remainder_cost < 1:
            yield _Side(loop, length, overlaps=False)


def _cost(problem: _Problem, sides: Sequence[_Side]) -> float:
    """Of one result, in instructions."""
    shapes = list(itertools.product(*(_runs(problem.extents[side.loop], side) for side in sides)))
    total = 0.0
    for runs in shapes:
        arithmetic = max(problem.work * math.prod(run.size for run in runs), tuning.SUMS_IN_FLIGHT)
        loading = 0.0
        for load in problem.loads:
            sizes = {side.loop: run.size for side, run in zip(sides, runs, strict=True)}
            count = math.prod(size for loop, size in sizes.items() if loop in load.loops)
            lines = math.prod(1 + (size - 1) * load.spread[loop] for loop, size in sizes.items())
            loading += load.cost * count + tuning.LINE_COST * load.advance * lines
        total += math.prod(run.count for run in runs) * (arithmetic + loading)
    each = total / math.prod(problem.extents[side.loop] for side in sides)
    code_size = math.prod(side.length for side in sides) * tuning.CODE_SIZE_COST
    return each * (1 + min(problem.remainder_cost, 1) * (len(shapes) - 1)) + code_size


def _runs(extent: int, side: _Side) -> list[Run]:
    if side.overlaps:
        return [Run(0, side.length, ceil_div(extent, side.length))]
    return equal_runs(extent, side.length)
