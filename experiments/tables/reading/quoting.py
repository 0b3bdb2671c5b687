"""Quotes as people write them, put into the standard form that `polars` needs.

The standard library's `csv` reads the lines that are in no such form: those with a quote inside a cell, as in
`5" nail`, with both quotes and padding, or with a cell that goes on in the next line.
"""

from __future__ import annotations

import csv
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray


def standard_records(lines: pl.Series, separator: str) -> tuple[NDArray[np.intp], pl.Series, int | None]:
    """The line where each record starts, and its text with standard quotes.

    The third result is the line of the first record whose quote is left open. The records stop before it.
    """
    cell = f'(?:"(?:[^"]|"")*"|[^ "{separator}][^"{separator}]*)?'
    with_quotes = lines.str.contains('"', literal=True).arg_true()
    odd = with_quotes.filter(~lines.gather(with_quotes).str.contains(f"^(?:{cell}[{separator}])*{cell}$"))
    if not len(odd):
        return np.arange(len(lines)) + 1, lines, None

    texts, is_start, open_quote = lines.to_list(), np.ones(len(lines), bool), None
    for start in filter(is_start.__getitem__, odd):
        try:
            cells, end = _read_record(texts, start, separator)
        except csv.Error:
            is_start[start:], open_quote = False, start + 1
            break
        texts[start] = quoted(cells, separator)
        is_start[start + 1 : end] = False
    return np.flatnonzero(is_start) + 1, pl.Series(texts).filter(is_start), open_quote


def without_padding(texts: pl.Series, separator: str) -> pl.Series:
    """Without the spaces before cells. In a standard record with quotes, any such space is inside them."""
    if not texts.str.contains(f"(?:^|[{separator}]) ").any():
        return texts
    stripped = texts.str.replace_all(f"[{separator}] +", separator).str.strip_chars_start(" ")
    return texts.zip_with(texts.str.contains('"', literal=True), stripped)


def quoted(cells: Iterable[str], separator: str) -> str:
    """A record's text with standard quotes."""
    return '"' + f'"{separator}"'.join([cell.replace('"', '""') for cell in cells]) + '"'


def _read_record(lines: list[str], start: int, separator: str) -> tuple[list[str], int]:
    """The cells of the record that starts there, and where the next one starts."""

    def read(strict: bool) -> tuple[list[str], int]:
        rest = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)
        return next(reader), start + reader.line_num

    cells, end = read(strict=False)
    # Strict parsing refuses a space after a closing quote, so it is kept for where an open quote may have
    # swallowed rows.
    return read(strict=True) if end > start + 1 else (cells, end)
