"""The formula of a number that depends on the free axes, and what follows from it if none is below 2."""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Unknown(NamedTuple):
    """A factor that is not itself a polynomial. Those with equal keys have equal values."""

    key: Hashable  # An axis's name, a float, a function with its operands, or else something opaque.
    least: int | None = None  # A lower bound that is not negative, if there is one.
    whole: bool = True  # It is a whole number at every size, whatever its type.

    @property
    def is_opaque(self) -> bool:
        if isinstance(self.key, tuple):
            return any(x.is_opaque for x in self.key[1:])
        return not isinstance(self.key, str | float)

    def evaluate(self, values: dict[Unknown, Any]) -> Any:
        if isinstance(self.key, tuple) and self not in values:
            function, *operands = self.key
            value = _array_form(function)(*(x.evaluate(values) for x in operands))
            values[self] = value.astype(np.int64) if self.whole and hasattr(value, "astype") else value
        return self.key if isinstance(self.key, float) else values[self]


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

    def evaluate(self, values: dict[Unknown, Any]) -> Any:
        """`values` has an array or a wire for each axis, and gains those of the other unknowns."""
        terms = []
        for monomial, factor in sorted(self.terms, key=_order):
            factors = [x.evaluate(values) for x, power in sorted(monomial, key=_order) for _ in range(power)]
            if factor != 1 or not factors:
                factors.append(factor)
            terms.append(functools.reduce(operator.mul, factors))
        return functools.reduce(operator.add, terms) if terms else 0

    @property
    def is_opaque(self) -> bool:
        return any(unknown.is_opaque for unknown in self.unknowns)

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


def _order(x: Any) -> str:
    """The order of a set changes from one process to the next, and the file must not."""
    if isinstance(x, Polynomial | frozenset):
        return repr(sorted(map(_order, x.terms if isinstance(x, Polynomial) else x)))
    return f"({', '.join(map(_order, x))})" if isinstance(x, tuple) else getattr(x, "__name__", repr(x))


def _powers(monomial: Monomial) -> Counter[Unknown]:
    return Counter(dict(monomial))


def _total(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    factors: Counter[Monomial] = Counter()
    for monomial, factor in terms:
        factors[monomial] += factor
    return Polynomial(frozenset((monomial, factor) for monomial, factor in factors.items() if factor))


_OPERATORS: dict[Any, Any] = {np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul}
_EXACT = (operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod)
_ROUNDINGS = (int, np.int32, np.int64, round, math.floor, math.ceil, math.trunc)
_ARRAY_FORMS: dict[Any, Callable[..., Any]] = {
    # A whole result is cut short anyway.
    **dict.fromkeys((int, np.int32, np.int64, math.trunc), lambda x: x),
    **dict.fromkeys((float, np.float64), lambda x: x * 1.0),
    **dict.fromkeys((operator.pow, math.pow, np.power), lambda x, y: (x * 1.0) ** y),
    np.float32: lambda x: x.astype(np.float32).astype(np.float64),
    round: lambda x, digits=0: np.rint(x * 10.0**digits) / 10.0**digits,
    math.log: lambda x, *base: np.log(x) / np.log(*base) if base else np.log(x),
    operator.lshift: lambda x, y: x * 2.0**y,
    operator.rshift: lambda x, y: x // 2.0**y,
}


def _array_form(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, for arrays and wires."""
    is_maths = getattr(function, "__module__", None) == "math"
    return _ARRAY_FORMS.get(function) or (getattr(np, function.__name__) if is_maths else function)


def applied(
    function: Callable[..., Any], operands: Sequence[Polynomial], are_whole: bool, gives_int: bool
) -> Polynomial:
    """What is known of a function's result."""
    function = _OPERATORS.get(function, function)
    if function in (operator.pos, np.generic.item):
        return operands[0]
    if are_whole and function in _EXACT:
        return of_whole_numbers(function, *operands)
    if are_whole and len(operands) == 1 and function in (float, np.float64, *_ROUNDINGS):
        return operands[0]
    if function in _ROUNDINGS and len(operands) == 1:
        return rounded(function, operands[0])
    return Polynomial.of(Unknown((function, *operands), whole=gives_int))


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
        is_bounded = function is operator.floordiv and not b.unknowns and b.constant > 0 and a.least >= 0
        return Polynomial.of(Unknown((function, a, b), int(a.least) // b.constant if is_bounded else None))
    return of_any_numbers(function, a, b)


def rounded(function: Callable[..., Any], x: Polynomial) -> Polynomial:
    """`int(a / b)` is `a // b`, and so is its like."""
    for unknown in x.unknowns:
        match unknown.key:
            case (operator.truediv, Polynomial(whole=True) as a, Polynomial(whole=True) as b):
                if x == Polynomial.of(unknown) and a.least >= 0 and function is not round:
                    a = a + b - Polynomial.of(1) if function is math.ceil else a
                    return of_whole_numbers(operator.floordiv, a, b)
    return x if x.whole else Polynomial.of(Unknown((function, x)))


def of_any_numbers(function: Callable[..., Any], *operands: Polynomial) -> Polynomial:
    """A function's result as a new unknown, which is not known to be a whole number."""
    return Polynomial.of(Unknown((function, *operands), whole=False))
