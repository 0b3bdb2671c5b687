"""Fetching a product's next tile while it works on this one.

A sum that runs across an operand's rows takes a new cache line for each term, each from another row.
Processors do not foresee that, so the first tile to use those lines would wait for every one.
"""

from __future__ import annotations

import math

from .. import tuning
from ..ir.integers import round_up
from ..passes.statements import Access
from .nests import Nest, NestedPlan


def prefetch_tiles(plan: NestedPlan) -> NestedPlan:
    """Say which lines each term of a tiled sum asks for."""
    for nest in plan.nests:
        if nest.kernel.reduced and len(nest.tile) == 2 and not nest.blocks:
            wanted = {load: _next_lines(nest, load) for load in nest.kernel.loads}
            nest.prefetches = {load: offsets for load, offsets in wanted.items() if offsets}
    return plan


def _next_lines(nest: Nest, load: Access) -> range:
    """Where the next tile's part of a row lies, in bytes from this one's."""
    itemsize = load.value.dtype.itemsize
    moving = [loop for loop in nest.tile if nest.stride(load, loop)]
    step = nest.stride(load, moving[0]) * itemsize if len(moving) == 1 else 0
    if load.rows or not 0 < step < tuning.CACHE_LINE:
        return range(0)
    width = round_up(nest.span(moving[0]) * step, tuning.CACHE_LINE)
    # Inner sums may run within a step, as those over a convolution's taps do.
    strides = [abs(nest.stride(load, loop)) * itemsize for loop in nest.sums]
    crosses_rows = next((stride for stride in reversed(strides) if not 0 < stride < step), 0) > width
    has_next = moving[0].size * step > width
    if crosses_rows and has_next and _comes_from_afar(nest, load):
        return range(width, 2 * width, tuning.CACHE_LINE)
    return range(0)


def _comes_from_afar(nest: Nest, load: Access) -> bool:
    """Whether enough tiles would miss the cache to pay for one more instruction in all of them."""
    size = math.prod(loop.size for loop in nest.loops_of(load)) * load.value.dtype.itemsize
    if nest.vector not in nest.loops_of(load):
        return size >= tuning.PREFETCHED_ROWS
    _, inner = nest.tile
    return size >= tuning.PREFETCHED_COLUMNS and inner.size <= tuning.PREFETCH_REUSE * nest.span(inner)
