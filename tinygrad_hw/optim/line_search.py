"""A line search for the strong Wolfe conditions.

It is algorithms 3.5 and 3.6 of Nocedal and Wright, "Numerical Optimization", as one loop with one evaluation
of the loss, so that a compiled step holds that code once.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .parts import repeat, select

DECREASE = 1e-4  # The loss must fall by this fraction of what the first slope promises.
FLATNESS = 0.9  # The slope must shrink to this fraction of the first.


class Point(NamedTuple):
    """A point on the line, at `distance` times the direction from its start."""

    distance: Any
    loss: Any
    slope: Any
    gradient: Any


class _Search(NamedTuple):
    best: Point
    bound: Point  # If `is_bracketed`, an acceptable point lies between the two.
    is_bracketed: Any
    distance: Any  # The one to try next.
    is_near_end: Any  # Whether that is close to an end of the bracket.
    evaluations: Any
    is_done: Any


def strong_wolfe(
    probe: Callable[[Any], Point], start: Point, distance: Any, resolution: Any, budget: Any
) -> tuple[Point, Any]:
    """Find a point that is low and flat enough, or failing that the lowest. It is never above `start`.

    Args:
        probe: Evaluates the point at a distance.
        start: The point at distance 0, whose slope is negative.
        distance: The first one to try.
        resolution: The search ends when the bracket is narrower than this.
        budget: The most evaluations to make.

    Returns:
        The point, and the number of evaluations.
    """

    def advance(search: _Search) -> _Search:
        last, trial = search.best, probe(search.distance)
        # A loss that is not finite fails this test, and so bounds the search.
        is_low = trial.loss <= start.loss + DECREASE * trial.distance * start.slope
        is_best = is_low & ((trial.loss < last.loss) | (last.distance == 0)) & np.isfinite(trial.slope)
        heading = np.where(search.is_bracketed, search.bound.distance - last.distance, 1)
        has_turned = trial.slope * heading >= 0
        best = select(is_best, trial, last)
        bound = select(is_best, select(has_turned, last, search.bound), trial)
        is_bracketed = search.is_bracketed | ~is_best | has_turned
        inside, is_near_end = _interpolate(best, bound, search.is_near_end)
        following = np.where(is_bracketed, inside, _extrapolate(last, trial))
        is_flat = is_best & (abs(trial.slope) <= -FLATNESS * start.slope)
        is_narrow = is_bracketed & (abs(bound.distance - best.distance) < resolution)
        evaluations = search.evaluations + 1
        is_done = is_flat | is_narrow | (evaluations >= budget)
        return _Search(best, bound, is_bracketed, following, is_bracketed & is_near_end, evaluations, is_done)

    first = _Search(start, start, np.False_, distance, np.False_, np.int64(0), np.False_)
    search = repeat(lambda search: ~search.is_done, advance, first)
    return search.best, search.evaluations


def _extrapolate(last: Point, trial: Point) -> Any:
    """A distance beyond two points at which the loss is still falling."""
    nearest = trial.distance + 0.01 * (trial.distance - last.distance)
    return _cubic_minimum(last, trial, nearest, 10 * trial.distance)


def _interpolate(a: Point, b: Point, was_near_end: Any) -> tuple[Any, Any]:
    """A distance inside a bracket, and whether it is near an end. Twice in a row, that would stall."""
    low, high = np.minimum(a.distance, b.distance), np.maximum(a.distance, b.distance)
    minimum = _cubic_minimum(a, b, low, high)
    margin = 0.1 * (high - low)
    kept_away = np.clip(minimum, low + margin, high - margin)
    must_move = was_near_end | (minimum <= low) | (minimum >= high)
    return np.where(must_move, kept_away, minimum), ~must_move & (kept_away != minimum)


def _cubic_minimum(a: Point, b: Point, low: Any, high: Any) -> Any:
    """The minimum, within bounds, of the cubic through two points and their slopes. Or else the midpoint."""
    width = b.distance - a.distance
    with np.errstate(all="ignore"):
        excess = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = np.sign(width) * np.sqrt(excess * excess - a.slope * b.slope)
        minimum = b.distance - width * (b.slope + root - excess) / (b.slope - a.slope + 2 * root)
    return np.where(np.isnan(minimum), (low + high) / 2, np.clip(minimum, low, high))
