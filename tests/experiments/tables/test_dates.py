import re
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from tinygrad_hw.experiments.tables.estimators import TableRegressor
from tinygrad_hw.experiments.tables.features import DateFeature
from tinygrad_hw.experiments.tables.problem import Choices, pose_problem
from tinygrad_hw.experiments.tables.reading.dates import Dates
from tinygrad_hw.experiments.tables.reading.table import Format, read_table

DAYS = [datetime(2019, 12, 20) + timedelta(days=11 * i) for i in range(60)]
MOMENTS = [day + timedelta(minutes=47 * i % 1440) for i, day in enumerate(DAYS)]


def counted(moments):
    return [m.toordinal() + (m.hour + m.minute / 60 + m.second / 3600) / 24 for m in moments]


def assert_reads(dates, moments):
    np.testing.assert_allclose(dates.days, counted(moments), rtol=0, atol=1e-7)


@pytest.fixture
def read(write):
    def reading(cells, name="when", format=None, **choices):
        rows = [[name, "y"], *([cell, i % 2] for i, cell in enumerate(cells))]
        return pose_problem(read_table(write(rows), format), Choices(**choices)).columns[name]

    return reading


@pytest.fixture
def cells(write):
    return lambda *cells: read_table(write([["x", "y"], *([c, 1] for c in cells)])).column(0).date_cells


@pytest.mark.parametrize(
    "form",
    [
        "{:%Y-%m-%d}", "{:%Y/%m/%d}", "{:%Y%m%d}", "{:%d/%m/%Y}", "{:%m/%d/%Y}", "{:%d-%m-%Y}",
        "{0.month}/{0.day}/{0:%y}", "{0.day}.{0.month}.{0.year}", "{:%d.%m.%y}", "{0.day} {0:%b %Y}",
        "{0:%B} {0.day}, {0.year}", "{:%d-%b-%y}", "{:%d%b%Y}", "{:%Y-%b-%d}", "{:%A, %B %dth, %Y}",
        "{:%a %d/%m/%Y}", "{:%b. %d, %Y}", "{0.year}年{0.month}月{0.day}日", "{:%G-W%V-%u}",
        "{:%Y. %m. %d.}",
    ],
)  # fmt: skip
def test_spellings_of_a_day(read, form):
    assert_reads(read(map(form.format, DAYS)), DAYS)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M:%S+05:30", "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S -0800", "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H.%M.%S", "%d.%m.%Y, %H:%M Uhr", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S CET %Y",
        "%d/%b/%Y:%H:%M:%S +0000", "%B %d, %Y at %I:%M %p EST", "%H:%M %d/%m/%Y", "%H:%M %a %d %b %Y",
        "%I:%M %p %b %d, %Y", "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)",
        "%Y-%m-%dT%H:%M+01:00[Europe/Paris]", "%Y-%m-%d %H:%M America/New_York", "%m/%d/%y, %I:%M%p",
    ],
)  # fmt: skip
def test_spellings_of_a_moment(read, form):
    assert_reads(read(moment.strftime(form) for moment in MOMENTS), MOMENTS)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("4. März 2021", datetime(2021, 3, 4)),
        ("Do., 4. März 2021", datetime(2021, 3, 4)),
        ("1er févr. 2021", datetime(2021, 2, 1)),
        ("4 de marzo de 2021", datetime(2021, 3, 4)),
        ("Sept 3rd 2021 12 a.m.", datetime(2021, 9, 3)),
        ("2021-03-04 24:00", datetime(2021, 3, 5)),
        ("2021-03", datetime(2021, 3, 1)),
        ("March 2021", datetime(2021, 3, 1)),
        ("2021Q3", datetime(2021, 7, 1)),
    ],
)
def test_other_spellings(cells, cell, moment):
    assert_reads(cells(cell).dates(), [moment])


@pytest.mark.parametrize(
    ("start", "unit", "name"),
    [
        (datetime(1899, 12, 30), timedelta(days=1), "OrderDate"),
        (datetime(1970, 1, 1), timedelta(seconds=1), "created_at"),
        (datetime(1970, 1, 1), timedelta(milliseconds=1), "timestamp"),
    ],
)
def test_a_count_of_time_is_a_date_by_its_name_or_on_request(read, start, unit, name):
    counts = [(moment - start) / unit for moment in MOMENTS]
    assert_reads(read(counts, name), MOMENTS)
    assert_reads(read(counts, "x", date=["x"]), MOMENTS)
    assert read(counts, "x").tolist() == read(counts, name, numeric=[name]).tolist() == counts


