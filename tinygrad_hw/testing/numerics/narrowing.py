"""From a wrong slope along a random direction to the worst element, and to a guess at the mistake."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...core.dtypes import conjugated, is_complex
from ...core.graph import Array
from .comparison import Probe, random_signed, result_weights, scales
from .differences import Line
from .pairs import as_pairs, from_pairs
from .subject import REFUSALS, Evaluation

# A cheap function has each of many elements tried, and a costly one is searched by halves.
_WORK, _WORK_OF_A_CALL, _MOST_PARTS = 1_000_000, 2000, 256


def narrowed(probe: Probe) -> Probe:
    """A wrong probe, cut down to one element and one result, or as far as the fault shows."""
    run, variable, step = probe.run, probe.variable, probe.measured.step

    def along(direction: Array) -> Probe:
        return replace(probe, direction={variable: direction})

    one = _worst_of_elementwise(probe) or _worst_part(probe, probe.direction[variable], along, step)
    samples = functools.cache(one.line.results)  # They are the same for any weights.

    def weighted(weights: Array) -> Probe:
        part = replace(one, claim=run.backward(weights))
        part.line = Line(samples, run.results, weights, part.claim.rounding, run.subject.precision)
        return part

    moving = np.where(samples(step) == run.results, 0, one.claim.weights)
    weights = moving if moving.any() and weighted(moving).wrong else one.claim.weights
    return _worst_part(one, weights, weighted, one.measured.step)


def _only(vector: Array, places: Array) -> Array:
    part = np.zeros(vector.shape)
    part.flat[places] = vector.flat[places]
    return part


def _worst_part(whole: Probe, vector: Array, probe_for: Callable[[Array], Probe], step: float) -> Probe:
    """Of the parts of a vector, follow the one whose slope is furthest out."""

    def excess(places: Array) -> float:
        probe = probe_for(_only(vector, places))
        estimate = probe.line.estimate(step)
        gap = abs(probe.claimed - estimate.slope) - estimate.doubt
        return math.inf if math.isnan(gap) else gap / float(np.abs(vector.flat[places]).max())

    work = sum(_WORK_OF_A_CALL + value.size for value in whole.run.trace.values.values())
    breadth, trail = min(max(_WORK // work, 2), _MOST_PARTS), [np.flatnonzero(vector)]
    while (count := len(trail[-1])) > 1:
        trail.append(max(np.array_split(trail[-1], count if count <= breadth else 2), key=excess))
    candidates = (probe_for(_only(vector, places)) for places in trail[::-4])
    return next((probe for probe in candidates if probe.wrong), whole)


def _worst_of_elementwise(probe: Probe) -> Probe | None:
    """Where each element moves only its own result, one line gives every element's slope."""
    run, direction, weights = probe.run, probe.direction[probe.variable], probe.claim.weights
    if direction.size != weights.size:
        return None
    gaps = np.abs(probe.claim.terms(probe.direction) - probe.line.shares(probe.measured.step))
    place = np.argmax(np.where(gaps == 0, 0, gaps / np.abs(direction.ravel() * weights)), keepdims=True)
    one = replace(probe, direction={probe.variable: _only(direction, place)})
    moved = np.flatnonzero(one.line.shares(probe.measured.step))
    return one if set(moved) <= set(place) and run.results.size > 1 and one.wrong else None


def hint(probe: Probe, rng: np.random.Generator) -> str | None:
    """A usual mistake that explains this wrong probe, and the slopes at other points too."""
    run, gradient = probe.run, probe.claim.gradients[probe.variable]
    if not np.isfinite(probe.claimed):
        return "the slope is finite here, but backward's is not: look for 0 / 0, 0 * inf or an overflow"
    others = list(_elsewhere(probe, rng))
    if not gradient.any():
        is_general = others and not any(x.claim.gradients[probe.variable].any() for x in others)
        return "no gradient arrives" + ("" if is_general else " here")
    ratio = probe.claimed / (probe.measured.slope or math.inf)
    probes = [probe, *others]
    for guesses in zip(*(_guesses(each, ratio) for each in probes), strict=True):
        if others and all(_explains(each, slope) for each, (_, slope) in zip(probes, guesses, strict=True)):
            return str(guesses[0][0])
    if np.array_equal(gradient, run.backward(result_weights(run, rng)).gradients[probe.variable]):
        return "the rule ignores the incoming gradient; multiply by it"
    return None


def _elsewhere(probe: Probe, rng: np.random.Generator) -> Iterator[Probe]:
    """Probes at smaller, larger and mirrored values, where the function has a slope that can be measured."""
    run, shift = probe.run, probe.direction[probe.variable]
    for low, high in ((-0.4, -0.1), (0.1, 0.4), (-1.9, -1.6)):
        away = {
            i: np.copysign(scales(x), x) * rng.uniform(low, high, x.shape) for i, x in enumerate(run.point)
        }
        with suppress(*REFUSALS):
            there = Evaluation(run.subject, run.shifted(away, 1))
            claim = there.backward(result_weights(there, rng))
            other = Probe(there, claim, {probe.variable: shift * random_signed(rng, shift.shape)})
            if other.measured.doubt < max(abs(other.measured.slope), abs(other.claimed)) / 100:
                yield other


def _explains(probe: Probe, slope: float) -> bool:
    """The mended slope must be right, and far closer than the claimed one."""
    measured = probe.measured
    margin = min(1e-5 * abs(slope), abs(probe.claimed - slope) / 10)
    return measured.doubt < abs(slope) / 100 and not measured.excludes(slope, margin)


def _guesses(probe: Probe, ratio: float) -> Iterator[tuple[str, float]]:
    """Mistakes, each with the slope that backward would give once it was mended."""
    run, claim, shift = probe.run, probe.claim, probe.direction[probe.variable]
    gradient = claim.gradients[probe.variable]
    yield "the sign is wrong", -probe.claimed
    if is_complex(run.leaves[probe.variable].dtype):
        yield "the gradient is the conjugate of the true one", float((gradient * [1, -1] * shift).sum())
    if any(output.is_complex() for output in run.outputs):
        weights = [as_pairs(conjugated(seed)).ravel() for seed in run.seeds(claim.weights)]
        mended = run.backward(np.concatenate(weights)).gradients[probe.variable]
        mended = as_pairs(conjugated(from_pairs(mended, run.leaves[probe.variable])))
        text = "a conjugate is missing: multiply the incoming gradient by the conjugate of the derivative"
        yield text, float((mended * shift).sum())
    if ratio:
        yield (
            f"off by a constant factor: backward gives {ratio:.6g} times the true value",
            probe.claimed / ratio,
        )
    if gradient.ndim > 1:
        *batch, rows, columns = gradient.shape
        mended = gradient.reshape(*batch, columns, rows).mT
        yield "the gradient is the transpose of the true one", float((mended * shift).sum())
    if claim.weights.size == shift.size:
        mended = run.backward(shift.ravel()).gradients[probe.variable]
        text = "a transpose is missing: the rule applies the Jacobian in place of its transpose"
        yield text, float(mended.ravel() @ claim.weights)
    for i, others in enumerate(claim.gradients):
        if i != probe.variable and others.shape == gradient.shape:
            yield (
                f"this is the gradient of {run.name(i)}; are the two swapped?",
                float((others * shift).sum()),
            )
