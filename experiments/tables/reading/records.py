"""Splitting a file into records, each with its line number. The standard library's `csv` does the parsing."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..limits import MAX_LINE_LENGTH

_UNDECODED = re.compile("[\udc80-\udcff]")


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """How many cells there are, without the empty ones at the end."""
        return next((end for end in range(len(self.cells), 0, -1) if self.cells[end - 1].strip()), 0)

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    with path.open("rb") as raw:
        encoding = encoding or json.detect_encoding(raw.read(4))  # UTF-8, unless a byte-order mark says.
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), start=1):
            if not line.isascii() and (fault := _UNDECODED.search(line)):
                raise ValueError(
                    f"{path}, line {number}, character {fault.end()}: this is not {encoding} text; "
                    "save the table as CSV in UTF-8, or name its encoding, as in --encoding cp1252"
                )
            if len(line) > MAX_LINE_LENGTH:
                raise ValueError(f"{path}, line {number}: over the limit of {MAX_LINE_LENGTH:,} characters")
            yield line.replace("\0", "")  # Fixed-width exports pad with it.


def split_records(lines: Iterable[str], separator: str, path: Path) -> Iterator[Record]:
    """A blank line gives a record with no cells."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line

    start = 1
    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            # Strict parsing refuses a space after a closing quote, so it is kept for where an open quote
            # may have swallowed rows.
            if len(pending) > 1:
                next(csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True))
            yield Record(start, cells if len(cells) > 1 or pending[0].strip() else [])
            start += len(pending)
            pending.clear()
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {start}: a quote is left open, or a cell is too long ({error}); mend that line"
        ) from error
