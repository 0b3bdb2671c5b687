"""Writing predictions as CSV."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from tinygrad_hw.io import replacing

from .model import TableModel
from .reading.column import Numbers
from .reading.table import Table
from .target import Classes

# A signed number, or a sign alone, is no formula.
_FORMULA = re.compile(r"[=@]|[+-](?![\d.,]*(\d[eE][+-]?\d+)?\Z)")
_OTHER_SEPARATORS = re.compile("[;\t\r]")  # Before Python 3.13, `csv` leaves a lone CR unquoted.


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
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        )
        writer.writerow([*map(as_text, names), *answers])
        rows = zip(*copies, *_answers(model, estimates), strict=True)
        writer.writerows(_in_step(rows, table, len(names) + len(answers)))


def _answers(model: TableModel, estimates: Numbers) -> list[Iterator[str]]:
    """The cells of each column. An array's `data` yields plain floats, which are the fastest to format."""
    if not isinstance(model.target, Classes):
        return [map(repr, estimates.data)]
    labels = [as_text(label) for label in model.target.labels]
    chosen = map(labels.__getitem__, model.decision(estimates).tolist())
    return [chosen, *(map("%.9g".__mod__, probabilities.data) for probabilities in estimates.T)]


def _in_step(rows: Iterator[Sequence[str]], table: Table, width: int) -> Iterator[Sequence[str]]:
    """Programs differ in which empty rows they count, so each is answered with one of its own kind."""
    done = 0
    for record in table.skipped:
        before = int(table.lines.searchsorted(record.line))
        yield from islice(rows, before - done)
        yield [""] * width if record.cells else []
        done = before
    yield from rows
