"""What `train` and `predict` say of a file, a run and its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from ..tables.features import MAX_CATEGORIES, DateFeature, Features, Rows
from ..tables.gap_codes import likely_gap_codes
from ..tables.problem import Problem
from ..tables.reading.categories import Categories
from ..tables.reading.cells import shown
from ..tables.reading.column import Values
from ..tables.reading.dates import ORDER_NAMES, Dates
from ..tables.reading.kinds import Reading
from ..tables.reading.layout import SEPARATORS
from ..tables.reading.table import Table

_MOST_LISTED = 12
_MOST_NAMED = 3


def print_file(table: Table, by_position: bool = False) -> None:
    layout = table.layout
    facts = [f"{len(table):,} rows of {len(table.names):,} columns"]
    if table.separator and layout.width > 1:
        facts.append(f"separated by {SEPARATORS[table.separator]}")
    if table.encoding:
        facts.append(f"encoded as {table.encoding} (if not, pass --encoding)")
    if table.has_decimal_commas:
        facts.append("decimal commas")
    if table.unit == "line":
        facts.append(f"header on line {layout.first.line}" if layout.has_header else "no header")
    if table.separator and len(layout.first.cells) > layout.width:
        facts.append("an empty last column left out")
    if by_position:
        facts.append("columns matched by position")
    print(f"Read {table.source}: {', '.join(facts)}")
    if layout.titles:
        print(f"Left out {_lines(table, layout.titles)}: a title above the table")


def print_unmatched_codes(table: Table, codes: Sequence[str]) -> None:
    for code in codes:
        if not table.gaps.has_matched(code):
            print(f"--missing '{shown(code)}' matches no cell in the columns that were read; check it")


def print_empty_rows(table: Table) -> None:
    if lines := [record.line for record in table.skipped]:
        empty = _lines(table, lines)
        print(f"No prediction for {empty}: an empty row stands for each, to keep the rows in step")
    if table.layout.width == 1 and (is_empty := [not cell.strip() for cell in table.column(0)]).count(True):
        print(f"Took {_lines(table, table.lines[is_empty].tolist())} for a missing value: it is empty")


def print_unlabelled(table: Table, rows: Rows) -> None:
    if len(lines := np.delete(table.lines, rows)):
        print(f"Left out {_lines(table, lines.tolist())}: no value for the target")


def print_task(problem: Problem) -> None:
    classes = problem.classes
    task = (
        "regression" if not classes else f"{'binary' if classes.is_binary else 'multi-class'} classification"
    )
    print(f"Task: {task} of '{shown(problem.target)}' ({problem.reason})")
    if classes:
        counts = np.bincount(problem.y[problem.rows])
        listed = [f"{shown(label)} ({count:,})" for label, count in zip(classes.labels, counts, strict=True)]
        print(f"Classes: {some(listed, 30)}")
        return
    known = problem.y[problem.rows]
    print(f"Range: {known.min():.7g} to {known.max():.7g}, median {np.median(known):.7g}")


def print_columns(readings: Mapping[str, Reading], features: Features) -> None:
    used, width = features.kinds, max(len(shown(name)) for name in readings)
    dates = {feature.name: feature for feature in features.dates}
    print()
    for name, reading in readings.items():
        if reading.values is None:
            kind, remarks = "left out", [reading.remark]
        elif name not in used:
            is_empty = not _present(reading.values).any()
            kind, remarks = "left out", ["it is empty" if is_empty else "it is the same in all training rows"]
        elif name in dates:
            kind, remarks = "date", [*_facts(reading.values), *_date_facts(dates[name])]
            if dates[name].style.is_duration:
                kind, remarks = "duration", _facts(reading.values)
        else:
            kind, remarks = "category" if used[name] else "number", [*_facts(reading.values), reading.remark]
        print(f"  {shown(name):{width}}  {kind:8}  {', '.join(filter(None, remarks))}")
    print()


def print_gap_codes(columns: Mapping[str, Values]) -> None:
    places: dict[float, list[str]] = {}
    for name, values in columns.items():
        for code, count in likely_gap_codes(values).items() if isinstance(values, np.ndarray) else ():
            places.setdefault(code, []).append(f"'{shown(name)}' ({count:,} of the rows)")
    for code, found in places.items():
        print(
            f"{code:.15g} stands apart from the other values in {some(found)}. If it means a missing value, "
            f"pass --missing {code:.15g}, which applies to every column"
        )


def print_new_categories(columns: Mapping[str, Values], features: Features) -> None:
    for feature in features.categories:
        values = columns[feature.name]
        assert isinstance(values, Categories)
        if (is_new := values.present & (values.positions_in(feature.keys) < 0)).any():
            new = [f"'{shown(values.spellings[code])}'" for code in np.unique(values.codes[is_new])]
            print(
                f"Column '{shown(feature.name)}': {is_new.sum():,} of the rows have a category that the "
                f"model does not know ({some(new, 3)}), which counts as none"
            )


def print_far_dates(columns: Mapping[str, Values], features: Features) -> None:
    for feature in features.dates:
        values = columns[feature.name]
        assert isinstance(values, Dates)
        rows = np.flatnonzero(feature.is_far(values.days))
        for row in rows[:_MOST_NAMED]:
            day = values.days[row]
            cell = _date(day) if values.style.middle_year else _clock(day)
            effect = ", so it is given no trend" * bool(feature.is_beyond_reach(day))
            print(f"{values.place(row)}: {cell} lies far from the training rows{effect}; check it")
        if len(rows) > _MOST_NAMED:
            print(f"So do {len(rows) - _MOST_NAMED:,} more in column '{shown(feature.name)}'")


def _present(values: Values) -> NDArray[np.bool_]:
    if isinstance(values, Categories):
        return values.present
    return ~np.isnan(values.days if isinstance(values, Dates) else values)


def _facts(values: Values) -> list[str]:
    if isinstance(values, Categories):
        count = sum(map(bool, values.keys))
        cut = f" (the {MAX_CATEGORIES} commonest are used)" if count > MAX_CATEGORIES else ""
        extent = f"{count:,} values{cut}"
    elif isinstance(values, Dates):
        ends = np.nanmin(values.days), np.nanmax(values.days)
        extent = " to ".join(map(_date if values.style.middle_year else _clock, ends))
    else:
        extent = f"{np.nanmin(values):.7g} to {np.nanmax(values):.7g}"
    gaps = int((~_present(values)).sum())
    return [extent, f"{gaps:,} missing" if gaps else ""]


def _date(day: float) -> str:
    return str(date.fromordinal(int(np.clip(day, 1, date.max.toordinal()))))


def _clock(day: float) -> str:
    minutes, seconds = divmod(round(day * 86_400), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _date_facts(feature: DateFeature) -> list[str]:
    parts = {
        "trend": feature.style.middle_year,
        "weekday": feature.weekdays,
        "season": feature.has_seasons,
        "time of day": feature.has_hours,
    }
    order = ORDER_NAMES[feature.style.order] if feature.style.order else ""
    return [order, f"used for {', '.join(part for part, is_used in parts.items() if is_used) or 'its gaps'}"]


def _lines(table: Table, numbers: Sequence[int]) -> str:
    return f"{table.unit}{'s' * (len(numbers) > 1)} {some(list(map(str, numbers)))}"


def some(items: Sequence[str], most: int = _MOST_LISTED) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
