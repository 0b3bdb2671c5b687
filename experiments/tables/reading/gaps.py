"""Which cells are missing values: the usual words, and the user's own words and codes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .cells import number, plain
from .distinct import Distinct


class DeclaredGaps:
    """A code stands for its value, so -200 covers -200.0 and -200,0. One `as_written` covers only itself."""

    def __init__(self, codes: Sequence[str] = (), as_written: Sequence[str] = ()) -> None:
        self._words = {plain(code) for code in (*codes, *as_written)}
        self._values = {mark: {_value(code, mark) for code in codes} - {None} for mark in ".,"}
        self._seen: set[str | float | None] = set()

    def __bool__(self) -> bool:
        return bool(self._words)

    def covers(self, cell: str, mark: str) -> bool:
        """Whether the cell is a gap, in a column with this decimal mark."""
        if (text := plain(cell)) in self._words:
            self._seen.add(text)
        elif self._values[mark] and (value := _value(text, mark)) in self._values[mark]:
            self._seen.add(value)
        else:
            return False
        return True

    def covered(self, distinct: Distinct, mark: str) -> NDArray[np.bool_]:
        """`covers` for each cell."""
        found = np.zeros(len(distinct.cells), bool)
        if self:
            suspects = distinct.plain.is_in(self._words).to_numpy() | distinct.may_be_numbers
            found[suspects] = [self.covers(cell, mark) for cell in distinct.cells.filter(suspects)]
        return found

    def missing(self, distinct: Distinct, mark: str) -> NDArray[np.bool_]:
        """Which cells are gaps, declared or usual."""
        return np.asarray(self.covered(distinct, mark) | distinct.are_usual_gaps)

    def numbers(self, mark: str) -> list[float]:
        """No other number can be covered."""
        return [value for word in self._words if (value := _value(word, mark)) is not None]

    def has_matched(self, code: str) -> bool:
        """Whether it covers one of the cells that were asked about."""
        return not self._seen.isdisjoint([plain(code), _value(code, "."), _value(code, ",")])


def _value(text: str, mark: str) -> float | None:
    """A code is often written by another program than the numbers are, and with the other mark."""
    value = number(text, mark)
    return number(text, "," if mark == "." else ".") if value is None else value
