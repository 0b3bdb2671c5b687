"""Logical strides, in elements. They alone decide whether a reshape is a view or a copy, as in NumPy.

How a value happens to be stored never counts, so that eager and compiled code agree.
"""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

from .graph import Shape

Strides: TypeAlias = tuple[int, ...]


@functools.lru_cache(maxsize=1024)
def row_major(shape: Shape) -> Strides:
    """The strides of a computed result."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_row_major(shape: Shape, strides: Strides) -> bool:
    """Whether the elements lie in order with no gaps, which PyTorch calls contiguous."""
    axes = zip(shape, strides, row_major(shape), strict=True)
    return 0 in shape or all(size == 1 or stride == expected for size, stride, expected in axes)


@functools.lru_cache(maxsize=1024)
def reshaped(shape: Shape, strides: Strides, new_shape: Shape) -> Strides | None:
    """The strides after a reshape, or None if it has to copy."""
    if 0 in shape:
        return row_major(new_shape)
    runs: list[tuple[int, int]] = []  # The length and stride of each run of evenly spaced elements.
    for size, stride in zip(shape, strides, strict=True):
        if runs and runs[-1][1] == size * stride and size > 1:
            runs[-1] = (runs[-1][0] * size, stride)
        elif size > 1:
            runs.append((size, stride))

    new_strides, left, stride = [], 1, 1
    for size in reversed(new_shape):
        if left == 1 and size > 1:
            left, stride = runs.pop()
        if left % size:  # The axis would span two runs.
            return None
        new_strides.append(stride)
        left //= size
        stride *= size
    return tuple(reversed(new_strides))


def sliced(strides: Strides, index: tuple[Any, ...]) -> Strides:
    """The strides after indexing by whole numbers, slices, None and an ellipsis."""
    kept: list[int] = []
    axis = 0
    for entry in index:
        if entry is None:
            kept.append(0)
        elif entry is ...:
            skipped = len(strides) - (len(index) - index.count(None) - 1)
            kept += strides[axis : axis + skipped]
            axis += skipped
        else:
            if type(entry) is slice:
                kept.append(strides[axis] * (entry.step or 1))
            axis += 1
    return (*kept, *strides[axis:])


def broadcast(shape: Shape, strides: Strides, new_shape: Shape) -> Strides:
    """The strides after broadcasting: 0 along each axis that repeats."""
    own = [0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True)]
    return (0,) * (len(new_shape) - len(shape)) + tuple(own)
