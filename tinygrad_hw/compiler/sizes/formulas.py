"""Numbers that depend on a call's sizes, and the conditions under which their formulas hold.

A step is traced at a few sizes, its *probes*. The first has the largest, the *bounds*. A number is known by
its values at the probes. Two formulas with the same values are taken for one, and each call checks that.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

ULPS = 4  # How far a float may be from the formula that explains it.


class Unsupported(Exception):
    """The step cannot be compiled for a range of sizes. The message says why."""


@dataclass(eq=False)
class Formula:
    """A number that each call computes from its sizes."""

    values: tuple[Any, ...]  # At each probe.


Number: TypeAlias = Any  # A `Formula`, or a plain number.
Values: TypeAlias = dict[Formula, Any]  # Those of one call.


def bound(number: Number) -> Any:
    """A number's value at the largest sizes."""
    return number.values[0] if type(number) is Formula else number


def value(number: Number, values: Values) -> Any:
    """A number's value in one call, whose formulas have these `values`."""
    return values[number] if type(number) is Formula else number


def varies(number: Number) -> bool:
    """Whether a number depends on the sizes."""
    return type(number) is Formula


def _key(values: Sequence[Any]) -> Any:
    return tuple((type(x), x) for x in values)


class Formulas:
    """All the formulas of one step, in the order in which a call computes them."""

    def __init__(self, probes: Sequence[Sequence[int]]) -> None:
        """Each probe has a value for each variable."""
        self._count = len(probes)
        self._known: dict[Hashable, Number] = {}
        self._applied: dict[Hashable, Number] = {}
        self._steps: list[tuple[Number, Callable[..., Any], tuple[Number, ...]]] = []
        self.lengths: list[Formula] = []
        self.catch_up: Callable[[], None] = lambda: None  # Adds the numbers that the user's code computed.
        self.variables = [self._intern(values) for values in zip(*probes, strict=True)]

    def _intern(self, values: tuple[Any, ...]) -> Number:
        if len(set(values)) == 1:
            return values[0]
        return self._known.setdefault(_key(values), Formula(values))

    def at_probes(self, number: Number) -> tuple[Any, ...]:
        return number.values if type(number) is Formula else (number,) * self._count

    def apply(self, function: Callable[..., Any], *operands: Number) -> Number:
        """`function` of these numbers. A call at which it raises is not served."""
        if not any(map(varies, operands)):
            return function(*operands)
        key = function, _key(operands)
        if key not in self._applied:
            values = tuple(map(function, *map(self.at_probes, operands)))
            self._applied[key] = result = self._intern(values)
            self._steps.append((result, function, operands))
        return self._applied[key]

    def require(self, function: Callable[..., Any], *operands: Number) -> None:
        if varies(outcome := self.apply(function, *operands)) or not outcome:
            raise Unsupported("its sizes do not fit together in the same way at every size")

    def product(self, factors: Sequence[Number]) -> Number:
        return factors[0] if len(factors) == 1 else self.apply(_product, *factors)

    def add_length(self, number: Number) -> None:
        """An axis has this length, which must stay within those that were traced."""
        if varies(number) and number not in self.lengths:
            if bound(number) < max(number.values) or not min(number.values):
                raise Unsupported("an axis is empty, or shrinks as the arguments grow")
            self.require(_is_between, number, min(number.values), bound(number))
            self.lengths.append(number)

    def keep_among_probes(self, number: Number) -> None:
        """The engine may treat a number in another way past those that it was given, or if it is zero."""
        if varies(number):
            self.require(_is_between, number, min(number.values), max(number.values))
            if all(number.values):
                self.require(bool, number)

    def descendants(self, sources: Sequence[Number]) -> set[Formula]:
        """These variables, and the formulas that are computed from them."""
        found, defined = set(filter(varies, sources)), set(filter(varies, self.variables))
        for result, _, operands in self._steps:
            if varies(result) and result not in defined:
                defined.add(result)
                if any(varies(x) and x in found for x in operands):
                    found.add(result)
        return found

    def evaluate(self, variables: Sequence[int]) -> Values | None:
        """Every formula's value, or None if a condition fails."""
        values: Values = {}

        def agrees(number: Number, found: Any) -> bool:
            return bool(found == (values.setdefault(number, found) if type(number) is Formula else number))

        try:
            holds = all(map(agrees, self.variables, variables)) and all(
                agrees(result, function(*[value(x, values) for x in operands]))
                for result, function, operands in self._steps
            )
        except (ArithmeticError, LookupError, ValueError):
            return None
        return values if holds else None

    # The engine computes with plain numbers, so what it has made of the known ones must be recognised.

    def has(self, values: Sequence[Any]) -> bool:
        return len(set(values)) == 1 or _key(values) in self._known

    def _finds(self, values: Sequence[Any]) -> bool:
        if not self.has(values):
            self.catch_up()
        return self.has(values)

    def known(self, values: Sequence[Any]) -> Number:
        """The number that has these values, which is a constant or has a formula already."""
        if not self.has(values):
            raise Unsupported("it reads a size whose rule is not known")
        return self._intern(tuple(values))

    def whole(self, values: Sequence[int]) -> Number:
        """The formula `a * s + b`, for a known number or product of lengths `s`. All that fit must agree."""
        if self._finds(values):
            return self._intern(tuple(values))
        for factors, sizes in self._candidates():
            if all(type(size) is int for size in sizes):
                other = next(i for i, size in enumerate(sizes) if size != sizes[0])
                slope = (values[other] - values[0]) // (sizes[other] - sizes[0])
                offset = values[0] - slope * sizes[0]
                if all(x == slope * size + offset for x, size in zip(values, sizes, strict=True)):
                    self.apply(_affine, self.product(factors), slope, offset)
        return self.known(values)

    def real(self, values: Sequence[float], dtype: np.dtype[Any]) -> Number:
        """The formula of a float: a whole number, or a multiple of what means and variances divide by."""
        if self._finds(values):
            return self._intern(tuple(values))
        if all(x.is_integer() for x in values):
            return self.whole(list(map(int, values)))
        tolerance = ULPS * float(np.finfo(dtype).eps)
        for form, (factors, sizes) in itertools.product(_FORMS, self._candidates()):
            try:
                scale = values[0] / form(sizes[0])
                fitted = [scale * form(size) for size in sizes]
            except (ArithmeticError, ValueError):
                continue
            if all(math.isclose(x, y, rel_tol=tolerance) for x, y in zip(values, fitted, strict=True)):
                return self.apply(operator.mul, scale, self.apply(form, self.product(factors)))
        raise Unsupported("a constant changes with the sizes by a rule that is not known")

    def _candidates(self) -> Iterator[tuple[Sequence[Formula], list[Any]]]:
        """Products, with their values. Two points fit any line, so each has at least three values."""
        singles = [(x,) for x in self._known.values()]
        products = (itertools.combinations_with_replacement(self.lengths[:8], n) for n in (2, 3))
        scaled = itertools.product(self.lengths[:1], list(self._known.values()))
        for factors in itertools.chain(singles, *products, scaled):
            sizes = [math.prod(column) for column in zip(*(x.values for x in factors), strict=True)]
            if len(set(sizes)) > 2:
                yield factors, sizes


def _product(*factors: Any) -> Any:
    return math.prod(factors)


def _affine(x: int, slope: int, offset: int) -> int:
    return slope * x + offset


def _is_between(x: int, low: int, high: int) -> bool:
    return low <= x <= high


_FORMS: tuple[Callable[[Any], float], ...] = (
    float,
    lambda n: 1 / n,
    lambda n: 1 / (n - 1),
    lambda n: n / (n - 1),
    lambda n: 1 / math.sqrt(n),
)
