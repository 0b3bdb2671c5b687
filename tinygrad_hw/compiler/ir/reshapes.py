"""Undoing the reshapes that make matrices of arrays, so that the arrays need no copy and no fixed layout."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.graph import Shape
from ...core.strides import row_major
from .values import Builder, Flat, Value, unviewed


def unmerged(build: Builder, operands: Sequence[Value], summed: int) -> tuple[list[Value], int]:
    """Operands of one shape with their merged axes apart, and how many axes the last `summed` have become."""
    shape = operands[0].shape
    kept = len(shape) - summed
    sizes = [max((_merged_sizes(x, axis) for x in operands), key=len) for axis in range(len(shape))]
    apart = tuple(size for axis in sizes for size in axis)
    return [build.reshape(x, apart) for x in operands], sum(map(len, sizes[kept:]))


def _merged_sizes(value: Value, axis: int) -> Shape:
    """The sizes of the axes that a reshape has merged into this one."""
    source, index = unviewed(value)
    size = value.shape[axis]
    step = index[0][:-1][axis] if isinstance(source, Flat) else 0
    shape = source.operands[0].shape if step else ()
    sizes = [
        n for n, stride in zip(shape, row_major(shape), strict=True) if n > 1 and step <= stride < step * size
    ]
    return tuple(sizes) if sizes and math.prod(sizes) == size else (size,)
