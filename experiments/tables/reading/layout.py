"""Working out from a file's first lines how it is laid out: the separator, the first row and the width."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import mode

import numpy as np
import polars as pl

from ..limits import MAX_COLUMNS
from .header import Expected, first_of_table, is_header, lowest_heading
from .records import Record, Records, split_records

# Commas come last and so lose ties, since they also stand inside numbers and sentences.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}

_SAMPLE_LINES = 5_000
_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Layout:
    titles: list[int]  # The lines above the table.
    first: Record  # The header, or else the first row.
    has_header: bool
    width: int


def first_records(lines: pl.Series) -> Records:
    """As they are split by the separator that fits them best."""
    # Quotes make no sense under the wrong separator, so its records stop early.
    splits = {separator: split_records(lines[:_SAMPLE_LINES], separator) for separator in SEPARATORS}
    best = max(splits.values(), key=_regularity)
    return best if _regularity(best) else splits[";"]  # One column, where a comma can only be part of a cell.


def find_layout(source: str, first_records: Records, header: bool | None, expected: Expected) -> Layout:
    if not len(sample := _sample(first_records)):
        raise ValueError(f"{source} is empty")
    if (widest := sample.reaches.max()) > MAX_COLUMNS:
        raise ValueError(f"{source} has {widest:,} columns, over the limit of {MAX_COLUMNS:,}")

    records = sample.one_by_one()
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


def _sample(records: Records) -> Records:
    """The first records that are not empty. Of wide ones, fewer will do."""
    rows = np.flatnonzero(records.reaches)[:_SAMPLE_RECORDS]
    enough = int(np.searchsorted(records.counts[rows].cumsum(), _SAMPLE_CELLS, "right"))
    return records[np.isin(np.arange(len(records)), rows[: max(enough, 10) + 1])]


def _regularity(records: Records) -> int:
    """How many of the first records are split into the commonest number of cells."""
    return int(np.bincount(_sample(records).counts)[2:].max(initial=0))