@pytest.mark.parametrize(
    "values",
    [
        ["1.2.3", "1.4.10", "2.0.1"],
        ["May", "June"],
        ["10-12", "13-15"],
        ["1:1", "2:1"],
        range(20_000_000, 20_000_060),
    ],
)
def test_what_is_no_date(read, values):
    assert not isinstance(read((list(values) * 30)[:60]), Dates)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (
            ["3/4/2021", "5/6/2021"] * 6,
            "line 2, column 'when': '3/4/2021' may have the day first or the month",
        ),
        ([f"{day:%y-%m-%d}" for day in DAYS], "--date-order dmy or --date-order ymd"),
        (
            ["25/3/2021", "26/3/2021", "3/27/2021"] * 4,
            "line 4, column 'when': '3/27/2021' cannot have the day",
        ),
        ([f"{day:%d.%m.%y}" for day in DAYS] + ["31.02.21"], "line 62, column 'when': '31.02.21' cannot"),
        (
            [f"{day:%F}" for day in DAYS] + ["2021-02-30"],
            "line 62, column 'when': '2021-02-30' is not a date",
        ),
        ([f"{day:%F}" for day in DAYS] + ["never"] * 20, "'never' is not a date"),
        ([f"{day:%d-%b}" for day in DAYS], "'20-Dec' is a date that lacks its year"),
        (
            [day.strftime("%d/%m/%Y" if day.day > 12 else "%Y-%d-%m") for day in DAYS],
            "swapped by a spreadsheet",
        ),
    ],
)
def test_dates_in_doubt_are_refused(read, values, named):
    with pytest.raises(ValueError, match=re.escape(named)):
        read(values)


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", (2005, 4, 3)), ("mdy", (2005, 3, 4)), ("ymd", (2003, 4, 5))]
)
def test_the_order_can_be_given(read, order, day):
    assert_reads(read(["03/04/05"] * 12, format=Format(date_order=order)), [datetime(*day)] * 12)


def test_two_digit_years_stay_together(cells):
    born = [datetime(year, 5, 25) for year in range(1935, 2006, 5)]
    dates = cells(*(f"{day:%d/%m/%y}" for day in born)).dates()
    assert_reads(dates, born)
    assert_reads(cells("3/4/41").dates(dates.style), [datetime(1941, 4, 3)])


@pytest.mark.parametrize(
    ("trained", "cell", "hour"),
    [
        (["12:00Z"], "14:00+02:00", 12),
        (["12:00Z"], "07:00 EST", 12),
        (["12:00+01:00"], "11:00Z", 12),
        (["12:00+01:00"], "12:00+02:00", 12),
        (["12:00+01:00", "12:00-08:00"], "12:00+09:00", 12),
        (["12:00"], "12:00+09:00", 12),
    ],
)
def test_a_time_is_read_by_the_clock_of_the_training_rows(cells, trained, cell, hour):
    style = cells(*(f"2021-03-04 {time}" for time in trained)).dates().style
    assert_reads(cells(f"2021-07-01 {cell}").dates(style), [datetime(2021, 7, 1, hour)])


@pytest.mark.parametrize("other", ["-04:00", "+09:00"])
def test_a_time_whose_local_clock_is_unknown_is_refused(cells, other):
    style = cells("2021-01-04 12:00-05:00", f"2021-07-04 12:00{other}").dates().style
    with pytest.raises(ValueError, match="another zone than the times in training"):
        cells("2021-07-01 16:00Z").dates(style)


def test_times_alone(read, cells):
    times = read(f"{moment:%I:%M %p}" for moment in MOMENTS)
    np.testing.assert_allclose(times.days, np.array(counted(MOMENTS)) % 1, atol=1e-7)
    with pytest.raises(ValueError, match="'12:30' is not a date"):
        cells("12:30").dates(cells("2021-03-04").dates().style)


def test_a_placeholder_far_away_does_not_squash_the_trend(read):
    dates = read([f"{day:%F}" for day in DAYS] + ["9999-12-31", "0001-01-01", ""])
    inputs = np.array(DateFeature.learn("when", dates, np.arange(63)).encode(dates.days))
    assert np.isfinite(inputs).all() and np.corrcoef(inputs[1, :60], range(60))[0, 1] > 0.99
    assert np.ptp(inputs[1, :60]) > 3


def test_the_last_moment_there_is_can_be_reported(write, command, no_plots):
    moments = [*MOMENTS, datetime.max]
    write([["until", "y"], *([moment, i % 2] for i, moment in enumerate(moments))])
    assert "2019-12-20 to 9999-12-31" in command("train table.csv --epochs 1 --eager").out


def test_a_first_row_of_dates_is_no_header_but_dates_may_name_columns(write):
    assert len(read_table(write([[f"{day:%F}"] for day in DAYS]))) == 60
    assert len(read_table(write([["town", "2021-03-04", "2021-03-05"], *[["a", 1, 2]] * 5]))) == 5


def sales(days):
    return np.array([(day - date(2020, 1, 1)).days / 20 + 30 * (day.weekday() == 4) for day in days])


