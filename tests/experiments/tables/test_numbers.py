"""Numbers as people write them, and codes for missing ones."""

import re

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.tables.problem import Choices, pose_problem
from tinygrad_hw.experiments.tables.reading.cells import number
from tinygrad_hw.experiments.tables.reading.table import Format, read_table


@pytest.fixture
def column(write):
    def read(cells, **format):
        path = write("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
        return read_table(path, Format(header=True, **format)).column(0)

    return read


@pytest.mark.parametrize(
    "form",
    [
        "({})", "( {} )", "{}-", "{} -", "- {}", "\u2212{}", "\u2013{}", "(${})", "$({})", "$ ({})", "-${}",
        "$-{}", "${}-", "({} €)", "{}- €", "{} €-", "-R$ {}", "(USD {})", "CHF -{}", "\u2212{}\xa0kr",
        "(₹{})",
    ],
)  # fmt: skip
@pytest.mark.parametrize("digits", ["1234.5", "1,234.50", "1.234,5", "1 234,5", "1'234.5"])
def test_negatives(column, form, digits):
    assert column([form.format(digits), "7"]).numbers().tolist() == [-1234.5, 7]


@pytest.mark.parametrize(
    ("cell", "value"),
    [("(5%)", -0.05), ("(5)%", -0.05), ("5%-", -0.05), ("$ -", 0), ("1,23,456.5", 123456.5), ("1e-3", 0.001)],
)
def test_other_ways_of_accountants(cell, value):
    assert number(cell, ".") == value


@pytest.mark.parametrize("cell", ["(-5)", "-5-", "--5", "(5", "5)", "()", "-", "5-3", "(1)(2)", "$", "eur1"])
def test_what_is_no_number(cell):
    assert number(cell, ".") is None


def test_a_bare_number_among_percentages_is_a_fraction_or_is_refused(column):
    assert column(["40%", "0", "0.5"]).numbers().tolist() == [0.4, 0, 0.5]
    with pytest.raises(ValueError, match="line 3, column 'x': '50' has no % sign"):
        column(["40%", "50"]).numbers()


def test_two_currencies_in_a_column_are_refused(column):
    with pytest.raises(ValueError, match=re.escape("line 4, column 'x': '£7' is in another currency")):
        column(["$5", "6", "£7"]).numbers()


@pytest.mark.parametrize("form", ["{}.5 CR", "{},5"])
def test_numbers_that_would_become_categories_are_refused(write, form):
    rows = [["x", "y"], *([form.format(i) if i % 3 == 0 else i + 0.25, i % 2] for i in range(90))]
    with pytest.raises(ValueError, match=r"line 2, column 'x': .* is a number"):
        pose_problem(read_table(write(rows)), Choices())


@pytest.mark.parametrize("code", ["-200", "-200.0", "-200,00", "(200)"])
@pytest.mark.parametrize("cell", ["-200", "-200.0", "-200,0", " -200.00 ", "-2e2", "\u2212200", "(200)"])
@pytest.mark.parametrize("others", [["1.5", "2.5"], ["1,5", "2,5"]])
def test_a_code_is_matched_by_value(column, code, cell, others):
    read = column([*others, cell, "200", ""], missing=(code,))
    np.testing.assert_array_equal(read.numbers(), [1.5, 2.5, np.nan, 200, np.nan])
    assert read.gaps.has_matched(code)


def test_a_code_is_a_gap_among_labels_and_dates(column):
    assert column(["red", "-200.0"], missing=("-200",)).categories().present.tolist() == [True, False]
    assert np.isnan(column(["2021-03-04", "-200.0"], missing=("-200",)).date_cells.dates().days[1])


def test_codes_are_reported_and_remembered(fruit, write, command, no_plots, predicted):
    write([[cell.replace("NA", "-200.0") for cell in row] for row in fruit])
    line = "train table.csv --epochs 1 --ignore kind --ignore price --missing -200 --missing -999"
    said = command(line).out
    assert "30 missing" in said and "'-999' matches no cell" in said and "'-200' matches" not in said
    write("weight;colour;noise\n150,5;red;\n150,5;red;-200,0\n150,5;red;-999\n150,5;red;-201\n")
    gap, code, other_code, value = predicted("model.safetensors table.csv")
    assert gap == code == other_code != value
    said = command("predict model.safetensors table.csv --missing none").out
    assert said.count("matches no cell") == 1 and "'none'" in said


def test_a_model_of_format_1_matches_its_codes_as_it_did_in_training(samples, write, predicted, tmp_path):
    state = tg.load(samples / "table_model_v1.safetensors")
    tg.save({**state, "origin": {**state["origin"], "missing": ("-2",)}}, tmp_path / "old.safetensors")
    write("weight,colour,noise\n150,red,\n150,red,-2\n150,red,-2.0\n")
    gap, code, value = predicted("old.safetensors table.csv")
    assert gap == code != value
    assert predicted("old.safetensors table.csv --missing -2") == [gap] * 3
