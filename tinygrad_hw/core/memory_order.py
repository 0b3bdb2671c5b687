"""Seeing arrays that broadcast in the order of their memory, with as few axes as may be."""

from __future__ import annotations

import itertools
import math

import numpy as np

from .graph import Shape


class Layout:
    """The axes of arrays that broadcast, in the order of their memory, and in groups that can be merged."""

    def __init__(self, arrays: dict[int, tuple[Shape, Shape]], axes: Shape, sums: bool) -> None:
        """`arrays` has each operand's shape and strides, by position. See `kernels.compiled` for the rest."""
        self._arrays = arrays
        self.whole = whole = np.broadcast_shapes(*(shape for shape, _ in arrays.values()))
        distinct = {
            i: tuple(size if stride else 1 for size, stride in zip(shape, strides, strict=True))
            for i, (shape, strides) in arrays.items()
        }
        # The others follow the last whole one: for a rule that is the forward pass's, and not the gradient.
        leading = [strides for i, (_, strides) in arrays.items() if distinct[i] == whole]
        if not (leading and sums):  # Only a sum is known to be of terms that have the whole shape.
            distinct = {i: shape for i, (shape, _) in arrays.items()}
        self.shapes = {i: (1,) * (len(whole) - len(shape)) + shape for i, shape in distinct.items()}
        self.order = list(range(len(whole)))
        if leading:
            self.order.sort(key=lambda axis: -abs(leading[-1][axis]))

        def role(axis: int) -> tuple[bool, list[bool]]:
            """Neighbours merge if both or neither are among `axes`, and the same arrays have both."""
            return axis in axes, [shape[axis] > 1 for shape in self.shapes.values()]

        long_axes = [axis for axis in self.order if whole[axis] > 1]
        self.groups = [list(group) for _, group in itertools.groupby(long_axes, role)]
        if self.groups[0][0] in axes and not sums:  # Rows depend on each other, so all of them make one row.
            self.groups.insert(0, [])

    def merged(self, shape: Shape) -> Shape:
        """A shape with one axis for each group."""
        return tuple(math.prod(shape[axis] for axis in group) for group in self.groups)

    def stored(self, merged: Shape) -> Shape:
        """A result's shape with its axes apart again, in the order of memory."""
        kept = {axis for group, size in zip(self.groups, merged, strict=True) if size > 1 for axis in group}
        return tuple(self.whole[axis] if axis in kept else 1 for axis in self.order)

    def distinct(self, i: int) -> tuple[slice, ...]:
        """The index of an array that leaves out what only repeats."""
        return tuple(map(slice, self.shapes[i][-len(self._arrays[i][0]) :]))

    def own_order(self, i: int) -> Shape:
        """The order, for an array that may have fewer axes than the whole."""
        added = len(self.whole) - len(self._arrays[i][0])
        return tuple(axis - added for axis in self.order if axis >= added)

    def overlaps(self, i: int) -> bool:
        """Whether an array has more elements than its memory holds."""
        strides = self._arrays[i][1]
        axes = sorted(
            (abs(x), n) for x, n in zip(strides, self.shapes[i][-len(strides) :], strict=True) if n > 1
        )
        span = sum(stride * (size - 1) for stride, size in axes)
        least_stride, count = axes[0][0], math.prod(size for _, size in axes)
        return not least_stride or span < least_stride * (count - 1)

    def is_dense(self, i: int, itemsize: int) -> bool:
        """Whether an array lies in this order, with no gaps."""
        strides = self._arrays[i][1]
        shape, expected = self.shapes[i][-len(strides) :], itemsize
        for axis in reversed(self.own_order(i)):
            if shape[axis] > 1 and strides[axis] != expected:
                return False
            expected *= shape[axis]
        return True
