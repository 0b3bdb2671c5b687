"""Short or truncated Fourier transforms, as products with a table of cosines and sines.

Only the frequencies that are read get a row of the table, and only those that may not be zero get a column.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.dtypes import is_complex, real_dtype
from ...core.graph import Array, Node, Shape
from ...ops.signals.fourier import irfft_p, multiplicities
from .. import tuning
from . import indices
from .bands import Bands, runs
from .complex_parts import join, split
from .pieces import narrowed
from .values import Builder, Piece, Value

Box = tuple[slice, ...]


def transform(build: Builder, node: Node, x: Value, bands: Bands) -> Value | None:
    """None if SciPy would be faster. Elements that nothing reads are left as zeros."""
    axis, dtype = node.settings["axis"], real_dtype(node.dtype)
    nonzero, read = bands.nonzero[node.inputs[0]], bands.read[node]
    taken, made = runs(nonzero[axis]), runs(read[axis])
    sides = [[slice(None)] if i == axis else runs(nonzero[i] & read[i]) for i in range(node.ndim)]
    parts = list(split(build, x, dtype))[: _part_count(x.dtype)]
    results: list[list[Piece]] = [[] for _ in range(_part_count(node.dtype))]
    table_shape = len(results) * _length(made), len(parts) * _length(taken)
    lines = math.prod(_length(side) for i, side in enumerate(sides) if i != axis)
    if not _is_worth_it(node, lines, table_shape):
        return None
    for box in itertools.product(*sides) if taken and made else ():
        blocks = [narrowed(build, build.slice(part, _at(box, axis, run))) for part in parts for run in taken]
        table = build.constant(_table(node, taken, made, len(parts)).astype(dtype))
        product, start = _product(build, _concatenated(build, blocks, axis), table, axis), 0
        for pieces, run in itertools.product(results, made):
            block = build.slice(product, (*[slice(None)] * axis, slice(start, start + _length([run]))))
            pieces.append(Piece(block, indices.slice_index(node.shape, _at(box, axis, run))[1]))
            start += _length([run])
    whole = [_among_zeros(build, node.shape, build.constant(np.zeros((), dtype)), x) for x in results]
    return join(build, *whole) if is_complex(node.dtype) else whole[0]


def _part_count(dtype: np.dtype[Any]) -> int:
    """The real numbers in one element."""
    return 2 if is_complex(dtype) else 1


def _length(slices: Sequence[slice]) -> int:
    return sum(run.stop - run.start for run in slices)


def _at(box: Box, axis: int, run: slice) -> Box:
    return *box[:axis], run, *box[axis + 1 :]


def _is_worth_it(node: Node, lines: int, table_shape: Shape) -> bool:
    """SciPy would transform every line, while the product leaves out those that are zero or unread."""
    n, table_size = node.settings["n"], math.prod(table_shape)
    numbers = node.size * _part_count(node.dtype)
    scipy_cost = tuning.FFT_CALL_COST + tuning.FFT_COST * numbers * math.log2(n)
    product_cost = max(lines, tuning.FEWEST_LINES) * table_size
    return table_size <= tuning.LARGEST_FOURIER_TABLE and product_cost <= scipy_cost


def _table(node: Node, taken: Sequence[slice], made: Sequence[slice], parts: int) -> Array:
    """From the operand's real parts and then its imaginary ones, to the result's in the same order."""
    n, norm = node.settings["n"], node.settings["norm"]
    inverse = node.primitive is irfft_p or node.settings.get("inverse", False)
    columns, rows = np.r_[*taken], np.r_[*made]
    phases = np.outer(rows, columns) % n
    waves = np.exp((2j if inverse else -2j) * np.pi / n * phases)
    waves = np.where(4 * phases % n == 0, waves.round(), waves)  # So that a real term has no imaginary part.
    if norm == "ortho":
        waves /= math.sqrt(n)
    elif inverse == (norm == "backward"):
        waves /= n
    if node.primitive is irfft_p:
        waves *= multiplicities(n)[columns]
    table = np.hstack([waves, 1j * waves][:parts])
    return np.vstack([table.real, table.imag]) if is_complex(node.dtype) else table.real


def _concatenated(build: Builder, blocks: Sequence[Value], axis: int) -> Value:
    if len(blocks) == 1:
        return blocks[0]
    ends = [0, *itertools.accumulate(block.shape[axis] for block in blocks)]
    shape = (*blocks[0].shape[:axis], ends[-1], *blocks[0].shape[axis + 1 :])
    places = [indices.range_along(shape, axis, *pair) for pair in itertools.pairwise(ends)]
    return build.assemble(shape, blocks[0].dtype, list(map(Piece, blocks, places)))


def _product(build: Builder, x: Value, table: Value, axis: int) -> Value:
    """The table times each line of `x` along the axis."""
    later = len(x.shape) - axis - 1
    lines = build.permute(x, [*range(axis), *range(axis + 1, len(x.shape)), axis])
    lines = build.slice(lines, (*[slice(None)] * axis, None))
    table = build.slice(table, (slice(None), *[None] * later))
    return build.reduce(np.add, build.ufunc(np.multiply, lines, table), 1)


def _among_zeros(build: Builder, shape: Shape, zero: Value, pieces: Sequence[Piece]) -> Value:
    if len(pieces) == 1 and pieces[0].source.shape == shape:
        return pieces[0].source
    zeros = Piece(build.broadcast(zero, shape), indices.identity(shape, shape))
    return build.assemble(shape, zero.dtype, [zeros, *pieces])
