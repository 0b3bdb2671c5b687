"""A Parquet file means what a CSV file of the same table does."""

from datetime import date, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tinygrad_hw.experiments.tables.problem import Choices, pose_problem
from tinygrad_hw.experiments.tables.reading import parquet
from tinygrad_hw.experiments.tables.reading.categories import Categories
from tinygrad_hw.experiments.tables.reading.dates import Dates
from tinygrad_hw.experiments.tables.reading.table import Format, read_table

STEPS = np.arange(30)
LABELS = ["no", "yes"] * 15
COLOURS = ["red", "Dark blue", "green"] * 10
MOMENTS = pd.date_range("2021-03-01 07:30:15", periods=30, freq="53h")
COLUMNS = {
    "floats": STEPS / 7,
    "three decimals": 1.125 + STEPS,
    "float32": (STEPS / 10).astype("float32"),
    "float16": (STEPS / 4).astype("float16"),
    "integers": pd.array(STEPS**2, "Int16"),
    "unsigned": pd.array(STEPS**3, "UInt64"),
    "booleans": pd.array(STEPS % 3 == 0, "boolean"),
    "decimals": [Decimal(i * 1001) / 1000 for i in range(30)],
    "text": COLOURS,
    "numbers as text": [f"{i},5" for i in range(30)],
    "categoricals": pd.Categorical(COLOURS),
    "categoricals of numbers": pd.Categorical(STEPS % 4),
    "dates": [date(2021, 1, 1) + timedelta(5 * i) for i in range(30)],
    "timestamps": MOMENTS,
    "nanoseconds": MOMENTS.as_unit("ns"),
    "a named zone": MOMENTS.tz_localize("Europe/Berlin"),
    "an offset": MOMENTS.tz_localize(timezone(timedelta(hours=5, minutes=30))),
    "times": [time(i % 24, i) for i in range(30)],
    "durations": pd.to_timedelta(STEPS * 9000.5, unit="s"),
    "nulls": [None] * 30,
}


@pytest.fixture
def save(tmp_path):
    def run(frame, **options):
        frame.to_parquet(tmp_path / "table.parquet", **options)
        return tmp_path / "table.parquet"

    return run


def meaning(values):
    if isinstance(values, Categories):
        return [values.keys[code] for code in values.codes]
    return (values.days, values.style) if isinstance(values, Dates) else values


def columns(path, format=None, **choices):
    problem = pose_problem(read_table(path, format), Choices(**choices))
    return {name: meaning(values) for name, values in problem.columns.items()}


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_type_with_nulls_is_read_as_from_csv(save, write, kind):
    frame = pd.DataFrame({"x": COLUMNS[kind], "other": COLOURS, "label": LABELS})
    frame["x"] = frame["x"].mask(STEPS % 7 == 3)
    expected = columns(write(frame.to_csv(index=False)))
    assert "x" in expected
    np.testing.assert_equal(columns(save(frame)), expected)


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.RangeIndex(30), []),
        (pd.Index(STEPS[::-1] ** 2), []),
        (pd.RangeIndex(30, name="id"), ["id"]),
        (MOMENTS, ["column 1"]),
        (pd.MultiIndex.from_arrays([COLOURS, MOMENTS], names=["shop", "day"]), ["shop", "day"]),
    ],
)
def test_a_pandas_index_comes_first_and_is_never_the_target(save, index, names):
    frame = pd.DataFrame({"x": STEPS / 7, "label": LABELS}, index=index)
    assert read_table(save(frame)).names == [*names, "x", "label"]


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, b"\xff\xd8", pd.Period("2020-01")])
def test_a_column_without_cells_is_refused_unless_it_is_ignored(save, cell):
    path = save(pd.DataFrame({"nested": [cell] * 30, "x": STEPS / 7, "label": LABELS}))
    with pytest.raises(ValueError, match=r"column 'nested' is of type (List|Struct|Binary|Ext).*--ignore"):
        columns(path)
    assert list(columns(path, ignore=["nested"])) == ["x"]


def test_gap_codes_cover_stored_numbers(save):
    path = save(pd.DataFrame({"x": np.where(STEPS == 4, -200, STEPS / 7), "label": LABELS}))
    assert np.flatnonzero(np.isnan(columns(path, Format(missing=("-200",)))["x"])).tolist() == [4]


def test_a_bad_cell_is_named_by_its_row(save):
    path = save(pd.DataFrame({"x": np.where(STEPS == 4, np.inf, STEPS / 7), "label": LABELS}))
    with pytest.raises(ValueError, match=r"table.parquet, row 5, column 'x': 'inf' is too large"):
        columns(path)


def test_a_file_that_is_cut_short_empty_or_too_long_is_refused(save, write, monkeypatch):
    frame = pd.DataFrame({"x": STEPS, "label": LABELS})
    with pytest.raises(ValueError, match="cannot be read as a Parquet file"):
        read_table(write(save(frame).read_bytes()[:-20], "cut.parquet"))
    with pytest.raises(ValueError, match="has no rows"):
        read_table(save(frame[:0]))
    monkeypatch.setattr(parquet, "MAX_LINES", 29)
    with pytest.raises(ValueError, match="has over 29 rows"):
        read_table(save(frame))


def test_names_are_no_patterns_and_the_content_tells_the_format(tmp_path):
    pq.write_table(pa.table({"*": STEPS / 7, "^a.*$": COLOURS, "label": LABELS}), tmp_path / "part[0]")
    assert list(columns(tmp_path / "part[0]")) == ["*", "^a.*$"]


def test_a_model_predicts_alike_from_parquet_and_csv(fruit, save, train, predicted):
    frame = pd.read_csv("fruit.csv")
    frame["id"] += 2**60  # Too long for a float.
    frame.to_csv("fruit.csv", index=False)
    save(frame.set_index("id"))
    train("table.parquet --epochs 2 --eager")
    rows = predicted("model.safetensors table.parquet --keep id")
    assert rows == predicted("model.safetensors fruit.csv --keep id")
    assert rows[0]["id"] == str(2**60 + 1)
