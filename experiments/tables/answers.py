"""Reading the column to predict: which task it sets, its classes, and each row's answer."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .features import Rows
from .limits import LEAST_ROWS, MAX_CLASSES
from .reading.categories import Categories
from .reading.cells import shown
from .reading.column import TextColumn
from .reading.kinds import read_values
from .target import Classes, key_number

Task = Literal["classification", "regression"]

_MOST_NUMBERED_CLASSES = 20
_MOST_CLASSES_IN_DOUBT = 100  # More different numbers than this are a quantity, however they are written.


def read_answers(column: TextColumn, classes: Classes | None) -> tuple[NDArray[Any], Rows]:
    """A target whose kind is settled, and the rows that have one."""
    if classes is None:
        values = column.numbers()
        return values, np.flatnonzero(~np.isnan(values))
    categories = column.categories(classes.keys)
    y = categories.positions_in(classes.keys)
    if (unknown := categories.present & (y < 0)).any():
        known = shown(", ".join(classes.labels), 100)
        raise column.fault(
            int(unknown.argmax()), f"is none of the training file's classes ({known}); mend it"
        )
    return y, np.flatnonzero(y >= 0)


def read_target(
    column: TextColumn, task: Task | None, where: str, is_categorical: bool
) -> tuple[Classes | None, str, NDArray[Any], Rows]:
    task, reason = (task, "as asked") if task else _choose_task(column)
    classes = _classes(_labels(column, is_categorical), where) if task == "classification" else None
    y, rows = read_answers(column, classes)
    if len(rows) < LEAST_ROWS:
        raise ValueError(
            f"{where} has a value in {len(rows)} rows, and training needs {LEAST_ROWS}; "
            "add rows, or choose another --target"
        )
    if not np.ptp(y[rows]):
        raise ValueError(f"{where} is the same in every row; choose another --target")
    return classes, reason, y, rows


def _choose_task(column: TextColumn) -> tuple[Task, str]:
    reading = read_values(column, ", or pass --task classification")
    if not isinstance(values := reading.values, np.ndarray):
        return "classification", f"it {reading.remark or 'holds text'}"
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if len(distinct) <= min(_MOST_CLASSES_IN_DOUBT, len(known) / 3) and column.spellings.twins:
        first, second = column.spellings.twins[0][:2]
        raise column.fault(
            list(column).index(second),
            f"is the same number as '{shown(first.strip())}'; pass --task classification if they are two "
            "classes, or --task regression, or write them alike",
        )
    if len(distinct) == 2:
        return "classification", "it has two values"
    if len(distinct) <= min(_MOST_NUMBERED_CLASSES, len(known) / 3) and (distinct == distinct.round()).all():
        return "classification", f"it holds only {len(distinct)} whole numbers; see --task"
    return "regression", f"it holds {len(distinct):,} different numbers; see --task"


def _labels(column: TextColumn, is_categorical: bool) -> Categories:
    """Among words, NA is a class if it is common and looks like the others, and a gap if neither holds."""
    spellings, has_words = column.spellings, column.parsed[1].any()
    literal = spellings.meant_literally()
    for word in spellings.gap_words if has_words else ():
        signs = spellings.fits_in(word) + spellings.is_common(word)
        if signs == 1 and not is_categorical:
            raise column.fault(
                list(column).index(word),
                "may be a class or a gap; pass the column to --categorical if it is a class, "
                "or the word to --missing",
            )
        if signs:
            literal.add(spellings.keys[word].literal)
    return column.categories(literal)


def _classes(categories: Categories, where: str) -> Classes:
    label_of = {key: label for key, label in zip(categories.keys, categories.spellings, strict=True) if key}
    rows = int(categories.present.sum())
    if len(label_of) > MAX_CLASSES or (rows >= LEAST_ROWS and len(label_of) > rows / 2):
        raise ValueError(
            f"{where} has {len(label_of):,} different values in {rows:,} rows, but classes are limited to "
            f"{MAX_CLASSES:,} and to half of the rows; choose another --target"
        )
    keys = sorted(label_of)
    if not any(math.isnan(key_number(key)) for key in keys):
        keys.sort(key=key_number)
    return Classes(keys, [label_of[key] for key in keys])