def test_weekday_and_trend_are_learned_and_the_order_is_remembered(write, train, predicted, refused):
    days = [date(2020, 1, 1) + timedelta(i) for i in range(730)]
    write([["day", "sales"], *zip((f"{day:%d/%m/%Y}" for day in days), sales(days), strict=True)])
    assert train("table.csv")["test"]["r2"] > 0.98
    expected = sales([date(2021, 3, 5), date(2022, 2, 1)])
    for text in ("day\n5/3/2021\n1/2/2022\n", "5 March 2021\n2022-02-01\n"):
        write(text)
        answers = [float(row["prediction"]) for row in predicted("model.safetensors table.csv")]
        assert answers == pytest.approx(expected, abs=4)
    write("day\n3/5/2021\n3/25/2021\n")
    assert "as the dates in training did" in refused("predict model.safetensors table.csv")
    assert float(predicted("model.safetensors table.csv --date-order mdy")[0]["prediction"]) == answers[0]


def test_a_frame_with_real_dates():
    random = np.random.default_rng(0)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(3 * 8760, size=900), "h")
    x = pd.DataFrame(
        {"when": when, "wait": pd.to_timedelta(random.random(900), "h"), "noise": random.random(900)}
    )
    y = (when.hour < 8) + (when.month > 9) + (when.day_of_week == 0) * 1.0 + x["wait"].dt.seconds / 3600
    x.loc[0, ["when", "wait"]] = pd.NaT
    model = TableRegressor().fit(x[:700], y[:700])
    assert model.score(x[700:], y[700:]) > 0.8
    for other in (x["when"].dt.strftime("%d %b %Y %H:%M"), x["when"].dt.tz_localize("UTC")):
        np.testing.assert_allclose(model.predict(x.assign(when=other)), model.predict(x), atol=1e-5)


def test_an_estimator_takes_an_order_and_an_array_of_dates():
    x, y = np.array([[f"{1 + i % 12}/{1 + i // 12}/2021"] for i in range(24)]), np.arange(24.0)
    with pytest.raises(ValueError, match=r"X, row 1, column 0: '2/1/2021' .* date_order='dmy'"):
        TableRegressor().fit(x, y)
    model = TableRegressor(date_order="dmy", iterations=1, compiled=False).fit(x, y)
    assert model.predict(np.array([["2021-01-02"]], "M8[ns]")) == model.predict(x[1:2])


@pytest.mark.parametrize("year", ["2202", "0202"])
def test_a_mistyped_year_is_named_and_gets_no_absurd_prediction(write, command, no_plots, year):
    rows = [[str(date(2020, 1, 1) + timedelta(i)), i / 100] for i in range(300)]
    typo, named = [f"{year}-01-08", 2], f"column 'day': {year}-01-08 lies far"
    write([["day", "y"], *rows, typo], "typo.csv")
    assert f"line 302, {named}" in command("train typo.csv --epochs 1 --eager").out
    write([["day", "y"], *rows])
    assert "lies far" not in command("train table.csv --epochs 20 --eager").out
    write([["day"], typo[:1], ["2021-06-01"]])
    out = command("predict model.safetensors table.csv").out
    assert f"line 2, {named}" in out and "line 3" not in out
    mistyped, forecast = pd.read_csv("predictions.csv")["prediction"]
    assert 0 < mistyped < 3 < forecast


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", ["1.1.10", "1.2.14", "2.3.13", "1.4.12", "2.1.11", "1.13.10"]),
        ("x", [f"1.{minor}.19" for minor in range(1, 13)]),
        ("dockerVersion", [f"{19 + i % 2}.03.{10 + i}" for i in range(30)]),
        ("ide_version", ["2021.3.1", "2022.1.4", "2022.2"]),
    ],
)
def test_version_numbers_are_categories(read, name, values):
    assert len(read(values * 5, name).keys) == len(values)


def test_short_dotted_dates_are_dates_by_their_number_or_name_or_on_request(read):
    texts = [f"{day.day}.{day.month}.{day:%y}" for day in DAYS]
    assert_reads(read(texts), DAYS)
    assert_reads(read(texts[:9] * 2, "Datum"), DAYS[:9] * 2)
    assert_reads(read(texts[:9] * 2, date=["when"]), DAYS[:9] * 2)


def test_durations(read, cells):
    named = read(["1:10", "12:54", ""] * 4, "call_duration")
    np.testing.assert_allclose(named.days[:3] * 86_400, [70, 774, np.nan])
    np.testing.assert_allclose(cells("25:10", "1:02:03.5").dates(named.style).days * 86_400, [1510, 3723.5])
    np.testing.assert_allclose(read(["59:10", "1:02:03", "125:00"] * 4).days[:3] * 86_400, [3550, 3723, 7500])
    with pytest.raises(ValueError, match="'2 PM' is not a duration"):
        cells("2 PM").dates(named.style)


@pytest.mark.parametrize("name", ["duration", "x"])
def test_a_longer_duration_than_in_training_is_predicted(write, train, command, name):
    write([[name, "y"], *([f"{s // 60}:{s % 60:02}", s / 60] for s in range(70, 775, 3))])
    train("table.csv --eager --epochs 30")
    write(f"{name}\n25:10\n")
    result = command("predict model.safetensors table.csv")
    assert result.status == 0 and ("check it" in result.out) == (name == "x")
    assert pd.read_csv("predictions.csv")["prediction"][0] > 13
