"""`tinygrad-hw predict`: a saved model's answer for each row of a table."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from ..tables.matching import is_by_position, read_columns, read_like
from ..tables.model import load_model
from ..tables.predictions import write_predictions
from ..tables.reading.cells import shown
from ..tables.reading.table import Format
from . import table_options as shared
from .table_report import allow_any_script, print_file, print_new_categories


def predict(
    model_file: Annotated[
        Path, Argument(exists=True, dir_okay=False, metavar="MODEL", help="A file that `train` wrote.")
    ],
    file: shared.TableFile,
    out: Annotated[Path, Option(dir_okay=False, help="Where to write.")] = Path("predictions.csv"),
    own_model: shared.OwnModel = None,
    header: shared.Header = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    missing: shared.Missing = None,
) -> None:
    """Write a trained model's prediction for each row of a table."""
    allow_any_script()
    shared.refuse_overwriting(out, model_file, file, shared.source_file(own_model), is_model=False)
    model, origin = load_model(model_file, shared.load_architecture(own_model))
    kinds = model.features.kinds
    table = read_like(origin, file, Format(header, decimal, encoding, tuple(missing or ())), kinds)
    print_file(table, is_by_position(origin, table))
    columns = read_columns(table, kinds)
    print_new_categories(columns, model.features)
    write_predictions(out, model, model.estimates(columns, np.arange(len(table))))
    print(f"Wrote {len(table):,} predictions of '{shown(origin.target)}' to {out}")
