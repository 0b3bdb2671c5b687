"""`tinygrad-hw predict`: a saved model's answer for each row of a table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from ..tables.matching import is_by_position, read_columns, read_like
from ..tables.model import load_model
from ..tables.predictions import is_formula, write_predictions
from ..tables.problem import position_of
from ..tables.reading.cells import shown
from ..tables.reading.table import Format
from . import table_options as shared
from . import table_report as report


def predict(
    model_file: Annotated[
        Path, Argument(exists=True, dir_okay=False, metavar="MODEL", help="A file that `train` wrote.")
    ],
    file: shared.TableFile,
    out: Annotated[Path, Option(dir_okay=False, help="Where to write.")] = Path("predictions.csv"),
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Copy it in front of the predictions, such as an id; repeatable."),
    ] = None,
    own_model: shared.OwnModel = None,
    header: shared.Header = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    missing: shared.Missing = None,
    date_order: shared.DateOrder = None,
    sheet: shared.Sheet = None,
) -> None:
    """Write a trained model's prediction for each row of a table."""
    shared.refuse_overwriting(out, model_file, file, shared.source_file(own_model), is_model=False)
    model, origin = load_model(model_file, shared.load_architecture(own_model))
    kinds = model.features.kinds
    format = Format(header, decimal, encoding, tuple(missing or ()), date_order, sheet)
    table = read_like(origin, file, format, kinds)
    report.print_file(table, is_by_position(origin, table))
    positions = [position_of(table, name, "--keep") for name in keep or ()]
    kept = {position: list(table.column(position)) for position in positions}
    columns = read_columns(table, kinds)
    report.print_unmatched_codes(table, format.missing)
    report.print_empty_rows(table)
    report.print_gap_codes(columns)
    report.print_new_categories(columns, model.features)
    report.print_far_dates(columns, model.features)
    write_predictions(out, model, model.estimates(columns, np.arange(len(table))), table, kept)
    print(f"Wrote {len(table):,} predictions of '{shown(origin.target)}' to {out}")
    for position, cells in kept.items():
        _print_formulas(table.names[position], cells)


def _print_formulas(name: str, cells: Sequence[str]) -> None:
    """These are the only kept cells that differ from the input's, so a join would miss them."""
    if formulas := list(filter(is_formula, cells)):
        print(
            f"Column '{shown(name)}': an apostrophe stands before {len(formulas):,} of the cells, such as "
            f"'{shown(formulas[0])}', which a spreadsheet would run as a formula"
        )
