"""Cutting a kernel up: into register tiles, whose sums share what they load, and among threads."""

from __future__ import annotations

import itertools
import math

from .nests import Buffer, Loop, Nest, NestedPlan, Sharing, dependencies

_MAX_SIDE = 12
_SUMS_IN_FLIGHT = 8  # With fewer, each addition waits for the one before it.
_CODE_SIZE = 0.002  # Among equals, the smaller tile compiles faster.
# The least work that is worth handing to a thread, in vector instructions. With less, a small step can
# lose more to moving data between cores than it gains.
GRAIN = 36_000
_LARGEST_KEPT = 2**20  # In bytes: about a core's own cache.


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
        stays = any(kept_by_one.get(x) and x.slot and x.size * x.itemsize < _LARGEST_KEPT for x in written)
        is_divided = any(repeat.parallel for repeat in nest.within)
        nest.sharing = None if stays or is_divided else _choose_sharing(nest)
        kept_by_one.update({x.buffer: not (nest.sharing or is_divided) for x in nest.addresses.values()})
    return plan


def _choose_sharing(nest: Nest) -> Sharing | None:
    """The loop that threads share, if any. The next kernel is likeliest to share the longest too."""
    kernel, tile = nest.kernel, nest.tile
    if kernel.accumulate or any(access.rows for access, _ in kernel.stores):
        return None  # Two threads might write to one element.

    def iterations(loop: Loop) -> int:
        step = tile.get(loop, 1) * (nest.lanes if loop is nest.vector else 1)
        return -(-loop.size // step) if tile and not kernel.stores_on_the_way else loop.size // step

    # Loads that a tile shares are nearly free. The others cost about as much as arithmetic does.
    strides = [nest.stride(access, nest.vector) if nest.vector else 1 for access in nest.addresses]
    moves = sum(2 if stride == 1 else nest.lanes for stride in strides if stride)
    work = kernel.work + 2 * moves / (
        math.prod(tile.values()) if kernel.reduced else 1 + 3 * bool(nest.across)
    )
    most = int(work * math.prod(kernel.loops) / nest.lanes / GRAIN)
    loops = [loop for loop in nest.loops if not loop.reduced and iterations(loop) > 1]
    if most < 2 or not loops:
        return None
    loop = max(loops, key=lambda loop: (min(iterations(loop), 8), loop.size if tile else 0))
    return Sharing(loop, iterations(loop), most)


def _choose_tile(nest: Nest, registers: int) -> dict[Loop, int]:
    """For up to two loops, the outer one first: how many rows, or vectors, a tile holds."""
    if nest.across and nest.vector:  # Along the source's rows, so that the processor can prefetch them.
        return {nest.vector: 1, nest.across: nest.lanes}
    varying = dependencies(nest)
    # A broadcast number comes from the nearest cache. A vector often comes from further away.
    loads = [(loops, 1.0 if nest.vector in loops else 0.4) for term, loops in varying.items() if term.load]
    work = max(nest.kernel.work, 1)
    if nest.adds_in_float64:
        registers //= 2  # Each sum takes two.
    budget = max(min(registers * 3 // 4, 64 // work), 1)  # Long bodies hide their own latency.

    def extent(loop: Loop) -> int:
        return -(-loop.size // nest.lanes) if loop is nest.vector else loop.size

    def cost(tile: dict[Loop, int]) -> float:
        """Of one result, in instructions."""
        points = math.prod(tile.values())
        overlap = math.prod(-(-extent(loop) // side) * side / extent(loop) for loop, side in tile.items())
        loading = sum(
            weight * math.prod(side for x, side in tile.items() if x in loops) for loops, weight in loads
        )
        return overlap * (max(work, _SUMS_IN_FLIGHT / points) + loading / points) + points * _CODE_SIZE

    kept = sorted((loop for loop in nest.loops if not loop.reduced), key=lambda loop: loop is not nest.vector)
    tiles = [
        dict(zip(loops, sides, strict=True))
        for loops in itertools.combinations(kept, min(len(kept), 2))
        for sides in itertools.product(*(range(1, min(extent(loop), _MAX_SIDE) + 1) for loop in loops))
        if math.prod(sides) <= budget
    ]
    return min(tiles, key=cost)
