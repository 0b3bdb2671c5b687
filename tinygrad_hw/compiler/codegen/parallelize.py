"""Giving threads to the large kernels that `divide` left alone, each kernel by itself."""

from __future__ import annotations

import math

from .. import tuning
from ..ir.integers import ceil_div
from .nests import Buffer, Loop, Nest, NestedPlan, ParallelLoop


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
        if not (stays or is_divided or nest.blocks):
            nest.parallel = _choose_parallel_loop(nest)
        kept_by_one.update({x.buffer: not (nest.parallel or is_divided) for x in nest.addresses.values()})
    return plan


def _choose_parallel_loop(nest: Nest) -> ParallelLoop | None:
    """The loop to run in parallel, if any. The next kernel is likeliest to choose the longest too."""
    kernel, tile = nest.kernel, nest.tile
    if kernel.may_collide:
        return None

    def iterations(loop: Loop) -> int:
        if loop in nest.overlapping:
            return ceil_div(loop.size, nest.span(loop))
        return loop.size // nest.span(loop)  # What is left over goes with the last iteration.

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
