"""Judging one primitive exactly on a kink or a tie, where any slope between its one-sided ones is right."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.graph import Array
from .comparison import NEGLIGIBLE, random_signed, scales
from .differences import SHARP, norm, one_sided
from .subject import REFUSALS, Direction, Evaluation

_STEPS = (1e-3, 1e-5, 1e-7)
_MOST_RESULTS, _RANDOM_DIRECTIONS = 32, 6
_NEIGHBOURS, _BESIDE = 200, 1e-9


class StraySlope(NamedTuple):
    """A slope that is not between the one-sided ones."""

    direction: Direction
    result: int
    claimed: float
    left: float
    right: float


def _directions(run: Evaluation, rng: np.random.Generator) -> Iterator[Direction]:
    """Each variable alone, then all at once: giving both sides of a tie everything shows only then."""
    lengths = dict(enumerate(map(scales, run.point)))
    yield from ({i: length} for i, length in lengths.items())
    for count in range(_RANDOM_DIRECTIONS):
        direction = {i: length * random_signed(rng, length.shape) for i, length in lengths.items()}
        yield direction if count % 2 else {i: np.abs(shift) for i, shift in direction.items()}


def _side(run: Evaluation, direction: Direction, sign: int) -> tuple[Array, Array]:
    """Each result's one-sided slope, from the step that suits it best, and the error."""
    results = functools.partial(run.moved, direction)
    slopes, errors = np.zeros(run.results.size), np.full(run.results.size, np.inf)
    for step in _STEPS:
        new_slopes, new_errors = one_sided(results, run.results, sign * step)
        slopes, errors = np.where(new_errors < errors, new_slopes, slopes), np.fmin(new_errors, errors)
        if errors.max(initial=0) <= SHARP * np.abs(slopes).max(initial=0) + NEGLIGIBLE * norm(run.results):
            break
    return slopes, errors


def smooth_results(run: Evaluation, rng: np.random.Generator) -> Array:
    """Which results have the same slope on both sides of the point, along a random direction."""
    direction = {i: scales(x) * random_signed(rng, x.shape) for i, x in enumerate(run.point)}
    (left, left_error), (right, right_error) = (_side(run, direction, sign) for sign in (-1, 1))
    return np.asarray(np.abs(right - left) + left_error + right_error < 1e-4 * np.abs(right) + NEGLIGIBLE)


def outside_slopes(run: Evaluation, rng: np.random.Generator) -> StraySlope | None:
    """The first kinked result whose gradient is out of bounds. A jump or a pole sets no bounds."""
    claim_for = functools.cache(lambda result: run.backward(np.eye(1, run.results.size, result)[0]))
    order = rng.permutation(run.results.size)
    for direction in _directions(run, rng):
        (left, left_error), (right, right_error) = (_side(run, direction, sign) for sign in (-1, 1))
        gaps = np.abs(right - left)
        margins = left_error + right_error + 1e-6 * gaps
        for result in order[(100 * margins < gaps)[order]][:_MOST_RESULTS].tolist():
            claim = claim_for(result)
            claimed, margin = claim.slope(direction), margins[result]
            if np.isnan(claimed) and not np.isfinite(margins).all():
                continue  # It may come from another element, which is at a pole or off the domain.
            low, high = sorted([left[result], right[result]])
            if not low - margin <= claimed <= high + margin and not slopes_around_span(
                run, claim.weights, direction, [claimed, low, high], margin, rng
            ):
                return StraySlope(direction, result, claimed, left[result], right[result])
    return None


def slopes_around_span(
    run: Evaluation,
    weights: Array,
    direction: Direction,
    slopes: list[float],
    margin: float,
    rng: np.random.Generator,
) -> bool:
    """Whether the gradients on all sides of the point reach as low and as high as these slopes.

    Where three values tie for a median, the pieces that meet there have slopes that no one line shows.
    """
    low, high = np.inf, -np.inf
    for _ in range(_NEIGHBOURS * bool(np.isfinite(slopes).all())):
        shifts = {i: scales(x) * rng.standard_normal(x.shape) for i, x in enumerate(run.point)}
        try:
            slope = Evaluation(run.subject, run.shifted(shifts, _BESIDE)).backward(weights).slope(direction)
        except REFUSALS:
            continue
        low, high = min(low, slope), max(high, slope)
        if low - margin <= min(slopes) and max(slopes) <= high + margin:
            return True
    return False
