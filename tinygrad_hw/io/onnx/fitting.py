"""Finding how a constant depends on the batch size, from its values at many sizes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Array
from .wires import Wire, constant, counting

Samples: TypeAlias = Mapping[int, Array]  # By batch size, in ascending order.
Term: TypeAlias = Callable[[Any], Any]  # It works on arrays and on wires.

_ROUNDING = 1e-6
_SPARE_SAMPLES = 3  # A formula must also give at least this many values that it was not solved for.

_WHOLE_TERMS: list[Term] = [
    lambda n: n,
    lambda n: n * 0 + 1,
    lambda n: n * n,
    lambda n: n // 2,
    lambda n: n * (n - 1) // 2,
]
_REAL_TERMS: list[Term] = [
    lambda n: 1 / n,
    lambda n: 1 / (n - 1),
    lambda n: 1 / (n + 1),
    lambda n: 1 / (n * n),
    lambda n: 1 / np.sqrt(n),
    np.sqrt,
    np.log,
]


class MisfitError(Exception):
    """No formula gives all the samples."""


def all_equal(first: Array, *others: Array) -> bool:
    return all(
        x is first or (x.dtype == first.dtype and np.array_equal(x, first, equal_nan=True)) for x in others
    )


def formula(samples: Samples, batch: Wire) -> Any:
    """A wire that equals each sample when `batch` is its size."""
    if not samples or len({(x.ndim, x.dtype) for x in samples.values()}) > 1:
        raise MisfitError
    first = next(iter(samples.values()))
    if all_equal(*samples.values()):
        return constant(batch.draft, first)
    growing = [axis for axis in range(first.ndim) if len({x.shape[axis] for x in samples.values()}) > 1]
    if not growing:
        return _sum_of_terms(samples, batch).astype(first.dtype)
    shape = formula({n: np.array(x.shape) for n, x in samples.items()}, batch)
    positions = [
        counting(shape.then("Gather", axis)).reshape([-1] + [1] * (first.ndim - axis - 1)) for axis in growing
    ]
    filled = {n: x for n, x in samples.items() if x.size}
    try:
        pattern = _ramp(filled, growing, positions, batch)
    except MisfitError:
        pattern = _triangles(filled, growing, positions, batch)
    return pattern.astype(first.dtype).then("Expand", shape)


def _agree(ours: Any, theirs: Array, scale: Any) -> bool:
    if not is_floating(theirs.dtype):
        return bool(np.all(ours == theirs))
    return bool(np.all((ours == theirs) | np.isfinite(theirs) & (abs(ours - theirs) <= _ROUNDING * scale)))


def _sum_of_terms(samples: Samples, batch: Wire) -> Any:
    """Each element as a sum of multiples of a few terms, the fewest that will do."""
    sizes, values = np.array(list(samples)), np.stack(list(samples.values()))
    rows, is_real = values.reshape(len(sizes), -1), is_floating(values.dtype)
    for count in range(1, min(3, len(sizes) - _SPARE_SAMPLES) + 1):
        solved = np.linspace(0, len(sizes) - 1, count).astype(int)
        for terms in itertools.combinations(_WHOLE_TERMS + _REAL_TERMS * is_real, count):
            table = np.stack([term(sizes) for term in terms], axis=1)
            try:
                factors = np.linalg.solve(table[solved], rows[solved].astype(float))
            except np.linalg.LinAlgError:
                continue
            factors = factors if is_real else factors.round().astype(np.int64)
            if _agree(table @ factors, rows, abs(rows.astype(float))):
                factors = factors.reshape(count, *values.shape[1:])
                return functools.reduce(np.add, [t(batch) * f for t, f in zip(terms, factors, strict=True)])
    raise MisfitError


def _corner(x: Array, axes: list[int], places: Mapping[int, int]) -> Array:
    """The first item along each of the axes, or the one at the given place."""
    for axis in axes:
        x = x.take([places.get(axis, 0)], axis)
    return x


def _places(x: Array, axes: list[int]) -> list[Array]:
    return [np.indices(x.shape, sparse=True)[axis] for axis in axes]


def _ramp(samples: Samples, axes: list[int], positions: list[Any], batch: Wire) -> Any:
    """Even steps along each growing axis, as in `zeros`, `arange` and `linspace`."""
    starts = {n: _corner(x, axes, {}) for n, x in samples.items()}
    if all(_agree(starts[n], x, 0) for n, x in samples.items()):
        return formula(starts, batch)
    steps: list[dict[int, Array]] = [{} for _ in axes]
    for n, x in samples.items():
        ramp = start = starts[n].astype(np.float64 if is_floating(x.dtype) else np.int64)
        for axis, place, step in zip(axes, _places(x, axes), steps, strict=True):
            if last := x.shape[axis] - 1:
                step[n] = ((_corner(x, axes, {axis: last}) - start) / last).astype(start.dtype)
                ramp = ramp + step[n] * place
        if not _agree(ramp, x, np.abs(ramp).max()):
            raise MisfitError
    # An axis of one element has no step, and its formula may divide by zero there.
    parts = [
        np.where(at > 0, formula(step, batch) * at, 0) for step, at in zip(steps, positions, strict=True)
    ]
    return functools.reduce(np.add, parts, formula(starts, batch))


def _triangles(samples: Samples, axes: list[int], positions: list[Any], batch: Wire) -> Any:
    """One value on a diagonal, one above it and one below, as in `eye` and `tri`."""
    if len(axes) != 2:
        raise MisfitError

    def choose(places: list[Any], on: Any, above: Any, below: Any) -> Any:
        return np.where(places[0] == places[1], on, np.where(places[0] < places[1], above, below))

    largest = samples[max(samples)]
    values = [_corner(largest, axes, places) for places in ({}, {axes[1]: -1}, {axes[0]: -1})]
    if not all(_agree(choose(_places(x, axes), *values), x, 0) for x in samples.values()):
        raise MisfitError
    return choose(positions, *(constant(batch.draft, x) for x in values))
