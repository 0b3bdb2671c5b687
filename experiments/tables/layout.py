"""Working out from a file's first lines how it is laid out: the separator, any title, and the header."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high, mode

from .cells import is_number, is_word, plain, plain_name
from .limits import MAX_COLUMNS
from .records import Record, read_lines, split_records

# Commas come last and so lose ties, since they also stand inside numbers and sentences.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}

_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Expected:
    """What is known before the file is read. It settles what the file alone leaves in doubt."""

    names: frozenset[str] = frozenset()  # As `plain_name` gives them.
    categories: frozenset[str] = frozenset()  # As `plain` gives them.
    decimal_commas: bool = False


@dataclass(frozen=True)
class Layout:
    separator: str
    titles: list[int]  # The lines above the table.
    first: Record  # The header, or else the first row.
    has_header: bool
    width: int


def find_layout(path: Path, encoding: str | None, header: bool | None, expected: Expected) -> Layout:
    samples = {separator: _sample(path, encoding, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: _regularity(samples[separator]))
    if not _regularity(samples[separator]):
        separator = ";"  # One column, where a comma can only be part of a cell.
    records = samples[separator] or list(
        islice(split_records(read_lines(path, encoding), separator, path), 1)
    )
    if not records:
        raise ValueError(f"{path} is empty")
    if (widest := max(record.reach for record in records)) > MAX_COLUMNS:
        raise ValueError(f"{path} has {widest:,} columns, over the limit of {MAX_COLUMNS:,}")

    start = _first_of_table(records, expected)
    first, body = records[start], records[start + 1 :]
    if header is None:
        header = _is_header(first, body, expected)
    # Cells past the last one that is ever filled come from a trailing separator.
    reaches = [record.reach for record in body if len(record.cells) == len(first.cells)]
    width = max(first.reach, *([mode(reaches or [0])] if header else [0, *reaches]))
    return Layout(separator, [record.line for record in records[:start]], first, header, width)


def _sample(path: Path, encoding: str | None, separator: str) -> list[Record]:
    records, cells = [], 0
    try:
        for record in islice(split_records(read_lines(path, encoding), separator, path), _SAMPLE_RECORDS):
            records.append(record)
            if (cells := cells + len(record.cells)) > _SAMPLE_CELLS and len(records) > 10:
                break
    except ValueError as error:
        # Quotes make no sense under the wrong separator. Under the right one, reading the rows reports them.
        if not isinstance(error.__cause__, csv.Error):
            raise
    return records


def _regularity(records: Sequence[Record]) -> int:
    """How many records are split into the commonest number of cells."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(widths.values(), default=0)


def _first_of_table(records: Sequence[Record], expected: Expected) -> int:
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
    if max(named) >= len(expected.names) / 2 and len(expected.names) > 1:
        return named.index(max(named))
    start = next((index for index in range(len(records)) if not is_title(index)), 0)
    if records[start].reach < reach:  # Perhaps a sentence with commas in it, above a full header.
        for index, record in enumerate(records[start : start + 10], start):
            if record.reach >= reach:
                return index if _heads_numbers(record, records[index + 1 :]) else start
    return start


def _named(record: Record, expected: Expected) -> int:
    return len(expected.names.intersection(map(plain_name, record.cells)) - expected.categories)


def _columns(first: Record, body: Sequence[Record]) -> list[tuple[str, list[str]]]:
    """Each cell of `first`, with those below it."""
    return [
        (top, [row.cells[position] for row in body if position < len(row.cells)])
        for position, top in enumerate(first.cells[: first.reach])
    ]


def _above_numbers(first: Record, body: Sequence[Record]) -> list[str]:
    columns = _columns(first, body)
    return [top for top, below in columns if sum(map(is_number, below)) > sum(map(is_word, below))]


def _heads_numbers(first: Record, body: Sequence[Record]) -> bool:
    tops = _above_numbers(first, body)
    return sum(map(is_word, tops)) > sum(map(is_number, tops))


def _is_header(first: Record, body: Sequence[Record], expected: Expected) -> bool:
    named = _named(first, expected)
    if (named and any(map(is_word, first.cells))) or named >= max(len(expected.names) - 1, 2):
        return True
    if _heads_numbers(first, body):
        return True
    if _has_category(first, expected):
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
