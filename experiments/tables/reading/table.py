"""Reading a file into named columns of text."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..limits import MAX_BYTES, MAX_CELLS, MAX_LINES
from .cells import plain_name, shown
from .column import TextColumn, as_text, is_text, proven_marks
from .gaps import DeclaredGaps
from .header import Expected
from .layout import Layout, find_layout, first_records
from .parquet import holds_cells, is_parquet, read_parquet
from .records import Record, Records, split_records
from .rows import find_rows, refuse_misfits, refuse_totals
from .text import encoding_of, read_lines
from .timestamps import Order
from .workbook import is_workbook, read_sheet

_HEAD_BLOCKS = 8  # They hold several lines even of the greatest length.


@dataclass(frozen=True)
class Format:
    """What the user says of a file. None leaves it to be worked out."""

    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()  # More words and codes for a missing value.
    date_order: Order | None = None
    sheet: str | None = None
    missing_as_written: tuple[str, ...] = ()  # Codes that cover no other spelling of their value.


@dataclass(frozen=True)
class Table:
    source: str  # The file, and the sheet if it is a workbook.
    separator: str | None  # None unless the file is text.
    format: Format
    layout: Layout
    names: list[str]
    lines: NDArray[np.intp]  # Where each row starts.
    stored: list[pl.Series]  # The cells of each column.
    skipped: list[Record]  # What lies between the rows, and is none.
    doubts_points: bool = False  # Whether 1.234 may well mean over a thousand.
    allows_commas: bool = True  # No cell can hold one in a comma-separated file without quotes.
    is_workbook: bool = False
    unit: str = "line"  # What `lines` count. A Parquet file has only rows.
    faults: dict[int, str] = field(default_factory=dict)  # Why a column cannot be used, by its position.

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def encoding(self) -> str | None:
        """That of a text file, if it was named."""
        return self.format.encoding if self.separator else None

    @property
    def header_place(self) -> str:
        """For a message. A Parquet file's names stand on no line."""
        return f"{self.source}, line {self.layout.first.line}" if self.layout.first.line else self.source

    def find(self, name: str) -> int | None:
        """The position of the column with this very name, or else with another spelling of it."""
        found = self._positions.get(plain_name(name), [])
        exact = [position for position in found if self.names[position] == name]
        if len(found := exact or found) > 1:
            raise ValueError(
                f"{self.header_place}: columns {found[0] + 1} and {found[1] + 1} "
                f"are both named '{shown(name)}'; rename one"
            )
        return found[0] if found else None

    def column(self, position: int) -> TextColumn:
        if position in self.faults:
            raise ValueError(self.faults[position])
        source, name, lines, unit = self.source, self.names[position], self.lines, self.unit
        stored = self.stored[position]
        return TextColumn(
            stored,
            place=lambda row: f"{source}, {unit} {lines[row]}, column '{shown(name)}'",
            gaps=self.gaps,
            date_order=self.format.date_order,
            decimal=self.format.decimal if is_text(stored) else ".",
            marks_nearby=self.decimal_marks,
            doubtful=",." if self.doubts_points else ",",
        )

    @cached_property
    def gaps(self) -> DeclaredGaps:
        return DeclaredGaps(self.format.missing, self.format.missing_as_written)

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        """Those that some cell proves. A workbook's stored numbers prove nothing of those typed as text."""
        if self.is_workbook:
            return frozenset()
        texts = list(filter(is_text, self.stored))
        has_commas = self.allows_commas and any(text.str.contains(",", literal=True).any() for text in texts)
        if not (self.doubts_points or has_commas):
            return frozenset(".")
        return frozenset(mark for cells in texts for mark in proven_marks(cells))

    @property
    def has_decimal_commas(self) -> bool:
        return (self.format.decimal or "".join(self.decimal_marks)) == ","

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(plain_name(name), []).append(position)
        return positions


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def read_table(path: Path, format: Format | None = None, expected: Expected | None = None) -> Table:
    format, expected = format or Format(), expected or Expected()
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, over the limit of {MAX_BYTES:,}; use a part of it")
    if not path.is_file():
        raise ValueError(f"{path} is not a plain file; save the table as one")
    if is_parquet(path):
        table = _read_parquet(path, format)
    elif is_workbook(path):
        table = _read_workbook(path, format, expected)
    else:
        table = _read_text(path, format, expected)
    refuse_totals(f"{table.source}, {table.unit} {table.lines[-1]}", table.stored, expected)
    return table


