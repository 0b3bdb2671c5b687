"""A call of PyTorch or JAX code, made into one op whose rule is that framework's own backward pass."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...bridges.gradients import bridge_among, program_of
from ...bridges.gradients.program import Call, Place, Program, Rule, rounding_of
from ...core import tree
from ...core.graph import Array, Node, state, switched
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ..numerics.comparison import random_like, scales
from ..numerics.differences import norm
from ..numerics.float64_trace import Float64Trace, RecordedOp
from ..numerics.pairs import as_pairs
from ..numerics.subject import REFUSALS, Direction, Named, Subject
from .variables import holds_floats, spells_array

_MOST_PLACES = 5


class Detached(Primitive):
    """Gives what a program detaches on purpose. It is a surrogate, so its result stays as at the centre."""


class ForeignOp(Named):
    """A program, or one of its derivatives.

    Its operands are a value for each `held` detach, the variables, and so many `seeds` for each order.
    """

    def __init__(
        self, program: Program, name: str, held: Sequence[int] = (), seeds: tuple[int, ...] = ()
    ) -> None:
        super().__init__(self._forward, self._backward, name=name, takes_complex=True)
        self.program, self.held, self.seeds = program, held, seeds
        names = program.names.copy()
        if program.rule:
            names[: len(program.rule.labels)] = program.rule.labels
        if sum(seeds) == 1:
            names.append("the incoming gradient")
        else:
            names += [f"incoming gradient {i}" for i in range(sum(seeds))]
        self.names = dict(enumerate(names, start=len(held)))

    @property
    def is_registered(self) -> bool:
        """Only a custom rule is held to a primitive's standard on a kink. The rest is a composition."""
        return self.program.rule is None

    def _split(self, operands: Sequence[Any]) -> tuple[Any, Any, list[Any]]:
        supply = iter(operands)
        held, values, *seeds = (
            [next(supply) for _ in range(count)]
            for count in (len(self.held), len(self.program.values), *self.seeds)
        )
        return values, dict(zip(self.held, held, strict=True)), seeds

    def _forward(self, *operands: Array) -> tuple[Array, ...]:
        try:
            return tuple(self.program.run(*self._split(operands)))
        except Exception as error:
            if len(self.seeds) < 2:
                raise
            raise NotImplementedError(
                f"{self.program.framework} cannot take derivatives of order {len(self.seeds)} of "
                f"{self._culprit(operands)}: {error}"
            ) from error

    def _culprit(self, operands: Sequence[Array]) -> str:
        """The rule that cannot be differentiated so often."""
        if rule := self.program.rule:
            return spelled((rule.name, rule.line))
        for _, load in self.program.custom_calls(self.variables(operands)):
            program, seeds = load(), list[list[Array]]()
            try:
                for _ in range(len(self.seeds) + 1):
                    seeds.append(list(map(np.ones_like, program.run(program.values, seeds=seeds))))
            except Exception:
                return ForeignOp(program, self.name)._culprit(())
        return self.name

    def _backward(self, g: Sequence[Any], out: Any, *operands: Any) -> Any:
        derivative = ForeignOp(self.program, self.name, self.held, (*self.seeds, len(g)))
        gradients = [None] * len(self.held) + list(derivative.apply(*operands, *g))
        return gradients if len(gradients) > 1 else gradients[0]

    def variables(self, operands: Sequence[Array]) -> list[Array]:
        return list(self._split(operands)[0])


def spelled(place: Place) -> str:
    what, line = place
    return f"{what} at {line[0]}:{line[1]}" if line else what


def foreign_rule(node: Node) -> Rule | None:
    return node.primitive.program.rule if isinstance(node.primitive, ForeignOp) else None


def foreign_op(ops: Sequence[RecordedOp]) -> tuple[ForeignOp, list[Array]] | None:
    """The highest derivative of a foreign program among some calls, with its operands."""
    found = [(op.primitive, op.operands) for op in ops if isinstance(op.primitive, ForeignOp)]
    return max(found, key=lambda pair: len(pair[0].seeds), default=None)


def foreign_subject(bridge: str, call: Call, deliberate: bool) -> Subject:
    """Our tensors become arrays. So do numbers and lists of them, unless there are arrays beside them."""
    leaves = tree.leaves(call.arguments)
    has_arrays = bridge_among(leaves) or any(isinstance(x, Tensor | np.ndarray) for x in leaves)

    def converted(value: Any) -> Any:
        if not has_arrays and holds_floats(value):
            return np.array(value)
        if isinstance(value, Tensor):
            return value.numpy()
        items = None if spells_array(value) else tree.children(value)
        return value if items is None else tree.rebuild(value, [converted(item) for _, item in items])

    program = program_of(bridge, call._replace(args=converted(call.args), kwargs=converted(call.kwargs)))
    if not program.run(program.values):
        raise ValueError(
            f"there is nothing to check: the result holds no floating {program.framework} tensor"
        )
    name = getattr(call.function, "__name__", type(call.function).__name__)
    held = range(len(program.detached(program.values))) if deliberate else program.own_detaches
    return _program_subject(program, name if name.isidentifier() else "the function", held)


