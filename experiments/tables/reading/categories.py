"""Which cells are spellings of one category."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .cells import MISSING, number
from .distinct import Distinct
from .gaps import DeclaredGaps

_PADDED = re.compile(r"[+-]?(0\d.*|.*\.\d*[1-9]0+|.*e.*)")  # As in 01, 1.10 and 1e3, but not 1.0.
_WRITTEN_BY_PROGRAMS = {"nan", "NaN", "null", "NULL"}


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


class Keys(NamedTuple):
    """The two ways to read a cell. For most cells they are the same."""

    usual: str  # 1.10 is 1.1, and NA is a gap.
    literal: str  # Each is a category of its own.


class Spellings:
    """The different cells of a column, and what they show of each other's meaning."""

    def __init__(self, distinct: Distinct, mark: str, gaps: DeclaredGaps) -> None:
        self._distinct = distinct
        self._counts = np.bincount(distinct.codes)
        is_declared = gaps.covered(distinct, mark)
        # The key of any other cell is its plain text.
        self._special = np.flatnonzero(is_declared | distinct.are_usual_gaps | distinct.may_be_numbers)
        cells, texts = distinct.cells.gather(self._special), distinct.plain.gather(self._special)
        self.keys = {
            cell: Keys("", "") if is_gap else _keys(text, mark)
            for cell, text, is_gap in zip(cells, texts, is_declared[self._special], strict=True)
        }

    def categories(self, literal: Collection[str]) -> Categories:
        """A cell is read literally if that gives one of these keys."""
        keys = self._all_keys(literal)
        codes = keys.rank("dense").to_numpy().astype(np.intp) - 1
        by_count = np.lexsort((-self._counts, codes))
        commonest = by_count[np.diff(codes[by_count], prepend=-1) > 0]
        spellings = self._distinct.cells.gather(commonest).str.strip_chars().str.normalize("NFC")
        return Categories(codes[self._distinct.codes], keys.gather(commonest).to_list(), spellings.to_list())

    def meant_literally(self) -> set[str]:
        """The keys of the cells that the rest of the column shows to be labels in their own right."""
        twins = [cell for group in self.twins for cell in group]
        return {self.keys[cell].literal for cell in (*twins, *filter(self.fits_in, self.gap_words))}

    @cached_property
    def twins(self) -> list[list[str]]:
        """Each group of cells that write one number in several ways, as versions 1.1 and 1.10 do."""
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        padded = {usual for usual, literal in self.keys.values() if usual and usual != literal}
        for cell, (usual, literal) in self.keys.items():
            if usual in padded:
                groups[usual].setdefault(literal, cell)
        return [list(group.values()) for group in groups.values() if len(group) > 1]

    @cached_property
    def gap_words(self) -> list[str]:
        """The cells that are usually gaps, but could be names."""
        return [cell for cell, (usual, literal) in self.keys.items() if literal and not usual]

    def fits_in(self, word: str) -> bool:
        """Whether it looks like most of the labels, as NA does among EU and AS."""
        alike = sum(count for cell, count in self._labels.items() if _shape(cell) == _shape(word))
        return word.strip() not in _WRITTEN_BY_PROGRAMS and 2 * alike > self._labels.total()

    def is_common(self, word: str) -> bool:
        """Whether it has at least half as many rows as the average label."""
        labels = set(self._all_keys()) - {""}
        count = self._counts[self._distinct.cells.index_of(word)]
        return bool(2 * count * len(labels) >= self._labels.total() > 0)

    def _all_keys(self, literal: Collection[str] = ()) -> pl.Series:
        keys = self._distinct.plain.clone()
        chosen = [own if own in literal else usual for usual, own in self.keys.values()]
        return keys.scatter(self._special, chosen) if chosen else keys

    @cached_property
    def _labels(self) -> Counter[str]:
        cells = zip(self._distinct.cells, self._counts.tolist(), self._all_keys(), strict=True)
        return Counter({cell: count for cell, count, key in cells if key})


def _keys(text: str, mark: str) -> Keys:
    if text in MISSING:
        return Keys("", text if text[:1].isalpha() else "")
    # 1 and 1.0 are one category, but $1 and £1 are two, and so are codes too long for a float.
    value = number(text, mark) if text[-1].isdigit() and text[0] in "+-.,0123456789" else None
    if value is None or not abs(value) < 2**53:
        return Keys(text, text)
    usual, written = repr(value + 0.0), text.replace(mark, ".")
    return Keys(usual, written if _PADDED.fullmatch(written) else usual)


def _shape(cell: str) -> list[tuple[bool, bool]]:
    return [(letter.isalpha(), letter.isupper()) for letter in cell.strip()]
