"""Turning columns into a network's inputs, by what the training rows alone show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .reading.categories import Categories
from .reading.column import Numbers, TextColumn, Values
from .reading.dates import Dates, DateStyle
from .threads import map_in_threads

MAX_CATEGORIES = 100

Rows = NDArray[np.intp]
Kind = Sequence[str] | DateStyle | None  # The keys of categories, the style of dates, or None for numbers.
Kinds = Mapping[str, Kind]

_QUANTILES = 64
_FARTHEST = 1e4  # In standard deviations. It keeps a wild value from overflowing float32.
_CHUNK = 15_000  # Rows that are encoded at once. A power of two would make them collide in the cache.
_YEAR = 365.2425
# In standard deviations. Evenly spread dates end at 1.7, so these lie 1.2 and 8 times their span further on.
_FAR_DATE, _TRENDS_REACH = 6, 30


def kind_of(values: Values) -> Kind:
    if isinstance(values, Categories):
        return values.keys
    return values.style if isinstance(values, Dates) else None


def read_as(kind: Kind, column: TextColumn) -> Values:
    """The column as the kind that it was in training."""
    if isinstance(kind, DateStyle):
        return column.date_cells.dates(kind)
    return column.numbers() if kind is None else column.categories(kind)


def _interpolate(x: Numbers, knots: Numbers, heights: Numbers) -> Numbers:
    """The same as `np.interp`, whose binary search takes three times as long as comparing with every knot."""
    x = np.clip(x, knots[0], knots[-1])
    segment = (knots[1:, None] <= x).view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.intp)
    with np.errstate(over="ignore"):
        slopes = np.nan_to_num(np.r_[np.diff(heights) / np.diff(knots), 0])
    return np.asarray(slopes.take(segment) * (x - knots.take(segment)) + heights.take(segment))


@dataclass(frozen=True)
class NumberFeature:
    """Gives its standard score, its rank if it has over two values, and a flag if it had gaps."""

    name: str
    median: float
    mean: float
    deviation: float
    knots: list[float]
    ranks: list[float]  # At each knot. Ranks spread out a skewed column, and no outlier can squash them.
    has_gaps: bool

    @classmethod
    def learn(cls, name: str, values: Numbers) -> NumberFeature | None:
        known = np.sort(values[~np.isnan(values)])
        has_gaps = len(known) < len(values)
        if not len(known) or (known[0] == known[-1] and not has_gaps):
            return None
        knots = np.unique(known[np.linspace(0, len(known) - 1, _QUANTILES).astype(int)])
        knots = knots if len(knots) > 2 else knots[:0]
        ranks = np.linspace(-1.7, 1.7, len(knots))
        deviation = float(known.std()) * bool(known[0] != known[-1]) or 1.0
        median, mean = float(np.median(known)), float(known.mean())
        return cls(name, median, mean, deviation, knots.tolist(), ranks.tolist(), has_gaps)

    @property
    def width(self) -> int:
        return 1 + bool(self.knots) + self.has_gaps

    def encode(self, values: Numbers) -> list[Numbers]:
        gaps = np.isnan(values)
        filled = np.where(gaps, self.median, values)
        inputs = [np.clip((filled - self.mean) / self.deviation, -_FARTHEST, _FARTHEST)]
        if self.knots:
            inputs.append(_interpolate(filled, np.array(self.knots), np.array(self.ranks)))
        return [*inputs, gaps.astype(float)] if self.has_gaps else inputs


@dataclass(frozen=True)
class DateFeature:
    """Gives the trend, a flag for each weekday, and waves for the season and the time of day."""

    style: DateStyle
    trend: NumberFeature
    weekdays: list[int]  # Those in training, from Sunday as 0.
    has_seasons: bool
    has_hours: bool

    @classmethod
    def learn(cls, name: str, dates: Dates, rows: Rows) -> DateFeature | None:
        days = dates.days[rows]
        if not (trend := NumberFeature.learn(name, days)):
            return None
        if dates.style.is_duration:
            return cls(dates.style, trend, [], False, False)
        known = days[~np.isnan(days)]
        # A rank stops rising after the last date, so it is kept only where far dates squash the others.
        if np.ptp(known) <= 20 * np.median(np.abs(known - trend.median)):
            trend = replace(trend, knots=[], ranks=[])
        weekdays = np.unique(known.astype(int) % 7).tolist() if dates.style.middle_year else []
        # In much less than a year, a season could not be told from the trend.
        has_seasons, has_hours = bool(np.ptp(known) > 0.9 * _YEAR), bool(np.ptp(known % 1) > 0)
        return cls(dates.style, trend, weekdays if len(weekdays) > 1 else [], has_seasons, has_hours)

    @property
    def name(self) -> str:
        return self.trend.name

    @property
    def periods(self) -> list[float]:
        """Of the waves, in days."""
        return [_YEAR, _YEAR / 2] * self.has_seasons + [1, 1 / 2, 1 / 3] * self.has_hours

    @property
    def width(self) -> int:
        return self.trend.width + len(self.weekdays) + 2 * len(self.periods)

    def is_far(self, days: Numbers) -> NDArray[np.bool_]:
        """Whether a cell deserves a look, as does a mistyped year, or a time of day past midnight."""
        if self.style.middle_year:
            return self._distance(days) > _FAR_DATE
        return (days > 1) & (not self.style.is_duration)

    def is_beyond_reach(self, days: Numbers) -> NDArray[np.bool_]:
        """Whether a trend that went on to there would be absurd."""
        return self.is_far(days) & (self._distance(days) > _TRENDS_REACH)

    def _distance(self, days: Numbers) -> Numbers:
        return np.asarray(np.abs(days - self.trend.mean) / self.trend.deviation)

    def encode(self, days: Numbers) -> list[Numbers]:
        flags = [np.floor(days) % 7 == weekday for weekday in self.weekdays]
        waves = [
            wave(2 * np.pi * (days / period % 1)) for period in self.periods for wave in (np.sin, np.cos)
        ]
        trend = self.trend.encode(np.where(self.is_beyond_reach(days), self.trend.median, days))
        return [*trend, *map(np.nan_to_num, [*flags, *waves])]


@dataclass(frozen=True)
class CategoryFeature:
    """Gives a flag for each of its commonest categories. A gap is a category, and a new one sets no flag."""

    name: str
    keys: list[str]

    @classmethod
    def learn(cls, name: str, values: Categories, rows: Rows) -> CategoryFeature | None:
        counts = np.bincount(values.codes[rows])
        commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_CATEGORIES)]
        return cls(name, [values.keys[code] for code in sorted(commonest)]) if len(commonest) > 1 else None

    @property
    def width(self) -> int:
        """Its code takes one place, which the network spreads into flags."""
        return 1

    def encode(self, codes: Numbers) -> list[Numbers]:
        return [codes]


Feature = NumberFeature | DateFeature | CategoryFeature


@dataclass(frozen=True)
class Features:
    numbers: list[NumberFeature]
    categories: list[CategoryFeature]
    dates: Sequence[DateFeature] = ()

    @classmethod
    def learn(cls, columns: Mapping[str, Values], rows: Rows) -> Features:
        """A column that is the same in all these rows is left out."""
        rows = np.sort(rows)  # Columns are read faster in order than at random.

        def learn_column(name: str) -> Feature | None:
            if isinstance(values := columns[name], Categories):
                return CategoryFeature.learn(name, values, rows)
            if isinstance(values, Dates):
                return DateFeature.learn(name, values, rows)
            return NumberFeature.learn(name, values[rows])

        features = map_in_threads(learn_column, columns, len(rows))
        return cls(
            [feature for feature in features if isinstance(feature, NumberFeature)],
            [feature for feature in features if isinstance(feature, CategoryFeature)],
            [feature for feature in features if isinstance(feature, DateFeature)],
        )

    @property
    def kinds(self) -> Kinds:
        """Of the columns that are used."""
        numbers = dict.fromkeys(feature.name for feature in self.numbers)
        dates = {feature.name: feature.style for feature in self.dates}
        return {**numbers, **dates, **{feature.name: feature.keys for feature in self.categories}}

    @property
    def number_inputs(self) -> int:
        return sum(feature.width for feature in self.numbers) + sum(feature.width for feature in self.dates)

    @property
    def category_sizes(self) -> Sequence[int]:
        return [len(feature.keys) for feature in self.categories]

    @property
    def inputs(self) -> int:
        return self.number_inputs + sum(self.category_sizes)

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column stands in an encoded row."""
        ends = accumulate(feature.width for feature in self)
        return {
            feature.name: slice(end - feature.width, end) for feature, end in zip(self, ends, strict=True)
        }

    def __iter__(self) -> Iterator[Feature]:
        return chain(self.numbers, self.dates, self.categories)

    def encode(self, columns: Mapping[str, Values], rows: Rows) -> NDArray[np.float32]:
        """The number inputs, then one code for each category column."""
        sources = [_as_array(feature, columns[feature.name]) for feature in self]
        spans = self.spans
        x = np.empty((len(rows), self.number_inputs + len(self.categories)), np.float32)
        order = rows.argsort()  # As in `learn`.

        def encode_chunk(start: int) -> None:
            places = order[start : start + _CHUNK]
            chunk, inputs = rows[places], np.empty((x.shape[1], len(places)), np.float32)
            for feature, source in zip(self, sources, strict=True):
                inputs[spans[feature.name]] = feature.encode(source.take(chunk))
            x[places] = inputs.T

        map_in_threads(encode_chunk, range(0, len(rows), _CHUNK), len(rows))
        return x


def _as_array(feature: Feature, values: Values) -> NDArray[Any]:
    if isinstance(values, Categories):
        assert isinstance(feature, CategoryFeature)
        return values.positions_in(feature.keys)
    return values.days if isinstance(values, Dates) else values
