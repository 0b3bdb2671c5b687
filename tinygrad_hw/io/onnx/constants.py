"""One graph for all sizes: the constants in which the drafts differ are computed from the known sizes."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Array
from .draft import Draft, all_equal, not_free
from .polynomial import Unknown
from .sizes import ROUNDING, Point, Seen, Sizes
from .wires import Wire, constant, counting

Arrays: TypeAlias = Mapping[Point, Array]  # One constant, as each trace has it.


class _UnknownError(Exception):
    """A constant follows from no known size."""


def merge(drafts: Mapping[Point, Draft], sizes: Sizes, axes: Mapping[Unknown, Wire]) -> None:
    """Add the drafts' common steps to the draft of `axes`, after those that compute their constants."""
    builder, first = _Builder(sizes, axes), next(iter(drafts.values()))
    merged = builder.draft
    for name, array in first.constants.items():
        arrays = {point: draft.constants[name] for point, draft in drafts.items()}
        merged.origin = origin = first.origins[name]
        if all_equal(*arrays.values()):
            merged.constant(array, name)
            continue
        try:
            with np.errstate(all="ignore"):
                merged.add("Identity", [builder.array(arrays).name], [name])
        except _UnknownError:
            what = origin.name if origin.name == "a constant" else f"a setting of {origin.name}"
            cause = f"{what} changes from one size to the next by no rule that the exporter knows"
            raise not_free(cause, origin.line) from None
    merged.body.steps += first.body.steps
    merged.body.outputs = first.body.outputs


class _Builder:
    def __init__(self, sizes: Sizes, axes: Mapping[Unknown, Wire]) -> None:
        self.draft = next(iter(axes.values())).draft
        self._sizes, self._wires = sizes, dict[Any, Any](axes)

    def _number(self, seen: Seen, dtype: np.dtype[Any]) -> Wire:
        if (formula := self._sizes.find(seen)) is None:
            raise _UnknownError
        value = formula.evaluate(self._wires)
        return value.astype(dtype) if isinstance(value, Wire) else constant(self.draft, value, dtype)

    def array(self, arrays: Arrays) -> Any:
        if not arrays or len({(x.ndim, x.dtype) for x in arrays.values()}) > 1:
            raise _UnknownError
        first = next(iter(arrays.values()))
        if all_equal(*arrays.values()):
            return constant(self.draft, first)
        growing = [axis for axis in range(first.ndim) if len({x.shape[axis] for x in arrays.values()}) > 1]
        if not growing:
            numbers = [
                self._number({point: x[i] for point, x in arrays.items()}, first.dtype)
                for i in np.ndindex(first.shape)
            ]
            if not first.ndim:
                return numbers[0]
            head, *rest = (x.reshape([1]) for x in numbers)
            vector = head.then("Concat", *rest, axis=0)
            return vector if first.ndim == 1 else vector.reshape(first.shape)
        shape = self.array({point: np.array(x.shape) for point, x in arrays.items()})
        places = {
            axis: counting(shape.then("Gather", axis)).reshape([-1] + [1] * (first.ndim - axis - 1))
            for axis in growing
        }
        filled = {point: x for point, x in arrays.items() if x.size}
        try:
            pattern = self._ramp(filled, places)
        except _UnknownError:
            pattern = self._triangles(filled, places)
        return pattern.astype(first.dtype).then("Expand", shape)

    def _ramp(self, arrays: Arrays, places: dict[int, Any]) -> Any:
        """Even steps along each growing axis, as in `zeros`, `arange` and `linspace`."""
        starts = {point: _corner(x, places) for point, x in arrays.items()}
        if all(np.all(starts[point] == x) for point, x in arrays.items()):
            return self.array(starts)
        steps: dict[int, dict[Point, Array]] = {axis: {} for axis in places}
        for point, x in arrays.items():
            is_real = is_floating(x.dtype)
            ramp = start = starts[point].astype(np.float64 if is_real else np.int64)
            for axis, step in steps.items():
                if last := x.shape[axis] - 1:
                    step[point] = ((_corner(x, places, axis) - start) / last).astype(start.dtype)
                    ramp = ramp + step[point] * np.indices(x.shape, sparse=True)[axis]
            tolerance = ROUNDING * np.abs(ramp).max() if is_real else 0
            if not np.all(np.abs(ramp - x) <= tolerance):
                raise _UnknownError
        # An axis of one element has no step, and its formula may divide by zero there.
        parts = [
            np.where(at > 0, self._step(arrays, axis, steps[axis]) * at, 0) for axis, at in places.items()
        ]
        return functools.reduce(np.add, parts, self.array(starts))

    def _step(self, arrays: Arrays, axis: int, steps: Arrays) -> Any:
        try:
            return self.array(steps)
        except _UnknownError:  # Then it is the whole rise that is known, as in `linspace(0, n, n)`.
            counts = {point: np.array(arrays[point].shape[axis] - 1) for point in steps}
            rises = {point: np.asarray(step * counts[point]) for point, step in steps.items()}
            return self.array(rises) / self.array(counts)

    def _triangles(self, arrays: Arrays, places: dict[int, Any]) -> Any:
        """One value on a diagonal, one above it and one below, as in `eye` and `tri`."""
        if len(places) != 2 or not arrays:
            raise _UnknownError
        down, across = places
        largest = max(arrays.values(), key=lambda x: min(x.shape[down], x.shape[across]))
        values = [_corner(largest, places, axis) for axis in (None, across, down)]

        def choose(at: Any, on: Any, above: Any, below: Any) -> Any:
            return np.where(at[down] == at[across], on, np.where(at[down] < at[across], above, below))

        if not all(np.all(choose(np.indices(x.shape, sparse=True), *values) == x) for x in arrays.values()):
            raise _UnknownError
        return choose(places, *(constant(self.draft, x) for x in values))


def _corner(x: Array, axes: Mapping[int, Any], last_on: int | None = None) -> Array:
    """The first item along each of the axes, but for the last one along `last_on`."""
    for axis in axes:
        x = x.take([-1 if axis == last_on else 0], axis)
    return x
