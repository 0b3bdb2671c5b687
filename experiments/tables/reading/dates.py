"""A column of dates, and what it settles that one cell cannot: day against month, and the century."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .cells import shown
from .distinct import Distinct
from .timestamps import (
    ORDERS,
    Day,
    Order,
    clock_parts,
    counted_moments,
    day_readings,
    split_timestamp,
    take_minutes,
)

if TYPE_CHECKING:
    from .column import TextColumn

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class DateStyle:
    """How a training column writes its dates, so that a cell means later what it meant there."""

    order: Order | None  # None if no cell depends on it.
    middle_year: int | None  # A two-digit year is the one nearest to it. None for times alone.
    zones: list[float]  # In hours east of Greenwich, the commonest first.
    is_duration: bool = False  # Whether 1:10 is a minute and ten seconds, and no time of day.


@dataclass(frozen=True)
class Dates:
    days: NDArray[np.float64]  # By the local clock, counted as `date.toordinal` does. NaN for a gap.
    style: DateStyle
    place: Callable[[int], str]  # Names a row's cell, for a message.


class DateCells:
    """Each cell of a column as a day, an hour and a zone, or else as a gap or a stray."""

    def __init__(self, column: TextColumn) -> None:
        self.column, distinct = column, column.distinct
        self.present = ~column.gaps.missing(distinct, column.mark or ".")[distinct.codes]
        cells, numbers = distinct.cells, np.empty(len(distinct.cells))
        numbers[distinct.codes] = column.parsed[0]
        if not np.isnan(numbers).all():
            moments = counted_moments(numbers)
            cells = moments.zip_with(moments.is_not_null(), cells)
        cells, minutes, seconds = take_minutes(cells)
        on_the_hour = Distinct(cells)
        stamps, rows = list(map(split_timestamp, on_the_hour.cells)), on_the_hour.codes[distinct.codes]
        # Many timestamps share a day, which is then read once.
        texts: dict[str, int] = {}
        self.codes = np.array([texts.setdefault(stamp.day, len(texts)) for stamp in stamps])[rows]
        hours = np.array([stamp.hour for stamp in stamps])[on_the_hour.codes]
        self.hours = (hours + minutes / 60 + seconds / 3600)[distinct.codes]
        self.zones = np.array([stamp.zone for stamp in stamps], np.float64)[rows]
        texts_in_use = set(np.flatnonzero(np.bincount(self.codes[self.present])).tolist())
        self.readings = [day_readings(text) if code in texts_in_use else {} for text, code in texts.items()]
        self.has_day = self._rows([bool(reading) for reading in self.readings])
        self.is_time = self._rows([not text for text in texts])

    @property
    def strays(self) -> NDArray[np.bool_]:
        return np.asarray(self.present & ~(self.has_day if self.has_day.any() else self.is_time))

    @cached_property
    def seconds(self) -> NDArray[np.float64]:
        """Each cell as a duration, m:ss or h:mm:ss. NaN where it is none."""
        if self.column.stored.dtype.is_temporal():
            return self.column.parsed[0]
        distinct = self.column.distinct
        parts = (clock_parts(cell)[::-1] for cell in distinct.cells)
        seconds = np.array([sum(x * 60**i for i, x in enumerate(each)) if each else np.nan for each in parts])
        return np.where(self.present, seconds[distinct.codes], np.nan)

    def dates(self, known: DateStyle | None = None, fix: str = "") -> Dates:
        """`known` is the style that training found. An error for a stray ends with `fix`."""
        if known and known.is_duration:
            return self.durations(fix)
        has_days = self.has_day.any() if known is None else known.middle_year is not None
        what = "a date, in a column of dates" if has_days else "a time of day, in a column of times"
        self._require(self.has_day if has_days else self.is_time, what, fix)
        order = self._order(known, fix * self.column.offers_flags)
        days = [reading.get(order or "dmy") for reading in self.readings]
        zones = Counter(self.zones[self.present & ~np.isnan(self.zones)].tolist())
        style = known or DateStyle(
            order, _middle_year({day.year for day in days if day}), [zone for zone, _ in zones.most_common()]
        )
        ordinals = np.array([_ordinal(day, style.middle_year or 0) if day else 0 for day in days])
        hours = self.hours + self._zone_shifts(style.zones)
        return Dates(
            np.where(self.present, ordinals[self.codes] + hours / 24, np.nan), style, self.column.place
        )

    def durations(self, fix: str = "") -> Dates:
        self._require(~np.isnan(self.seconds), "a duration such as 12:34, in a column of durations", fix)
        return Dates(self.seconds / 86_400, DateStyle(None, None, [], is_duration=True), self.column.place)

    def _require(self, fits: NDArray[np.bool_], what: str, fix: str) -> None:
        if (strays := self.present & ~fits).any():
            flags = f", or pass it to --missing{fix}" if self.column.offers_flags else ""
            raise self.column.fault(int(strays.argmax()), f"is not {what}; mend it{flags}")

    def _order(self, known: DateStyle | None, fix: str) -> Order | None:
        if not (open_cells := list(filter(_depends_on_order, self.readings))):
            return None
        if order := self.column.date_order or (known and known.order):
            source = "as asked" if self.column.date_order else "as the dates in training did"
            self._refuse_misfits(order, f"{source}; mend it, or pass {self._option(set(ORDERS) - {order})}")
            return order
        order, *rivals = _likeliest_orders(open_cells)
        proof = self._rows([order in cell and len(set(cell) - {"ymd"}) < 2 for cell in self.readings])
        example = shown(self.column.cell(int(proof.argmax())))
        self._refuse_misfits(order, f"as '{example}' does; write the column in one order{fix}")
        differs = self._rows([any(cell.get(o) != cell.get(order) for o in rivals) for cell in self.readings])
        if differs.any():
            ways = " or the ".join(ORDER_NAMES[way] for way in (order, *rivals))
            cause = f"may have the {ways}, and no date in the column shows which"
            raise self.column.fault(
                int(differs.argmax()), f"{cause}; pass {self._option([order, *rivals])}{fix}"
            )
        self._refuse_swapped(order, example)
        return None if rivals else order

    def _refuse_misfits(self, order: Order, reason: str) -> None:
        if (misfits := self._rows([bool(cell) and order not in cell for cell in self.readings])).any():
            raise self.column.fault(int(misfits.argmax()), f"cannot have the {ORDER_NAMES[order]}, {reason}")

    def _refuse_swapped(self, order: Order, example: str) -> None:
        """A spreadsheet that expects the other order converts the days up to 12, and leaves the rest text."""
        converted = [bool(cell) and not _depends_on_order(cell) for cell in self.readings]
        is_early = [bool(cell) and cell[order].day <= 12 for cell in self.readings]
        if sum(converted) >= 5 and converted == is_early and len(converted) - sum(converted) >= 5:
            raise self.column.fault(
                int(self._rows(converted).argmax()),
                f"may have had its day and month swapped by a spreadsheet, which left '{example}' and all "
                f"days over 12 as text; import them again, or accept them with {self._option([order])}",
            )

    def _zone_shifts(self, known: Sequence[float]) -> NDArray[np.float64]:
        """The hours that move each time to the clock of the training rows."""
        if not known:
            return np.zeros(len(self.zones))
        is_local = np.isnan(self.zones) | np.isin(self.zones, known) | ~self.present
        if np.ptp(known) > 1:  # They come from many places, and this is one more.
            is_local |= self.zones != 0
        elif known != [0]:  # Daylight saving has begun or ended.
            is_local |= (np.abs(self.zones - known[0]) == 1) & (self.zones != 0)
        if len(known) > 1 and not is_local.all():
            zones = shown(", ".join(f"UTC{zone:+g}" for zone in known))
            cause = f"is in another zone than the times in training ({zones}); give it in local time"
            raise self.column.fault(int(is_local.argmin()), cause)
        return np.where(is_local, 0, known[0] - self.zones)

    def _option(self, orders: Collection[str]) -> str:
        form = "--date-order {}" if self.column.offers_flags else "date_order='{}'"
        return " or ".join(map(form.format, sorted(orders)))

    def _rows(self, by_code: Sequence[bool]) -> NDArray[np.bool_]:
        return np.asarray(np.array(by_code)[self.codes] & self.present)


def _depends_on_order(readings: dict[Order, Day]) -> bool:
    return len({readings.get(order) for order in ORDERS}) > 1


def _likeliest_orders(cells: Sequence[dict[Order, Day]]) -> list[Order]:
    """Those that read the most cells."""
    votes = {order: sum(order in cell for cell in cells) for order in ORDERS}
    # Most dates like 25.04.21 can be read year first. That is in question only if it gives few years.
    year_first = [cell["ymd"] for cell in cells if "ymd" in cell]
    has_few_years = len({day.year for day in year_first}) < len({day.day for day in year_first})
    if not has_few_years and max(votes["dmy"], votes["mdy"]) >= 0.9 * votes["ymd"]:
        del votes["ymd"]
    return [order for order, count in votes.items() if count == max(votes.values())]


def _middle_year(years: Collection[int]) -> int | None:
    """Two-digit years are taken to lie as close together as they can, and to end before 2050."""
    if full := [year for year in years if year >= 100]:
        return int(np.median(full))
    if not years:
        return None
    short = np.array(sorted(years))
    pauses = np.diff(short, append=short[0] + 100)
    last = 1950 + (short[pauses.argmax()] - 50) % 100
    return int(last - (100 - pauses.max()) // 2)


def _ordinal(day: Day, middle_year: int) -> int:
    earliest = int(np.clip(middle_year - 50, 1000, 2000))
    year = day.year if day.year >= 100 else earliest + (day.year - earliest) % 100
    return date(year, day.month, 1).toordinal() + day.day - 1
