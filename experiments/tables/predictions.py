"""Writing predictions as CSV."""

from __future__ import annotations

import csv
import re
import unicodedata
from pathlib import Path

from tinygrad_hw.io import replacing

from .model import TableModel
from .reading.column import Numbers
from .target import Classes

_FORMULA = re.compile(r"[=@]|[+-](?![\d.,]*\Z)")  # A signed number, or a sign alone, is none.
_OTHER_SEPARATORS = re.compile("[;\t]")


def as_text(cell: str) -> str:
    """An apostrophe tells a spreadsheet that what follows is text."""
    return f"'{cell}" if _FORMULA.match(unicodedata.normalize("NFKC", cell).lstrip()) else cell


def write_predictions(path: Path, model: TableModel, estimates: Numbers) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        if not isinstance(model.target, Classes):
            csv.writer(file, lineterminator="\n").writerows([["prediction"], *zip(estimates.tolist())])
            return
        labels = [as_text(label) for label in model.target.labels]
        # A spreadsheet that splits at semicolons would find a new cell, perhaps a formula, inside a label.
        quote_all = any(map(_OTHER_SEPARATORS.search, labels))
        writer = csv.writer(
            file, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        )
        writer.writerow(["prediction", *(f"probability_{label}" for label in model.target.labels)])
        for chosen, probabilities in zip(model.classes(estimates), estimates, strict=True):
            writer.writerow([labels[chosen], *(f"{share:.9g}" for share in probabilities.tolist())])
