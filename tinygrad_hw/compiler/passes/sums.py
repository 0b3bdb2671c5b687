"""Adding long sums in blocks, so that rounding errors do not pile up."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.dtypes import is_floating
from .. import tuning
from ..ir import indices
from ..ir.integers import equal_runs, floor_power_of_two
from ..ir.values import Value
from .statements import Access, Kernel, Plan, Repeat, Statement, all_of, reindexed, sum_kernel


def block_sums(plan: Plan) -> Plan:
    """Split each long sum of floats into sums of blocks, and a sum of those."""
    return replace(plan, statements=[part for statement in plan.statements for part in _blocked(statement)])


def _blocked(statement: Statement) -> Iterator[Statement]:
    """The first summed loop is cut into blocks. Their sums are stored, and then added in the same way."""
    if not isinstance(statement, Kernel) or not _is_long_sum(statement):
        yield statement
        return
    ((store, total),) = statement.stores
    axis = statement.kept
    kept = statement.loops[:axis]
    rows, *rest = statement.loops[axis:]
    block = _rows_in_block(row_length=math.prod(rest), results=math.prod(kept))
    runs = equal_runs(rows, block)
    sums = Value((*kept, sum(run.count for run in runs)), total.dtype, ())
    if sums.size > tuning.MAX_STORED_SUMS and not statement.precise and sums.shape[-1] <= tuning.LONGEST_SUM:
        for part in _accumulated_by_block(statement, block):
            yield from _blocked(part)
        return
    for run in runs:
        # The summed loop becomes two: one over the blocks, which is kept, and one over the rows of a block.
        loops = (*kept, run.count, run.size, *rest)
        index = indices.identity(loops, loops)
        number = (*index[axis][:-1], run.start // block)
        row = tuple(block * a + b for a, b in zip(number, index[axis + 1], strict=True))
        old_loops = (*index[:axis], row, *index[axis + 2 :])
        part = reindexed(replace(statement, stores=[]), loops, statement.reduced, old_loops)
        place = indices.compose((*index[:axis], number), indices.identity(loops), len(part.loops))
        stores = [(Access(sums, place), part.terms[statement.terms.index(total)])]
        yield from _blocked(replace(part, stores=stores, partial=rows % block > 0, accumulate=False))
    target = replace(store, index=tuple((*row[:axis], 0, row[-1]) for row in store.index))
    adding = sum_kernel(sums.shape, all_of(sums), target)
    yield from _blocked(
        replace(adding, within=statement.within, partial=statement.partial, accumulate=statement.accumulate)
    )


def _accumulated_by_block(kernel: Kernel, block: int) -> Iterator[Kernel]:
    """The first rows give the result, and a repeat adds each further block's sums to it."""
    rows = kernel.loops[kernel.kept]
    first = rows % block or block
    yield replace(_some_rows(kernel, 0, first), partial=True)
    repeat = Repeat((rows - first) // block)
    later = _some_rows(kernel, first, block, repeat)
    yield replace(later, partial=True, accumulate=True, within=(*kernel.within, repeat))


def _some_rows(kernel: Kernel, start: int, count: int, repeat: Repeat | None = None) -> Kernel:
    """The sum over a part of its first summed loop, which a repeat may move on."""
    axis = kernel.kept
    loops = (*kernel.loops[:axis], count, *kernel.loops[axis + 1 :])
    index = list(indices.identity(loops, loops))
    index[axis] = (*index[axis][:-1], start)

    def moving(access: Access) -> Access:
        move = tuple(row[axis] * count for row in access.index)
        return replace(access, moves=access.moves | {repeat: move}) if repeat and any(move) else access

    return reindexed(kernel, loops, kernel.reduced, tuple(index), moving)


def _rows_in_block(row_length: int, results: int) -> int:
    """The largest power of two for which the sum of a block is not long itself."""
    fitting = max(tuning.LONGEST_SUM // row_length, 1)
    block = min(floor_power_of_two(fitting), tuning.LONGEST_BLOCK)
    if block < tuning.SHORTEST_BLOCK and results < tuning.LONGEST_SUM:
        return 1  # A sum for each row then takes little memory, and the rows can fill the lanes.
    return block


def _is_long_sum(kernel: Kernel) -> bool:
    length = math.prod(kernel.loops[kernel.kept :])
    return kernel.combine is np.add and is_floating(kernel.writes[0].dtype) and length > tuning.LONGEST_SUM
