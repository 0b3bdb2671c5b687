"""Reading a file into named columns of text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..limits import MAX_BYTES, MAX_CELLS, MAX_LINES
from .cells import plain, plain_name, shown
from .column import TextColumn, pack, proven_marks, unpack
from .gaps import DeclaredGaps
from .header import Expected
from .layout import Layout, find_layout, find_separator, sample
from .records import Record, read_lines, split_records
from .timestamps import Order
from .workbook import is_workbook, read_sheet

_BLOCK_ROWS = 512
_TOTALS = re.compile(r"(grand |sub)?totals?:?|(sum|summe|gesamt):?")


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
    separator: str | None  # None for a workbook.
    format: Format
    layout: Layout
    names: list[str]
    lines: NDArray[np.int64]  # Where each row starts.
    blocks: list[list[str]]  # For each column, its packed cells.
    doubts_points: bool  # Whether 1.234 may well mean over a thousand.
    skipped: list[Record]  # What lies between the rows, and is none.
    uncomputed: dict[int, int]  # For a column with formulas that have no result, the first one's line.

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> int | None:
        """The position of the column with this very name, or else with another spelling of it."""
        found = self._positions.get(plain_name(name), [])
        exact = [position for position in found if self.names[position] == name]
        if len(found := exact or found) > 1:
            raise ValueError(
                f"{self.source}, line {self.layout.first.line}: columns {found[0] + 1} and {found[1] + 1} "
                f"are both named '{shown(name)}'; rename one"
            )
        return found[0] if found else None

    def column(self, position: int) -> TextColumn:
        source, name, lines = self.source, self.names[position], self.lines
        if position in self.uncomputed:
            raise ValueError(
                f"{source}, line {self.uncomputed[position]}, column '{shown(name)}': this formula was saved "
                "without its result; open the workbook in a spreadsheet program and save it, or write values"
            )
        return TextColumn(
            self.blocks[position],
            place=lambda row: f"{source}, line {lines[row]}, column '{shown(name)}'",
            gaps=self.gaps,
            date_order=self.format.date_order,
            decimal=self.format.decimal,
            marks_nearby=self.decimal_marks,
            doubtful=",." if self.doubts_points else ",",
        )

    @cached_property
    def gaps(self) -> DeclaredGaps:
        return DeclaredGaps(self.format.missing, self.format.missing_as_written)

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        """Those that some cell proves. A workbook's stored numbers prove nothing of those typed as text."""
        if self.separator is None:
            return frozenset()
        if not (self.doubts_points or any("," in block for blocks in self.blocks for block in blocks)):
            return frozenset(".")
        return frozenset(mark for blocks in self.blocks for mark in proven_marks(blocks))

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
    records: Iterable[Record]
    formulas: list[tuple[int, int]] = []
    if is_workbook(path):
        sheet, records, formulas = read_sheet(path, format.sheet, format.decimal or ".", expected)
        source, separator = f"{path}, sheet '{shown(sheet)}'", None
        layout = find_layout(source, list(sample(records)), format.header, expected)
    else:
        source, (separator, first_records) = str(path), find_separator(path, format.encoding)
        layout = find_layout(source, first_records, format.header, expected)
        _check_length(path, format.encoding, layout)
        records = split_records(read_lines(path, format.encoding), separator, path)

    lines: list[int] = []
    skipped: list[Record] = []
    blocks: list[list[str]] = [[] for _ in range(layout.width)]
    rows = _checked(_rows(records, layout, skipped), layout.width, source, separator)
    while batch := list(islice(rows, _BLOCK_ROWS)):
        lines += [row.line for row in batch]
        last = batch[-1]
        for column, cells in zip(blocks, zip(*(row.cells for row in batch), strict=False), strict=False):
            column.append(pack(cells))
    if not lines:
        raise ValueError(f"{source} has a header on line {layout.first.line}, but no rows below it")
    if not last.is_empty:
        _refuse_totals(source, last, blocks, expected)
    titles = layout.first.cells if layout.has_header else [""] * layout.width
    names = [title.strip() or unnamed(position) for position, title in enumerate(titles[: layout.width])]
    has_semicolons = separator == ";" and layout.width > 1
    doubts_points = not separator or has_semicolons or (expected.decimal_commas and separator != ",")
    uncomputed = {position: line for line, position in reversed(formulas) if lines[0] <= line <= lines[-1]}
    return Table(
        source, separator, format, layout, names, np.array(lines), blocks, doubts_points, skipped, uncomputed
    )


def _check_length(path: Path, encoding: str | None, layout: Layout) -> None:
    most = min(MAX_LINES, MAX_CELLS // layout.width)
    if next(islice(read_lines(path, encoding), layout.first.line + most, None), None) is not None:
        raise ValueError(
            f"{path} has over {most:,} lines, the limit for {layout.width:,} columns; use a part of it"
        )


def _rows(records: Iterable[Record], layout: Layout, skipped: list[Record]) -> Iterator[Record]:
    """The rows. What else could be counted as one, up to the last of them, is added to `skipped`."""
    first, is_narrow = layout.first.line, layout.width == 1
    waiting: list[Record] = []
    for record in records:
        if layout.has_header and record.line <= first:
            continue
        if record.line in layout.titles:
            # With no header to start from, a title that is as wide as a row may be taken for one.
            waiting = [*waiting, record] if len(record.cells) >= layout.width else []
        elif record.is_empty and not (is_narrow and len(record.cells) == 1):  # Programs write a gap as "".
            waiting.append(record)
        else:
            for other in waiting:
                if is_narrow and other.is_empty:  # In a single column, an empty line is a gap.
                    yield Record(other.line, [""])
                else:
                    skipped.append(other)
            waiting.clear()
            yield record


def _checked(rows: Iterable[Record], width: int, source: str, separator: str | None) -> Iterator[Record]:
    for row in rows:
        if (count := len(row.cells)) < width or (count > width and row.reach > width):
            if count < width:
                fix = "complete or remove the line"
            elif separator:
                fix = "put quotes around any cell that holds the separator"
            else:
                count, fix = row.reach, "remove what stands beside the table, or give its column a name"
            raise ValueError(
                f"{source}, line {row.line} ends at column {count}, but the table has {width}; {fix}"
            )
        yield row


def _refuse_totals(source: str, last: Record, blocks: list[list[str]], expected: Expected) -> None:
    position, label = next((i, cell) for i, cell in enumerate(last.cells) if cell.strip())
    is_suspect = _TOTALS.fullmatch(plain(label)) and plain(label) not in expected.categories
    if is_suspect and sum(cell == label for cell in unpack(blocks[position])) == 1:
        raise ValueError(
            f"{source}, line {last.line}: '{shown(label.strip())}' seems to start a line of totals; "
            "remove it, or move it up if it is a row like the others"
        )
