"""Adding long sums in blocks, so that rounding errors do not pile up."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import tuning
from ..ir import indices
from ..ir.values import Value
from ..tuning import LONGEST_SUM as LONGEST_SUM
from .steps import Access, Kernel, Plan, Step, all_of, reindexed, sum_kernel


def block_sums(plan: Plan) -> Plan:
    """Split each long sum of floats into sums of blocks, and a sum of those."""
    return replace(plan, steps=[part for step in plan.steps for part in _blocked(step)])


def _blocked(step: Step) -> Iterator[Step]:
    """The first summed loop is cut into blocks. Their sums are stored, and then added in the same way."""
    if not isinstance(step, Kernel) or not _is_long_sum(step):
        yield step
        return
    axis, ((store, total),) = step.kept, step.stores
    kept, (rows, *rest) = step.loops[:axis], step.loops[axis:]
    block = min(tuning.LONGEST_BLOCK, 1 << (tuning.LONGEST_SUM // math.prod(rest)).bit_length() >> 1)
    if block < tuning.SHORTEST_BLOCK and math.prod(kept) < tuning.LONGEST_SUM:
        block = 1  # A sum for each row then takes little memory, and the rows can fill the lanes.
    block = max(block, 1)
    whole, left = divmod(rows, block)
    sums = Value((*kept, whole + bool(left)), total.dtype, ())
    for first, count, size in [(0, whole, block), *([(whole, 1, left)] if left else [])]:
        loops = (*kept, count, size, *rest)
        index = indices.identity(loops, loops)
        number = (*index[axis][:-1], first)
        row = tuple(block * a + b for a, b in zip(number, index[axis + 1], strict=True))
        part = reindexed(
            replace(step, stores=[]), loops, step.reduced, (*index[:axis], row, *index[axis + 2 :])
        )
        place = indices.compose((*index[:axis], number), indices.identity(loops), len(part.loops))
        stores = [(Access(sums, place), part.terms[step.terms.index(total)])]
        yield from _blocked(replace(part, stores=stores, partial=left > 0))
    target = replace(store, index=tuple((*row[:axis], 0, row[-1]) for row in store.index))
    yield from _blocked(replace(sum_kernel(sums.shape, all_of(sums), target), within=step.within))


def _is_long_sum(kernel: Kernel) -> bool:
    length = math.prod(kernel.loops[kernel.kept :])
    return kernel.combine is np.add and kernel.writes[0].dtype.kind == "f" and length > tuning.LONGEST_SUM
