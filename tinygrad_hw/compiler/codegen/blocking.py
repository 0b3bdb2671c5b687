"""Cutting large matrix products into blocks that stay in a core's own cache, after Goto and van de Geijn.

Of a product's two operands, `columns` moves with the vector loop, and `rows` does not. The loops become:

    for each job: a matrix of the batch, a block of the vector loop, and a part of the rows
        for each block of the sum
            pack that block of `columns`, so that it is contiguous and stays in the second-level cache
            for each tile of rows
                pack those rows, if the sum runs across them
                for each tile of the block
                    add the tile's sums to the result

`packing.py` writes these loops.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from ...core.dtypes import is_floating
from .. import tuning
from ..ir.integers import ceil_div, round_up
from ..passes.statements import Access
from .native import Target
from .nests import Blocks, Buffer, Loop, Nest, NestedPlan, ParallelLoop
from .tiling import tile_reduction


def block_products(plan: NestedPlan, target: Target) -> NestedPlan:
    """Give blocks to each product whose tiles would otherwise fetch their operands from afar."""
    for nest in plan.nests:
        operands = _operands(nest)
        if operands and _outgrows_cache(nest, *operands, target.cache_bytes):
            unblocked = nest.tile, nest.overlapping
            tile_reduction(nest, target.registers, may_overlap=False)  # Later blocks add to the result.
            if _operands(nest) == operands:
                _cut(nest, *operands, target)
            else:
                nest.tile, nest.overlapping = unblocked
    return plan


def _operands(nest: Nest) -> tuple[Access, Access] | None:
    """The columns and the rows, if the kernel is a tiled sum over two such operands."""
    kernel = nest.kernel
    is_plain_sum = kernel.combine is np.add and len(kernel.stores) == 1 and not nest.adds_in_float64
    if not is_plain_sum or len(nest.tile) != 2 or len(kernel.loads) != 2:
        return None
    vector, row = nest.tile
    result, _ = kernel.stores[0]
    if vector is not nest.vector or nest.stride(result, vector) != 1:
        return None
    if any(
        x.rows or x.value.dtype != result.value.dtype or not is_floating(x.value.dtype) for x in kernel.loads
    ):
        return None
    rows, columns = sorted(kernel.loads, key=lambda load: nest.stride(load, vector))
    if nest.stride(columns, vector) != 1 or nest.stride(columns, row) or nest.stride(rows, vector):
        return None
    return columns, rows


def row_loops(nest: Nest, columns: Access) -> list[Loop]:
    """The kept loops along which a block of the columns is used again. The tiled one comes last."""
    loops = [loop for loop in nest.loops if not loop.reduced and not nest.stride(columns, loop)]
    return sorted(loops, key=lambda loop: loop in nest.tile)


def shared_rows(nest: Nest, columns: Access) -> Loop:
    """The one of those that is cut into parts, for different jobs."""
    return max(row_loops(nest, columns), key=lambda loop: tile_count(nest, loop))


def batch_loops(nest: Nest, columns: Access) -> list[Loop]:
    """The loops of a product that choose another matrix of its `columns` operand."""
    return [loop for loop in nest.loops_of(columns) if not loop.reduced and loop is not nest.vector]


def tile_count(nest: Nest, loop: Loop) -> int:
    """Whole tiles. What is left over goes with the last."""
    return loop.size // nest.span(loop)


def _outgrows_cache(nest: Nest, columns: Access, rows: Access, cache_bytes: int) -> bool:
    """Unblocked, one tile's columns meet all the rows, and then the next tile's do."""
    vector, row = nest.tile
    reuse = math.prod(loop.size for loop in row_loops(nest, columns))
    terms = math.prod(loop.size for loop in nest.sums[1:])  # Only the outermost sum is cut.
    if reuse < tuning.PACKING_REUSE or terms > 2 * tuning.BLOCK_DEPTH:
        return False
    panel = _footprint(nest, columns, {vector: nest.span(vector)})
    sliver = _footprint(nest, rows, {row: nest.span(row)})
    all_rows = _footprint(nest, rows, {row: row.size})
    streams_again = all_rows > tuning.STREAMED_ROWS and tile_count(nest, vector) > 1
    share = tuning.UNBLOCKED_SHARE if cache_bytes > tuning.SMALL_CACHE else tuning.SMALL_UNBLOCKED_SHARE
    return panel + sliver > share * cache_bytes or streams_again


def _footprint(nest: Nest, load: Access, lengths: dict[Loop, int]) -> int:
    """The bytes of cache that a whole sum takes up, over these lengths of the kept loops."""
    lengths = lengths | {loop: loop.size for loop in nest.sums}
    itemsize = load.value.dtype.itemsize
    total = itemsize
    for stride, length in sorted((abs(nest.stride(load, x)) * itemsize, n) for x, n in lengths.items()):
        if stride <= total:  # The runs touch or overlap.
            total += stride * (length - 1)
        else:  # Runs that are a power of two apart fall into the same sets, and leave the others unused.
            total = length * max(round_up(total, tuning.CACHE_LINE), math.gcd(stride, tuning.CACHE_WAY))
    return total


def _cut(nest: Nest, columns: Access, rows: Access, target: Target) -> None:
    cores = 1 if any(repeat.parallel for repeat in nest.within) else target.cores
    vector, row = nest.tile
    itemsize = columns.value.dtype.itemsize
    outermost, *inner = nest.sums
    terms = math.prod(loop.size for loop in inner)  # For each iteration of the outermost sum.
    gap = min(abs(nest.stride(rows, loop)) for loop in nest.sums) * itemsize
    packs_rows = nest.stride(rows, row) == 1 and gap > tuning.CACHE_LINE
    depth = _balanced(outermost.size, (tuning.PACKED_DEPTH if packs_rows else tuning.BLOCK_DEPTH) // terms)
    panel = depth * terms * nest.tile[vector] * nest.lanes
    tiles = tile_count(nest, vector)
    widest = _balanced(tiles, int(tuning.BLOCK_SHARE * target.cache_bytes) // (panel * itemsize))
    batch = math.prod(loop.size for loop in batch_loops(nest, columns))
    width, parts = _jobs(nest, columns, widest, batch, cores)
    jobs = batch * ceil_div(tiles, width)
    threads = min(jobs * parts, tuning.CHUNKS_PER_THREAD * cores) if cores > 1 else 1
    # A tile that is left over needs one more panel, and the packed rows fit in another.
    length = round_up((width + 1) * panel + depth * terms * tuning.MAX_TILE_SIDE, tuning.CACHE_LINE)
    scratch = Buffer((length,), threads * length, itemsize)
    nest.blocks = Blocks(columns, rows, width, depth, parts, packs_rows, scratch)
    nest.parallel = ParallelLoop(None, jobs * parts, threads) if threads > 1 else None


def _balanced(length: int, most: int) -> int:
    """The least size of piece that needs no more pieces than `most` does."""
    return ceil_div(length, ceil_div(length, max(most, 1)))


def _jobs(nest: Nest, columns: Access, widest: int, batch: int, cores: int) -> tuple[int, int]:
    """The width of a block and the parts of the rows. More jobs keep the cores busy, but fetch more again."""
    vector, _ = nest.tile
    tiles = tile_count(nest, vector)
    rows = math.prod(loop.size for loop in row_loops(nest, columns))

    def time(choice: tuple[int, int]) -> float:
        width, parts = choice
        rounds = ceil_div(batch * ceil_div(tiles, width) * parts, cores)
        return rounds * (width + tuning.ROW_FETCH_COST) * (rows / parts + tuning.PACKING_COST)

    most_parts = min(cores, tile_count(nest, shared_rows(nest, columns)))
    return min(itertools.product(range(widest, 0, -1), range(1, most_parts + 1)), key=time)
