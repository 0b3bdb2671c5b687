"""The arithmetic of indices: positions in an array as linear functions of loops."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.graph import Shape
from ...core.strides import row_major

# For each axis of an array: its position as a coefficient for each loop, and then a constant.
Index: TypeAlias = tuple[tuple[int, ...], ...]


@functools.lru_cache(maxsize=1024)
def identity(shape: Shape, loops: Shape | None = None) -> Index:
    """Each axis follows its own loop. Axes of size 1 have none, unless `loops` gives one for every axis."""
    followed = [axis for axis, size in enumerate(shape) if size != 1 or loops is not None]
    return tuple(
        (*[int(axis == other and size != 1) for other in followed], 0) for axis, size in enumerate(shape)
    )


def compose(outer: Index, inner: Index, loops: int) -> Index:
    """`outer` is in terms of the axes that `inner` positions. The result is in terms of `inner`'s loops."""
    rows = []
    for row in outer:
        total = [0] * loops + [row[-1]]
        for weight, axis in zip(row, inner, strict=False):
            if weight:
                total = [a + weight * b for a, b in zip(total, axis, strict=True)]
        rows.append(tuple(total))
    return tuple(rows)


def moved(index: Index, steps: Sequence[int]) -> tuple[int, ...]:
    """How far each axis moves when the loops move by these steps."""
    return tuple(sum(a * b for a, b in zip(row[:-1], steps, strict=True)) for row in index)


def reach(row: Sequence[int], loops: Shape) -> tuple[int, int]:
    """The lowest and highest position on one axis."""
    ends = [step * (size - 1) for step, size in zip(row, loops, strict=False)]
    return row[-1] + sum(min(x, 0) for x in ends), row[-1] + sum(max(x, 0) for x in ends)


def permutation(index: Index, loops: Shape, shape: Shape) -> list[int] | None:
    """For each loop, the axis that it runs along, if the index does no more than reorder the axes."""
    if sorted(loops) != sorted(shape):
        return None
    unused = list(range(len(shape)))
    rows, axes = identity(loops, loops), []
    for size, row in zip(loops, rows, strict=True):
        axis = next((axis for axis in unused if (shape[axis], index[axis]) == (size, row)), None)
        if axis is None:
            return None
        unused.remove(axis)
        axes.append(axis)
    return axes


def slice_index(shape: Shape, index: Sequence[Any]) -> tuple[Shape, Index]:
    """The shape and positions that a basic index selects."""
    missing = [slice(None)] * (len(shape) - sum(entry is not None and entry is not ... for entry in index))
    entries = [part for entry in index for part in (missing if entry is ... else [entry])]
    if ... not in index:
        entries += missing
    sizes: list[int] = []
    # For each axis of the source: the result's axis, the step, the start.
    axes: list[tuple[int, int, int]] = []
    for entry in entries:
        if entry is None:
            sizes.append(1)
        elif isinstance(entry, slice):
            chosen = range(shape[len(axes)])[entry]
            axes.append((len(sizes), chosen.step, chosen.start))
            sizes.append(len(chosen))
        else:
            axes.append((-1, 0, entry % shape[len(axes)]))
    rows = [(*[step if i == axis else 0 for i in range(len(sizes))], start) for axis, step, start in axes]
    return tuple(sizes), tuple(rows)


def range_along(shape: Shape, axis: int, start: int, stop: int) -> Index:
    """The positions of `start:stop` along one axis, with all of the others."""
    return slice_index(shape, (*[slice(None)] * axis, slice(start, stop)))[1]


def reshaped(index: Index, old: Shape, new: Shape) -> Index | None:
    """The same positions in terms of another shape's axes, if they are still linear. NumPy knows when."""
    try:
        views = [np.lib.stride_tricks.as_strided(np.empty(1, np.int8), old, row[:-1]) for row in index]
        return tuple(
            (*view.reshape(new, copy=False).strides, row[-1]) for view, row in zip(views, index, strict=True)
        )
    except ValueError:
        return None


def unflattened(offsets: Sequence[int], loops: Shape, shape: Shape) -> Index | None:
    """Offsets into row-major memory as positions on the axes, if no loop runs across two of those."""
    strides = row_major(shape)
    if not math.prod(shape) or not math.prod(loops):
        return None
    starts = np.unravel_index(offsets[-1], shape)
    rows = [[0] * len(loops) + [int(start)] for start in starts]
    for loop, step in enumerate(offsets[:-1]):
        for row, size, stride in zip(rows, shape, strides, strict=True):
            if stride <= abs(step) < stride * size and step % stride == 0:
                row[loop], step = step // stride, 0
        if step:
            return None
    bounds = [reach(row, loops) for row in rows]
    fits = all(low >= 0 and high < size for (low, high), size in zip(bounds, shape, strict=True))
    return tuple(map(tuple, rows)) if fits else None
