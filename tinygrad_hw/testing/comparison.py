"""Comparing backward with finite differences, along random directions, at one point."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..graph import Array
from .differences import EPSILON, Estimate, Line, norm
from .subject import REFUSALS, Claim, Direction, Run

DECISIVE = 5e-5  # An error above this share of the gradient's size could hide a fault of 0.01%.
NEGLIGIBLE = 1e-9  # A slope that is zero to within this much, or this share of the largest, needs no more.
_DECISIVE_IN_COMPANY = 2e-6
_SHORTEST_STEP = 1e-13
_NUDGE = 1e-3
_FAINT = 1e-6  # Rounding coarser than this share of a variable could hide that a result depends on it.


def random_signed(rng: np.random.Generator, shape: Any) -> Array:
    """Random factors, none of which is so small that it hides its element."""
    values = rng.uniform(-0.5, 0.5, shape)
    return np.asarray(values + np.copysign(0.5, values))


def scales(values: Array) -> Array:
    """The size of each element. Zeros take that of the largest, and infinities do not move."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    return np.where(values == 0, sizes.max(initial=0) or 1, sizes)


@dataclass
class Probe:
    """The slope of one weighted sum of the results, along one direction."""

    run: Run
    claim: Claim
    direction: Direction

    @property
    def variable(self) -> int:
        """The variable that moves, where only one does."""
        (variable,) = self.direction
        return variable

    @functools.cached_property
    def claimed(self) -> float:
        return self.claim.slope(self.direction)

    @functools.cached_property
    def size(self) -> float:
        return norm(self.claim.terms(self.direction))

    @functools.cached_property
    def line(self) -> Line:
        results = functools.partial(self.run.moved, self.direction)
        return Line(results, self.run.results, self.claim.weights, self.claim.rounding)

    @functools.cached_property
    def measured(self) -> Estimate:
        reach = min(norm(self.run.point[i]) / (norm(shift) or 1) or 1 for i, shift in self.direction.items())
        return self.line.search(self.claimed, self.size, _SHORTEST_STEP * min(reach, 1))

    @property
    def wrong(self) -> bool:
        if not np.isfinite(self.claimed):  # At a pole that is the right answer, and nothing is smooth there.
            return self.measured.smooth or self.measured.error < DECISIVE * abs(self.measured.slope)
        return self.measured.excludes(self.claimed)

    def confirms(self, negligible: float = 0.0) -> bool:
        measured, flat = self.measured, not self.size and self.claimed == 0
        if flat and measured.smooth and measured.slope == 0:
            return True  # Nothing moved, and nothing was said to.
        allowed = max(DECISIVE * self.size, negligible if flat or measured.smooth else 0)
        return measured.admits(self.claimed) and measured.error <= allowed


@dataclass
class Verdict:
    wrong: Probe | None = None
    undecided: list[int] = field(default_factory=list)  # The variables that no probe confirmed.
    negligible: list[int] = field(default_factory=list)  # Those whose slope is zero to within rounding.
    error: float = 0.0  # The largest error of a confirming probe, as a share of its gradient's size.


def result_weights(run: Run, rng: np.random.Generator) -> Array:
    """Random weights for a sum of the finite results."""
    return np.asarray(random_signed(rng, run.results.shape) * np.isfinite(run.results))


def _probes(
    run: Run, variables: Sequence[int], rng: np.random.Generator, among: Array | bool
) -> dict[int, tuple[Probe, Probe]]:
    """Two for each variable: with all elements and results alike, and with each on its own scale."""
    sizes = np.abs(run.results)
    plain = run.backward(among * result_weights(run, rng))
    relative = run.backward(among * result_weights(run, rng) / np.where(sizes > 1e-150, sizes, 1))

    def probe(claim: Claim, variable: int, lengths: Array) -> Probe:
        if not (np.isfinite(sizes) & among).all():  # A result that is left out needs no finite gradient.
            lengths = lengths * np.isfinite(claim.gradients[variable])
        return Probe(run, claim, {variable: np.asarray(random_signed(rng, lengths.shape) * lengths)})

    return {
        i: (probe(plain, i, np.isfinite(run.point[i])), probe(relative, i, scales(run.point[i])))
        for i in variables
    }


def _together(probes: Sequence[Probe]) -> Array:
    """Move several variables at once. Returns the error as a share of each one's gradient, if all agrees."""
    sizes = np.array([probe.size for probe in probes])
    factors = np.minimum(1, np.median(sizes) / sizes)  # The steepest would drown out the others.
    direction = {p.variable: p.direction[p.variable] * f for p, f in zip(probes, factors, strict=True)}
    joint = Probe(probes[0].run, probes[0].claim, direction)
    error = joint.measured.error if joint.measured.admits(joint.claimed) else np.inf
    return np.asarray(error / (sizes * factors))


def compare(
    run: Run, variables: Sequence[int], rng: np.random.Generator, among: Array | bool = True
) -> Verdict:
    """Variables are tried all together, then by halves, and only those that stay in doubt one by one.

    `among` says which results to look at.
    """
    verdict, probes = Verdict(), _probes(run, variables, rng, among)
    steep = [i for i, pair in probes.items() if all(p.size and np.isfinite(p.claimed) for p in pair)]
    groups = [*([i] for i in variables if i not in steep), steep]
    while groups:
        if len(group := groups.pop()) > 2:
            errors = _together([probes[i][0] for i in group])
            if (errors <= _DECISIVE_IN_COMPANY).any():
                errors = np.maximum(errors, _together([probes[i][1] for i in group]))
            settled = errors <= _DECISIVE_IN_COMPANY
            verdict.error = max(verdict.error, errors[settled].max(initial=0))
            rest = [i for i, done in zip(group, settled, strict=True) if not done]
            groups += [rest] if settled.any() else [rest[len(rest) // 2 :], rest[: len(rest) // 2]]
            continue
        for variable in group:
            even, _ = pair = probes[variable]
            if wrong := next((probe for probe in pair if probe.wrong), None):
                return Verdict(wrong)
            if sharp := [probe for probe in pair if probe.confirms()]:
                verdict.error = max(verdict.error, min(p.measured.error / (p.size or 1) for p in sharp))
            elif even.confirms(NEGLIGIBLE * max([1.0, *map(norm, even.claim.gradients)])):
                verdict.negligible.append(variable)
            else:
                verdict.undecided.append(variable)
    return verdict


def unseen(run: Run, rng: np.random.Generator) -> list[int]:
    """The variables that get no gradient, beside results too large for an ordinary slope to move."""
    coarsest = EPSILON * np.abs(run.results[np.isfinite(run.results)]).max(initial=0)
    small = [i for i, x in enumerate(run.point) if x.size and coarsest > _FAINT * max(1, scales(x).max())]
    gradients = run.backward(result_weights(run, rng)).gradients if small else []
    return [i for i in small if not gradients[i].any()]


def nearby(run: Run, rng: np.random.Generator) -> Iterator[Run]:
    """Runs off any kink that this one is on. For the edge of a domain, some go one way only."""
    ways: list[Callable[[Array, Array], Array]] = [
        lambda x, shift: shift,
        lambda x, shift: np.where(x > 0, -abs(shift), abs(shift)),
        lambda x, shift: abs(shift),
        lambda x, shift: -abs(shift),
    ]
    for way in ways:
        shifts = {i: way(x, scales(x) * rng.standard_normal(x.shape)) for i, x in enumerate(run.point)}
        try:
            other = Run(run.subject, run.shifted(shifts, _NUDGE))
        except REFUSALS:
            continue
        if np.isnan(other.results).sum() <= np.isnan(run.results).sum():
            yield other
