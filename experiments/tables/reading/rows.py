"""Which of a file's records are the table's rows."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from .cells import plain, shown
from .header import Expected
from .layout import Layout
from .records import Record, Records

_TOTALS = re.compile(r"(grand |sub)?totals?:?|(sum|summe|gesamt):?")


def find_rows(records: Records, layout: Layout) -> tuple[Records, list[Record]]:
    """The rows, and what else could be counted as one, up to the last of them."""
    lines, is_narrow = records.lines, layout.width == 1
    is_title, is_empty = np.isin(lines, layout.titles), records.reaches == 0
    # With no header to start from, a title that is as wide as a row may be taken for one.
    is_heading = is_title & (records.counts < layout.width)
    top = layout.first.line if layout.has_header else lines[is_heading].max(initial=0)
    is_written_gap = is_narrow & (records.counts == 1)  # Programs write a gap as "".
    is_row = (lines > top) & ~is_title & (~is_empty | is_written_gap)
    is_inside = (lines > top) & (lines <= lines[is_row].max(initial=0))
    if is_narrow:  # In a single column, an empty line is a gap.
        is_row |= is_inside & is_empty
    return records[is_row], records[is_inside & ~is_row].one_by_one()


def refuse_misfits(source: str, rows: Records, width: int, is_text: bool) -> None:
    """Each row must have `width` cells, and then only empty ones."""
    is_short = np.maximum(rows.counts, 1) < width
    if not (misfits := is_short | (rows.reaches > width)).any():
        return
    row = misfits.argmax()
    if is_short[row]:
        end, fix = rows.counts[row], "complete or remove the line"
    elif is_text:
        end, fix = rows.counts[row], "put quotes around any cell that holds the separator"
    else:
        end, fix = rows.reaches[row], "remove what stands beside the table, or give its column a name"
    raise ValueError(
        f"{source}, line {rows.lines[row]} ends at column {end}, but the table has {width}; {fix}"
    )


def refuse_totals(place: str, columns: Sequence[pl.Series], expected: Expected) -> None:
    """`place` names the last row."""
    filled = (column for column in columns if isinstance(column[-1], str) and column[-1].strip())
    if (labels := next(filled, None)) is None:
        return
    label = labels[-1]
    is_suspect = _TOTALS.fullmatch(plain(label)) and plain(label) not in expected.categories
    if is_suspect and (labels == label).sum() == 1:
        raise ValueError(
            f"{place}: '{shown(label.strip())}' seems to start a line of totals; "
            "remove it, or move it up if it is a row like the others"
        )
