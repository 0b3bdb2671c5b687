"""Comparing backward with finite differences, along random directions, at one point."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core.graph import Array
from .differences import EPSILON, Estimate, Line, norm
from .pairs import from_pairs, pair_shape
from .subject import REFUSALS, Claim, Direction, Evaluation

DECISIVE = 5e-5  # An error above this share of the gradient's size could hide a fault of 0.01%.
NEGLIGIBLE = 1e-9  # A slope that is zero to within this much, or this share of the largest, needs no more.
_DECISIVE_IN_COMPANY = 2e-6
_DECISIVE_IN_LOW_PRECISION = 0.02  # The report then says how small a fault could be seen.
_SHORTEST_STEP = 1e-13
_CLOSE = 5e-6  # A rule this close is right: it has a shortened constant, or leaves out a guard such as 1e-9.
_DWARFED = 1e-3
_NUDGE = 1e-3
_MOST_MEASURED = 4  # Rounding blurs the faintest gradients most, so a few of those tell for all.
_LARGE = 100_000  # Elements, beyond which a variable's directions are not kept.
_FAINT = 1e-6  # Rounding coarser than this share of a variable could hide that a result depends on it.


def random_signed(rng: np.random.Generator, shape: Any) -> Array:
    """Random factors, none of which is so small that it hides its element."""
    values = rng.uniform(-0.5, 0.5, shape)
    values += np.copysign(0.5, values, dtype=np.float32)
    return np.asarray(values)


def random_like(rng: np.random.Generator, like: Any) -> Array:
    """Such factors in the shape of an array, and complex if it is."""
    return from_pairs(random_signed(rng, pair_shape(like)), like)


def scales(values: Array) -> Array:
    """The size of each element. Zeros take that of the largest, and infinities do not move."""
    sizes = np.asarray(np.abs(values))
    sizes[~np.isfinite(sizes)] = 0
    sizes[values == 0] = sizes.max(initial=0) or 1
    return sizes


class _Redrawn(Mapping[int, Array]):
    """A direction of one large variable. It is drawn again from a seed, which saves keeping it."""

    def __init__(self, variable: int, draw: Callable[[np.random.Generator], Array], seed: int) -> None:
        self._variable, self._draw, self._seed = variable, draw, seed

    def __getitem__(self, variable: int) -> Array:
        if variable != self._variable:
            raise KeyError(variable)
        return self._draw(np.random.default_rng(self._seed))

    def __iter__(self) -> Iterator[int]:
        yield self._variable

    def __len__(self) -> int:
        return 1


@dataclass
class Probe:
    """The slope of one weighted sum of the results, along one direction."""

    run: Evaluation
    claim: Claim
    direction: Direction

    @property
    def variable(self) -> int:
        """The variable that moves, where only one does."""
        (variable,) = self.direction
        return variable

    @functools.cached_property
    def _slope_and_size(self) -> tuple[float, float]:
        return self.claim.slope_and_size(self.direction)

    @property
    def claimed(self) -> float:
        return self._slope_and_size[0]

    @property
    def size(self) -> float:
        return self._slope_and_size[1]

    @functools.cached_property
    def line(self) -> Line:
        results = functools.partial(self.run.moved, dict(self.direction))
        return Line(
            results, self.run.results, self.claim.weights, self.claim.rounding, self.run.subject.precision
        )

    @functools.cached_property
    def measured(self) -> Estimate:
        reach = min(norm(self.run.point[i]) / (norm(shift) or 1) or 1 for i, shift in self.direction.items())
        return self.line.search(self.claimed, self.size, _SHORTEST_STEP * min(reach, 1))

    @property
    def wrong(self) -> bool:
        if not np.isfinite(self.claimed):  # At a pole that is the right answer, and nothing is smooth there.
            return self.measured.smooth or self.measured.error < DECISIVE * abs(self.measured.slope)
        if not self.measured.excludes(self.claimed, self.claim.slack(self.direction)):
            return False
        return not self._is_close

    @functools.cached_property
    def _is_close(self) -> bool:
        """Whether the slope is nearly right, and not just because the wrong elements count for little."""
        largest = np.abs(self.claim.terms(self.direction)).max(initial=0)
        if not abs(self.claimed - self.measured.slope) <= self.measured.doubt + _CLOSE * largest:
            return False
        rest = self.fainter(0.1)
        return rest is None or not rest.wrong

    def fainter(self, share: float) -> Probe | None:
        """The probe that moves only the elements that add less than this share of what the largest adds."""
        limit = share * np.abs(self.claim.terms(self.direction)).max(initial=0)
        direction = {i: x * (np.abs(self.claim.gradients[i] * x) < limit) for i, x in self.direction.items()}
        return Probe(self.run, self.claim, direction) if any(map(np.any, direction.values())) else None

    @property
    def moves(self) -> bool:
        """Whether the step was long enough to change each element that it was meant to."""
        least = 16 * self.run.subject.precision / self.measured.step
        return all(
            ((shift == 0) | (np.abs(shift) > least * np.abs(self.run.point[i]))).all()
            for i, shift in self.direction.items()
        )

    @property
    def _stays_flat(self) -> bool:
        """Whether the results stand still because they are flat, and not because they were rounded."""
        if any(not x.structure and x.error < abs(x.slope) / 100 for x in self.line.tried):
            return False
        if self.run.subject.precision == EPSILON:
            return True
        centre = self.run.results
        is_still = (self.line.results(-1) == centre) & (self.line.results(1) == centre)
        is_switched_off = (centre == 0) & (self.measured.step > 1e-5)
        return not self.run.subject.lenient and bool((is_still | is_switched_off).all())

    def confirms(self, negligible: float = 0.0) -> bool:
        measured, flat = self.measured, not self.size and self.claimed == 0
        if flat and not (self.moves and self._stays_flat):
            return False
        if flat and measured.smooth and measured.slope == 0:
            return True  # Nothing moved, and nothing was said to.
        decisive = _DECISIVE_IN_LOW_PRECISION if self.run.subject.lenient else DECISIVE
        allowed = max(decisive * self.size, negligible if flat or measured.smooth else 0)
        return self.error <= allowed and (measured.admits(self.claimed) or self._is_close)

    @property
    def error(self) -> float:
        """How closely the claimed slope is confirmed."""
        return max(self.measured.error, abs(self.claimed - self.measured.slope))


@dataclass
class Verdict:
    wrong: Probe | None = None
    undecided: list[int] = field(default_factory=list)  # The variables that no probe confirmed.
    negligible: list[int] = field(default_factory=list)  # Those whose slope is zero to within rounding.
    error: float = 0.0  # The largest error of a confirming probe, as a share of its gradient's size.


def result_weights(run: Evaluation, rng: np.random.Generator) -> Array:
    """Random weights for a sum of the finite results."""
    return np.asarray(random_signed(rng, run.results.shape) * np.isfinite(run.results))


def _probes(
    run: Evaluation, variables: Sequence[int], rng: np.random.Generator, among: Array | bool
) -> dict[int, tuple[Probe, Probe]]:
    """Two for each variable: with all elements and results alike, and with each on its own scale."""
    sizes = np.abs(run.results)
    plain = run.backward(among * result_weights(run, rng))
    relative = run.backward(among * result_weights(run, rng) / np.where(sizes > 1e-150, sizes, 1))

    def probe(claim: Claim, variable: int, lengths: Callable[[Array], Array]) -> Probe:
        def draw(rng: np.random.Generator) -> Array:
            shift = random_signed(rng, run.point[variable].shape)
            shift *= lengths(run.point[variable])
            if not (np.isfinite(sizes) & among).all():  # A result that is left out needs no finite gradient.
                shift *= np.isfinite(claim.gradients[variable])
            return shift

        if run.point[variable].size > _LARGE:
            return Probe(run, claim, _Redrawn(variable, draw, int(rng.integers(2**63))))
        return Probe(run, claim, {variable: draw(rng)})

    return {i: (probe(plain, i, np.isfinite), probe(relative, i, scales)) for i in variables}


def _narrowed(shift: Array) -> Array:
    """A large direction takes half the memory in float32. It is random, so rounding does it no harm."""
    if shift.size <= _LARGE:
        return shift
    narrow = shift.astype(np.float32)
    is_in_range = np.isfinite(narrow).all() and np.count_nonzero(narrow) == np.count_nonzero(shift)
    return narrow if is_in_range else shift


def _together(probes: Sequence[Probe]) -> Array:
    """Move several variables at once. Returns the error as a share of each one's gradient, if all agrees."""
    sizes = np.array([probe.size for probe in probes])
    factors = np.minimum(1, np.median(sizes) / sizes)  # The steepest would drown out the others.
    direction = {
        p.variable: _narrowed(p.direction[p.variable] * f) for p, f in zip(probes, factors, strict=True)
    }
    joint = Probe(probes[0].run, probes[0].claim, direction)
    error = joint.measured.error if joint.measured.admits(joint.claimed) else np.inf
    return np.asarray(error / (sizes * factors))


