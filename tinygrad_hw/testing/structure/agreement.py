"""Comparing two runs that should agree: the worst element, and the op at which they part."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...core.dtypes import is_inexact
from ...core.graph import Array, Node
from ..diagnosis.insides import coarsest_precision
from ..findings import InconclusiveError
from ..numerics.comparison import random_signed, scales
from ..numerics.subject import REFUSALS, Evaluation

_ROUNDING = 1e-12  # Results that cancel to nothing are left with this share of what they were made from.
_MASK = 1e8  # A value this many times the small ones is a mask such as -1e30, and sets no scale.
_NUDGES = 4


class Tolerance(NamedTuple):
    share: float  # Of an element's own size.
    precision: float  # The relative rounding of the coarsest floats that either run computes in.


class Difference(NamedTuple):
    element: tuple[int, ...]
    found: float | complex
    expected: float | complex
    differing: int
    total: int

    def lines(self, name: str, found_by: str, expected_by: str) -> list[str]:
        width = max(len(found_by), len(expected_by))
        return [
            f"{name}{list(self.element) or ''} differs by {abs(self.found - self.expected):.3g}"
            f" ({self.differing:,} of {self.total:,} elements differ):",
            f"  {found_by:{width}} {self.found:.9g}",
            f"  {expected_by:{width}} {self.expected:.9g}",
        ]


def typical(values: Array) -> float:
    """The mean size of the finite elements that are neither zero nor a mask."""
    sizes = np.abs(1.0 * values[np.isfinite(values) & (values != 0)])
    ordinary = sizes[sizes < _MASK * max(1, sizes.min(initial=np.inf))]
    return float(ordinary.mean()) if ordinary.size else 0.0


def rounding_floor(sources: Iterable[Array]) -> float:
    """The difference that rounding explains in what is computed from these arrays."""
    return _ROUNDING * max(map(typical, sources), default=1)


def require_above_rounding(run: Evaluation) -> None:
    largest = np.abs(run.results[np.isfinite(run.results)]).max(initial=0)
    if 0 < largest < 100 * rounding_floor(run.point):
        raise InconclusiveError(
            f"no result exceeds {largest:.0e}, which cannot be told from the rounding of the inputs; "
            "scale the results up, or try other inputs"
        )


def first_difference(
    found: Sequence[Array],
    expected: Sequence[Array],
    tolerance: Tolerance,
    floor: float,
    run: Evaluation,
    measure: Callable[[Evaluation], Sequence[Array]],
) -> tuple[int, Difference] | None:
    """The position of the first pair of arrays that differ, and their worst element.

    Each element is held to its own size, so that a fault in the small ones shows. One that is small because
    terms cancel may also be out by as much as it moves when the variables change by the tolerance.
    `measure` gives the arrays of `run`, or of the same subject at another point.
    """
    movements: list[Array] = []
    for i, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        size = typical(theirs)
        noise = floor + 50 * tolerance.precision * size
        if _difference(ours, theirs, tolerance.share, noise):
            movements = movements or _movements(run, measure, tolerance.share)
            leeway = np.fmin(movements[i], tolerance.share * size)  # A jump excuses no more than this.
            if worst := _difference(ours, theirs, tolerance.share, noise + leeway):
                return i, worst
    return None


def _movements(
    run: Evaluation, measure: Callable[[Evaluation], Sequence[Array]], share: float
) -> list[Array]:
    """How far each element moves when all the variables change by a share of their size."""
    rng, centre = np.random.default_rng(0), measure(run)
    largest = [np.zeros(x.shape) for x in centre]
    for _ in range(_NUDGES):
        direction = {i: scales(x) * random_signed(rng, x.shape) for i, x in enumerate(run.point)}
        with suppress(*REFUSALS):
            moved = measure(Evaluation(run.subject, run.shifted(direction, share)))
            largest = [
                np.fmax(x, np.abs(1.0 * a - b)) for x, a, b in zip(largest, moved, centre, strict=True)
            ]
    return largest


def _difference(found: Array, expected: Array, share: float, least: float | Array) -> Difference | None:
    if is_inexact(found.dtype) or is_inexact(expected.dtype):
        differs = ~np.isclose(found, expected, rtol=share, atol=least, equal_nan=True)
    else:
        differs = found != expected
    if not differs.any():
        return None
    gaps = np.where(differs, np.nan_to_num(np.abs(1.0 * found - expected), nan=np.inf), -1)
    element = tuple(map(int, np.unravel_index(np.argmax(gaps), gaps.shape)))
    return Difference(element, found[element].item(), expected[element].item(), int(differs.sum()), gaps.size)


def tolerance_for(given: float | None, *runs: Evaluation) -> Tolerance:
    """The default allows for constants that were made in float32, and for ops that compute in it."""
    if given is not None and not 0 <= given < 1:
        raise ValueError(f"tolerance is a share of the values' size, such as 1e-4, not {given!r}")
    precision = max(map(coarsest_precision, runs))
    share = float(np.clip(100 * precision, 1e-6, 0.05)) if given is None else given
    return Tolerance(share, min(precision, 1e-3))


def rounding_hint(worst: Difference) -> str | None:
    if abs(worst.found - worst.expected) < 1e-5 * abs(worst.expected):
        return "this is little: look for an epsilon, or allow for constants made in float32 with `tolerance`"
    return None


def parting(run: Evaluation, other: Evaluation, measure: Callable[[Array], float]) -> Node | None:
    """The first op of a run that leads to its results, and from which it never agrees with the other again.

    Values are compared by a measure that ignores their order, and with any value of the other run.
    """
    known: dict[int, list[float]] = {}
    for value in other.trace.values.values():
        if is_inexact(value.dtype):
            known.setdefault(value.size, []).append(measure(value))
    values, suspects = run.trace.values, {output.node for output in run.outputs}
    found, cleared = None, set[Node]()
    nodes = {*values, *(source for node in values for source in node.inputs)}
    for node in sorted(nodes, key=lambda node: -node.serial):
        value = values.get(node, np.zeros(0))
        is_comparable = is_inexact(value.dtype) and value.any()
        agrees = is_comparable and np.isclose(known.get(value.size, []), measure(value), 1e-9, 0).any()
        if agrees or node in cleared:
            cleared.update(node.inputs)
        elif node in suspects:
            suspects.update(node.inputs)
            found = node if is_comparable and node.primitive and node.requires_grad else found
    return found.inputs[0] if found and found.inputs[0].several else found


def fingerprint(values: Array) -> float:
    """It ignores order. A softmax would fix the sum of the sizes, and a normalisation that of the squares."""
    return float((np.abs(values[np.isfinite(values)]) ** 1.5).sum())
