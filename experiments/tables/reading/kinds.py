"""Deciding whether a column holds numbers or categories, or nothing to learn from."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from .categories import Categories
from .cells import plain, shown
from .column import Numbers, TextColumn, Values

_FEW = 20  # Up to this many different numbers may well be codes.
_MEASUREMENT = re.compile(r"[+-]?\d[\d.,]* ?(°|[^\W\d])[^\s\d]*[23]?")
_ID_NAME = re.compile(r"(id|unnamed)( .*)?|.* (id|no|nr)|key|index|idx|row|rownames|serial")


@dataclass(frozen=True)
class Reading:
    values: Values | None  # None if the column is left out.
    remark: str = ""


def read_values(column: TextColumn, fix: str = "") -> Reading:
    """Numbers or categories. A stray word among numbers is an error, which ends with `fix`."""
    values, words = column.parsed
    numbers, strays = values[~np.isnan(values)], int(words.sum())
    if not strays:
        return Reading(column.numbers())
    categories = column.categories()
    is_rare = strays <= max(2, len(numbers) / 20) and strays < len(numbers)
    is_placeholder = len(np.unique(numbers)) > _FEW and len(np.unique(categories.codes[words])) <= 3
    if is_rare or is_placeholder:
        column.numbers(fix)
    if not len(numbers):
        _refuse_units(column, categories, fix)
        return Reading(categories)
    row = int(words.argmax())
    return Reading(categories, f"mixes numbers with words, such as '{shown(column.cell(row))}'")


def _refuse_units(column: TextColumn, categories: Categories, fix: str) -> None:
    """As categories, measurements such as `39.1 mm` would lose their order."""
    keys = list(filter(None, categories.keys))
    if len(keys) > _FEW and all(map(_MEASUREMENT.fullmatch, keys)):
        units = {key.lstrip("+-0123456789., ") for key in keys}
        if len(units) <= 3:
            cause = "is a number with a unit; write the column without units"
            raise column.fault(int(categories.present.argmax()), cause + fix * column.offers_flags)


def read_feature(name: str, column: TextColumn, is_alone: bool) -> Reading:
    """As `read_values`, but a column that only tells the rows apart is left out."""
    reading = read_values(column, ", or pass the column to --categorical or --ignore")
    if isinstance(values := reading.values, Categories):
        rows = int(values.present.sum())
        if rows >= 10 and len(values.keys) > 0.9 * rows:
            cause = "nearly every row has its own text, as with an id, a name or a date"
            return Reading(None, f"it {reading.remark}, and {cause}" if reading.remark else cause)
    elif values is not None and not is_alone and _is_id(name, values):
        return Reading(None, "it numbers the rows, like an id (--numeric keeps it)")
    return reading


def _is_id(name: str, values: Numbers) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < 10 or (values != np.round(values)).any():
        return False
    distinct = len(np.unique(values))
    words = re.findall(r"[^\W_]+", plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))  # As in PassengerId.
    if _ID_NAME.fullmatch(" ".join(words)) and distinct > 0.9 * len(values):
        return True
    # A counter, from which a few rows may have been taken out.
    return bool(distinct == len(values) and np.ptp(values) < 1.1 * len(values))
