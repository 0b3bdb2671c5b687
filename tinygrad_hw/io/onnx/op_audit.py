"""Learning the formulas of the numbers that ops work out from shapes, such as the count of a mean.

In this run the ops' own Python gets symbols too. It only adds to the known sizes: its graph is not kept.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...compiler.sizes.symbols import PASS_THROUGH_MODULES, Symbol, users_frame
from ...core.graph import Shape
from ...core.ownership import users_line
from .audit import Audit, Site, Survey, op_site
from .polynomial import Polynomial, Unknown
from .sizes import Point, Seen, Sizes

PASS_THROUGH_MODULES.add(__name__)


class _Private(Symbol):
    def __hash__(self) -> int:
        """Unlike an int's, so that no cache of the engine gives a symbol to a later caller."""
        return hash((self._value, self._ledger))


class OpAudit(Audit):
    """An audit that gives symbolic sizes to the engine's ops too, and not only to the user's code."""

    follows_engine, symbol_type = True, _Private

    def __init__(
        self, surveys: Mapping[Point, Survey], point: Point, sides: list[list[Seen | None]], sizes: Sizes
    ) -> None:
        super().__init__(surveys[point].reads, sides, sizes)
        self._surveys, self._own = surveys, surveys[point].op_reads
        self._counts: Counter[Site] = Counter()

    def shape(self, shape: Shape) -> Shape:
        if (site := op_site(shape)) is None:
            return super().shape(shape)
        own, i = self._own[site], self._counts[site]
        self._counts[site] += 1
        is_read_alike = all(len(x.op_reads[site]) == len(own) for x in self._surveys.values())
        if own[i : i + 1] != [shape] or not is_read_alike:
            return shape  # The traces do not show which of its sides vary.
        sides = zip(*(x.op_reads[site][i] for x in self._surveys.values()), strict=True)
        formulas = (self._side(dict(zip(self._surveys, side, strict=True))) for side in sides)
        return tuple(map(self._number, shape, formulas))

    def compare(self, comparison: Callable[..., bool], difference: Polynomial, outcome: bool) -> bool:
        """Symbols show one path through an op, so each of its other paths must be among the traces."""
        if users_frame() or difference.is_opaque:
            return outcome
        if not difference.always_compares_alike(comparison):
            for case in _cases(comparison, difference):
                self._sizes.ambiguous.setdefault(
                    (Polynomial.of(Unknown(case)), Polynomial.of(0)), users_line()
                )
        return outcome


def _cases(comparison: Callable[..., bool], difference: Polynomial) -> Iterator[tuple[Any, ...]]:
    """Each of two sizes as the lesser, and each value of a remainder that is tested."""
    if comparison not in (operator.eq, operator.ne):
        yield from ((order, difference, Polynomial.of(0)) for order in (operator.lt, operator.gt))
    for unknown in difference.unknowns:
        match unknown.key:
            case (operator.mod, _, Polynomial() as divisor) if not divisor.unknowns:
                for rest in range(divisor.constant):
                    yield operator.eq, Polynomial.of(unknown), Polynomial.of(rest)
