"""Working out from a file's first lines how it is laid out: the separator, the first row and the width."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

from ..limits import MAX_COLUMNS
from .header import Expected, first_of_table, is_header, lowest_heading
from .records import Record, read_lines, split_records

# Commas come last and so lose ties, since they also stand inside numbers and sentences.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}

_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Layout:
    titles: list[int]  # The lines above the table.
    first: Record  # The header, or else the first row.
    has_header: bool
    width: int


def find_separator(path: Path, encoding: str | None) -> tuple[str, list[Record]]:
    """The separator, and the first records as it splits them."""
    samples = {separator: _try_sample(path, encoding, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: _regularity(samples[separator]))
    if not _regularity(samples[separator]):
        separator = ";"  # One column, where a comma can only be part of a cell.
    records = split_records(read_lines(path, encoding), separator, path)
    return separator, samples[separator] or list(sample(records))


def find_layout(source: str, records: Sequence[Record], header: bool | None, expected: Expected) -> Layout:
    if not records:
        raise ValueError(f"{source} is empty")
    if (widest := max(record.reach for record in records)) > MAX_COLUMNS:
        raise ValueError(f"{source} has {widest:,} columns, over the limit of {MAX_COLUMNS:,}")

    start = first_of_table(records, expected)
    first, body = records[start], records[start + 1 :]
    if header is None:
        if not expected.is_from_training and (lower := lowest_heading(records, start)) > start:
            raise ValueError(
                f"{source}: lines {first.line} and {records[lower].line} both look like a header; remove the "
                f"one that is a title or holds units, or pass --header if line {records[lower].line} is a row"
            )
        header = is_header(first, body, expected)
    # Cells past the last one that is ever filled come from a trailing separator.
    reaches = [record.reach for record in body if len(record.cells) == len(first.cells)]
    width = max(first.reach, *([mode(reaches or [0])] if header else [0, *reaches]))
    return Layout([record.line for record in records[:start]], first, header, width)


def sample(records: Iterable[Record]) -> Iterator[Record]:
    """The first records that are not empty."""
    cells = 0
    for count, record in enumerate((record for record in records if not record.is_empty), start=1):
        yield record
        cells += len(record.cells)
        if count == _SAMPLE_RECORDS or (cells > _SAMPLE_CELLS and count > 10):
            return


def _try_sample(path: Path, encoding: str | None, separator: str) -> list[Record]:
    records: list[Record] = []
    try:
        for record in sample(split_records(read_lines(path, encoding), separator, path)):
            records.append(record)
    except ValueError as error:
        # Quotes make no sense under the wrong separator. Under the right one, reading the rows reports them.
        if not isinstance(error.__cause__, csv.Error):
            raise
    return records


def _regularity(records: Sequence[Record]) -> int:
    """How many records are split into the commonest number of cells."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(widths.values(), default=0)
