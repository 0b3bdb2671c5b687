"""Trials of the gradient checker: faults planted in each built-in rule, and a long run over the true ones."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import hypothesis
import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw.core import tree
from tinygrad_hw.core.dtypes import is_inexact
from tinygrad_hw.core.primitive import PRIMITIVES, Primitive
from tinygrad_hw.testing import GradientError, InconclusiveError, check_gradients, strategies
from tinygrad_hw.testing.strategies import Call

Array = NDArray[Any]
Rule = Callable[..., Any]

EXAMPLES_FOR_A_FAULT = 40


def true_rules() -> list[Primitive]:
    return [op for op in PRIMITIVES.values() if op.differentiable and not op.surrogate]


def _is_floating(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_inexact(value.dtype)


@dataclass
class Example:
    """One call of an op, as a function of its floating arrays."""

    op: Primitive
    call: Call

    @property
    def inputs(self) -> list[Array]:
        return list(filter(_is_floating, self.call.operands))

    def __call__(self, *inputs: Any) -> list[tg.Tensor]:
        supply = iter(inputs)
        operands = [next(supply) if _is_floating(x) else x for x in self.call.operands]
        with np.errstate(all="ignore"):
            return [y for y in tree.leaves(self.op(*operands, **self.call.settings)) if is_inexact(y.dtype)]

    def pull_back(self, inputs: Sequence[Array], seeds: Sequence[Array]) -> list[Array]:
        gradients = tg.vjp(self, *inputs)[1](list(seeds))
        return list(map(np.array, gradients))


def examples(op: Primitive, count: int, seed: int) -> list[Example]:
    """So many drawn calls that have a gradient. Elementwise ops get ties, zeros and wide values too."""
    drawn = strategies.calls(op)
    if op.example is None:
        domains = list(strategies.operand_domains(op))
        drawn |= strategies.inputs(",".join(["()"] * len(domains)), domains).map(lambda xs: Call(xs, {}))
    found: list[Example] = []

    @hypothesis.settings(
        max_examples=count, database=None, deadline=None, derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )  # fmt: skip
    @hypothesis.seed(seed)
    @hypothesis.given(drawn)
    def collect(call: Call) -> None:
        example = Example(op, call)
        hypothesis.assume(example.inputs and example(*example.inputs))
        found.append(example)

    collect()
    return found


def verdict(example: Example, seed: int = 0) -> str:
    """The op that was blamed, or else "right" or "undecided"."""
    try:
        check_gradients(example, *example.inputs, seed=seed)
    except InconclusiveError:
        return "undecided"
    except GradientError as error:
        return str(error.primitive)
    return "right"


def false_alarms(total: int, seed: int) -> Iterator[tuple[Example, str]]:
    """The verdicts on so many examples, shared equally among the true rules."""
    ops = true_rules()
    for i, op in enumerate(ops):
        for j, example in enumerate(
            examples(op, count, seed) if (count := len(range(i, total, len(ops)))) else ()
        ):
            yield example, verdict(example, seed + j)


def _scaled(factor: float) -> Callable[[Rule], Rule]:
    return lambda rule: (
        lambda *arguments, **settings: tree.map_leaves(
            lambda g: g if g is None else factor * g, rule(*arguments, **settings)
        )
    )


def _swapped(rule: Rule) -> Rule:
    """The first two operands change places, or a single operand does with the result."""

    def faulty(g: Any, out: Any, x: Any, *rest: Any, **settings: Any) -> Any:
        return rule(g, out, rest[0], x, *rest[1:], **settings) if rest else rule(g, x, out, **settings)

    return faulty


FAULTS = {
    "sign": _scaled(-1),
    "factor of 1.001": _scaled(1.001),
    "swapped arguments": _swapped,
    "zero": _scaled(0),
}


@contextlib.contextmanager
def planted(op: Primitive, argument: int | None, fault: str) -> Iterator[None]:
    """Spoil the rule for one argument, or the op's only rule."""
    true, unread = op.vjp, op._unread
    assert true is not None
    if callable(true):
        op.vjp = FAULTS[fault](true)
    else:
        op.vjp = [FAULTS[fault](rule) if rule and i == argument else rule for i, rule in enumerate(true)]
    op._unread = {}  # The spoiled rule may read other values.
    try:
        yield
    finally:
        op.vjp, op._unread = true, unread


class Fault(NamedTuple):
    """A planted fault, with an example on which it changes the gradient."""

    argument: int | None
    kind: str
    example: Example

    def planted(self) -> contextlib.AbstractContextManager[None]:
        return planted(self.example.op, self.argument, self.kind)


def _gradient(example: Example) -> Array:
    rng = np.random.default_rng(0)
    seeds = [rng.uniform(1, 2, y.shape) * (1 + 2j if y.is_complex() else 1) for y in example(*example.inputs)]
    return np.concatenate([part.ravel() for part in example.pull_back(example.inputs, seeds)])


def _changes(fault: Fault) -> bool:
    true = _gradient(fault.example)
    try:
        with fault.planted():
            spoiled = _gradient(fault.example)
    except Exception:  # Swapped arguments often do not fit.
        return True
    return not np.allclose(spoiled, true, rtol=1e-5, atol=1e-9, equal_nan=True)


def _is_plain(example: Example) -> bool:
    """Whether every checker can be given it: in float64, and away from kinks and ties."""
    arrays = [*example.inputs, *(y.numpy() for y in example(*example.inputs))]
    if not all(x.size and x.dtype in (np.float64, np.complex128) and np.isfinite(x).all() for x in arrays):
        return False
    return not any((x == np.round(x)).any() for x in example.inputs)


def faults(op: Primitive, seed: int = 0) -> list[Fault]:
    """Each kind of fault in each of an op's rules, where it changes the gradient of a drawn example."""
    assert op.vjp is not None
    arguments = [None] if callable(op.vjp) else [i for i, rule in enumerate(op.vjp) if rule]
    plain = [example for example in examples(op, EXAMPLES_FOR_A_FAULT, seed) if _is_plain(example)]
    plain.sort(key=lambda example: abs(sum(x.size for x in example.inputs) - 12))  # Small, but not trivial.
    found = (
        next(filter(_changes, (Fault(argument, kind, example) for example in plain)), None)
        for argument in arguments
        for kind in FAULTS
    )
    return [fault for fault in found if fault is not None]


def tally(checker: Callable[[Example], bool], planted_faults: Sequence[Fault]) -> Counter[str]:
    """How many faults of each kind a checker fails, and how many of the same examples with the true rule."""
    counts: Counter[str] = Counter()
    for fault in planted_faults:
        counts["false alarms"] += checker(fault.example)
        with fault.planted():
            counts[fault.kind] += checker(fault.example)
    return counts