def foreign_derivative(op: ForeignOp, seed: int) -> Subject:
    """The next derivative. The incoming gradient is a variable too, since a rule may detach it."""
    return _program_subject(op.program, op.name, op.held, len(op.seeds) + 1, seed)


def _program_subject(
    program: Program, name: str, held: Sequence[int] = (), order: int = 0, seed: int = 0
) -> Subject:
    """With `order`, that derivative, as a function of the variables and of random seeds."""
    rng, seeds = np.random.default_rng(seed), list[list[Array]]()
    for _ in range(order):
        seeds.append([random_like(rng, x) for x in program.run(program.values, seeds=seeds)])
    rule = program.rule
    op = ForeignOp(program, rule.name if rule else name, held, tuple(map(len, seeds)))
    tensors = [Tensor(x) for x in (*program.values, *tree.leaves(seeds))]

    def held_values(*values: Array) -> tuple[Array, ...]:
        detached = program.detached(values)
        return tuple(detached[i][1] for i in held if i < len(detached))

    constants: Any = Detached(held_values, name="detach", surrogate=True, takes_complex=True)

    def call() -> Any:
        assert isinstance(state.trace, Float64Trace)
        state.trace.reads += program.leaks
        with switched("source", rule.line if rule else None):
            values = [x.detach() for x in tensors[: len(program.values)]]
            return op(*(constants(*values) if held else ()), *tensors)

    notes = [f"the backward pass is {program.framework}'s own", *program.notes]
    places = lossy_detaches(program, program.values, lambda i: i in held) if held else []
    notes += [f"{spelled(place)} is taken as deliberate; the rest was checked" for place in places]
    names = op.names.values() if order else program.names
    return Subject(call, dict(zip(names, tensors, strict=True)), notes=notes)


def lossy_detaches(
    program: Program, values: Sequence[Array], counts: Callable[[int], bool], held: Sequence[int] = ()
) -> list[Place]:
    """Where a detach changes a gradient. That of a running mean, or of the maximum in a softmax, does not.

    Those `held` keep their values throughout, so that what follows a surrogate moves as it does in the check.
    """
    detached = program.detached(values)
    kept = {i: value for i, (_, value) in enumerate(detached) if i in held}
    by_place: dict[Place, dict[int, Array]] = {}
    for i, (place, value) in enumerate(detached):
        if counts(i):
            by_place.setdefault(place, {})[i] = value
    rng = np.random.default_rng(0)
    moved = [x + 1e-3 * scales(x) * random_like(rng, x) for x in values]
    free, tolerance = program.run(moved, kept), 100 * rounding_of(program.precision)

    def matters(place: Place) -> bool:
        pairs = zip(free, program.run(moved, kept | by_place[place]), strict=True)
        return any(norm(a - b) > tolerance * norm(a) for a, b in pairs)

    return list(itertools.islice(filter(matters, by_place), _MOST_PLACES))


def custom_rules(ops: Sequence[RecordedOp], samples: bool = False) -> Iterator[tuple[int, Subject]]:
    """Each call of a custom rule inside a foreign program, by itself, with its place among those calls.

    The user's rules come first. With `samples`, there is only the first call of each of those.
    """
    if (found := foreign_op(ops)) is None or found[0].program.rule is not None:
        return
    op, operands = found
    calls, seen = op.program.custom_calls(op.variables(operands)), set()
    for i, (rule, load) in sorted(enumerate(calls), key=lambda item: item[1][0].is_builtin):
        if samples and (rule.is_builtin or (rule.name, rule.line) in seen):
            continue
        seen.add((rule.name, rule.line))
        try:
            subject = _program_subject(load(), rule.name, order=len(op.seeds))
        except Exception:  # One that cannot run out of its context is judged as part of the whole.
            continue
        if subject.variables:
            yield i, subject


def direction_of_use(ops: Sequence[RecordedOp], call: int, rng: np.random.Generator) -> Direction | None:
    """How the arguments of a custom rule's call move, when the program's variables move at random."""
    found = foreign_op(ops)
    assert found is not None
    program, values = found[0].program, found[0].variables(found[1])
    step = rounding_of(program.precision) ** (1 / 3)
    shifts = [step * scales(x) * random_like(rng, x) for x in values]

    def arguments(sign: int) -> list[Array]:
        moved = [np.asarray(x + sign * shift) for x, shift in zip(values, shifts, strict=True)]
        return program.custom_calls(moved)[call][1]().values

    with suppress(*REFUSALS):  # The program may take another branch there.
        pairs = zip(arguments(1), arguments(-1), strict=True)
        return {i: as_pairs(np.asarray((a - b) / (2 * step))) for i, (a, b) in enumerate(pairs)}
    return None
