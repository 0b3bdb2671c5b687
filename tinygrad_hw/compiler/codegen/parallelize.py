"""Giving threads to the kernels that `divide` left alone.

A large kernel is cut along one or two of its loops. Kernels that do not depend on each other form a team,
which has one barrier: each part of its work is a share of every large kernel, and some small ones whole.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from .. import tuning
from ..ir.integers import ceil_div
from ..passes.statements import Fallback
from .nests import Buffer, Loop, Nest, NestedPlan, ParallelLoop, Team
from .waves import waves


def parallelize(plan: NestedPlan, cores: int) -> NestedPlan:
    """Give parallel loops and teams to the kernels that are not inside a parallel repeat already."""
    parallelizer = _Parallelizer(plan, cores)
    plan.prologue = list(parallelizer.statements(plan.prologue))
    plan.statements = list(parallelizer.statements(plan.statements))
    return plan


class _Parallelizer:
    def __init__(self, plan: NestedPlan, cores: int) -> None:
        self.most_parts = tuning.CHUNKS_PER_THREAD * cores
        slots = {buffer for buffer in plan.buffers.values() if buffer.slot is not None}
        self.is_state_far = sum(buffer.nbytes for buffer in slots) > tuning.NEAR_STATE
        self.on_one_core: dict[Buffer, bool] = {}  # For each buffer that the step has used so far.

    def statements(self, statements: Sequence[Nest | Fallback]) -> Iterator[Nest | Fallback]:
        for _, group in itertools.groupby(statements, lambda x: x.within if _is_free(x) else x):
            run = list(group)
            nests = [x for x in run if isinstance(x, Nest)]
            if not _is_free(run[0]):
                self.on_one_core.update({x: False for nest in nests for x in nest.used})
                yield from run
            elif sum(map(self._work, nests)) < 2 * tuning.GRAIN:
                self.on_one_core.update({x: True for nest in nests for x in nest.used})
                yield from run
            else:
                for wave in waves(nests):
                    yield from self._parallel_wave(wave)

    def _parallel_wave(self, wave: list[Nest]) -> list[Nest]:
        staying = [nest for nest in wave if self._stays(nest)]
        works = {nest: self._work(nest) for nest in wave if nest not in staying}
        parts = min(int(sum(works.values()) / tuning.GRAIN), self.most_parts)
        if parts > 1:
            _partition(works, parts)
        for nest in wave:
            self.on_one_core.update(dict.fromkeys(nest.used, not (nest.parallel or nest.team)))
        return [*staying, *works]

    def _stays(self, nest: Nest) -> bool:
        """To update state that one core has just read is to move all of it to and fro."""
        near = [
            x for x in nest.written if self.on_one_core.get(x) and x.slot and x.nbytes < tuning.CORE_CACHE
        ]
        return not self.is_state_far and nest.kernel.cost < tuning.TRANSFER_COST * sum(x.size for x in near)

    def _work(self, nest: Nest) -> float:
        """What one thread would take, which also has to fetch what is not in its cache."""
        fetched = sum(
            math.prod(loop.size for loop in nest.loops_of(access)) * x.buffer.itemsize
            for access, x in nest.addresses.items()
            if not nest.within and self._is_far(x.buffer)
        )
        return work(nest) + tuning.FETCH_COST * fetched / tuning.CACHE_LINE

    def _is_far(self, buffer: Buffer) -> bool:
        if buffer in self.on_one_core:
            return not self.on_one_core[buffer]
        return self.is_state_far and buffer.slot is not None


def _is_free(statement: Nest | Fallback) -> bool:
    """Whether it is a kernel whose threads no other pass has settled."""
    is_divided = any(repeat.parallel for repeat in statement.within)
    return isinstance(statement, Nest) and not (is_divided or statement.blocks)


def _partition(works: dict[Nest, float], parts: int) -> None:
    """Cut the kernels that outweigh a part. Each of the others, largest first, goes to the lightest part."""
    total, loads = sum(works.values()), [0.0] * parts
    owners: dict[Nest, int] = {}
    for nest in sorted(works, key=works.__getitem__, reverse=True):
        if works[nest] > total / parts:
            nest.parallel = _choose_parallel_loop(nest, parts)
        if not nest.parallel:
            owners[nest] = loads.index(min(loads))
            loads[owners[nest]] += works[nest]
    if len(works) > 1 and (len(owners) < len(works) or total - max(loads) >= tuning.GRAIN):
        team = Team(parts, owners)
        for nest in works:
            nest.team = team


def _choose_parallel_loop(nest: Nest, parts: int) -> ParallelLoop | None:
    """The loop to run in parallel, if any. The next kernel is likeliest to choose the longest too."""

    def iterations(loop: Loop) -> int:
        if loop in nest.overlapping:
            return ceil_div(loop.size, nest.span(loop))
        return loop.size // nest.span(loop)  # What is left over goes with the last iteration.

    def merit(loop: Loop) -> tuple[int, int]:
        return min(iterations(loop), tuning.ENOUGH_ITERATIONS), loop.size if nest.tile else 0

    loops = [x for x in nest.loops if not x.reduced and iterations(x) > 1 and _may_run_in_parallel(nest, x)]
    if not loops:
        return None
    first, *others = sorted(loops, key=merit, reverse=True)
    count = iterations(first)
    if count >= parts or not others:
        return ParallelLoop(first, count, parts)
    strips = min(iterations(others[0]), ceil_div(parts, count))
    return ParallelLoop(first, count * strips, parts, others[0], strips)


def _may_run_in_parallel(nest: Nest, loop: Loop) -> bool:
    """A scatter comes back to each row many times, so its threads must keep to cache lines of their own."""
    if not nest.kernel.may_collide:
        return True
    steps = (nest.stride(x, loop) * x.value.dtype.itemsize for x, _ in nest.kernel.stores)
    return nest.writes_apart(loop) and min(map(abs, steps)) * loop.size >= tuning.SHARED_SCATTER


def work(nest: Nest) -> float:
    """About how many vector instructions one call takes, for the arithmetic and for memory."""
    memory = 0.0
    for access in nest.addresses:
        stride = nest.stride(access, nest.vector) if nest.vector else 1
        if stride == 1:
            memory += tuning.MEMORY_ACCESS_COST
        elif stride:
            memory += tuning.STRIDED_ACCESS_COST * nest.lanes
    if nest.kernel.reduced:
        memory /= math.prod(nest.tile.values())  # The sums of a tile share their loads.
    elif nest.across:
        memory /= tuning.TRANSPOSE_SPEEDUP
    return (nest.kernel.work + memory) * math.prod(nest.kernel.loops) / nest.lanes
