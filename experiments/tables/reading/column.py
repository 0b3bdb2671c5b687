"""A column of text, and its readings: as numbers, as dates and as categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..threads import unlocked_property
from .categories import Categories, Spellings
from .cells import CURRENCY, amounts, bare_numbers, decimal_marks, number, shown, timedeltas
from .dates import DateCells, Dates
from .distinct import Distinct
from .gaps import DeclaredGaps
from .timestamps import Order

Numbers = NDArray[np.float64]  # NaN where a value is missing.
Values = Numbers | Dates | Categories

LARGEST = 1e100  # Squares of larger numbers could overflow.
_VOTING_ROWS = 512
_READS_BOTH_WAYS = "^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # As 1.234 does, and often its whole column.


def is_text(stored: pl.Series) -> bool:
    return stored.dtype == pl.String


def as_text(stored: pl.Series) -> pl.Series:
    """As a CSV file would have it. A duration gives its seconds."""
    if is_text(stored) and not stored.has_nulls():
        return stored
    if stored.dtype.is_temporal():
        stored = pl.Series(stored.to_numpy() / np.timedelta64(1, "s"))  # Rounds better than `total_seconds`.
    if stored.dtype.is_float():
        stored = stored.fill_nan(None)
    return stored.cast(str).fill_null("")


def proven_marks(stored: pl.Series) -> set[str]:
    """The decimal mark, if any, of most cells that read in one way only, near the first such cell."""
    for part in (stored[:_VOTING_ROWS], stored[_VOTING_ROWS:]):  # The first rows nearly always settle it.
        cells = as_text(part)
        marked = cells.filter(cells.str.contains("[.,]"))
        telling = Distinct(marked.filter(~marked.str.contains(_READS_BOTH_WAYS)))
        suspects = telling.cells.filter(telling.may_be_numbers)
        if proof := next((cell for cell in suspects if len(decimal_marks(cell)) == 1), None):
            voters = cells.slice(cells.index_of(proof) or 0, _VOTING_ROWS).unique(maintain_order=True)
            readings = map(decimal_marks, voters)
            votes = Counter(marks[0] for marks in readings if len(marks) == 1)
            return {votes.most_common(1)[0][0]}
    return set()


@dataclass(frozen=True)
class TextColumn:
    stored: pl.Series  # Text, or a Parquet file's numbers or durations, which stand for their text.
    place: Callable[[int], str]  # Names a row's cell, for a message.
    gaps: DeclaredGaps = field(default_factory=DeclaredGaps)
    date_order: Order | None = None
    decimal: str | None = None
    marks_nearby: frozenset[str] = frozenset()  # The decimal marks that this column and the others prove.
    doubtful: str = ","  # The marks that are not taken for decimal ones without such proof.
    offers_flags: bool = True  # Whether messages are for the command line.

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    @unlocked_property
    def cells(self) -> pl.Series:
        """As they are written."""
        return as_text(self.stored)

    @unlocked_property
    def distinct(self) -> Distinct:
        return Distinct(self.cells)

    def cell(self, row: int) -> str:
        return str(self.cells[row]).strip()

    def fault(self, row: int, cause: str) -> ValueError:
        return ValueError(f"{self.place(row)}: '{shown(self.cell(row))}' {cause}")

    @unlocked_property
    def mark(self) -> str | None:
        """The decimal mark, or None if nothing shows which it is."""
        if self.decimal:
            return self.decimal
        marks = self.marks_nearby
        if len(marks) != 1:
            marks = frozenset(proven_marks(self.stored)) or marks
        return next(iter(marks)) if len(marks) == 1 else None

    @unlocked_property
    def parsed(self) -> tuple[Numbers, NDArray[np.bool_]]:
        """The numbers, and which cells are words. A word or a gap is NaN."""
        values = self._bare.copy() if len(self._other_rows) else self._bare
        words = np.zeros(len(values), bool)
        if len(rows := self._other_rows):
            others = self._others
            other_values, other_words = self._read_others(others)
            values[rows], words[rows] = other_values[others.codes], other_words[others.codes]
        return values, words

    def numbers(self, fix: str = "") -> Numbers:
        values, words = self.parsed
        if words.any():
            flags = f", or pass it to --missing{fix}" if self.offers_flags else ""
            raise self.fault(int(words.argmax()), f"is not a number, in a column of numbers; mend it{flags}")
        if (huge := np.abs(values) > LARGEST).any():
            raise self.fault(int(huge.argmax()), "is too large to compute with; mend it, or empty the cell")
        if self.mark is None:
            self._refuse_doubtful_marks()
        if len(self._other_rows):
            self._refuse_mixed_currencies(fix if self.offers_flags else "")
            self._refuse_mixed_percentages(values)
        return values

    @unlocked_property
    def date_cells(self) -> DateCells:
        return DateCells(self)

    @unlocked_property
    def spellings(self) -> Spellings:
        return Spellings(self.distinct, self.mark or ".", self.gaps)

    def categories(self, known: Iterable[str] | None = None) -> Categories:
        """`known` are the keys that training found, so that a cell means here what it meant there."""
        literal = self.spellings.meant_literally() if known is None else set(known)
        return self.spellings.categories(literal)

    @unlocked_property
    def _bare(self) -> Numbers:
        if self.stored.dtype == pl.Float64 or self.stored.dtype.is_integer():  # Their text says the same.
            return self.stored.cast(float).to_numpy()
        return bare_numbers(self.cells, self.mark or ".").to_numpy()

    @unlocked_property
    def _other_rows(self) -> NDArray[np.intp]:
        """Those that hold no bare number, or perhaps a code for a gap."""
        return np.flatnonzero(np.isnan(self._bare) | np.isin(self._bare, self.gaps.numbers(self.mark or ".")))

    @unlocked_property
    def _others(self) -> Distinct:
        """The cells of those rows."""
        if len(self._other_rows) == len(self.stored):
            return self.distinct
        return Distinct(as_text(self.stored.gather(self._other_rows)))

    def _read_others(self, others: Distinct) -> tuple[Numbers, NDArray[np.bool_]]:
        mark = self.mark or "."
        is_gap = self.gaps.missing(others, mark)
        values = np.full(len(is_gap), np.nan)
        if others.cells.str.contains(" day", literal=True).any():
            values = np.where(is_gap, np.nan, timedeltas(others.cells).to_numpy())
        words = ~is_gap & np.isnan(values)
        if (hopeful := others.may_be_numbers & ~is_gap).any():
            cells = others.cells.filter(hopeful)
            found = zip(cells, amounts(cells, mark), strict=True)
            numbers = [number(cell, mark) if value is None else value for cell, value in found]
            values[hopeful], words[hopeful] = np.array(numbers, float), [value is None for value in numbers]
        return values, words

    def _refuse_doubtful_marks(self) -> None:
        suspects = Distinct(self.cells.filter(self.cells.str.contains(f"[{self.doubtful}]")))
        for cell in suspects.cells:
            if len(decimal_marks(cell)) == 2 and not self.gaps.covers(cell, "."):
                cause = "may have a decimal mark or a thousands mark; pass --decimal"
                raise self.fault(list(self).index(cell), cause)

    def _refuse_mixed_percentages(self, values: Numbers) -> None:
        """Beside 40%, a bare 0.5 is a fraction, but bare numbers up to 100 may have lost their sign."""
        if self._others.cells.str.contains("%").any():
            bare = np.where(self.cells.str.contains("%").to_numpy(), 0, np.abs(np.nan_to_num(values)))
            if 1 < bare.max() <= 100:
                cause = "has no % sign, unlike others in the column; write all with it, or all without"
                raise self.fault(int((bare > 1).argmax()), cause)

    def _refuse_mixed_currencies(self, fix: str) -> None:
        forms = self._others.cells.str.replace_all(r"\d+", "0").unique(maintain_order=True)
        signs = list(dict.fromkeys(sign for form in forms for sign in CURRENCY.findall(form)))
        if len(signs) > 1:
            row = next(row for row, cell in enumerate(self) if signs[1] in CURRENCY.findall(cell))
            raise self.fault(row, f"is in another currency than the {signs[0]} above it; convert it{fix}")
