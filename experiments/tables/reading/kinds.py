"""Deciding whether a column holds numbers, dates or categories, or nothing to learn from."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .categories import Categories
from .cells import decimal_marks, plain, shown
from .column import Numbers, TextColumn, Values
from .dates import DateCells
from .timestamps import is_date, is_part_of_date

_FEW = 20  # Up to this many different numbers may well be codes.
_MEASUREMENT = re.compile(r"[+-]?\d[\d.,]* ?(°|[^\W\d])[^\s\d]*[23]?")
_DATE_NAME = re.compile(r"(.* )?(?<!to )(date|datetime|timestamp|datum|fecha)|date( .*)?")
_MOMENT_NAME = re.compile(r"(.* )?(time|ts|epoch|at|utc|unix)|(timestamp|epoch|unix) .*")
_DURATION_NAME = re.compile(
    r"\b(duration|dauer|durée|duración|length|elapsed|runtime|run time|lap|laptime|pace|split|wait|waiting"
    r"|spent|taken|played|minutes|mins?|seconds|secs?|mm ss)\b"
)
_VERSION_NAME = re.compile(
    r"(.* )?(version|ver|build|firmware|revision|rev|sdk|os|kernel)( (no|number|name))?"
)
_DOTTED = re.compile(r"\d+(\.\d+)+")
_BARE_DOTTED = re.compile(r"(0|[1-9]\d?)(\.(0|[1-9]\d?)){1,2}")  # With no long year and no leading zero.
_SAMPLE = 20
_ID_NAME = re.compile(r"(id|unnamed)( .*)?|.* (id|no|nr)|key|index|idx|row|rownames|serial")


@dataclass(frozen=True)
class Reading:
    values: Values | None  # None if the column is left out.
    remark: str = ""


def read_values(column: TextColumn, fix: str = "") -> Reading:
    """Numbers or categories. A stray word among numbers is an error, which ends with `fix`."""
    values, words = column.parsed
    if not words.any():
        return Reading(column.numbers())
    numbers, categories = values[~np.isnan(values)], column.categories()
    if _are_strays(categories.codes[words], numbers):
        column.numbers(fix)
    _refuse_near_misses(column, categories, fix)
    if not len(numbers):
        return Reading(categories)
    row = int(words.argmax())
    return Reading(categories, f"mixes numbers with words, such as '{shown(column.cell(row))}'")


def _are_strays(others: NDArray[np.intp], values: NDArray[np.float64] | NDArray[np.intp]) -> bool:
    """Whether the other cells among these values are slips or placeholders, and not categories."""
    is_rare = len(others) <= max(2, len(values) / 20) and len(others) < len(values)
    return is_rare or (len(np.unique(values)) > _FEW and len(np.unique(others)) <= 3)


def _refuse_near_misses(column: TextColumn, categories: Categories, fix: str) -> None:
    """As categories, measurements such as `39.1 mm` would lose their order."""
    words = column.parsed[1]
    keys = [categories.keys[code] for code in np.flatnonzero(np.bincount(categories.codes[words])).tolist()]
    if len(keys) <= _FEW:
        return
    if all(map(_MEASUREMENT.fullmatch, keys)) and len({key.lstrip("+-0123456789., ") for key in keys}) <= 3:
        cause = "is a number with a unit; write the column without units"
    elif all(map(decimal_marks, keys)):
        cause = f"is a number only if the decimal mark is not '{column.mark or '.'}'; write it with that mark"
    elif all(map(is_part_of_date, keys)):
        cause = "is a date that lacks its year or its day; write the year with four digits"
    else:
        return
    raise column.fault(int(words.argmax()), cause + fix * column.offers_flags)


def read_feature(name: str, column: TextColumn, is_alone: bool, finds_dates: bool = True) -> Reading:
    """As `read_values`, but it may find dates, and a column that only tells the rows apart is left out."""
    fix, remark = ", or pass the column to --categorical or --ignore", ""
    may_hold_dates = finds_dates and _may_hold_dates(name, column)
    if may_hold_dates and _are_versions(name, column):
        return Reading(column.categories(), "taken for version numbers (--date reads them as dates)")
    if may_hold_dates:
        cells = column.date_cells
        is_evident = column.parsed[1].any() or _DATE_NAME.fullmatch(_words(name))
        strays, dates = cells.strays, cells.present & ~cells.strays
        moments = cells.codes + cells.hours / 25
        if not strays.any() or (is_evident and _are_strays(cells.codes[strays], moments[dates])):
            return Reading(cells.durations(fix) if _are_durations(name, cells) else cells.dates(fix=fix))
        if is_evident and dates.sum() > strays.sum():
            remark = f"mixes dates with other text, such as '{shown(column.cell(int(strays.argmax())))}'"
    reading = read_values(column, fix)
    values, remark = reading.values, remark or reading.remark
    if isinstance(values, Categories):
        rows = int(values.present.sum())
        if rows >= 10 and len(values.keys) > 0.9 * rows:
            cause = "nearly every row has its own text, as with an id or a name"
            return Reading(None, f"it {remark}, and {cause}" if remark else cause)
    elif isinstance(values, np.ndarray) and not is_alone and _is_id(name, values):
        return Reading(None, "it numbers the rows, like an id (--numeric keeps it)")
    return Reading(values, remark)


def _may_hold_dates(name: str, column: TextColumn) -> bool:
    """A quick look. Numbers must look like 20210304, or have a name that says that they count time."""
    values, words = column.parsed
    numbers, name = values[~np.isnan(values)], _words(name)
    if words.sum() > len(numbers) or (words.any() and _DATE_NAME.fullmatch(name)):
        return any(map(is_date, column.distinct.cells[:_SAMPLE]))
    if not len(numbers) or _ID_NAME.fullmatch(name):
        return False
    middle = np.median(numbers[:1000])
    if _DATE_NAME.fullmatch(name):
        return bool(middle >= 20_000)
    is_compact = any(19e6 < middle / scale < 21e6 for scale in (1, 1e4, 1e6))
    return bool(is_compact or (_MOMENT_NAME.fullmatch(name) and middle > 6e8))


def _are_versions(name: str, column: TextColumn) -> bool:
    """1.4.12 could be a day. But a column of days has many values, leading zeros, or a telling name."""
    if _DATE_NAME.fullmatch(name := _words(name)) or _MOMENT_NAME.fullmatch(name):
        return False
    form = _DOTTED if _VERSION_NAME.fullmatch(name) else _BARE_DOTTED
    if not column.parsed[1].any() or not any(form.fullmatch(cell.strip()) for cell in column.cells[:1000]):
        return False
    cells = {cell.strip() for cell in column.distinct.cells}
    if not all(form.fullmatch(cell) or not is_date(cell) for cell in cells):
        return False
    return form is _DOTTED or len(cells) <= _FEW


def _are_durations(name: str, cells: DateCells) -> bool:
    """Times alone, if the name says so or one is too late for a clock."""
    if cells.has_day.any() or np.isnan(cells.seconds[cells.is_time]).any():
        return False
    return bool(_DURATION_NAME.search(_words(name)) or (cells.hours[cells.is_time] > 24).any())


def _words(name: str) -> str:
    """Gives `passenger id` for PassengerId and passenger_id."""
    return " ".join(re.findall(r"[^\W_]+", plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


def _is_id(name: str, values: Numbers) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < 10 or (values != np.round(values)).any():
        return False
    distinct = len(np.unique(values))
    if _ID_NAME.fullmatch(_words(name)) and distinct > 0.9 * len(values):
        return True
    # A counter, from which a few rows may have been taken out.
    return bool(distinct == len(values) and np.ptp(values) < 1.1 * len(values))
