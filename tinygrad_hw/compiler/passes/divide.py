"""Dividing long runs of kernels among threads, along the batch or any other dimension that they share.

Each thread takes its chunks through the whole run, in memory of its own. So there is one barrier, not one
for each kernel, and values stay in one core's cache from the forward pass to the backward.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from .. import tuning
from ..ir.integers import ceil_div
from ..ir.values import Value
from .chunks import Cut, in_chunks
from .dimensions import Dimension, dimensions
from .stages import Stages, is_divisible
from .statements import Kernel, Plan, Statement, iterations


def divide(plan: Plan, cores: int, lanes: int) -> Plan:
    """Cut the dimension that gains most, if any gains. `lanes` is how many floats a vector holds."""
    memory, state = plan.memory, {values[0] for values in plan.state}
    users = _count_uses(plan.statements)

    def divided(statements: list[Statement]) -> Iterator[Statement]:
        """The stretches that one dimension leaves undivided may each have another."""
        costs = {statement: statement.cost for statement in statements if isinstance(statement, Kernel)}
        if (total := sum(costs.values())) < tuning.BARRIER_COST:
            yield from statements
            return

        def covered(dimension: Dimension) -> int:
            return sum(map(costs.__getitem__, dimension.loops))

        shared = {value for value, count in _count_uses(statements).items() if count < users[value]}
        divisions = []
        found = sorted((x for x in dimensions(list(costs), memory) if x.size > 1), key=covered)
        for dimension in found[-tuning.DIMENSIONS_TRIED :]:
            if covered(dimension) > tuning.LEAST_COVERED * total:
                cut, waste = _best_cut(dimension, cores, lanes)
                if _writes_short_runs(cut, memory):
                    continue
                stages = Stages(statements, dimension, memory, state, cut.partitions)
                divisions.append(_Division(stages, cut, waste, memory, shared, cores))
        best = max(divisions, key=lambda division: division.gain, default=None)
        yield from best.statements(divided) if best and best.gain > 0 else statements

    return replace(plan, statements=list(divided(plan.statements)))


def _writes_short_runs(cut: Cut, external: Collection[Value]) -> bool:
    """Whether each chunk would write a sliver of every row of a large array, whose layout is fixed."""
    for kernel, loop in cut.dimension.loops.items():
        for store, _ in kernel.stores:
            value = store.value
            axis = max((axis for axis, row in enumerate(store.index) if row[loop]), default=0)
            if axis and value in external and value.size >= tuning.SMALL_ARRAY:
                is_far = value.size >= tuning.FAR_ARRAY and axis == len(value.shape) - 1
                run = math.prod(value.shape[axis:]) * cut.chunk // cut.dimension.size
                if run < (tuning.SHORTEST_RUN if is_far else tuning.SHORTEST_NEAR_RUN):
                    return True
    return False


def _count_uses(statements: Sequence[Statement]) -> Counter[Value]:
    return Counter(access.value for statement in statements for access in statement.accesses)


def _best_cut(dimension: Dimension, cores: int, lanes: int) -> tuple[Cut, float]:
    """The cheapest cut, and the part of the cores' time that it wastes, or saves if that is negative."""
    size = dimension.size
    work = along_lanes = reloading = written = 0
    for kernel, loop in dimension.loops.items():
        kept = kernel.loops[: kernel.kept]
        longest_other = max((n for i, n in enumerate(kept) if i != loop), default=1)
        work += kernel.cost
        if kernel.loops[loop] == size and longest_other < min(2 * lanes, size):
            along_lanes += kernel.cost  # No other loop is long enough to be its vector loop.
        written += sum(value.size for value in kernel.writes)
        fixed = [x.value.size for x in kernel.accesses if not any(row[loop] for row in x.index)]
        # A scan comes back to its weights at once, and so finds even large ones in the cache.
        each_iteration = sum(
            n * (tuning.RELOAD_COST if n < tuning.SMALL_ARRAY or kernel.within else tuning.REFETCH_COST)
            for n in fixed
        )
        reloading += iterations(kernel.within) * each_iteration

    def spills(chunk: float) -> float:
        return 1 + tuning.SPILL_PENALTY * math.log2(1 + written * chunk / size / tuning.CHUNK_FOOTPRINT)

    def chunk_time(chunk: int) -> float:
        unit = lanes if 2 * along_lanes > work else 1  # Along the lanes, a chunk pays for whole vectors.
        part = ceil_div(chunk, unit) / ceil_div(size, unit)
        return work * part * spills(chunk) + reloading if chunk else 0

    def time(cut: Cut) -> float:
        whole, rest = divmod(size, cut.chunk)
        first = ceil_div(whole, cut.partitions) * chunk_time(cut.chunk)
        last = whole // cut.partitions * chunk_time(cut.chunk) + chunk_time(rest)
        slowest = max(first, last)
        return slowest * (1 + tuning.REMAINDER_PENALTY) if rest else slowest

    def price(cut: Cut) -> float:
        """All the work counts too, since the process may have fewer threads than the machine has cores."""
        whole, rest = divmod(size, cut.chunk)
        return time(cut) + (whole * chunk_time(cut.chunk) + chunk_time(rest)) * (1 / 2 - 1 / cores) / 2

    # The sizes to try: those that leave no remainder, and those that make about 2, 4, 8... chunks.
    counts = [1 << i for i in range(1, (cores * tuning.MAX_CHUNKS).bit_length())] + [cores]
    chunks = {size // n for n in range(2, cores * tuning.MAX_CHUNKS + 1) if size % n == 0}
    chunks |= {ceil_div(size, n * unit) * unit for n in counts for unit in (1, lanes)}
    cuts = [Cut(dimension, n, min(cores, ceil_div(size, n))) for n in sorted(chunks) if n < size]
    cut = min(cuts, key=price)
    undivided = work * spills(size / cores) + reloading  # Each core then has its whole share at once.
    return cut, time(cut) * cores / undivided - 1


class _Division:
    """The stages that gain from a cut, against running each kernel in parallel by itself."""

    def __init__(
        self,
        stages: Stages,
        cut: Cut,
        waste: float,
        external: Mapping[Value, Value],
        shared: Collection[Value],
        cores: int,
    ) -> None:
        """`external` values lie in slots, and `shared` ones are also used outside these stages."""
        self.cut, self.waste, self.external, self.cores = cut, waste, external, cores
        by_stage = itertools.groupby(stages.units, lambda unit: unit.stage)
        self.stages = {stage: list(units) for stage, units in by_stage}
        self.uses: dict[Hashable, set[tuple[int, int | None]]] = defaultdict(set)  # Stages, and axes.
        self.uses.update({external.get(value, value): {(-1, None)} for value in shared})
        self.written: set[Hashable] = set()
        self.sums = {x for unit in stages.units if unit.sums for x in unit.statements[0].writes}
        for unit in stages.units:
            self.written.update(touch.memory for touch in unit.touches if touch.writes)
            for touch in unit.touches:
                self.uses[touch.memory].add((unit.stage, touch.axis if is_divisible(unit.stage) else None))
        # A stage that about breaks even still leaves its values where the others want them.
        gains = {n: self._gain(n) for n in self.stages if is_divisible(n)}
        costs = {n: sum(unit.cost for unit in self.stages[n]) for n in gains}
        self.gains = {n: gain for n, gain in gains.items() if gain > -tuning.BREAK_EVEN * costs[n]}
        self.gain = sum(self.gains.values())

    def _is_private(self, value: Value) -> bool:
        uses = self.uses.get(value, ())
        return len(uses) == 1 and all(axis is not None for _, axis in uses) and value not in self.external

    def _transfers(self, value: Value) -> float:
        """How many more times each element changes cores than it would without the cut."""
        axes = {axis for _, axis in self.uses[value]}
        if self._is_private(value):
            return -1
        if axes == {None}:  # A sum that all threads add to, or a weight that they would all read anyway.
            return self.cut.partitions / 2 if value in self.sums else 1
        if len(axes) > 1:
            return tuning.RECUT_TRANSFERS
        # It stays on its core, but its layout is no longer free.
        return 0 if value in self.external else tuning.FIXED_LAYOUT_TRANSFERS

    def _gain(self, stage: int) -> float:
        kernels = [
            statement
            for unit in self.stages[stage]
            for statement in unit.statements
            if isinstance(statement, Kernel)
        ]
        touched = {touch.memory for unit in self.stages[stage] for touch in unit.touches} & self.written
        # What a scan makes anew in each iteration would change cores in each iteration.
        repetitions = {
            access.value: iterations(kernel.within)
            for kernel in kernels
            for access, _ in kernel.stores
            if self._is_private(access.value) and not access.moves
        }
        transfers = sum(
            x.size * repetitions.get(x, 1) * self._transfers(x) for x in touched if isinstance(x, Value)
        )
        # A small kernel would run on one thread, and a large one would need a barrier of its own.
        barrier = tuning.BARRIER_COST * self.cores / 2
        losses = [min(x.cost * (self.cores - 1), barrier * iterations(x.within)) for x in kernels]
        spared = sum(losses) - 2 * barrier
        wasted = self.waste * sum(kernel.cost for kernel in kernels)
        crowding = max(self.cores / tuning.CORES_AT_FULL_BANDWIDTH, 1)
        return spared - tuning.TRANSFER_COST * crowding * transfers - wasted

    def statements(self, otherwise: Callable[[list[Statement]], Iterator[Statement]]) -> Iterator[Statement]:
        """`otherwise` is given each stretch of the stages that are not cut."""
        for stage, numbers in itertools.groupby(self.stages, lambda n: n if n in self.gains else None):
            kept = [statement for n in numbers for unit in self.stages[n] for statement in unit.statements]
            yield from otherwise(kept) if stage is None else in_chunks(kept, self.cut, self._is_private)
