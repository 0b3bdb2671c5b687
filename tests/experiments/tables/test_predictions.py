"""Each row that `predict` writes can be matched to its row of the input."""

from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def lines(write, train, command):
    """Trains on some columns, and gives the lines that are written for a text."""

    def run(columns, text, flags=""):
        rows = [["mass", "colour", "y"], *([i / 4, ("red", "blue")[i % 2], i * 1.5] for i in range(30))]
        write([[*row[:columns], row[-1]] for row in rows])
        train("table.csv --epochs 1 --eager")
        write(text, "new.csv")
        result = command(f"predict model.safetensors new.csv {flags}")
        assert (result.status, result.err) == (0, "")
        return Path("predictions.csv").read_text(encoding="utf-8").splitlines()

    return run


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("mass\n1\n\n3\n", "1 NA 3"),
        ("mass\r\n\r\n1\r\n  \r\n3\r\n\r\n\r\n", "NA 1 NA 3"),
        ('mass\n1\n""\n', "1 NA"),
        ("\n1\n\n3", "NA 1 NA 3"),
        ("New fruit\n\nmass\n1\n", "1"),
        ("mass,\n1,\n,\n3,\n", "1 NA 3"),
    ],
)
def test_an_empty_line_in_one_column_is_a_gap(lines, text, cells):
    assert lines(1, text) == lines(1, "\n".join(["mass", *cells.split()]))


@pytest.mark.parametrize("cells_at_once", [1, 100])
def test_an_empty_row_is_answered_with_one_like_it(lines, monkeypatch, cells_at_once):
    monkeypatch.setattr("tinygrad_hw.experiments.tables.predictions._CELLS_AT_ONCE", cells_at_once)
    header, first, second = lines(2, "mass,colour\n1,red\n3,blue\n")
    assert lines(2, "mass,colour\n\n1,red\n,\n\n3,blue\n\n,\n") == [header, "", first, '""', "", second]
    assert pd.read_csv("predictions.csv")["prediction"].notna().tolist() == [True, False, True]


def test_a_first_row_that_is_taken_for_a_title_keeps_its_place(lines):
    assert len(lines(2, ",purple\n1,red\n3,blue\n")) == 4


def test_kept_columns_come_first_and_stay_text(lines, write, refused):
    written = lines(2, "id,mass,colour\n007,1,red\n=A1,3,blue\n", "--keep ID --keep 3")
    assert [line.split(",")[:-1] for line in written] == [["id", "colour"], ["007", "red"], ["'=A1", "blue"]]
    assert "did you mean 'mass'" in refused("predict model.safetensors new.csv --keep mas")
    write("prediction,mass,colour\n1,1,red\n", "new.csv")
    assert "column 'prediction' too" in refused("predict model.safetensors new.csv --keep prediction")


def test_kept_cells_stay_as_written(lines):
    ids = ["007", "1e5", "-1e5", "1.50", "NA", "", "12345678901234567891", "3/4/2021", "A1 "]
    written = lines(1, "id,mass\n" + "".join(f"{cell},1\n" for cell in ids), "--keep id")
    assert [line.split(",")[0] for line in written[1:]] == ids


def test_kept_cells_stay_one_cell_and_a_marked_formula_is_reported(lines, command):
    ids = ["a,b", 'a"b', "a\nb", "a;=1", "@home"]
    lines(1, pd.DataFrame({"id": ids, "mass": 1}).to_csv(index=False, lineterminator="\r\n"), "--keep id")
    assert pd.read_csv("predictions.csv")["id"].tolist() == [*ids[:-1], "'@home"]
    assert "1 of the cells, such as '@home'" in command("predict model.safetensors new.csv --keep id").out

    pd.DataFrame({"id": ["a\r=1"], "number": 2**62 + 1, "mass": 1}).to_parquet("new.parquet")
    command("predict model.safetensors new.parquet --keep id --keep number")
    assert pd.read_csv("predictions.csv")[["id", "number"]].values.tolist() == [["a\r=1", 2**62 + 1]]


def test_probabilities_have_nine_digits_however_small(write, train, predicted):
    write([["x", "y"], *([i, "ab"[i > 20]] for i in range(40))])
    train("table.csv --hidden 0 --rate 0.5 --epochs 5 --eager")
    write([["x"], *([1.1**i] for i in range(70))])
    values = [float(row["probability_a"]) for row in predicted("model.safetensors table.csv")]
    assert (
        values == [float(f"{value:.9g}") for value in values] != [float(f"{value:.8g}") for value in values]
    )
    assert 0 < min(filter(None, values)) < 1e-30


def test_columns_read_in_threads_give_the_same_answers_and_the_first_fault(
    lines, write, refused, monkeypatch
):
    text = "mass,colour\n1,red\nNA,\n3,blue\n"
    expected = lines(2, text)
    monkeypatch.setattr("tinygrad_hw.experiments.tables.threads._LEAST_ROWS", 0)
    assert lines(2, text) == expected
    write([["a", "b", "y"], *([i / 4, i / 8, i] for i in range(30)), [1, "x", 1], ["z", 1, 1]])
    assert "line 33, column 'a'" in refused("train table.csv")
