"""What a cell says of a day, a time of day and a zone. What it leaves open, `dates` settles."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .cells import number, plain

Order = Literal["dmy", "mdy", "ymd"]

ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")

_MONTHS = (
    "january januar jänner janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
# A name may be cut after its third letter, but "jui" could be June or July.
_MONTH_OF = {
    name[:end]: month
    for month, names in enumerate(_MONTHS, start=1)
    for name in names.split()
    for end in range(3, len(name) + 1)
    if name[:end] != "jui"
}
_ZONES = {
    "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11,
    "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
}  # fmt: skip

_CLOCK = re.compile(
    r"""(?:^|(?<=\d)[t_]|(?<=\d{4}):|\ )
    (?P<hour>\d\d?) (?=:\d|\ ?[ap]\.?\ ?m\b) (?::(?P<minute>\d\d))? (?::(?P<second>\d\d(?:[.,]\d+)?))?
    (?:\ ?(?P<half>[ap])\.?\ ?m\b\.?)?
    (?:\ ?(?P<zone>z|utc|(?!sat|oct|okt|sept)[a-z]{1,3}t)\b)?
    (?:\ ?(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?\b)?
    (?:\ ?(?:utc|uhr|[a-z]{1,3}t$|\(.*\)|\[.*\]|[a-z]+/[a-z_/]+))?""",
    re.VERBOSE,
)
_DOTTED_CLOCK = re.compile(r"(?<=\d\d )(\d\d?)\.(\d\d)(?:\.(\d\d))?\b")
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|the|of|at|de)\b"
    r"|^(?:mo|di|mi|do|fr|sa|so|montag|dienstag|mittwoch|donnerstag|freitag|samstag|sonntag)\b"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b|日"
)
_THREE_NUMBERS = re.compile(r"(\d{4}|\d\d?)([./_-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)")
_MONTH_ALONE = re.compile(r"(?:19|20)\d\d[/m-]\d\d?|\d\d?[/-](?:19|20)\d\d")
_QUARTER = re.compile(r"\d{4}[ -]?q[1-4]|q[1-4][ /-]?\d{4}")
_NAMED = re.compile(r"[\w ,./'-]+")
_DURATION = re.compile(r"(\d{1,6}):(?:([0-5]\d):)?([0-5]\d(?:[.,]\d+)?)")
_MINUTES = (
    r"^(?P<head>(?:[^:]*\d[ T])?(?:[01]?[0-9]|2[0-3])):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?(?P<tail>[ A-Z+-].*)?$"
)

_SPREADSHEET_EPOCH = -25_569 * 86_400  # 30 December 1899, in Unix time.


class Day(NamedTuple):
    year: int  # Under 100 if the century is not written.
    month: int
    day: int


class Timestamp(NamedTuple):
    day: str  # For `day_readings`. It is empty for a time alone.
    hour: float = 0.0
    zone: float | None = None  # In hours east of Greenwich.


def take_minutes(cells: pl.Series) -> tuple[pl.Series, NDArray[np.float64], NDArray[np.float64]]:
    """The cells with their clocks set back to the full hour, and the minutes and seconds that were taken.

    A million timestamps have only thousands of different hours, which are then quick to read.
    """
    head, minute, second, tail = cells.str.extract_groups(_MINUTES).struct.unnest().get_columns()
    on_the_hour = (head + ":00" + tail.fill_null("")).zip_with(head.is_not_null(), cells)
    return on_the_hour, minute.cast(float).fill_null(0).to_numpy(), second.cast(float).fill_null(0).to_numpy()


def counted_moments(values: NDArray[np.float64]) -> pl.Series:
    """Each number that stands for a moment as a timestamp, or else null. The usual ways do not overlap."""
    is_spreadsheets = (values >= 10_000) & (values < 80_000)
    seconds = np.where(
        is_spreadsheets, np.round(values.clip(0, 80_000) * 86_400) + _SPREADSHEET_EPOCH, np.nan
    )
    is_unix = np.zeros(len(values), bool)
    for per_second in (1, 1e3, 1e6, 1e9):
        fits = (values / per_second >= 1e8) & (values / per_second < 5e9)
        seconds[fits], is_unix[fits] = values[fits] / per_second, True
    microseconds = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64)
    moments = microseconds.cast(pl.Datetime("us")).dt.to_string() + pl.Series(["", "Z"]).gather(
        is_unix.astype(int)
    )
    # Digits such as 202103041230 come first, though they could also count milliseconds.
    digits = (
        pl.Series(np.where(values == np.floor(values), values, np.nan)).cast(pl.Int64, strict=False).cast(str)
    )
    is_compact = digits.str.contains(r"^(?:19|20)\d{6}(?:\d{4}|\d{6})?$").fill_null(False)
    compact = digits.str.pad_end(14, "0").zip_with(is_compact, digits.clear(1))
    dated = compact.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    return dated.dt.to_string().zip_with(is_compact, moments)


def split_timestamp(cell: str) -> Timestamp:
    """Takes the time of day and the zone out of a cell. The rest may or may not be a day."""
    text = plain(cell)
    if ":" not in text and number(text, ".") is not None:  # Those that are moments have been written out.
        return Timestamp(text)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.upper())
        offset = moment.utcoffset()
        hour = _hours(moment.hour, moment.minute, moment.second + moment.microsecond / 1e6)
        return Timestamp(
            moment.date().isoformat(), hour, None if offset is None else offset / timedelta(hours=1)
        )
    if ":" not in text:
        text = _DOTTED_CLOCK.sub(lambda found: ":".join(filter(None, found.groups())), text)
    if (parts := clock_parts(text)) and parts[0] >= 24:  # A duration, or a timetable's hour after midnight.
        return Timestamp("", sum(part / 60**i for i, part in enumerate(parts)))
    if not (clock := _CLOCK.search(text)):
        return Timestamp(text)
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    second = float((clock["second"] or "0").replace(",", "."))
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    if _hours(hour, minute, second) > 24 or minute > 59 or second >= 61:
        return Timestamp(text)
    day = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
    return Timestamp(day, _hours(hour, minute, second), _zone(clock))


def clock_parts(cell: str) -> list[float]:
    """The two or three numbers of 25:10 or 1:02:03.5, or none."""
    found = _DURATION.fullmatch(cell.strip())
    return [float(part.replace(",", ".")) for part in found.groups() if part] if found else []


def day_readings(text: str) -> dict[Order, Day]:
    """The day that the text means in each order that can read it. 4 Mar 2021 means the same in all."""
    text = _FILLER.sub("", text).replace("年", "-").replace("月", "-").strip(" ,.-")
    if found := _THREE_NUMBERS.fullmatch(text):
        first, _, second, third = found.groups()
        if len(first) == 4:
            return _in_all_orders(_day(first, second, third))
        days = _day(third, second, first), _day(third, first, second), _day(first, second, third)
        return {order: day for order, day in zip(ORDERS, days, strict=True) if day}
    numbers = re.findall(r"\d+", text)
    if _MONTH_ALONE.fullmatch(text):
        return _in_all_orders(_day(max(numbers, key=len), min(numbers, key=len), "1"))
    if _QUARTER.fullmatch(text):
        return _in_all_orders(_day(max(numbers, key=len), 3 * int(min(numbers, key=len)) - 2, "1"))
    match _named_month(text), numbers:
        case int(month), [year] if len(year) == 4:
            return _in_all_orders(_day(year, month, "1"))
        case int(month), [first, second]:
            return _in_all_orders(_day(second, month, first) or _day(first, month, second))
    return {}


def is_date(cell: str) -> bool:
    """Whether it is a day or a time of day, and not a plain number."""
    if not plain(cell) or number(cell, ".") is not None:
        return False
    day = split_timestamp(cell).day
    return not day or bool(day_readings(day))


def is_part_of_date(text: str) -> bool:
    """As are 4 Mar and Mar-21, where the number could be the day or the year."""
    return bool(_named_month(text)) and [len(digits) for digits in re.findall(r"\d+", text)] in ([1], [2])


def _hours(hour: int, minute: int, second: float) -> float:
    return hour + minute / 60 + second / 3600


def _zone(clock: re.Match[str]) -> float | None:
    if not clock["sign"]:
        return _ZONES.get(clock["zone"])
    hours = _hours(int(clock["zone_hour"]), int(clock["zone_minute"] or 0), 0)
    return -hours if clock["sign"] == "-" else hours


def _named_month(text: str) -> int | None:
    words = re.findall(r"[^\W\d_]+", text)
    return _MONTH_OF.get(words[0]) if len(words) == 1 and _NAMED.fullmatch(text) else None


def _day(year: str, month: str | int, day: str) -> Day | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    except ValueError:
        return None
    # The year 0001 is a placeholder for "long ago", and must not pass for 2001.
    return Day(int(year) if len(year) == 2 else max(int(year), 100), int(month), int(day))


def _in_all_orders(day: Day | None) -> dict[Order, Day]:
    return dict.fromkeys(ORDERS, day) if day else {}
