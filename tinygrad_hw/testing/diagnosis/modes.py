"""Forward mode and compiled code, each against the eager backward pass that finite differences confirmed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...compiler import jit
from ...core.graph import Array, topological_order
from ...core.internals import value_of
from ...core.replay import Replay
from ...core.tensor import Tensor, wrap
from ...transforms import jvp, vjp
from ..numerics.comparison import NEGLIGIBLE, random_signed, result_weights
from ..numerics.differences import norm
from ..numerics.float64_trace import RecordedOp
from ..numerics.pairs import as_pairs, from_pairs
from ..numerics.subject import Claim, Evaluation, alone
from .blame import failure, place
from .rules import check_steps

_AGREEMENT = 1e-7  # Both sides are exact but for rounding, in another order.


class Pair(NamedTuple):
    """One quantity, computed in both ways."""

    what: str
    variable: int | None
    other: Array
    eager: Array
    size: float


class Mode(NamedTuple):
    name: str
    pairs: Callable[[Evaluation, Claim, np.random.Generator], Iterator[Pair]]


def _as_function(run: Evaluation) -> tuple[Callable[..., list[Tensor]], list[Tensor]]:
    """The recorded float64 graph as a function of the variables, and their values."""
    outputs, values = [output.node for output in run.outputs], run.trace.values
    others = [x for x in topological_order(outputs) if x.primitive is None and x in values]
    fixed = {node: wrap(values[node]) for node in others if node not in run.leaves}
    graph, constants = Replay([*run.leaves, *fixed], outputs), list(fixed.values())
    point = [wrap(x.copy()) for x in map(from_pairs, run.point, run.leaves)]
    return lambda *variables: graph(*variables, *constants), point


def _forward_pairs(run: Evaluation, claim: Claim, rng: np.random.Generator) -> Iterator[Pair]:
    function, point = _as_function(run)
    # Each variable gets an equal say in the slope.
    largest = max(map(norm, claim.gradients))
    tangents = {
        i: random_signed(rng, g.shape) * np.isfinite(g) / max(norm(g), 1e-6 * largest, 1e-300)
        for i, g in enumerate(claim.gradients)
    }
    if not largest:
        tangents = {i: np.sign(tangent) for i, tangent in tangents.items()}
    slopes = jvp(function, point, [wrap(np.asarray(x)) for x in map(from_pairs, tangents.values(), point)])[1]
    terms = np.where(
        claim.weights == 0, 0, np.concatenate([as_pairs(value_of(x)).ravel() for x in slopes]) * claim.weights
    )
    what, size = "the slope along a random direction", max(norm(terms), norm(claim.terms(tangents)))
    yield Pair(what, None, np.asarray(terms.sum()), np.asarray(claim.slope(tangents)), size)


def _compiled_pairs(run: Evaluation, claim: Claim, rng: np.random.Generator) -> Iterator[Pair]:
    function, point = _as_function(run)

    def both(point: list[Tensor], seeds: list[Tensor]) -> Any:
        results, pull_back = vjp(function, *point)
        return results, pull_back(seeds)

    results, gradients = jit(both)(point, [Tensor(seed) for seed in run.seeds(claim.weights)])
    for ours, eager in zip(results, run.outputs, strict=True):
        yield Pair("result", None, as_pairs(value_of(ours)), as_pairs(value_of(eager)), norm(value_of(eager)))
    for i, (ours, expected) in enumerate(zip(gradients, claim.gradients, strict=True)):
        yield Pair(f"the gradient of {run.name(i)}", i, as_pairs(value_of(ours)), expected, norm(expected))


FORWARD, COMPILED = Mode("forward mode", _forward_pairs), Mode("compiled code", _compiled_pairs)


def _disagreement(run: Evaluation, mode: Mode, rng: np.random.Generator) -> Pair | None:
    claim = run.backward(result_weights(run, rng))
    pairs = list(mode.pairs(run, claim, rng))
    # A gradient that cancels to nothing is all rounding, so it is judged by the size of the others.
    floor = NEGLIGIBLE * _AGREEMENT**0.5 * max(1.0, *map(norm, claim.gradients))
    return next((pair for pair in pairs if (_gaps(pair) > _AGREEMENT * pair.size + floor).any()), None)


def _gaps(pair: Pair) -> Array:
    return np.where(np.isfinite(pair.eager), np.nan_to_num(np.abs(pair.other - pair.eager), nan=np.inf), 0)


def check_mode(run: Evaluation, mode: Mode, rng: np.random.Generator) -> None:
    def fail(run: Evaluation, op: RecordedOp | None, pair: Pair) -> None:
        element = tuple(map(int, np.unravel_index(np.argmax(_gaps(pair)), pair.eager.shape)))
        other, eager = float(pair.other[element]), float(pair.eager[element])
        where = "" if op is None else f" for {op.primitive.name}{place(run, op.node)}"
        lines = [
            f"{mode.name} disagrees with the eager backward pass{where}",
            f"{pair.what}{list(element) or ''} is {other:.9g}, and should be {eager:.9g}",
        ]
        argument = None if op is None or pair.variable is None else op.tracked[pair.variable]
        node = None if op is None else op.node
        raise failure(run, node, lines, argument=argument, element=element, analytic=other, numeric=eager)

    def check_alone(run: Evaluation, op: RecordedOp, rng: np.random.Generator) -> None:
        if pair := _disagreement(Evaluation(alone(op, run.subject)), mode, rng):
            fail(run, op, pair)

    if pair := _disagreement(run, mode, rng):
        check_steps(run, check_alone, rng, users_only=True)  # The likeliest first: compiling each is slow.
        check_steps(run, check_alone, rng)
        fail(run, None, pair)
