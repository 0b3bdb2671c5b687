"""Writing predictions as CSV."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from tinygrad_hw.io import replacing

from .model import TableModel
from .reading.column import Numbers
from .reading.table import Table
from .target import Classes

_CELLS_AT_ONCE = 2**20
# A signed number, or a sign alone, is no formula.
_FORMULA = re.compile(r"[=@]|[+-](?![\d.,]*(\d[eE][+-]?\d+)?\Z)")
_OTHER_SEPARATORS = re.compile("[;\t\r]")


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run it."""
    return bool(_FORMULA.match(unicodedata.normalize("NFKC", cell).lstrip()))


def as_text(cell: str) -> str:
    """An apostrophe tells a spreadsheet that what follows is text."""
    return f"'{cell}" if is_formula(cell) else cell


def write_predictions(
    path: Path, model: TableModel, estimates: Numbers, table: Table, kept: Mapping[int, Sequence[str]]
) -> None:
    """A row for each of the table's, which starts with its `kept` cells. Those are by column position."""
    labels = model.target.labels if isinstance(model.target, Classes) else []
    names = [table.names[position] for position in kept]
    answers = ["prediction", *(f"probability_{label}" for label in labels)]
    if taken := set(names).intersection(answers):
        raise ValueError(
            f"--keep: the predictions have a column '{min(taken)}' too; rename it in {table.source}"
        )
    copies = [list(map(as_text, cells)) for cells in kept.values()]
    # A spreadsheet that splits at semicolons would find a new cell, perhaps a formula, inside a label.
    quote_all = any(_OTHER_SEPARATORS.search("".join(cells)) for cells in (labels, names, *copies))
    width = len(names) + len(answers)
    # Programs differ in which empty rows they count, so each is answered with one of its own kind.
    empty = ",".join(['""' * (quote_all or width == 1)] * width)
    blanks = pl.Series([empty if record.cells else "" for record in table.skipped], dtype=pl.String)
    next_rows = table.lines.searchsorted([record.line for record in table.skipped])
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        _write(file, _lines([pl.Series([name]) for name in (*map(as_text, names), *answers)], quote_all))
        for start in range(0, len(table), step := _CELLS_AT_ONCE // width):
            part = slice(start, start + step)
            columns = [*(pl.Series(cells[part]) for cells in copies), *_answers(model, estimates[part])]
            rows = _lines(columns, quote_all)
            is_here = next_rows // step == start // step
            order = np.r_[next_rows[is_here] - start, : len(rows)].argsort(kind="stable")
            _write(file, blanks.filter(is_here).append(rows).gather(order))


def _answers(model: TableModel, estimates: Numbers) -> list[pl.Series]:
    if not isinstance(model.target, Classes):
        return [pl.Series(estimates)]
    chosen = pl.Series(map(as_text, model.target.labels)).gather(model.decision(estimates))
    # To nine digits, by way of text: `round_sig_figs` leaves a tail of nines on tiny numbers.
    rounded = pl.from_numpy(estimates, orient="row").write_csv(float_scientific=True, float_precision=8)
    return [chosen, *pl.read_csv(rounded.encode())]


def _lines(columns: Sequence[pl.Series], quote_all: bool) -> pl.Series:
    """Each row as CSV. `write_csv` could put no blank line between them, and would quote every empty cell."""
    cell = pl.all().cast(str)
    quoted = '"' + cell.str.replace_all('"', '""', literal=True) + '"'
    written = quoted if quote_all else pl.when(cell.str.contains('[,"\n]')).then(quoted).otherwise(cell)
    rows = pl.LazyFrame({str(position): cells for position, cells in enumerate(columns)})
    return rows.select(pl.concat_str(written, separator=",")).collect().to_series()


def _write(file: IO[bytes], lines: pl.Series) -> None:
    lines.to_frame().write_csv(file, include_header=False, quote_style="never")
