"""A column of text, and its readings: as numbers, as dates and as categories."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np
from numpy.typing import NDArray

from .categories import Categories, Spellings
from .cells import CURRENCY, MISSING, decimal_marks, number, plain, shown
from .dates import DateCells, Dates
from .gaps import DeclaredGaps
from .timestamps import Order

Numbers = NDArray[np.float64]  # NaN where a value is missing.

_JOINT = "\0"
_USUAL_GAPS = dict.fromkeys([*MISSING, *map(str.upper, MISSING)], "nan")
LARGEST = 1e100  # Squares of larger numbers could overflow.


def pack(cells: Iterable[str]) -> str:
    """Many cells as one string, which takes an eighth of the memory."""
    return _JOINT.join(cells)


def unpack(blocks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(block.split(_JOINT) for block in blocks)


def proven_marks(blocks: Sequence[str]) -> set[str]:
    """The decimal mark, if any, of most cells that read in one way only, in the first block that has some."""
    for block in blocks:
        if "," in block or "." in block:
            readings = (
                decimal_marks(cell) for cell in set(block.split(_JOINT)) if "," in cell or "." in cell
            )
            if votes := Counter(marks[0] for marks in readings if len(marks) == 1):
                return {votes.most_common(1)[0][0]}
    return set()


Values = Numbers | Dates | Categories


@dataclass(frozen=True)
class TextColumn:
    blocks: Sequence[str]
    place: Callable[[int], str]  # Names a row's cell, for a message.
    gaps: DeclaredGaps = field(default_factory=DeclaredGaps)
    date_order: Order | None = None
    decimal: str | None = None
    marks_nearby: frozenset[str] = frozenset(".")  # The decimal marks that the other columns prove.
    doubtful: str = ","  # The marks that are not taken for decimal ones without such proof.
    offers_flags: bool = True  # Whether messages are for the command line.

    def __iter__(self) -> Iterator[str]:
        return unpack(self.blocks)

    def cell(self, row: int) -> str:
        return next(islice(self, row, None)).strip()

    def is_gap(self, cell: str) -> bool:
        return bool(self.gaps and self.gaps.covers(cell, self.mark or ".")) or plain(cell) in MISSING

    def fault(self, row: int, cause: str) -> ValueError:
        return ValueError(f"{self.place(row)}: '{shown(self.cell(row))}' {cause}")

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, or None if nothing shows which it is."""
        if self.decimal or (self.marks_nearby == {"."} and not any("," in block for block in self.blocks)):
            return self.decimal or "."
        marks = proven_marks(self.blocks) or self.marks_nearby
        return next(iter(marks)) if len(marks) == 1 else None

    @cached_property
    def parsed(self) -> tuple[Numbers, NDArray[np.bool_]]:
        """The numbers, and which cells are words. A word or a gap is NaN."""
        values, words = zip(*map(self._parse, self.blocks), strict=True)
        return np.concatenate(values), np.concatenate(words)

    def numbers(self, fix: str = "") -> Numbers:
        values, words = self.parsed
        if words.any():
            flags = f", or pass it to --missing{fix}" if self.offers_flags else ""
            raise self.fault(int(words.argmax()), f"is not a number, in a column of numbers; mend it{flags}")
        if (huge := np.abs(values) > LARGEST).any():
            raise self.fault(int(huge.argmax()), "is too large to compute with; mend it, or empty the cell")
        if self.mark is None:
            self._refuse_doubtful_marks()
        self._refuse_mixed_currencies(fix if self.offers_flags else "")
        self._refuse_mixed_percentages(values)
        return values

    @cached_property
    def date_cells(self) -> DateCells:
        return DateCells(self)

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self, self.mark or ".", self.gaps)

    def categories(self, known: Iterable[str] | None = None) -> Categories:
        """`known` are the keys that training found, so that a cell means here what it meant there."""
        literal = self.spellings.meant_literally() if known is None else set(known)
        return self.spellings.categories(self, literal)

    def _parse(self, block: str) -> tuple[Numbers, NDArray[np.bool_]]:
        mark = self.mark or "."
        # Most blocks hold only what `float` reads and a few kinds of gap, which is many times faster to read.
        if "_" not in block and (mark == "." or "." not in block):
            cells = block.replace(mark, ".").split(_JOINT)
            with suppress(ValueError):
                values = np.array(list(map(_USUAL_GAPS.get, cells, cells)), np.float64)
                if self.gaps:
                    self._blank_codes(values, block.split(_JOINT))
                return values, np.zeros(len(values), bool)
        cells = block.split(_JOINT)
        read = {cell: math.nan if self.is_gap(cell) else number(cell, mark) for cell in set(cells)}
        found = [read[cell] for cell in cells]
        return np.array(found, np.float64), np.array([value is None for value in found])

    def _blank_codes(self, values: Numbers, cells: Sequence[str]) -> None:
        suspects = np.isnan(values) | np.isin(values, self.gaps.numbers(self.mark or "."))
        texts = list(compress(cells, suspects.tolist()))
        gaps = {text for text in set(texts) if self.is_gap(text)}
        values[suspects] = np.where([text in gaps for text in texts], np.nan, values[suspects])

    def _refuse_doubtful_marks(self) -> None:
        suspects = (block for block in self.blocks if any(mark in block for mark in self.doubtful))
        for cell in unpack(suspects):
            has_mark = any(mark in cell for mark in self.doubtful)
            if has_mark and len(decimal_marks(cell)) == 2 and not self.is_gap(cell):
                cause = "may have a decimal mark or a thousands mark; pass --decimal"
                raise self.fault(list(self).index(cell), cause)

    def _refuse_mixed_percentages(self, values: Numbers) -> None:
        """Beside 40%, a bare 0.5 is a fraction, but bare numbers up to 100 may have lost their sign."""
        if any("%" in block for block in self.blocks):
            bare = np.where(["%" in cell for cell in self], 0, np.abs(np.nan_to_num(values)))
            if 1 < bare.max() <= 100:
                cause = "has no % sign, unlike others in the column; write all with it, or all without"
                raise self.fault(int((bare > 1).argmax()), cause)

    def _refuse_mixed_currencies(self, fix: str) -> None:
        if all(map(str.isascii, self.blocks)) and not any(" " in block for block in self.blocks):
            return  # Only the dollar can be there.
        signs = list(dict.fromkeys(sign for block in self.blocks for sign in CURRENCY.findall(block)))
        if len(signs) > 1:
            row = next(row for row, cell in enumerate(self) if signs[1] in CURRENCY.findall(cell))
            raise self.fault(row, f"is in another currency than the {signs[0]} above it; convert it{fix}")