def _vanish_together(pairs: Sequence[tuple[Probe, Probe]]) -> bool:
    """Whether several variables, each said to have no slope beyond rounding, have none when all move."""
    even, relative = (
        replace(probes[0], direction={p.variable: p.direction[p.variable] for p in probes})
        for probes in zip(*pairs, strict=True)
    )
    is_flat = even.measured.smooth and even.confirms(_negligible(even))
    return is_flat and not (even.wrong or relative.wrong)


def compare(
    run: Evaluation, variables: Sequence[int], rng: np.random.Generator, among: Array | bool = True
) -> Verdict:
    """Variables are tried all together, then by halves, and only those that stay in doubt one by one.

    `among` says which results to look at.
    """
    verdict, probes = Verdict(), _probes(run, variables, rng, among)
    steep = [i for i, pair in probes.items() if all(p.size and np.isfinite(p.claimed) for p in pair)]
    # Such as the biases of attention's keys. Each would take a search through all the steps.
    vanishing = [i for i in steep if all(p.size < p.claim.rounding for p in probes[i])]
    if len(vanishing) > 2 and _vanish_together([probes[i] for i in vanishing]):
        verdict.negligible = vanishing
        variables = [i for i in variables if i not in vanishing]
        steep = [i for i in steep if i not in vanishing]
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
            wrong = next((probe for probe in pair if probe.wrong), None)
            if wrong and not _may_be_stairs(even):
                return Verdict(wrong)
            if wrong:
                verdict.undecided.append(variable)
            elif sharp := [probe for probe in pair if probe.confirms()]:
                verdict.error = max(verdict.error, min(p.error / (p.size or 1) for p in sharp))
            elif even.confirms(_negligible(even)):
                verdict.negligible.append(variable)
            else:
                verdict.undecided.append(variable)
    return verdict


