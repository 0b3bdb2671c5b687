"""The sizes that a model is known to compute, each as a formula of the free axes.

Formulas come from the shape rules of the ops that make new sizes, and from the symbols with which the model's
Python and the ops' own compute. A graph holds plain numbers, so each is looked up by its values in the
traces. Two formulas with the same values are *ambiguous*, until a further trace tells them apart.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Array
from ...core.primitive import Primitive
from ...ops.contractions.convolution import Window, convolution_p, windows_p
from ...ops.movement.indexing import set_slice_p, slice_p
from ...ops.movement.shape import concatenate_p, reshape_p
from .draft import Line
from .polynomial import Polynomial, Unknown, of_any_numbers

Point: TypeAlias = tuple[int, ...]  # A size for each free axis.
Seen: TypeAlias = Mapping[Point, Any]  # One number, as each trace has it.

ROUNDING = 1e-6
_END = 2**62


class Rule(NamedTuple):
    """How an op makes a new size from others. The function works on arrays and on wires."""

    function: Callable[..., Any]
    line: Line


def slice_length(side: Any, start: Any, stop: Any, step: Any) -> Any:
    """The length of `start:stop:step` along an axis of `side`, for a positive step."""
    first, end = (np.where(x < 0, np.maximum(x + side, 0), np.minimum(x, side)) for x in (start, stop))
    return np.maximum((end - first + step - 1) // step, 0)


def _window_count(side: Any, span: Any, step: Any) -> Any:
    return (side - span) // step + 1


def _joined(*sides: Any) -> Any:
    return functools.reduce(operator.add, sides)


def new_sizes(primitive: Primitive, x: Any, settings: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """A function and its arguments, for each size that an op on `x` makes and does not merely pass on."""
    if primitive in (slice_p, set_slice_p):
        entries = [entry for entry in settings["index"] if entry is not None]
        for i, entry in enumerate(entries):
            if isinstance(entry, slice) and entry != slice(None):
                yield slice_length, x.shape[i - len(entries) if ... in entries[:i] else i], *forwards(entry)
    elif primitive is concatenate_p:
        yield _joined, *settings["sizes"]
    elif primitive is reshape_p and min(settings["shape"], default=0) < 0:
        yield operator.floordiv, x.size, abs(math.prod(settings["shape"]))
    elif primitive is windows_p:
        window = settings["window"]
        yield from _window_counts(x.shape[-len(window.size) :], window)
    elif primitive is convolution_p:
        geometry = settings["geometry"]
        yield from _window_counts(geometry.padded(x.shape[2:]), geometry.window)


def _window_counts(sides: Sequence[int], window: Window) -> Iterator[tuple[Any, ...]]:
    return zip(itertools.repeat(_window_count), sides, window.span, window.stride)


def forwards(part: slice) -> tuple[int, int, int]:
    """The start, stop and step of a slice. If it goes backwards, they are those on the reversed axis."""
    start, stop, step = part.start, part.stop, part.step or 1
    if step < 0:
        start, stop = (None if x is None else ~x for x in (start, stop))
    return start or 0, _END if stop is None else stop, abs(step)


def agree(ours: Any, theirs: Any) -> Array:
    """Where two formulas' values are the same."""
    if not is_floating(np.result_type(ours, theirs)):
        return np.asarray(ours == theirs)
    return np.asarray(np.isclose(ours, theirs, ROUNDING, 0, equal_nan=True))


