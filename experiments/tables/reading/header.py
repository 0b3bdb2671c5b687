"""Telling a table's titles, its header and its rows apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_high

from .cells import is_number, is_word, plain, plain_name
from .records import Record
from .timestamps import is_date

_MOST_TITLES = 10
_UNLIKELY = 0.05


@dataclass(frozen=True)
class Expected:
    """What is known before the file is read. It settles what the file alone leaves in doubt."""

    names: frozenset[str] = frozenset()  # As `plain_name` gives them.
    categories: frozenset[str] = frozenset()  # As `plain` gives them.
    decimal_commas: bool = False

    @property
    def is_from_training(self) -> bool:
        """Otherwise, only the target's name can be known."""
        return len(self.names) > 1


def first_of_table(records: Sequence[Record], expected: Expected) -> int:
    reach = median_high(record.reach for record in records[len(records) // 2 :])
    filled = median_high(record.filled for record in records[len(records) // 2 :])

    def is_title(index: int) -> bool:
        record = records[index]
        is_sparse = 2 * record.filled <= filled or (record.filled <= 2 and len(record.cells) < reach)
        if not is_sparse or not any(map(is_word, record.cells)) or _has_category(record, expected):
            return False
        # A row with many gaps is sparse too, but its words come again and again further down.
        return not any(
            is_word(top) and list(map(plain, below)).count(plain(top)) > 1
            for top, below in _columns(record, records[index + 1 :])
        )

    named = [_named(record, expected) for record in records]
    if expected.is_from_training and max(named) >= len(expected.names) / 2:
        return named.index(max(named))
    start = next((index for index in range(len(records)) if not is_title(index)), 0)
    if records[start].reach < reach:  # Perhaps a sentence with commas in it, above a full header.
        for index, record in enumerate(records[start : start + _MOST_TITLES], start):
            if record.reach >= reach:
                if _heads_numbers(record, records[index + 1 :]):
                    return index
                break
    lower = lowest_heading(records, start)
    return lower if lower > start and _is_title_of(records, start, lower, expected) else start


def lowest_heading(records: Sequence[Record], start: int) -> int:
    """The last of the lines straight after `start` that are unlike the rows, or else `start`."""
    following = range(start + 1, min(start + _MOST_TITLES, len(records)))
    return max(takewhile(lambda i: _is_unlike(records[i], records[i + 1 :]), following), default=start)


def _is_unlike(record: Record, body: Sequence[Record]) -> bool:
    """Whether it has only words that never come again, in columns where that is rare for a row."""
    chance = 1.0
    for top, below in _columns(record, body):
        if top.strip():
            counts = Counter("0" if is_number(cell) else plain(cell) for cell in below)
            if not is_word(top) or plain(top) in counts:
                return False
            chance *= (list(counts.values()).count(1) + 1) / (len(below) + 1)
    return chance <= _UNLIKELY


def _is_title_of(records: Sequence[Record], upper: int, lower: int, expected: Expected) -> bool:
    """Of two lines that are both unlike the rows, the lower could also hold units or descriptions."""
    title, before, header, row = records[upper], *records[lower - 1 : lower + 2]
    if _named(title, expected) or _named(header, expected):
        return not _named(title, expected)
    is_set_apart = header.line - before.line > row.line - header.line
    return is_set_apart or (title.reach != header.reach == row.reach)


def _named(record: Record, expected: Expected) -> int:
    return len(expected.names.intersection(map(plain_name, record.cells)) - expected.categories)


def _columns(first: Record, body: Sequence[Record]) -> list[tuple[str, list[str]]]:
    """Each cell of `first`, with those below it."""
    return [
        (top, [row.cells[position] for row in body if position < len(row.cells)])
        for position, top in enumerate(first.cells[: first.reach])
    ]


def _above_numbers(first: Record, body: Sequence[Record]) -> list[str]:
    return [top for top, below in _columns(first, body) if _lead_of_numbers(below) > 0]


def _heads_numbers(first: Record, body: Sequence[Record]) -> bool:
    return _lead_of_numbers(_above_numbers(first, body)) < 0


def _lead_of_numbers(cells: Sequence[str]) -> int:
    """How many more of them are numbers than words."""
    return sum(1 if is_number(cell) else -is_word(cell) for cell in cells)


def is_header(first: Record, body: Sequence[Record], expected: Expected) -> bool:
    named = _named(first, expected)
    if (named and any(map(is_word, first.cells))) or named >= max(len(expected.names) - 1, 2):
        return True
    if _heads_numbers(first, body):
        return True
    if _has_category(first, expected) or _is_dated(first, body):
        return False
    if tops := _above_numbers(first, body):
        return _counts_up(tops, body) or _heads_categories(first, body)
    if any(map(is_number, first.cells)):
        return False
    # All is text. Categories come again further down, and names do not.
    again = [plain(top) in map(plain, below) for top, below in _columns(first, body)]
    return 2 * sum(again) < len(again)


def _has_category(record: Record, expected: Expected) -> bool:
    return any(is_word(cell) and plain(cell) in expected.categories for cell in record.cells)


def _is_dated(first: Record, body: Sequence[Record]) -> bool:
    """It has a date with no other kind of cell below. A date above numbers may name their column."""
    return any(is_date(top) and all(map(is_date, below[:3])) for top, below in _columns(first, body))


def _heads_categories(first: Record, body: Sequence[Record]) -> bool:
    """Every column of a few much-repeated words has a new word on top, as in `400,415,445,class`."""
    is_new = [
        is_word(top) and plain(top) not in words
        for top, below in _columns(first, body)
        if 1 < len(words := {plain(cell) for cell in below if is_word(cell)}) <= len(below) / 10
    ]
    return bool(is_new) and all(is_new)


def _counts_up(tops: Sequence[str], body: Sequence[Record]) -> bool:
    """Columns are named by number or by year, as in 0,1,2,3, and the next row does not count up too."""

    def counts(cells: Sequence[str]) -> bool:
        whole = [int(cell) for cell in cells if cell.strip().isdecimal() and len(cell) < 10]
        return len(whole) >= max(4, len(tops) - 1) and all(b == a + 1 for a, b in pairwise(whole))

    return counts(tops) and not counts(body[0].cells)
