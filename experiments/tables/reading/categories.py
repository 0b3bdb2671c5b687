"""Which cells are spellings of one category."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cells import MISSING, number, plain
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

    def __init__(self, cells: Iterable[str], mark: str, gaps: DeclaredGaps) -> None:
        self.counts = Counter(cells)
        self.keys = {
            cell: Keys("", "") if gaps and gaps.covers(cell, mark) else _keys(plain(cell), mark)
            for cell in self.counts
        }

    def categories(self, cells: Iterable[str], literal: Collection[str]) -> Categories:
        """A cell is read literally if that gives one of these keys."""
        key_of = {cell: own if own in literal else usual for cell, (usual, own) in self.keys.items()}
        spelling = {key_of[cell]: cell for cell, _ in reversed(self.counts.most_common())}
        position = {key: index for index, key in enumerate(sorted(spelling))}
        code_of = {cell: position[key] for cell, key in key_of.items()}
        return Categories(
            np.fromiter(map(code_of.__getitem__, cells), np.intp),
            list(position),
            [unicodedata.normalize("NFC", spelling[key].strip()) for key in position],
        )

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
        labels = {self.keys[cell].usual for cell in self._labels}
        return 2 * self.counts[word] * len(labels) >= self._labels.total() > 0

    @cached_property
    def _labels(self) -> Counter[str]:
        return Counter({cell: count for cell, count in self.counts.items() if self.keys[cell].usual})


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
