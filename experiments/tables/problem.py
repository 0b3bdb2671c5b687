"""What a training file asks for: which column to predict, how, and from which others."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .cells import plain_name, shown
from .features import Rows
from .kinds import Reading, read_feature, read_values
from .limits import MAX_CLASSES
from .table import Table
from .target import Classes
from .text import Categories, TextColumn, Values

Task = Literal["classification", "regression"]

LEAST_ROWS = 10

_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Choices:
    """What the user says of the columns, each by its name or its number."""

    target: str | None = None
    task: Task | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()


@dataclass(frozen=True)
class Problem:
    target: str
    classes: Classes | None  # None for regression.
    reason: str  # Why it is that task.
    y: NDArray[Any]
    rows: Rows  # Those with a target.
    readings: dict[str, Reading]

    @property
    def columns(self) -> dict[str, Values]:
        return {name: read.values for name, read in self.readings.items() if read.values is not None}


def pose_problem(table: Table, choices: Choices) -> Problem:
    for name in table.names:
        table.find(name)  # Refuses a name that two columns share.
    if len(table.names) < 2:
        raise ValueError(
            f"{table.path} has one column, but needs a target and one more, "
            "with commas, semicolons or tabs between them"
        )
    target = len(table.names) - 1 if choices.target is None else _position(table, choices.target, "--target")
    ignored, categorical, numeric = (
        {_position(table, name, f"--{flag}") for name in getattr(choices, flag)}
        for flag in ("ignore", "categorical", "numeric")
    )
    where = f"{table.path}, column '{shown(table.names[target])}'"
    if target in ignored:
        raise ValueError(f"{where} is the target, but --ignore names it; choose another --target")
    task = choices.task or (
        "classification" if target in categorical else "regression" if target in numeric else None
    )
    classes, reason, y, rows = _read_target(table.column(target), task, where)

    def read(position: int) -> Reading:
        column = table.column(position)
        if position in ignored:
            return Reading(None, "named by --ignore")
        if position in categorical:
            return Reading(column.categories())
        if position in numeric:
            return Reading(column.numbers())
        return read_feature(table.names[position], column, is_alone=len(table.names) == 2)

    readings = {name: read(position) for position, name in enumerate(table.names) if position != target}
    if all(reading.values is None for reading in readings.values()):
        name, reading = next(iter(readings.items()))
        raise ValueError(
            f"{table.path} has no column to learn from; '{shown(name)}' is left out: {reading.remark}"
        )
    return Problem(table.names[target], classes, reason, y, rows, readings)


def read_answers(column: TextColumn, classes: Classes | None) -> tuple[NDArray[Any], Rows]:
    """A target whose kind is settled, and the rows that have one."""
    if classes is None:
        values = column.numbers()
        return values, np.flatnonzero(~np.isnan(values))
    categories = column.categories()
    y = categories.positions_in(classes.keys)
    if (unknown := categories.present & (y < 0)).any():
        known = shown(", ".join(classes.labels), 100)
        raise column.fault(
            int(unknown.argmax()), f"is none of the training file's classes ({known}); mend it"
        )
    return y, np.flatnonzero(y >= 0)


def _position(table: Table, name: str, flag: str) -> int:
    if (position := table.find(name)) is not None:
        return position
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    close = difflib.get_close_matches(plain_name(name), table.names, 1)
    hint = f"did you mean '{shown(close[0])}'?" if close else f"it has {shown(', '.join(table.names), 300)}"
    raise ValueError(f"{flag}: {table.path} has no column '{shown(name)}'; {hint}")


def _read_target(
    column: TextColumn, task: Task | None, where: str
) -> tuple[Classes | None, str, NDArray[Any], Rows]:
    task, reason = (task, "as asked") if task else _choose_task(column)
    classes = _classes(column.categories(), where) if task == "classification" else None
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
    if (values := reading.values) is None or isinstance(values, Categories):
        return "classification", f"it {reading.remark or 'holds text'}"
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if len(distinct) == 2:
        return "classification", "it has two values"
    if len(distinct) <= min(_MOST_NUMBERED_CLASSES, len(known) / 3) and (distinct == distinct.round()).all():
        return "classification", f"it holds only {len(distinct)} whole numbers; see --task"
    return "regression", f"it holds {len(distinct):,} different numbers; see --task"


def _classes(categories: Categories, where: str) -> Classes:
    label_of = {key: label for key, label in zip(categories.keys, categories.spellings, strict=True) if key}
    rows = int(categories.present.sum())
    if len(label_of) > MAX_CLASSES or (rows >= LEAST_ROWS and len(label_of) > rows / 2):
        raise ValueError(
            f"{where} has {len(label_of):,} different values in {rows:,} rows, but classes are limited to "
            f"{MAX_CLASSES:,} and to half of the rows; choose another --target"
        )
    keys = sorted(label_of)
    if all(_is_float(key) for key in keys):
        keys.sort(key=float)
    return Classes(keys, [label_of[key] for key in keys])


def _is_float(key: str) -> bool:
    return key.removeprefix("-").replace(".", "", 1).isdecimal()
