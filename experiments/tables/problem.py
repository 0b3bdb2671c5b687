"""What a training file asks for: which column to predict, how, and from which others."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .answers import Task, read_target
from .features import Rows
from .reading.cells import plain_name, shown
from .reading.column import Numbers, Values
from .reading.kinds import Reading, read_feature
from .reading.table import Table
from .target import Classes, key_number
from .threads import map_in_threads


@dataclass(frozen=True)
class Choices:
    """What the user says of the columns, each by its name or its number."""

    target: str | None = None
    task: Task | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    date: Sequence[str] = ()
    finds_dates: bool = True  # Whether a column that `date` does not name may be read as dates.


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

    @property
    def target_numbers(self) -> Numbers:
        """Each row's target, or NaN if it has none or it is no number."""
        if self.classes is None:
            return self.y
        numbers = np.array([*map(key_number, self.classes.keys), np.nan])  # A row without a class has -1.
        return np.asarray(numbers[self.y])


def pose_problem(table: Table, choices: Choices) -> Problem:
    for name in table.names:
        table.find(name)  # Refuses a name that two columns share.
    if len(table.names) < 2:
        raise ValueError(
            f"{table.source} has one column, but needs a target and one more, "
            "with commas, semicolons or tabs between them"
        )
    target = (
        len(table.names) - 1 if choices.target is None else position_of(table, choices.target, "--target")
    )
    ignored, categorical, numeric, dated = (
        {position_of(table, name, f"--{flag}") for name in getattr(choices, flag)}
        for flag in ("ignore", "categorical", "numeric", "date")
    )
    where = f"{table.source}, column '{shown(table.names[target])}'"
    if target in ignored:
        raise ValueError(f"{where} is the target, but --ignore names it; choose another --target")
    task = choices.task or (
        "classification" if target in categorical else "regression" if target in numeric else None
    )
    classes, reason, y, rows = read_target(table.column(target), task, where, target in categorical)

    def read(position: int) -> Reading:
        if position in ignored:
            return Reading(None, "named by --ignore")
        column = table.column(position)
        if position in categorical:
            return Reading(column.categories())
        if position in numeric:
            return Reading(column.numbers())
        if position in dated:
            return Reading(column.date_cells.dates())
        is_alone = len(table.names) == 2
        return read_feature(table.names[position], column, is_alone, choices.finds_dates)

    others = {name: position for position, name in enumerate(table.names) if position != target}
    readings = dict(zip(others, map_in_threads(read, others.values(), len(table)), strict=True))
    if all(reading.values is None for reading in readings.values()):
        name, reading = next(iter(readings.items()))
        raise ValueError(
            f"{table.source} has no column to learn from; '{shown(name)}' is left out: {reading.remark}"
        )
    return Problem(table.names[target], classes, reason, y, rows, readings)


def position_of(table: Table, name: str, flag: str) -> int:
    """Of the column that a flag gives by name or number."""
    if (position := table.find(name)) is not None:
        return position
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    close = difflib.get_close_matches(plain_name(name), table.names, 1)
    hint = f"did you mean '{shown(close[0])}'?" if close else f"it has {shown(', '.join(table.names), 300)}"
    raise ValueError(f"{flag}: {table.source} has no column '{shown(name)}'; {hint}")
