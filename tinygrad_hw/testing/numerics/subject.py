"""The function under test, as a map from the values of its variables to one vector of results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...core import tree
from ...core.autodiff import propagate
from ...core.dtypes import is_inexact, is_signed
from ...core.graph import Array, Node, enable_grad
from ...core.internals import value_of
from ...core.primitive import Primitive
from ...core.tensor import Tensor, wrap
from ...nn import Module
from ...ops import asarray
from ..reporting import progress
from .differences import EPSILON, norm
from .float64_trace import Float64Trace, RecordedOp
from .pairs import as_pairs, from_pairs, pair_shape, subscript

Point = Sequence[Array]
Direction = Mapping[int, Array]  # A shift for some of the variables, by position.

REFUSALS = (ArithmeticError, AssertionError, LookupError, ValueError)  # How functions turn inputs down.
_LARGE = 1_000_000


def floating_results(result: Any) -> list[Tensor]:
    if type(result) is int:  # As `max(0, x)` returns on one side of its kink.
        result = float(result)
    return [part for part in map(asarray, _numeric_parts(result)) if is_inexact(part.dtype)]


def _numeric_parts(result: Any) -> Iterator[Any]:
    """Dataclasses and every kind of mapping are opened too, so that no result goes unchecked."""
    if isinstance(result, Tensor | np.ndarray | np.generic | float | complex):
        yield result
    for _, item in (
        result.items() if isinstance(result, Mapping) else tree.children(result, records=True) or ()
    ):
        yield from _numeric_parts(item)


@dataclass
class Subject:
    function: Callable[[], Any]
    variables: dict[str, Tensor]  # The tensors that it reads, by the names that messages give them.
    models: list[Module] = field(default_factory=list)  # The outermost modules that it calls.
    opened: bool = False  # These two are passed to `Float64Trace`.
    cutting: bool = True
    explained: bool = True  # Whether a failure is narrowed to one element, which is slow.
    notes: Sequence[str] = ()  # For the report.
    unchecked: Sequence[str] = ()  # The arrays that the result depends on, but that are no variables.
    missing: Sequence[str] = ()  # Those of them that are weights, whose gradient was not found.
    inner_layers: Callable[[], Iterable[tuple[str, Subject]]] = list  # Of a NumPy network, by path.
    precision: float = EPSILON  # The relative rounding of its coarsest floats.
    lenient: bool = False  # Whether to allow for the worst that this rounding could do.

    @property
    def point(self) -> Point:
        return [as_pairs(value_of(tensor)) for tensor in self.variables.values()]


class Named(Primitive):
    """An op with names for some of its operands, by position."""

    names: Mapping[int, str]


def operand_name(op: RecordedOp, position: int) -> str:
    names = op.primitive.names if isinstance(op.primitive, Named) else {}
    return names.get(position, f"argument {position}")


def alone(op: RecordedOp, whole: Subject) -> Subject:
    """One call by itself, on the values that it had."""
    tracked = {i: Tensor(op.operands[i]) for i in op.tracked}
    operands = [tracked.get(i, operand) for i, operand in enumerate(op.operands)]
    return Subject(
        lambda: op.primitive(*operands, **op.node.settings),
        {operand_name(op, i): tensor for i, tensor in tracked.items()},
        precision=whole.precision,
        lenient=whole.lenient,
        explained=whole.explained,
    )


class Claim(NamedTuple):
    """What backward says of a weighted sum of the results."""

    weights: Array
    gradients: list[Array]
    rounding: float  # How far rounding, at all the nodes together, typically moves that sum.
    coarseness: float = 0.0  # The part of that which low precision adds. It spoils the gradients too.

    def slack(self, direction: Direction) -> float:
        """How far a right rule's own rounding can put its slope out."""
        if not self.coarseness:
            return 0.0
        longest = max(np.abs(shift).max(initial=1) for shift in direction.values())
        return float(16 * self.coarseness * longest)

    def _terms_by_variable(self, direction: Direction) -> Iterator[Array]:
        for i, shift in direction.items():
            terms = np.zeros(shift.shape)
            yield np.multiply(self.gradients[i], shift, out=terms, where=shift != 0).ravel()

    def terms(self, direction: Direction) -> Array:
        """What each element adds to the slope along a direction."""
        return np.concatenate(list(self._terms_by_variable(direction)))

    def slope_and_size(self, direction: Direction) -> tuple[float, float]:
        """The sum of the terms, and their norm."""
        totals = np.array([(terms.sum(), norm(terms)) for terms in self._terms_by_variable(direction)])
        return float(totals[:, 0].sum()), norm(totals[:, 1])

    def slope(self, direction: Direction) -> float:
        return self.slope_and_size(direction)[0]


