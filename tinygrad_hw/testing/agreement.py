"""Comparing two runs that should agree: the worst element, and the op at which they part."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..core.dtypes import is_inexact
from ..core.graph import Array, Node
from .findings import InconclusiveError
from .insides import precision
from .subject import Evaluation

_ROUNDING = 1e-12  # Results that cancel to nothing are left with this share of what they were made from.
_MASK = 1e8  # A value this many times the small ones is a mask such as -1e30, and sets no scale.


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


def difference(found: Array, expected: Array, tolerance: float, floor: float) -> Difference | None:
    """The worst element that is out by more than a share of its size and the typical size together."""
    if is_inexact(found.dtype) or is_inexact(expected.dtype):
        least = tolerance * typical(expected) + floor
        differs = ~np.isclose(found, expected, rtol=tolerance, atol=least, equal_nan=True)
    else:
        differs = found != expected
    if not differs.any():
        return None
    gaps = np.where(differs, np.nan_to_num(np.abs(1.0 * found - expected), nan=np.inf), -1)
    element = tuple(map(int, np.unravel_index(np.argmax(gaps), gaps.shape)))
    return Difference(element, found[element].item(), expected[element].item(), int(differs.sum()), gaps.size)


def tolerance_for(given: float | None, *runs: Evaluation) -> float:
    """The default allows for constants that were made in float32, and for ops that compute in it."""
    if given is not None:
        if not 0 <= given < 1:
            raise ValueError(f"tolerance is a share of the values' size, such as 1e-4, not {given!r}")
        return given
    ops = [op for run in runs for op in run.trace.ops if op.is_users and op.node.requires_grad]
    return max([1e-6, *(min(100 * precision(op), 0.05) for op in ops)])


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
