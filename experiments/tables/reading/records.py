"""A file's records, each with its line number, and their cells. `polars` does the parsing."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..threads import map_in_threads
from .quoting import quoted, standard_records, without_padding

_CELLS_AT_ONCE = 2**21


class Record(NamedTuple):
    line: int
    cells: list[str]  # A blank line has none.

    @property
    def reach(self) -> int:
        """How many cells there are, without the empty ones at the end."""
        return next((end for end in range(len(self.cells), 0, -1) if self.cells[end - 1].strip()), 0)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Records:
    """Many records, measured but not yet parsed: the parser tells neither a row's line nor its length."""

    texts: pl.Series  # With standard quotes.
    separator: str
    lines: NDArray[np.intp]
    counts: NDArray[np.intp]  # Of cells.
    reaches: NDArray[np.intp]  # As in `Record`.
    open_quote: int | None = None  # The line where they stop early, because a quote is left open.

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: NDArray[np.bool_]) -> Records:
        texts = self.texts.filter(rows)
        return Records(texts, self.separator, self.lines[rows], self.counts[rows], self.reaches[rows])

    def columns(self, width: int) -> list[pl.Series]:
        """The first `width` cells of each record."""
        step = _CELLS_AT_ONCE // width
        parts = (self.texts[start : start + step] for start in range(0, len(self), step))
        return pl.concat(
            map_in_threads(lambda part: self._parse(part, width), parts, len(self))
        ).get_columns()

    def one_by_one(self) -> list[Record]:
        if not len(self):
            return []
        rows = self._parse(self.texts, max(self.reaches.max(), 1)).rows()
        return [
            Record(line, [*cells[:count], *[""] * (count - len(cells))])
            for line, count, cells in zip(self.lines.tolist(), self.counts.tolist(), rows, strict=True)
        ]

    def _parse(self, texts: pl.Series, width: int) -> pl.DataFrame:
        file = io.BytesIO()
        file.write(f"{self.separator.join(map(str, range(width)))}\n".encode())
        texts.to_frame().write_csv(file, include_header=False, quote_style="never")
        return pl.read_csv(
            file.getvalue(),
            separator=self.separator,
            infer_schema=False,
            empty_string_is_null=False,
            truncate_ragged_lines=True,
        )


def split_records(lines: pl.Series, separator: str) -> Records:
    starts, texts, open_quote = standard_records(lines, separator)
    return _measured(without_padding(texts, separator), separator, starts, open_quote)


def from_rows(rows: Sequence[Sequence[str]], first_line: int) -> Records:
    texts = pl.Series([quoted(row, ",") for row in rows], dtype=pl.String)
    return _measured(texts, ",", np.arange(len(rows)) + first_line)


def _measured(
    texts: pl.Series, separator: str, lines: NDArray[np.intp], open_quote: int | None = None
) -> Records:
    def separators(text: pl.Expr) -> pl.Expr:
        unquoted = text.str.replace_all('"[^"]*"', "") if has_quotes else text
        return unquoted.str.count_matches(separator, literal=True).cast(int)

    has_quotes = texts.str.contains('"', literal=True).any()
    text, count = pl.col("text"), pl.col("count")
    empty_end = text.str.extract(rf'(?:(?:^|[{separator}])(?:[\s--[{separator}]]*|"\s*"))*$', 0)
    is_blank = (count == 1) & text.str.contains(r"^\s*$")
    counts, reaches = (
        pl.LazyFrame({"text": texts})
        .with_columns(count=separators(text) + 1)
        .select(
            count=pl.when(is_blank).then(0).otherwise(count),
            reach=pl.when(empty_end == text).then(0).otherwise(count - separators(empty_end)),
        )
        .collect()
    )
    return Records(texts, separator, lines, counts.to_numpy(), reaches.to_numpy(), open_quote)
