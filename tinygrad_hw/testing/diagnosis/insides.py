"""Looking inside a user's op, for two things that its values do not show: its precision, and its kinks."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...bridges.gradients.program import rounding_of
from ...core import tree
from ...core.dtypes import is_inexact
from ...core.graph import Array
from ...core.tensor import Tensor
from ...transforms.composite import Composite
from ..numerics.comparison import result_weights, scales
from ..numerics.differences import EPSILON
from ..numerics.float64_trace import RecordedOp, promoted
from ..numerics.pairs import as_pairs, from_pairs, pair_shape
from ..numerics.subject import Evaluation, Subject
from ..subjects.frameworks import ForeignOp, custom_rules

_CHOICES = frozenset({
    "maximum", "minimum", "fmax", "fmin", "clip", "greater", "greater_equal", "less", "less_equal",
})  # fmt: skip
_KINKED_AT_ZERO = frozenset({"absolute", "fabs"})
_TIE, _SHIFT, _MOST_ELEMENTS = 1e-13, 1e-7, 64


@dataclass
class _Log:
    """What NumPy did with some arrays, and with all that was computed from them."""

    precision: float = EPSILON
    gaps: list[Array] = field(default_factory=list)  # How far each choice between values was from a tie.
    in_sight: bool = True  # Whether the arrays could be followed all the way to the result.

    def see(self, value: Any) -> None:
        if isinstance(value, np.ndarray | np.generic) and is_inexact(value.dtype):
            self.precision = max(self.precision, float(np.finfo(value.dtype.name).eps))

    def see_call(self, name: str, method: str, operands: Any, axis: Any) -> None:
        if name in _KINKED_AT_ZERO:
            self.gaps.append(np.array(operands[0]).ravel())
        elif name in _CHOICES and method == "__call__":
            self.gaps += [np.subtract(operands[0], x, dtype=float).ravel() for x in operands[1:]]
        elif name in _CHOICES and method == "reduce":
            self.gaps.append(_lead(operands[0] if "max" in name else -operands[0], axis))

    def call(self, function: Callable[..., Any], operands: Any, settings: dict[str, Any]) -> Any:
        def watched(value: Any) -> Any:
            return _watched(value.copy(), self) if isinstance(value, np.ndarray) else value

        result = function(*tree.map_leaves(watched, operands), **settings)
        for part in tree.leaves(result):
            self.see(part)
        self.in_sight = self.in_sight and bool(tree.select(result, _Watched))
        return tree.map_leaves(_plain, result)


def _lead(values: Array, axis: Any) -> Array:
    """By how much the largest value along some axes exceeds the next."""
    axes = np.arange(values.ndim) if axis is None else np.atleast_1d(axis)
    first = np.moveaxis(values, axes.tolist(), range(len(axes)))
    ordered = np.sort(first.reshape(-1, *first.shape[len(axes) :]), axis=0)
    return np.diff(ordered[-2:], axis=0).ravel()


class _Watched(np.ndarray[Any, Any]):
    """An array that tells a log what is done with it."""

    log: _Log

    def __array_finalize__(self, source: Any) -> None:
        self.log = getattr(source, "log", None) or _Log()
        self.log.see(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        operands, options = tree.map_leaves(_plain, (operands, options))
        for operand in operands:
            self.log.see(operand)
        self.log.see_call(ufunc.__name__, method, operands, options.get("axis", 0))
        return self._follow(getattr(ufunc, method)(*operands, **options))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self._follow(super().__array_function__(function, types, args, kwargs))

    def __getitem__(self, index: Any) -> Any:
        return self._follow(super().__getitem__(index))

    def _follow(self, result: Any) -> Any:
        return tree.map_leaves(lambda part: _watched(part, self.log), result)


def _watched(value: Any, log: _Log) -> Any:
    if not (isinstance(value, np.ndarray | np.generic) and is_inexact(value.dtype)):
        return _plain(value)
    array = np.asarray(value).view(_Watched)
    array.log = log
    log.see(array)
    return array


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Watched) else value


def _watch_forward(op: RecordedOp, operands: list[Any]) -> _Log:
    log, primitive = _Log(), op.primitive
    if isinstance(primitive, ForeignOp):
        return _Log(in_sight=False)
    try:
        if isinstance(primitive, Composite) and (body := primitive.expand) is not None:
            for inner in Evaluation(Subject(lambda: body(*map(Tensor, operands)), {})).trace.ops:
                log.call(inner.primitive.forward, inner.operands, inner.node.settings)
            log.in_sight = True
        else:
            log.call(primitive.forward, operands, op.node.settings)
    except Exception:  # It takes only plain arrays.
        log.in_sight = False
    return log


def coarsest_precision(run: Evaluation) -> float:
    """The relative rounding of the coarsest floats in the ops of a run that are not the engine's."""
    ops = [op for op in run.trace.ops if op.is_users or isinstance(op.primitive, ForeignOp)]
    ops += [op for _, rule in custom_rules(ops, samples=True) for op in Evaluation(rule).trace.ops]
    return max((_precision(op) for op in ops if op.node.requires_grad), default=EPSILON)


