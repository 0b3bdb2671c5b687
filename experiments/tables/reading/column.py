"""A column of text, and its two readings: as numbers and as categories."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from .categories import Categories, Spellings
from .cells import MISSING, decimal_marks, number, plain, shown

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


Values = Numbers | Categories


@dataclass(frozen=True)
class TextColumn:
    blocks: Sequence[str]
    place: Callable[[int], str]  # Names a row's cell, for a message.
    declared_gaps: frozenset[str] = frozenset()  # The user's own words for a missing value.
    decimal: str | None = None
    marks_nearby: frozenset[str] = frozenset(".")  # The decimal marks that the other columns prove.
    doubtful: str = ","  # The marks that are not taken for decimal ones without such proof.
    offers_flags: bool = True  # Whether messages are for the command line.

    def __iter__(self) -> Iterator[str]:
        return unpack(self.blocks)

    def cell(self, row: int) -> str:
        return next(islice(self, row, None)).strip()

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
            for row, cell in enumerate(self):
                if not cell.isdecimal() and set(cell) & set(self.doubtful) and len(decimal_marks(cell)) == 2:
                    raise self.fault(row, "may have a decimal mark or a thousands mark; pass --decimal")
        return values

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self, self.mark or ".", self.declared_gaps)

    def categories(self, known: Iterable[str] | None = None) -> Categories:
        """`known` are the keys that training found, so that a cell means here what it meant there."""
        literal = self.spellings.meant_literally() if known is None else set(known)
        return self.spellings.categories(self, literal)

    def _parse(self, block: str) -> tuple[Numbers, NDArray[np.bool_]]:
        mark = self.mark or "."
        # Most blocks hold only what `float` reads and a few kinds of gap, which is many times faster to read.
        if self._gaps_are_words and "_" not in block and (mark == "." or "." not in block):
            cells = block.replace(mark, ".").split(_JOINT)
            with suppress(ValueError):
                values = np.array(list(map(_USUAL_GAPS.get, cells, cells)), np.float64)
                return values, np.zeros(len(values), bool)
        cells, gaps = block.split(_JOINT), MISSING | self.declared_gaps
        read = {cell: math.nan if plain(cell) in gaps else number(cell, mark) for cell in set(cells)}
        found = [read[cell] for cell in cells]
        return np.array(found, np.float64), np.array([value is None for value in found])

    @cached_property
    def _gaps_are_words(self) -> bool:
        return not any(map(decimal_marks, self.declared_gaps - MISSING))
