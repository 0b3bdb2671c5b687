"""Serving any number of rows with kernels that are compiled for a few fixed blocks of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import hooks
from .graph import Array, Shape

_BLOCKS = (2**19, 2**13)  # Elements in a block of rows, at most. The larger is shared among threads.
_LONGEST_CHAIN = 32  # Sums of blocks that can be added in float32 without drifting.


class RowBlocks(NamedTuple):
    """Kernels that between them cover some rows, each with the control array that runs it over its part."""

    runs: list[tuple[hooks.Kernel, Array]]
    results: list[tuple[Shape, np.dtype[Any]]]  # For all the rows.
    several: bool
    left: int  # The last rows, which a sum's kernels do not cover.

    def fill(self, results: Sequence[Array], arrays: Sequence[Array]) -> None:
        """Each array must lie in memory as a C-contiguous one of its type would. Its shape is not read."""
        for kernel, control in self.runs:
            kernel.run(control, *results, *arrays)

    def sum(self, arrays: Sequence[Array], rest: Array | None = None) -> Array:
        """The sum of the blocks' results, and of that for the rows that are `left`."""
        ((shape, dtype),) = self.results
        parts = [] if rest is None else [rest[None]]
        for kernel, control in self.runs:
            each = np.empty((control[1], *shape), dtype)
            kernel.run(control, each, *arrays)
            parts.append(each[control[0] :])
        each = parts[0] if len(parts) == 1 else np.concatenate(parts)
        wide = np.promote_types(dtype, np.float64) if len(each) > _LONGEST_CHAIN else None
        total: Array = each[0] if len(each) == 1 else np.add.reduce(each, 0, wide).astype(dtype, copy=False)
        return total


@functools.lru_cache(1024)
def block_sizes(row: int, fewest: int = 1, most: float = math.inf) -> Shape:
    """The rows in each size of block, for rows of so many elements. They are powers of two."""
    sizes = [max(size // row, fewest) for size in _BLOCKS]
    sizes[-1] = int(min(sizes[-1], most))
    return tuple(dict.fromkeys(2 ** (size.bit_length() - 1) for size in sizes))


@functools.lru_cache(1024)
def row_blocks(
    function: Callable[..., Any],
    types: tuple[Any, ...],
    has_rows: tuple[bool, ...],
    settings: tuple[tuple[str, Any], ...],
    blocks: Shape,
    sums: bool = False,
) -> RowBlocks | None:
    """How to run a function that treats each row by itself. None if it has no native form, or too few rows.

    Args:
        function: It gives an array, or a tuple of them. A result without axes must not depend on the rows.
        types: Those of its operands, as `hooks.kernel` takes them.
        has_rows: For each operand, whether its first axis holds the rows. All blocks share the others.
        settings: They are compiled in.
        blocks: The numbers of rows to compile for, largest first. Each divides those before it.
        sums: The function's one result is a sum over the rows instead.
    """
    rows = types[has_rows.index(True)][0][0]
    spans = []  # The rows in a block, the first step, the step to stop at, and the rows in a step.
    start = 0
    for size in blocks:
        if start + size <= rows:
            spans.append((size, start // size, rows // size, size))
            start = rows - rows % size
    if 0 < start < rows and not sums:  # One more block ends with the last row, and does some rows again.
        spans.append((blocks[-1], 1, 2, rows - blocks[-1]))
    runs = []
    for size, first, stop, step in spans:
        own, strides = list(types), []
        for i, kind in enumerate(types):
            if has_rows[i]:
                own[i] = (size, *kind[0][1:]), kind[1]
                strides.append(_bytes(*own[i]) * step // size)
            elif not isinstance(kind, hooks.Constant):
                strides.append(0)
        if (kernel := hooks.kernel(function, tuple(own), settings)) is None:
            return None
        if not sums and any(shape[:1] not in ((), (size,)) for shape, _ in kernel.results):
            return None  # A result depends on the shared operands alone.
        moves = [_bytes(shape, dtype) * step // size if shape else 0 for shape, dtype in kernel.results]
        runs.append((kernel, np.array([first, stop, *moves, *strides], np.int64)))
    if not runs:
        return None
    kernel = runs[0][0]
    results = [(shape if sums or not shape else (rows, *shape[1:]), dtype) for shape, dtype in kernel.results]
    return RowBlocks(runs, results, kernel.several, rows - start)


def _bytes(shape: Shape, dtype: np.dtype[Any]) -> int:
    return math.prod(shape) * dtype.itemsize