def _negligible(probe: Probe) -> float:
    """The slope that counts as zero."""
    largest = max(map(norm, probe.claim.gradients), default=0.0)
    coarse = 1e4 * probe.run.subject.precision * largest if probe.run.subject.lenient else 0.0
    return max(NEGLIGIBLE * max(1.0, largest), min(coarse, _DECISIVE_IN_LOW_PRECISION * largest))


def excused_by_rounding(run: Evaluation, rng: np.random.Generator) -> float:
    """The largest share of a variable's gradient that is put down to low precision, and not to a fault."""
    lenient = Evaluation(replace(run.subject, lenient=True), run.point)
    probes = [even for even, _ in _probes(lenient, range(len(run.point)), rng, True).values()]
    faintest = sorted((p for p in probes if p.size > _negligible(p)), key=lambda p: p.size)[:_MOST_MEASURED]
    shares = ((p.measured.doubt + p.claim.slack(p.direction)) / p.size for p in faintest)
    return max(filter(np.isfinite, shares), default=0.0)


def faint_fault(run: Evaluation, rng: np.random.Generator) -> Probe | None:
    """A wrong slope among the elements whose gradient is dwarfed by that of others."""
    claim = run.backward(result_weights(run, rng))
    for i, x in enumerate(run.point):
        probe = Probe(run, claim, {i: random_signed(rng, x.shape) * np.isfinite(x)})
        while fainter := probe.fainter(_DWARFED):
            if (probe := fainter).wrong:
                return probe
            if probe.measured.error > probe.size:
                break
    return None


def _may_be_stairs(even: Probe) -> bool:
    """Far enough out, nothing tells `floor` from the identity."""
    is_far = EPSILON * scales(even.run.point[even.variable]).max(initial=0) > _FAINT * 100
    return bool(is_far and not even.size and even.claimed == 0 and not even.wrong)


def unseen(run: Evaluation, rng: np.random.Generator) -> list[int]:
    """The variables that get no gradient, beside results too large for an ordinary slope to move."""
    coarsest = EPSILON * np.abs(run.results[np.isfinite(run.results)]).max(initial=0)
    small = [i for i, x in enumerate(run.point) if x.size and coarsest > _FAINT * max(1, scales(x).max())]
    gradients = run.backward(result_weights(run, rng)).gradients if small else []
    return [i for i in small if not gradients[i].any()]


def drowned(run: Evaluation, rng: np.random.Generator) -> bool:
    """Whether some result is too large for an ordinary slope to move, and nothing else moves it either."""
    largest = max(scales(x).max(initial=1) for x in run.point)
    rounding = np.where(np.isfinite(run.results), EPSILON * np.abs(run.results), 0)
    if not (suspect := rounding > _FAINT * largest).any():
        return False
    direction = {i: np.maximum(scales(x), 1) * random_signed(rng, x.shape) for i, x in enumerate(run.point)}
    for distance in (-1 / 64, 1 / 64):
        suspect &= np.abs(run.moved(direction, distance) - run.results) < 1000 * rounding
    # A constant such as a mask's -1e30 stays as it is even if the inputs are NaN.
    return bool((suspect & (run.moved(direction, np.nan) != run.results)).any())


def nearby(run: Evaluation, rng: np.random.Generator) -> Iterator[Evaluation]:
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
            other = Evaluation(run.subject, run.shifted(shifts, _NUDGE))
        except REFUSALS:
            continue
        if np.isnan(other.results).sum() <= np.isnan(run.results).sum():
            yield other
