"""`check_equivalence`: a fast implementation against a plain one, in values and gradients."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...compiler.runtime.function import Jit
from ...core.graph import Array, Shape
from ...core.internals import value_of
from ...core.tensor import Tensor
from ...core.wording import counted
from ...nn import Module
from ..check import check_subject, checking, require_repeatable, subject_for
from ..diagnosis.blame import failure, op_name, place
from ..diagnosis.modes import COMPILED, check_mode
from ..diagnosis.rules import opened
from ..findings import ArchitectureError, GradientError, InconclusiveError, Report
from ..numerics.comparison import nearby, result_weights
from ..numerics.pairs import as_pairs, from_pairs
from ..numerics.subject import Evaluation, Subject
from ..reporting import public_check
from ..subjects.variables import with_our_tensors
from .agreement import (
    Tolerance,
    fingerprint,
    first_difference,
    parting,
    require_above_rounding,
    rounding_floor,
    rounding_hint,
    tolerance_for,
)

_SOURCES = "the fast one gives", "the reference gives"


@public_check
def check_equivalence(
    fast: Callable[..., Any],
    reference: Callable[..., Any],
    *inputs: Any,
    tolerance: float | None = None,
    seed: int = 0,
) -> Report:
    """Check that two functions or modules give the same results, and the same gradients.

    Both run in float64, and neither is changed. Their parameters are paired by name and then in order, and
    both run with the reference's weights. Weights that you have matched in another layout are left so.

    Args:
        fast: The implementation in doubt.
        reference: The plain one.
        *inputs: The arguments of both.
        tolerance: The share of its size by which a value may differ. By default it is 1e-6, or more for
            code that computes in low precision.
        seed: Picks the weighted sum of the results that is differentiated.

    Example:
        >>> check_equivalence(tg.sigmoid, lambda x: 1 / (1 + (-x).exp()), tg.randn(5)).elements
        5
    """
    rng = np.random.default_rng(seed)
    with checking():
        subjects = [_subject(fast, inputs), _subject(reference, inputs)]
        plain = Evaluation(subjects[1])
        if not np.isfinite(plain.results).any():
            raise ValueError("there is nothing to check: the reference returns no finite floating value")
        require_repeatable(plain)
        pair = _Pair.by(np.shape, *subjects)
        run = pair.beside(plain)
        allowed = tolerance_for(tolerance, opened(run), opened(plain))
        if error := _values_differ(run, plain, allowed):
            # The user may have matched the weights already, in another order or layout.
            pair = _Pair.by(_values, *subjects)
            if _values_differ(run := pair.beside(plain), plain, allowed):
                raise error
        require_above_rounding(plain)
        notes = pair.notes()
        if lines := pair.gradients_differ(run, plain, allowed, rng):
            # At a kink or a tie, each may rightly take another slope.
            near = next(nearby(plain, rng), None)
            if near is None or pair.gradients_differ(pair.beside(near), near, allowed, rng):
                raise _gradient_error(run, plain, *lines, seed)
            if not all(np.isfinite(g).all() for g in run.backward(result_weights(run, rng)).gradients):
                raise _gradient_error(run, plain, *lines, seed)
            notes.append(
                f"the gradients of {lines[0]} differ at a kink or a tie, and agree at a point nearby"
            )
        if isinstance(fast, Jit) or isinstance(getattr(fast, "__wrapped__", None), Jit):
            check_mode(run, COMPILED, rng)  # Under a check it ran as plain Python.
            notes.append("compiled code agrees")
    shapes = {run.name(i): x.shape for i, x in enumerate(run.leaves) if i in pair.partners}
    elements = sum(x.size for i, x in enumerate(run.leaves) if i in pair.partners)
    summary = f"results and gradients agree to {allowed.share:.0e}: {counted(len(shapes), 'tensor')}"
    return Report(summary, shapes, elements, (*run.subject.notes, *notes))


def _subject(function: Callable[..., Any], inputs: Sequence[Any]) -> Subject:
    """One of the two may be our module, and the other PyTorch's."""
    inputs = with_our_tensors(inputs) if isinstance(function, Module) else inputs
    return replace(subject_for(function, inputs), cutting=False)