class Sizes:
    """What is known from the traces at these points. `made` has each rule's arguments in each trace."""

    def __init__(
        self, axes: Sequence[Unknown], points: Sequence[Point], made: Sequence[tuple[Rule, list[Seen]]]
    ) -> None:
        self.axes, self.points = axes, points
        self.ambiguous: dict[tuple[Polynomial, Polynomial], Line] = {}
        self._waiting = list(made)
        self._known: dict[Polynomial, None] = {}  # The simplest come first.
        free = [Polynomial.of(axis) for axis in axes]
        for count in (1, 2, 3):  # Transforms count elements, from shapes that carry no symbols.
            for factors in itertools.combinations_with_replacement(free, count):
                self._known[functools.reduce(operator.mul, factors)] = None

    def values(self, formula: Polynomial, points: Any) -> Array:
        with np.errstate(all="ignore"):
            values = formula.evaluate(dict(zip(self.axes, np.array(points).T, strict=True)))
        return np.broadcast_to(values, len(points))

    def add(self, formula: Polynomial, line: Line) -> None:
        values = self.values(formula, self.points)
        if formula.whole:
            same = self._whole(dict(zip(self.points, values, strict=True)))
        else:
            others = (_number(values[0]), *self._known)
            same = next((x for x in others if agree(self.values(x, self.points), values).all()), None)
        if same is not None and same != formula:
            self.ambiguous.setdefault((formula, same), line)
        self._known[formula if same is None or not same.unknowns else same] = None

    def apply_rules(self) -> None:
        """Add the sizes that ops make, as far as their arguments are known by now."""
        waiting, self._waiting = self._waiting, []
        for rule, arguments in waiting:
            formulas = [x for x in map(self._whole, arguments) if x is not None]
            if len(formulas) < len(arguments):
                self._waiting.append((rule, arguments))
                continue
            key = (rule.function, *formulas)
            values = self.values(Polynomial.of(Unknown(key)), self.points)
            self.add(size := Polynomial.of(Unknown(key, least=int(values.min()))), rule.line)
            if rule.function is slice_length and 1 not in values:  # `squeeze` and others treat 1 apart.
                is_one = Polynomial.of(Unknown((operator.eq, size, Polynomial.of(1))))
                self.ambiguous.setdefault((is_one, Polynomial.of(0)), rule.line)

    def find(self, seen: Seen) -> Polynomial | None:
        """The formula of a number, if it is known."""
        if is_floating(np.result_type(*seen.values())):
            return self._real(seen)
        if (formula := self._whole(seen)) is None:
            self.apply_rules()
            formula = self._whole(seen)
        return formula

    def _whole(self, seen: Seen) -> Polynomial | None:
        """A known size, perhaps scaled and shifted, as it is by padding."""
        values = [int(x) for x in seen.values()]
        if len(set(values)) == 1:
            return Polynomial.of(values[0])
        for size, sides in self._varying(seen):
            if size.whole:
                low, high = sides.argmin(), sides.argmax()
                factor = (values[high] - values[low]) // int(sides[high] - sides[low])
                shift = values[low] - factor * int(sides[low])
                if all(factor * int(x) + shift == y for x, y in zip(sides, values, strict=True)):
                    return size * Polynomial.of(factor) + Polynomial.of(shift)
        return None

    @np.errstate(all="ignore")
    def _real(self, seen: Seen) -> Polynomial | None:
        """The same, or one over that, as the step of `linspace` is."""
        values = np.array(list(seen.values()), np.float64)
        if np.array_equal(values, values[[0] * len(values)], equal_nan=True):
            return _number(values[0])
        for size, sides in self._varying(seen):
            if agree(sides, values).all():
                return size
        for power, (size, sides) in itertools.product((1, -1), self._varying(seen)):
            low, high, raised = sides.argmin(), sides.argmax(), values**power
            factor = (raised[high] - raised[low]) / (sides[high] - sides[low])
            line = size * _number(factor) + _number(raised[low] - factor * sides[low])
            formula = line if power == 1 else of_any_numbers(operator.pow, line, _number(power))
            if agree(self.values(formula, list(seen)), values).all():
                return formula
        return None

    def _varying(self, seen: Seen) -> Iterator[tuple[Polynomial, Array]]:
        """Each known size that differs among these traces, with its values."""
        for size in self._known:
            if (sides := self.values(size, list(seen))).min() < sides.max():
                yield size, sides


def _number(value: Any) -> Polynomial:
    return Polynomial.of(Unknown(float(value), whole=False))
