"""The slope of a function along a line, by centred differences that measure their own error.

A polynomial is fitted to samples on both sides of the point, which cancels the low orders of truncation
error as extrapolation does. There are more samples than coefficients, so whatever else spoils the slope (a
step too long, noise, a kink or a pole nearby) shows as a misfit, and the misfit bounds the error.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.graph import Array

EPSILON = float(np.finfo(np.float64).eps)
SHARP = 1e-7  # An error this small, next to the gradient's size, ends the search for a better step.

# Unevenly spaced, so that no oscillation or pattern of rounding can keep in step with them.
_SIDE = np.array([0.1931, 0.4373, 0.6607, 0.8629, 1.0])
_OFFSETS = np.concatenate([-_SIDE, [0.0], _SIDE])
_ONE_SIDE = np.concatenate([[0.0, 0.0817], _SIDE])


def _fit(offsets: Array, degree: int) -> tuple[Array, Array]:
    """The matrices that turn samples into a polynomial's slope at 0, and into what it leaves unexplained."""
    powers = np.vander(offsets, degree + 1, increasing=True)
    return np.linalg.pinv(powers)[1], np.linalg.svd(powers)[0][:, degree + 1 :].T


_SLOPE, _MISFIT = _fit(_OFFSETS, 6)
_SIDE_SLOPE, _SIDE_MISFIT = _fit(_ONE_SIDE, 3)

# The slope's error is a few times the misfit, or the rounding. The margins cover a misfit small by chance.
_MISFIT_MARGIN, _ROUNDING_MARGIN = 100, 16
_INNER_ROUNDING = 1000 * EPSILON  # How far rounding inside an op may move a result, however small that is.
_NOISE, _LOUDEST_NOISE = 1e-5, 1e-3  # A misfit over this share of a result, or over this much, is no noise.
_FIRST_STEP, _STEP_RATIO, _LONGER_STEPS = 1 / 64, 16, 10


class Estimate(NamedTuple):
    slope: float
    error: float
    doubt: float  # A larger error, which allows for results that stood still only because they were rounded.
    smooth: bool  # Whether rounding explains all of the misfit.
    step: float
    misfit: float = np.inf
    structure: float = 0.0  # The part of the misfit that is too large to be noise, as that of `floor` is.

    def admits(self, slope: float) -> bool:
        return abs(slope - self.slope) <= self.error

    def excludes(self, slope: float, margin: float = 0.0) -> bool:
        return bool(np.isfinite(self.doubt)) and not abs(slope - self.slope) <= self.doubt + margin


def _unknown(step: float) -> Estimate:
    return Estimate(0.0, np.inf, np.inf, False, step)


def norm(values: Array) -> float:
    """The Euclidean norm of the finite entries, safe from overflow and underflow."""
    if 1e-15 < (plain := float(np.linalg.norm(values))) < np.inf:
        return plain
    sizes = np.abs(values[np.isfinite(values)])
    largest = sizes.max(initial=0.0)
    return float(largest and largest * np.linalg.norm(sizes / largest))