@dataclass
class _Pair:
    fast: Subject
    reference: Subject
    partners: dict[int, int]  # From the positions of the fast one's variables to those of the reference's.

    @classmethod
    def by(cls, likeness: Callable[[Tensor], Any], fast: Subject, reference: Subject) -> _Pair:
        """Variables that are alike are paired: first those of one name, and at last all in order."""
        ours, theirs = (dict(enumerate(x.variables.items())) for x in (fast, reference))
        partners = {}
        keys: list[Callable[[str, Tensor], Any]] = [lambda _, x: id(x), lambda name, x: (name, likeness(x))]
        if likeness is _values:
            keys.append(lambda _, x: likeness(x))
        for key in keys:
            own, other = _by_unique(key, ours), _by_unique(key, theirs)
            for shared in own.keys() & other.keys():
                partners[own[shared]] = other[shared]
                del ours[own[shared]], theirs[other[shared]]
        if [likeness(x) for _, x in ours.values()] == [likeness(x) for _, x in theirs.values()]:
            partners.update(zip(ours, theirs, strict=True))
        return cls(fast, reference, dict(sorted(partners.items())))

    def beside(self, plain: Evaluation) -> Evaluation:
        """The fast one, at the reference's point."""
        point = list(self.fast.point)
        for i, j in self.partners.items():
            point[i] = plain.point[j]
        return Evaluation(self.fast, point)

    def _unpaired(self) -> tuple[list[int], list[int]]:
        ours = [i for i in range(len(self.fast.variables)) if i not in self.partners]
        return ours, sorted(set(range(len(self.reference.variables))) - set(self.partners.values()))

    def notes(self) -> list[str]:
        notes, (ours, theirs) = [], self._unpaired()
        own, other = list(self.fast.variables.values()), list(self.reference.variables.values())
        if not all(np.array_equal(value_of(own[i]), value_of(other[j])) for i, j in self.partners.items()):
            notes.append("their weights differ, so both were run with the reference's")
        if ours and theirs:
            names = [list(self.fast.variables)[i] for i in ours]
            names += [list(self.reference.variables)[j] for j in theirs]
            notes.append(f"these have no partner, so their gradients were not compared: {', '.join(names)}")
        return notes

    def gradients_differ(
        self, run: Evaluation, plain: Evaluation, tolerance: Tolerance, rng: np.random.Generator
    ) -> tuple[str, list[str], tuple[int, ...]] | None:
        """The first variable whose gradients differ: its name, the finding, and the worst element."""
        weights = result_weights(plain, rng)

        def gradients(each: Evaluation) -> list[Array]:
            return list(map(from_pairs, each.backward(weights).gradients, each.leaves))

        ours, theirs = self._unpaired()
        own, other = gradients(run), gradients(plain)
        if ours and theirs:
            ours, theirs = [], []
        # What only one of them reads, the other gives no gradient.
        names = [*map(run.name, [*self.partners, *ours]), *map(plain.name, theirs)]
        found = [*(own[i] for i in (*self.partners, *ours)), *(np.zeros_like(other[j]) for j in theirs)]

        def lined_up(values: list[Array]) -> list[Array]:
            shared = [values[j] for j in self.partners.values()]
            return [*shared, *(np.zeros_like(own[i]) for i in ours), *(values[j] for j in theirs)]

        # A plain formula can overflow where a careful one does not.
        expected = [np.where(np.isfinite(x), x, fast) for x, fast in zip(lined_up(other), found, strict=True)]
        floor = rounding_floor([plain.results, *plain.point, *other])
        differing = first_difference(
            found, expected, tolerance, floor, plain, lambda x: lined_up(gradients(x))
        )
        if differing is None:
            return None
        name, worst = names[differing[0]], differing[1]
        return name, worst.lines(f"the gradient of {name}", *_SOURCES), worst.element


def _values(tensor: Tensor) -> tuple[Shape, bytes]:
    return tensor.shape, hashlib.sha256(as_pairs(value_of(tensor)).tobytes()).digest()


def _by_unique(key: Callable[[str, Tensor], Any], variables: dict[int, tuple[str, Tensor]]) -> dict[Any, int]:
    """The positions of the variables that no other shares a key with."""
    keys = {i: key(*variable) for i, variable in variables.items()}
    counts = Counter(keys.values())
    return {found: i for i, found in keys.items() if counts[found] == 1}


def _values_differ(run: Evaluation, plain: Evaluation, tolerance: Tolerance) -> GradientError | None:
    found, expected = ([np.asarray(x) for x in each.returned] for each in (run, plain))
    shapes = [[x.shape for x in each] for each in (found, expected)]
    if shapes[0] != shapes[1]:
        lines = [f"{source} {', '.join(map(str, x))}" for source, x in zip(_SOURCES, shapes, strict=True)]
        return failure(run, None, ["the results differ in shape", *lines], ArchitectureError)
    floor = rounding_floor(plain.point)
    differing = first_difference(found, expected, tolerance, floor, plain, lambda each: each.returned)
    if differing is None:
        return None
    i, worst = differing
    lines = worst.lines(f"result {i}" if len(found) > 1 else "result", *_SOURCES)
    run, plain = opened(run), opened(plain)
    node = parting(run, plain, fingerprint) if _take_similar_steps(run, plain) else None
    if node is not None:
        lines.append(f"they probably part at {op_name(node)}{place(run, node)}")
    hint = rounding_hint(worst)
    if hint is None and _alike(found[i], expected[i]):
        hint = "the sizes are the same: look for a sign, or a wrong order"
    lines = ["the two implementations give different results", *lines]
    return failure(run, node, lines, ArchitectureError, element=worst.element, hint=hint)


def _take_similar_steps(run: Evaluation, plain: Evaluation) -> bool:
    """Two different algorithms part at once, which says nothing of the fault."""
    own, other = (Counter(op.primitive.name for op in each.trace.ops) for each in (run, plain))
    return own.total() > 1 and (own & other).total() >= 0.7 * max(own.total(), other.total())


def _alike(first: Array, second: Array) -> bool:
    first, second = (np.sort(np.abs(1.0 * x), axis=None) for x in (first, second))
    return bool(np.allclose(first, second, atol=0))


def _gradient_error(
    run: Evaluation, plain: Evaluation, name: str, lines: list[str], element: tuple[int, ...], seed: int
) -> GradientError:
    """Finite differences say which of the two is wrong, and where."""
    lines = ["the two implementations give the same results, but different gradients", *lines]
    for each, which in ((run, "the fast one"), (plain, "the reference")):
        try:
            check_subject(replace(each.subject, cutting=True), seed=seed)
        except InconclusiveError:
            continue
        except GradientError as cause:
            error = ArchitectureError("\n  ".join([*lines, f"in {which}, {cause}"]))
            vars(error).update(vars(cause), parameters=(name,), element=element)
            return error
    hint = "neither has a wrong rule: look for a term that is zero at this point, or a surrogate rule"
    return failure(run, None, lines, ArchitectureError, parameters=(name,), element=element, hint=hint)
