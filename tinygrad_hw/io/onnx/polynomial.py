"""What is known of a number that depends on the batch size, for all batches of two rows or more."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

_LARGEST_DIVISOR = 8  # The smallest traced batches show the steps that such a division makes.
_SMOOTH = (
    "add",
    "sub",
    "mul",
    "truediv",
    "pow",
    "sqrt",
    "log",
    "float",
    "float32",
    "float64",
    "divide",
    "multiply",
    "subtract",
)


class Unknown(NamedTuple):
    """A factor that is not itself a polynomial. Those with equal keys have equal values."""

    key: Hashable
    least: int | None = None  # A lower bound that is not negative, if there is one.
    regular: bool = True  # It has no step or kink that the traced sizes could miss.
    whole: bool = True  # It is a whole number at every size, whatever its type.


Monomial: TypeAlias = frozenset[tuple[Unknown, int]]  # Each factor with its power.

_ONE: Monomial = frozenset()


@dataclass(frozen=True)
class Polynomial:
    """Whole multiples of products of unknowns. A fraction is one unknown, since its arithmetic rounds."""

    terms: frozenset[tuple[Monomial, int]]

    @classmethod
    def of(cls, value: int | Unknown) -> Polynomial:
        return _total([(frozenset([(value, 1)]), 1) if isinstance(value, Unknown) else (_ONE, int(value))])

    def __add__(self, other: Polynomial) -> Polynomial:
        return _total([*self.terms, *other.terms])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other * Polynomial.of(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        return _total(
            (frozenset((_powers(a) + _powers(b)).items()), x * y)
            for a, x in self.terms
            for b, y in other.terms
        )

    def exactly_over(self, other: Polynomial) -> Polynomial | None:
        """The quotient, if `other` is one term that divides every term of this."""
        if len(other.terms) != 1:
            return None
        ((b, y),) = other.terms
        if not all(_powers(b) <= _powers(a) and x % y == 0 for a, x in self.terms):
            return None
        return _total((frozenset((_powers(a) - _powers(b)).items()), x // y) for a, x in self.terms)

    @property
    def unknowns(self) -> set[Unknown]:
        return {unknown for monomial, _ in self.terms for unknown, _ in monomial}

    @property
    def constant(self) -> int:
        return dict(self.terms).get(_ONE, 0)

    @property
    def regular(self) -> bool:
        return all(unknown.regular for unknown in self.unknowns)

    @property
    def whole(self) -> bool:
        return all(unknown.whole for unknown in self.unknowns)

    @property
    def least(self) -> float:
        """A lower bound."""
        total = 0
        for monomial, factor in self.terms:
            bounds = [unknown.least**power for unknown, power in monomial if unknown.least is not None]
            if len(bounds) < len(monomial) or (monomial and factor < 0):
                return -math.inf
            total += factor * math.prod(bounds)
        return total

    def always_compares_alike(self, comparison: Callable[[Any, Any], bool]) -> bool:
        """Whether comparing it with 0 is sure to have one outcome."""
        low, high = self.least, -(self * Polynomial.of(-1)).least
        return len({comparison(x, 0) for x in (low, high, min(max(low, 0), high))}) == 1


BATCH = Unknown("batch", least=2)


def _powers(monomial: Monomial) -> Counter[Unknown]:
    return Counter(dict(monomial))


def _total(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    factors: Counter[Monomial] = Counter()
    for monomial, factor in terms:
        factors[monomial] += factor
    return Polynomial(frozenset((monomial, factor) for monomial, factor in factors.items() if factor))


_OPERATORS: dict[Any, Any] = {np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul}
_ROUNDINGS = (int, np.int32, np.int64, round, math.floor, math.ceil, math.trunc)


def applied(function: Callable[..., Any], operands: Sequence[Polynomial], are_whole: bool) -> Polynomial:
    """What is known of a function's result."""
    if function in (operator.pos, np.generic.item):
        return operands[0]
    if are_whole and len(operands) == 2:
        return of_whole_numbers(_OPERATORS.get(function, function), *operands)
    if are_whole and function in (float, np.float64, *_ROUNDINGS):
        return operands[0]
    if function in _ROUNDINGS and len(operands) == 1:
        return rounded(function, operands[0])
    return of_any_numbers(function, *operands)


def of_whole_numbers(function: Callable[..., Any], a: Polynomial, b: Polynomial) -> Polynomial:
    """A binary operator whose operands are whole."""
    if function in (operator.add, operator.sub, operator.mul):
        result: Polynomial = function(a, b)
        return result
    if function is operator.truediv and (quotient := a.exactly_over(b)) is not None:
        return quotient
    if function in (operator.floordiv, operator.mod):
        if (quotient := a.exactly_over(b)) is not None:
            return quotient if function is operator.floordiv else Polynomial.of(0)
        if not b.unknowns and 0 < b.constant <= _LARGEST_DIVISOR:
            least = int(a.least) // b.constant if function is operator.floordiv and a.least >= 0 else None
            return Polynomial.of(Unknown((function, a, b), least, a.regular))
    return of_any_numbers(function, a, b)


def rounded(function: Callable[..., Any], x: Polynomial) -> Polynomial:
    """`int(a / b)` is `a // b`, and so is its like."""
    for unknown in x.unknowns:
        match unknown.key:
            case (operator.truediv, Polynomial(whole=True) as a, Polynomial(whole=True) as b):
                if x == Polynomial.of(unknown) and a.least >= 0 and function is not round:
                    a = a + b - Polynomial.of(1) if function is math.ceil else a
                    return of_whole_numbers(operator.floordiv, a, b)
    return x if x.whole else of_any_numbers(function, x)


def of_any_numbers(function: Callable[..., Any], *operands: Polynomial) -> Polynomial:
    regular = function.__name__ in _SMOOTH and all(x.regular for x in operands)
    return Polynomial.of(Unknown((function, *operands), regular=regular, whole=False))