class Line:
    """`weights @ results(t)` near t = 0, where it is subject to this much `rounding`.

    `precision` is the relative rounding of the coarsest floats that the results are computed in.
    """

    def __init__(
        self,
        results: Callable[[float], Array],
        centre: Array,
        weights: Array,
        rounding: float,
        precision: float,
    ) -> None:
        self.results, self.used = results, weights != 0
        self.centre, self.weights = centre[self.used], weights[self.used]
        self.rounding = max(rounding, EPSILON * norm(self.weights * self.centre))
        self.grain = np.full(len(self.centre), EPSILON)  # Each result's misfit when it last moved.
        sizes = np.abs(self.centre)
        self.noise = np.maximum(
            np.clip(_NOISE * sizes, _NOISE, _LOUDEST_NOISE), 100 * precision * np.maximum(sizes, 1)
        )
        self.tried: list[Estimate] = []

    def _changes(self, step: float) -> Array:
        changes = np.zeros((len(_OFFSETS), len(self.centre)))
        for row in np.flatnonzero(_OFFSETS):
            changes[row] = self.results(step * _OFFSETS[row])[self.used] - self.centre
            if not np.isfinite(changes[row]).all():
                break
        return changes

    def shares(self, step: float) -> Array:
        """What each result adds to the slope."""
        shares = np.zeros(self.used.shape)
        shares[self.used] = _SLOPE @ self._changes(step) * self.weights / step
        return shares

    def estimate(self, step: float) -> Estimate:
        if not np.isfinite(changes := self._changes(step)).all():
            return _unknown(step)
        misfits, still = np.hypot.reduce(_MISFIT @ changes), ~changes.any(axis=0)
        misfit, floor = norm(self.weights * misfits), _ROUNDING_MARGIN * self.rounding
        is_structure = misfits > self.noise
        structure = norm(self.weights * misfits * is_structure) if is_structure.any() else 0.0
        # A result that stands still between real stairs is flat there, and has not been rounded.
        spreads = np.where(still, self.grain, misfits)
        self.grain = np.where(is_structure, EPSILON, spreads)
        error = (_MISFIT_MARGIN * misfit + floor) / step
        doubt = (_MISFIT_MARGIN * norm(self.weights * spreads) + floor) / step
        slope = float(_SLOPE @ changes @ self.weights) / step
        self.tried.append(
            Estimate(slope, error, doubt, misfit <= floor, step, misfit, structure * (structure > floor))
        )
        return self.tried[-1]

    def search(self, claimed: float, size: float, shortest: float) -> Estimate:
        """The best estimate over a range of steps, or the first that confirms the claimed slope sharply."""
        best = self._best(claimed, size, shortest)
        if not (best.excludes(claimed) and np.isfinite(claimed)):
            return best
        is_rough = best.misfit > max(abs(best.slope) * best.step / 100, _INNER_ROUNDING * norm(self.weights))
        if (is_rough and 1000 * shortest * size > best.misfit) or self._is_on_a_stair(best, claimed):
            # The function varies faster than any step can follow, or the step saw only part of its slope.
            admitting = (x for x in self.tried if x.admits(claimed) and not x.structure)
            return min(admitting, key=lambda x: x.error, default=_unknown(best.step))
        return best

    def _is_on_a_stair(self, estimate: Estimate, claimed: float) -> bool:
        """Whether longer steps meet a jump of a rounding error's size that explains the disagreement.

        Far out, `x * (1 + erf(x))` is smooth over a short step, but only its first factor moves.
        """

        def misfits(step: float) -> Array:
            changes = self._changes(step)
            floor = EPSILON * (np.abs(self.centre) + np.abs(changes).max(axis=0))
            return np.asarray(np.hypot.reduce(_MISFIT @ changes) + floor)

        def is_jump(low: float, high: float, result: int, level: float) -> bool:
            """Closing in on a kink makes its misfit vanish. That of a jump stays."""
            for _ in range(10):
                middle = (low + high) / 2
                low, high = (low, middle) if misfits(middle)[result] > level else (middle, high)
            return bool(misfits(high)[result] > 30 * misfits(low)[result])

        gap, step = abs(claimed - estimate.slope), estimate.step
        longest, before = min(_MISFIT_MARGIN * _INNER_ROUNDING * norm(self.weights) / gap, 2), None
        while step < longest:
            before, after = misfits(step) if before is None else before, misfits(2 * step)
            leaps = np.where(
                (after > 300 * before) & (after < _INNER_ROUNDING), after * np.abs(self.weights), 0
            )
            i = int(np.argmax(leaps))
            if _MISFIT_MARGIN * leaps[i] / step > gap and is_jump(step, 2 * step, i, after[i] / 30):
                return True
            step, before = 2 * step, after
        return False

    def _best(self, claimed: float, size: float, shortest: float) -> Estimate:
        def settled() -> bool:
            return best.admits(claimed) and best.error <= SHARP * size

        best = self.estimate(step := _FIRST_STEP)
        first_is_smooth = best.smooth
        while (best.structure or not settled()) and (step := step / _STEP_RATIO) > shortest:
            if _ROUNDING_MARGIN * self.rounding / step > best.error + abs(best.slope - claimed):
                break  # Shorter steps drown in rounding.
            shorter = self.estimate(step)
            if best.structure and shorter.structure > best.structure / 10:
                best = _unknown(
                    best.step
                )  # A misfit that stays comes from jumps, which a step only averages.
            best = best._replace(structure=0.0)
            # Where the two disagree, the longer step has passed over some fine detail.
            sharper = shorter.error if shorter.admits(claimed) else shorter.doubt
            if sharper < best.error or shorter.excludes(best.slope, best.error):
                best = shorter
        # Rounding calls for longer steps, and so does noise, which makes each shorter one worse.
        count = _LONGER_STEPS * (first_is_smooth or best.step == _FIRST_STEP) * bool(np.isfinite(best.error))
        for step in _FIRST_STEP * float(_STEP_RATIO) ** np.arange(1, 1 + count):
            if settled() or best.excludes(claimed) or not size:
                break
            longer = self.estimate(step)
            # It may overrule the claim only if a shorter step has seen that the slope is about the same.
            seen = best.error < abs(best.slope) / 100
            if longer.structure or not (longer.error < best.error and (longer.admits(claimed) or seen)):
                break
            best = longer._replace(smooth=best.smooth or longer.smooth)
        if best.step >= _FIRST_STEP and best.admits(claimed) and SHARP * size < best.error < size / 100:
            last = self.estimate(2 * best.step)  # Under heavy rounding, every bit of length counts.
            best = last if last.admits(claimed) and last.error < best.error else best
        return best


def one_sided(results: Callable[[float], Array], centre: Array, step: float) -> tuple[Array, Array]:
    """Each result's slope on the side that `step` points to, and its error, which is NaN off the domain."""
    changes = np.array([results(step * offset) - centre if offset else 0 * centre for offset in _ONE_SIDE])
    rounding = _ROUNDING_MARGIN * EPSILON * (np.abs(centre) + np.abs(changes).max(axis=0))
    errors = _MISFIT_MARGIN * (np.hypot.reduce(_SIDE_MISFIT @ changes) + rounding)
    return _SIDE_SLOPE @ changes / step, errors / abs(step)
