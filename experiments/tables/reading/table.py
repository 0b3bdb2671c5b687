"""Reading a file into named columns of text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..limits import MAX_BYTES, MAX_CELLS, MAX_LINES
from .cells import plain, plain_name, shown
from .column import TextColumn, pack, proven_marks, unpack
from .header import Expected
from .layout import Layout, find_layout
from .records import Record, read_lines, split_records

_BLOCK_ROWS = 512
_TOTALS = re.compile(r"(grand |sub)?totals?:?|(sum|summe|gesamt):?")


@dataclass(frozen=True)
class Format:
    """What the user says of a file. None leaves it to be worked out."""

    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()  # More words for a missing value.


@dataclass(frozen=True)
class Table:
    path: Path
    format: Format
    layout: Layout
    names: list[str]
    lines: NDArray[np.int64]  # Where each row starts.
    blocks: list[list[str]]  # For each column, its packed cells.
    doubts_points: bool  # Whether 1.234 may well mean over a thousand.

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> int | None:
        """The position of the column with this very name, or else with another spelling of it."""
        found = self._positions.get(plain_name(name), [])
        exact = [position for position in found if self.names[position] == name]
        if len(found := exact or found) > 1:
            raise ValueError(
                f"{self.path}, line {self.layout.first.line}: columns {found[0] + 1} and {found[1] + 1} "
                f"are both named '{shown(name)}'; rename one"
            )
        return found[0] if found else None

    def column(self, position: int) -> TextColumn:
        name = self.names[position]
        return TextColumn(
            self.blocks[position],
            place=lambda row: f"{self.path}, line {self.lines[row]}, column '{shown(name)}'",
            declared_gaps=frozenset(map(plain, self.format.missing)),
            decimal=self.format.decimal,
            marks_nearby=self.decimal_marks,
            doubtful=",." if self.doubts_points else ",",
        )

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        """Those that some cell proves."""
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
    layout = find_layout(path, format.encoding, format.header, expected)
    most = min(MAX_LINES, MAX_CELLS // layout.width)
    if next(islice(read_lines(path, format.encoding), layout.first.line + most, None), None) is not None:
        raise ValueError(
            f"{path} has over {most:,} lines, the limit for {layout.width:,} columns; use a part of it"
        )

    lines: list[int] = []
    blocks: list[list[str]] = [[] for _ in range(layout.width)]
    rows = _rows(path, format, layout)
    while batch := list(islice(rows, _BLOCK_ROWS)):
        lines += [row.line for row in batch]
        last = batch[-1]
        for column, cells in zip(blocks, zip(*(row.cells for row in batch), strict=False), strict=False):
            column.append(pack(cells))
    if not lines:
        raise ValueError(f"{path} has a header on line {layout.first.line}, but no rows below it")
    _refuse_totals(path, last, blocks, expected)
    titles = layout.first.cells if layout.has_header else [""] * layout.width
    names = [title.strip() or unnamed(position) for position, title in enumerate(titles[: layout.width])]
    has_semicolons = layout.separator == ";" and layout.width > 1
    doubts_points = has_semicolons or (expected.decimal_commas and layout.separator != ",")
    return Table(path, format, layout, names, np.array(lines), blocks, doubts_points)


def _rows(path: Path, format: Format, layout: Layout) -> Iterator[Record]:
    width, first = layout.width, layout.first.line
    for row in split_records(read_lines(path, format.encoding), layout.separator, path):
        if row.line < first + layout.has_header:
            continue
        if (count := len(row.cells)) < width or (count > width and row.reach > width):
            fix = (
                "complete or remove the line"
                if count < width
                else "put quotes around any cell that holds the separator"
            )
            raise ValueError(
                f"{path}, line {row.line} ends at column {count}, but the table has {width}; {fix}"
            )
        yield row


def _refuse_totals(path: Path, last: Record, blocks: list[list[str]], expected: Expected) -> None:
    position, label = next((i, cell) for i, cell in enumerate(last.cells) if cell.strip())
    is_suspect = _TOTALS.fullmatch(plain(label)) and plain(label) not in expected.categories
    if is_suspect and sum(cell == label for cell in unpack(blocks[position])) == 1:
        raise ValueError(
            f"{path}, line {last.line}: '{shown(label.strip())}' seems to start a line of totals; "
            "remove it, or move it up if it is a row like the others"
        )
