"""Cutting a kernel up: into register tiles, whose sums share what they load, and among threads."""

from __future__ import annotations

import itertools
import math

from .. import tuning
from ..ir.integers import ceil_div, round_up
from .nests import Buffer, Loop, Nest, NestedPlan, ParallelLoop, dependencies


def tile(plan: NestedPlan, registers: int) -> NestedPlan:
    """Give each reduction, and each transposing copy, a tile that fits in the vector registers."""
    for nest in plan.nests:
        if nest.kernel.reduced or nest.across:
            nest.tile = _choose_tile(nest, registers)
    return plan


def parallelize(plan: NestedPlan) -> NestedPlan:
    """Give a parallel loop to each large kernel that is not inside one already."""
    kept_by_one: dict[Buffer, bool] = {}
    for nest in plan.nests:
        # To update state that one core has just read is to move all of it to and fro.
        written = [nest.addresses[access].buffer for access, _ in nest.kernel.stores]
        stays = any(
            kept_by_one.get(x) and x.slot and x.size * x.itemsize < tuning.CORE_CACHE for x in written
        )
        is_divided = any(repeat.parallel for repeat in nest.within)
        nest.parallel = None if stays or is_divided else _choose_parallel_loop(nest)
        kept_by_one.update({x.buffer: not (nest.parallel or is_divided) for x in nest.addresses.values()})
    return plan


def _choose_parallel_loop(nest: Nest) -> ParallelLoop | None:
    """The loop to run in parallel, if any. The next kernel is likeliest to choose the longest too."""
    kernel, tile = nest.kernel, nest.tile
    if kernel.accumulate or any(access.rows for access, _ in kernel.stores):
        return None  # Two threads might write to one element.

    def iterations(loop: Loop) -> int:
        span = tile.get(loop, 1) * (nest.lanes if loop is nest.vector else 1)
        if tile and not kernel.elementwise_stores:
            return ceil_div(loop.size, span)  # The last tile overlaps the one before it.
        return loop.size // span  # What is left over goes with the last iteration.

    most = int(_iteration_cost(nest) * math.prod(kernel.loops) / nest.lanes / tuning.GRAIN)
    loops = [loop for loop in nest.loops if not loop.reduced and iterations(loop) > 1]
    if most < 2 or not loops:
        return None
    loop = max(
        loops, key=lambda loop: (min(iterations(loop), tuning.ENOUGH_ITERATIONS), loop.size if tile else 0)
    )
    return ParallelLoop(loop, iterations(loop), most)


def _iteration_cost(nest: Nest) -> float:
    """In vector instructions, for the arithmetic and for memory."""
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
    return nest.kernel.work + memory


def _choose_tile(nest: Nest, registers: int) -> dict[Loop, int]:
    """For up to two loops, the outer one first: how many rows, or vectors, a tile holds."""
    if nest.across and nest.vector:  # Along the source's rows, so that the processor can prefetch them.
        return {nest.vector: 1, nest.across: nest.lanes}
    varying = dependencies(nest)
    loads = [
        (loops, 1.0 if nest.vector in loops else tuning.BROADCAST_LOAD_COST)
        for term, loops in varying.items()
        if term.load
    ]
    work = max(nest.kernel.work, 1)
    if nest.adds_in_float64:
        registers //= 2  # Each sum takes two.
    budget = max(min(int(registers * tuning.TILE_REGISTERS), tuning.MAX_TILE_WORK // work), 1)

    def cost(tile: dict[Loop, int]) -> float:
        """Of one result, in instructions."""
        points = math.prod(tile.values())
        overlap = math.prod(
            round_up(nest.extent(loop), side) / nest.extent(loop) for loop, side in tile.items()
        )
        loading = sum(
            weight * math.prod(side for x, side in tile.items() if x in loops) for loops, weight in loads
        )
        return (
            overlap * (max(work, tuning.SUMS_IN_FLIGHT / points) + loading / points)
            + points * tuning.CODE_SIZE_COST
        )

    kept = sorted((loop for loop in nest.loops if not loop.reduced), key=lambda loop: loop is not nest.vector)
    tiles = [
        dict(zip(loops, sides, strict=True))
        for loops in itertools.combinations(kept, min(len(kept), 2))
        for sides in itertools.product(
            *(range(1, min(nest.extent(loop), tuning.MAX_TILE_SIDE) + 1) for loop in loops)
        )
        if math.prod(sides) <= budget
    ]
    return min(tiles, key=cost)