def _read_text(path: Path, format: Format, expected: Expected) -> Table:
    encoding = encoding_of(path, format.encoding)
    if format.encoding:  # The report names the one that is used.
        format = replace(format, encoding=encoding)
    blocks = read_lines(path, encoding)
    if not (first_blocks := list(islice(blocks, _HEAD_BLOCKS))):
        raise ValueError(f"{path} is empty")
    head = first_records(pl.concat(first_blocks))
    separator = head.separator
    if not head.reaches.any():
        _refuse_open_quote(path, head)
    layout = find_layout(str(path), head, format.header, expected)

    most, lines = min(MAX_LINES, MAX_CELLS // layout.width), pl.Series(dtype=pl.String)
    for block in chain(first_blocks, blocks):
        if len(lines.append(block)) > layout.first.line + most:
            raise ValueError(
                f"{path} has over {most:,} lines, the limit for {layout.width:,} columns; use a part of it"
            )
    records = split_records(lines, separator)
    _refuse_open_quote(path, records)
    has_semicolons = separator == ";" and layout.width > 1
    doubts_points = has_semicolons or (expected.decimal_commas and separator != ",")
    allows_commas = separator != "," or records.texts.str.contains('"', literal=True).any()
    table = _gather(str(path), separator, format, layout, records)
    return replace(table, doubts_points=doubts_points, allows_commas=allows_commas)


def _refuse_open_quote(path: Path, records: Records) -> None:
    if records.open_quote:
        raise ValueError(
            f"{path}, line {records.open_quote}: a quote is left open, or a cell is too long; mend that line"
        )


def _read_workbook(path: Path, format: Format, expected: Expected) -> Table:
    sheet, records, formulas = read_sheet(path, format.sheet, format.decimal or ".", expected)
    source = f"{path}, sheet '{shown(sheet)}'"
    table = _gather(source, None, format, find_layout(source, records, format.header, expected), records)
    faults = {
        position: f"{source}, line {line}, column '{shown(table.names[position])}': this formula was saved "
        "without its result; open the workbook in a spreadsheet program and save it, or write values"
        for line, position in reversed(formulas)
        if table.lines[0] <= line <= table.lines[-1] and 0 <= position < len(table.names)
    }
    return replace(table, doubts_points=True, is_workbook=True, faults=faults)


def _gather(source: str, separator: str | None, format: Format, layout: Layout, records: Records) -> Table:
    rows, skipped = find_rows(records, layout)
    if not len(rows):
        raise ValueError(f"{source} has a header on line {layout.first.line}, but no rows below it")
    refuse_misfits(source, rows, layout.width, is_text=separator is not None)
    return Table(
        source, separator, format, layout, _names(layout), rows.lines, rows.columns(layout.width), skipped
    )


def _read_parquet(path: Path, format: Format) -> Table:
    titles, columns = read_parquet(path)
    layout = Layout([], Record(0, titles), has_header=True, width=len(columns))
    names = _names(layout)
    lines = np.arange(1, len(columns[0]) + 1)
    is_row = _are_filled(columns) | (len(columns) == 1)  # In a single column, an empty row is a gap.
    if not is_row.any():
        raise ValueError(f"{path} has no rows")
    skipped = [
        Record(line, [""] * len(columns)) for line in lines[~is_row & (lines < lines[is_row][-1])].tolist()
    ]
    faults = {
        position: f"{path}, column '{shown(names[position])}' is of type {shown(str(column.dtype))}, "
        "not numbers, dates or text; convert it to such columns, or pass it to --ignore"
        for position, column in enumerate(columns)
        if not holds_cells(column)
    }
    stored = [column.filter(is_row) for column in columns]
    return Table(
        str(path), None, format, layout, names, lines[is_row], stored, skipped, unit="row", faults=faults
    )


def _are_filled(columns: list[pl.Series]) -> NDArray[np.bool_]:
    """Which rows have a cell that is not empty."""
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        cells = column.filter(~filled)
        found = as_text(cells).str.strip_chars() != "" if holds_cells(cells) else cells.is_not_null()
        filled[~filled] = found.to_numpy()
    return filled


def _names(layout: Layout) -> list[str]:
    titles = layout.first.cells if layout.has_header else [""] * layout.width
    return [title.strip() or unnamed(position) for position, title in enumerate(titles[: layout.width])]
