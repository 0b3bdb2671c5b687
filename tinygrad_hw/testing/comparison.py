"""Comparing backward with finite differences, along random directions, at one point."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..graph import Array
from .differences import Estimate, Line, norm
from .subject import Claim, Point, Run

DECISIVE = 5e-5  # An error above this share of the gradient's size could hide a fault of 0.01%.
NEGLIGIBLE = 1e-9  # A slope that is zero to within this much, or this share of the largest, needs no more.
_SHORTEST_STEP = 1e-13
_NUDGE = 1e-3


def random_signed(rng: np.random.Generator, shape: Any) -> Array:
    """Random factors, none of which is so small that it hides its element."""
    return np.asarray(rng.uniform(0.5, 1, shape) * rng.choice([-1, 1], shape))


def _scales(values: Array) -> Array:
    """The size of each element. Zeros take that of the largest, and infinities do not move."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    return np.where(values == 0, sizes.max(initial=0) or 1, sizes)


@dataclass
class Probe:
    """The slope of one weighted sum of the results, along one direction in one variable."""

    run: Run
    claim: Claim
    variable: int
    direction: Array

    @property
    def terms(self) -> Array:
        return np.where(self.direction == 0, 0, self.claim.gradients[self.variable] * self.direction)

    @property
    def claimed(self) -> float:
        return float(self.terms.sum())

    @functools.cached_property
    def measured(self) -> Estimate:
        def results(t: float) -> Array:
            return self.run.moved(self.variable, t * self.direction)

        line = Line(results, self.run.results, self.claim.weights, self.claim.rounding)
        reach = norm(self.run.point[self.variable]) / (norm(self.direction) or 1)
        return line.search(self.claimed, norm(self.terms), _SHORTEST_STEP * min(reach or 1, 1))

    @property
    def wrong(self) -> bool:
        if not np.isfinite(self.claimed):  # At a pole that is the right answer, and nothing is smooth there.
            return self.measured.smooth or self.measured.error < DECISIVE * abs(self.measured.slope)
        return self.measured.excludes(self.claimed)

    def confirms(self, negligible: float = 0.0) -> bool:
        measured, flat = self.measured, not self.terms.any()
        if flat and measured.smooth and measured.slope == 0:
            return True  # Nothing moved, and nothing was said to.
        allowed = max(DECISIVE * norm(self.terms), negligible if flat or measured.smooth else 0)
        return measured.admits(self.claimed) and measured.error <= allowed

    def narrowed(self) -> Probe:
        """A wrong probe, cut down by halves to one element and one result, or as far as the fault shows."""
        along_one = self._halved(self.direction, lambda part: replace(self, direction=part))
        return along_one._halved(
            self.claim.weights, lambda part: replace(along_one, claim=self.run.backward(part))
        )

    def _halved(self, vector: Array, probe_for: Callable[[Array], Probe]) -> Probe:
        probe, places = self, np.flatnonzero(vector)
        while len(places) > 1:
            halves = np.array_split(places, 2)
            positions = np.arange(vector.size).reshape(vector.shape)
            probes = [probe_for(np.where(np.isin(positions, half), vector, 0)) for half in halves]
            if not (wrong := [pair for pair in zip(probes, halves, strict=True) if pair[0].wrong]):
                break
            probe, places = max(wrong, key=lambda pair: abs(pair[0].claimed - pair[0].measured.slope))
        return probe


@dataclass
class Verdict:
    wrong: Probe | None = None
    undecided: list[int] = field(default_factory=list)  # The variables that no probe confirmed.
    error: float = 0.0  # The largest error of a confirming probe, as a share of its gradient's size.


def _claims(run: Run, rng: np.random.Generator) -> tuple[Claim, Claim]:
    """Backward for two sums of the finite results: as they are, and each divided by its own size."""
    finite, sizes = np.isfinite(run.results), np.abs(run.results)
    plain, relative = (random_signed(rng, finite.shape) * finite for _ in range(2))
    return run.backward(plain), run.backward(relative / np.where(sizes > 1e-150, sizes, 1))


def compare(run: Run, variables: list[int], rng: np.random.Generator) -> Verdict:
    """Probe each variable twice: with all elements alike, and with each on its own scale."""
    verdict, (plain, relative) = Verdict(), _claims(run, rng)
    negligible = NEGLIGIBLE * max([1.0, *map(norm, plain.gradients)])
    for variable in variables:
        values = run.point[variable]
        even = Probe(run, plain, variable, random_signed(rng, values.shape) * np.isfinite(values))
        scaled = Probe(run, relative, variable, random_signed(rng, values.shape) * _scales(values))
        if wrong := next((probe for probe in (even, scaled) if probe.wrong), None):
            return Verdict(wrong)
        if sharp := [probe for probe in (even, scaled) if probe.confirms()]:
            error = min(probe.measured.error / (norm(probe.terms) or 1) for probe in sharp)
            verdict.error = max(verdict.error, error)
        elif not even.confirms(negligible):
            verdict.undecided.append(variable)
    return verdict


def nearby(point: Point, rng: np.random.Generator) -> Iterator[Point]:
    """Points off any kink that this one is on. For the edge of a domain, some go one way only."""
    ways: list[Callable[[Array, Array], Array]] = [
        lambda x, shift: shift,
        lambda x, shift: np.where(x > 0, -abs(shift), abs(shift)),
        lambda x, shift: abs(shift),
        lambda x, shift: -abs(shift),
    ]
    for way in ways:
        yield [np.asarray(x + way(x, _NUDGE * _scales(x) * rng.standard_normal(x.shape))) for x in point]