def _compact(gradient: Any) -> Any:
    """An embedding's gradient is large and nearly all zeros, which take no memory until they are written."""
    if np.size(gradient) < _LARGE or np.count_nonzero(gradient) > gradient.size / 100:
        return gradient
    compact = np.zeros(gradient.shape, gradient.dtype)
    np.copyto(compact, gradient, where=gradient != 0)
    return compact


class _FloatTrace(Float64Trace):
    """A user's op that returns a whole number, as `max(0, x)` can, still has its rule run."""

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        result = super().evaluate(primitive, values, settings)
        is_whole_number = isinstance(result, np.ndarray) and not result.ndim and is_signed(result.dtype)
        is_users_rule = primitive.differentiable and not primitive.builtin
        is_given_floats = (
            any(is_inexact(np.result_type(value)) for value in values) if is_users_rule else False
        )
        return result.astype(np.float64) if is_whole_number and is_given_floats else result


class Evaluation:
    """The subject, evaluated at one point."""

    def __init__(
        self,
        subject: Subject,
        point: Point | None = None,
        centre: Evaluation | None = None,
        frozen: Mapping[int, Array] | None = None,
    ) -> None:
        progress().evaluations += 1
        self.subject, self.point = subject, subject.point if point is None else point
        self.trace: Float64Trace = _FloatTrace(
            centre.trace if centre else None, subject.opened, subject.cutting, frozen
        )
        values = list(map(from_pairs, self.point, subject.variables.values()))
        with self.trace as trace, enable_grad(), np.errstate(all="ignore"):
            self.leaves = list(map(trace.vary, subject.variables.values(), values))
            returned = subject.function()
            outputs = floating_results(returned) + trace.outputs
            # Integer results too, which have no gradient but can be compared.
            self.returned = [
                value_of(x) if isinstance(x, Tensor) else np.asarray(x) for x in _numeric_parts(returned)
            ]
            self.outputs = [wrap(node=output.node, data=value_of(output)) for output in outputs]
        parts = [as_pairs(value_of(output)).ravel() for output in self.outputs]
        self.results = np.concatenate([np.empty(0), *parts])

    def name(self, variable: int) -> str:
        return list(self.subject.variables)[variable]

    def element_name(self, variable: int, element: Sequence[int]) -> str:
        return self.name(variable) + subscript(element, self.leaves[variable])

    def shifted(self, direction: Direction, distance: float) -> Point:
        point = list(self.point)
        for i, shift in direction.items():
            moved = np.multiply(shift, distance, out=np.empty_like(point[i]), dtype=np.float64)
            point[i] = np.add(moved, point[i], out=moved)
        return point

    def moved(
        self, direction: Direction, distance: float, frozen: Mapping[int, Array] | None = None
    ) -> Array:
        """The results some way along a direction: NaN if the function refuses, or changes its shape."""
        try:
            run = Evaluation(self.subject, self.shifted(direction, distance), self, frozen)
            return run.results.reshape(self.results.shape)
        except REFUSALS:
            return np.full_like(self.results, np.nan)

    def split(self, vector: Array) -> list[Array]:
        """A vector with an entry for each result, in the shapes of the outputs."""
        shapes = list(map(pair_shape, self.outputs))
        parts = np.split(vector, np.cumsum(list(map(math.prod, shapes)), dtype=int))
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]

    def seeds(self, weights: Array) -> list[Array]:
        """The outputs' gradients, for a sum of the results with these weights."""
        return list(map(from_pairs, self.split(weights), self.outputs))

    def backward(self, weights: Array) -> Claim:
        found: dict[Node, Any] = {}
        for output, seed in zip(self.outputs, self.seeds(weights), strict=True):
            for node, g in propagate([(output.node, seed)], on_tensors=False, retain_graph=True):
                if type(g) is not dict:
                    found[node] = _compact(found[node] + g if node in found else g)
        # A node's rounding error reaches the sum multiplied by the node's gradient.
        values = self.trace.values
        effects = [norm(g * values[node]) for node, g in found.items() if node in values]
        gradients = [
            as_pairs(found[x] if x in found else np.zeros(x.shape, x.dtype), copy=False) for x in self.leaves
        ]
        total = norm(np.array(effects))
        # What a low-precision op computes inside is out of sight, and taken to be of size 1 at least.
        coarseness = self.subject.precision * max(total, norm(weights)) if self.subject.lenient else 0.0
        return Claim(weights, gradients, EPSILON * total + coarseness, coarseness)