def _precision(op: RecordedOp) -> float:
    """The relative rounding of the coarsest floats that an op or its rule computes in."""
    if isinstance(op.primitive, ForeignOp):
        seen = rounding_of(op.primitive.program.precision)
        with suppress(Exception):  # A kernel may cast out of its framework's sight.
            if seen == EPSILON and op.is_users and _acts_as_float32(op):
                return rounding_of("float32")
        return seen
    log, rules, settings = _watch_forward(op, op.operands), op.primitive.vjp, op.node.settings
    if isinstance(op.primitive, Composite):
        return log.precision
    result = op.primitive.evaluate(op.operands, settings)
    arguments = tree.map_leaves(promoted, (tree.map_leaves(np.ones_like, result), result))
    for rule in [rules] if callable(rules) else filter(None, rules or ()):
        with suppress(Exception):  # The check itself reports a rule that fails.
            log.call(rule, [*arguments, *op.operands], settings)
    with suppress(Exception):
        if not log.in_sight and _acts_as_float32(op):
            log.see(np.float32(0))
    return log.precision


def _acts_as_float32(op: RecordedOp) -> bool:
    """Whether an op that computes out of sight, as in another library, rounds its inputs or results so."""
    rng = np.random.default_rng(0)
    inputs = {i: op.operands[i] for i in op.tracked}
    # Of size 1, where few functions are flat and the stairs of `floor` are wide.
    point = {i: np.copysign(rng.uniform(0.3, 0.9, pair_shape(x)), as_pairs(x)) for i, x in inputs.items()}

    def results(change: Callable[[Array], Array]) -> Array:
        operands = [
            from_pairs(np.asarray(change(point[i]), float), x) if i in point else x
            for i, x in enumerate(op.operands)
        ]
        parts = tree.leaves(op.primitive.evaluate(operands, op.node.settings))
        return np.concatenate([as_pairs(part).ravel() for part in parts])

    plain = results(lambda x: x)
    if not (np.abs(results(lambda x: x * (1 + 1e-5)) - plain) > 1e-7 * np.abs(plain)).any():
        return False
    rounded = plain.astype(np.float32), results(lambda x: x.astype(np.float32))
    return any(np.array_equal(plain, other) for other in rounded)


def kinks_meet(op: RecordedOp, centre: Evaluation, near: Evaluation, rng: np.random.Generator) -> bool:
    """Whether one input element may lie on several of an op's inner kinks at once.

    Right slopes for each can then add up to any slope, as they give `relu(x) - relu(-x)` a slope of 0 at 0.
    `centre` runs the op alone on its recorded values, and `near` runs it off the kinks.
    """
    log = _watch_forward(op, op.operands)
    if not log.in_sight:
        return not (op.primitive.elementwise or _only_selects(near))
    gaps = np.concatenate([np.empty(0), *log.gaps])
    tied = np.abs(gaps) <= _TIE * max(float(scales(x).max(initial=1)) for x in centre.point)
    if tied.sum() < 2:
        return False
    weights = result_weights(centre, rng)
    both = zip(centre.backward(weights).gradients, near.backward(weights).gradients, strict=True)
    for argument, (here, there) in zip(op.tracked, both, strict=True):
        for element in np.argsort(-np.abs(here - there), axis=None)[:_MOST_ELEMENTS]:
            for sign in (-1, 1):
                operands = list(op.operands)
                moved = as_pairs(operands[argument])
                moved.flat[element] += sign * _SHIFT * max(1, abs(moved.flat[element]))
                operands[argument] = from_pairs(moved, operands[argument])
                after = np.concatenate([np.empty(0), *_watch_forward(op, operands).gaps])
                if after.shape != gaps.shape or np.count_nonzero(tied & (after != gaps)) > 1:
                    return True
    return False


def _only_selects(run: Evaluation) -> bool:
    """Whether each result is zero or one of the inputs, as those of a ReLU, a maximum or a sort are."""
    return bool(np.isin(np.abs(run.results), np.abs(np.concatenate([[0], *map(np.ravel, run.point)]))).all())
