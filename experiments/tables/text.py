"""A column of text, and its two readings: as numbers and as categories."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from .cells import MISSING, decimal_marks, number, plain, shown

Numbers = NDArray[np.float64]  # NaN where a value is missing.

_JOINT = "\0"
_USUAL_GAPS = dict.fromkeys([*MISSING, *map(str.upper, MISSING)], "nan")
LARGEST = 1e100  # Squares of larger numbers could overflow.


def pack(cells: Iterable[str]) -> str:
    """Many cells as one string, which takes an eighth of the memory."""
    return _JOINT.join(cells)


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


@dataclass(frozen=True)
class Categories:
    codes: NDArray[np.intp]  # For each row, a position in `keys`.
    keys: list[str]  # What spellings of one category share. It is empty for a missing value.
    spellings: list[str]  # The commonest of each.

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.array([bool(key) for key in self.keys])[self.codes]

    def positions_in(self, keys: Sequence[str]) -> NDArray[np.intp]:
        """For each row, where its category stands in `keys`, or -1."""
        position = {key: index for index, key in enumerate(keys)}
        return np.array([position.get(key, -1) for key in self.keys], np.intp)[self.codes]


Values = Numbers | Categories


@dataclass(frozen=True)
class TextColumn:
    blocks: Sequence[str]
    place: Callable[[int], str]  # Names a row's cell, for a message.
    missing: frozenset[str] = MISSING
    decimal: str | None = None
    marks_nearby: frozenset[str] = frozenset(".")  # The decimal marks that the other columns prove.
    doubtful: str = ","  # The marks that are not taken for decimal ones without such proof.
    offers_flags: bool = True  # Whether messages are for the command line.

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(block.split(_JOINT) for block in self.blocks)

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

    def categories(self) -> Categories:
        counts = Counter(self)
        key_of = {cell: self._key(cell) for cell in counts}
        spelling = {key_of[cell]: cell for cell, _ in reversed(counts.most_common())}
        position = {key: index for index, key in enumerate(sorted(spelling))}
        code_of = {cell: position[key] for cell, key in key_of.items()}
        return Categories(
            np.fromiter(map(code_of.__getitem__, self), np.intp),
            list(position),
            [unicodedata.normalize("NFC", spelling[key].strip()) for key in position],
        )

    def _key(self, cell: str) -> str:
        if (text := plain(cell)) in self.missing:
            return ""
        value = number(text, self.mark or ".")
        # 1 and 1.0 are one category, but $1 and £1 are two, and so are codes too long for a float.
        is_bare = (
            value is not None and abs(value) < 2**53 and text[-1].isdigit() and text[0] in "+-.,0123456789"
        )
        return repr(value + 0.0) if value is not None and is_bare else text

    def _parse(self, block: str) -> tuple[Numbers, NDArray[np.bool_]]:
        mark = self.mark or "."
        # Most blocks hold only what `float` reads and a few kinds of gap, which is many times faster to read.
        if self._gaps_are_words and "_" not in block and (mark == "." or "." not in block):
            cells = block.replace(mark, ".").split(_JOINT)
            with suppress(ValueError):
                values = np.array(list(map(_USUAL_GAPS.get, cells, cells)), np.float64)
                return values, np.zeros(len(values), bool)
        cells = block.split(_JOINT)
        read = {cell: math.nan if plain(cell) in self.missing else number(cell, mark) for cell in set(cells)}
        found = [read[cell] for cell in cells]
        return np.array(found, np.float64), np.array([value is None for value in found])

    @cached_property
    def _gaps_are_words(self) -> bool:
        return not any(map(decimal_marks, self.missing - MISSING))
