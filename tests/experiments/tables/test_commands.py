import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.datasets.downloads import FOLDER_VARIABLE
from tinygrad_hw.experiments.tables.checkpoint import TableCheckpoint
from tinygrad_hw.experiments.tables.predictions import as_text
from tinygrad_hw.experiments.training import checkpoint

OWN = """
from pathlib import Path
from tinygrad_hw import nn

Path("imported").touch()

def Net(n, m):
    return nn.Sequential(nn.Linear(n, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Dropout(0.1), nn.Linear(16, m))

def Squashed(n, m):
    return nn.Sequential(nn.Linear(n, m), nn.Sigmoid())

def Wide(n, m):
    return nn.Linear(n, 5)
"""


def weights():
    return {name: value.numpy().tobytes() for name, value in tg.load("model.safetensors")["weights"].items()}


@pytest.mark.parametrize(
    ("flags", "task", "score", "plots"),
    [
        ("", "binary classification", "accuracy", ["confusion", "curves", "roc"]),
        ("--target KIND", "multi-class classification", "accuracy", ["confusion", "curves"]),
        ("--target price", "regression", "r2", ["curves", "fit"]),
    ],
)
def test_each_task_from_file_to_predictions(fruit, command, predicted, flags, task, score, plots):
    result = command(f"train fruit.csv {flags} --out new/m.safetensors")
    assert (result.status, result.err) == (0, "")
    said = " ".join(result.out.split())
    for fact in (
        f"Task: {task}",
        "300 rows",
        "id left out it numbers",
        "colour category 3",
        "30 missing",
        "baseline",
    ):
        assert fact in said
    results = json.loads(Path("new/m.results.json").read_text())
    assert results["test"][score] > 0.9 and results["baseline"][score] < 0.6
    files = sorted(["m.results.json", "m.safetensors", *(f"m.{plot}.png" for plot in plots)])
    assert sorted(os.listdir("new")) == files

    rows = predicted("new/m.safetensors fruit.csv")
    truth = [row[fruit[0].index(results["target"])] for row in fruit[1:]]
    answers = [row.pop("prediction") for row in rows]
    if task == "regression":
        assert np.abs(np.array(answers, float) - np.array(truth, float)).mean() < 5
    else:
        assert np.mean(np.array(answers) == truth) > 0.9
        assert list(rows[0]) == [f"probability_{label}" for label in sorted(set(truth))]
        assert np.allclose([sum(map(float, row.values())) for row in rows], 1)


def test_columns_are_matched_by_name(fruit, train, write, predicted, refused, command):
    train("fruit.csv --ignore price --ignore kind")
    expected = predicted("model.safetensors fruit.csv")
    header = [" NOISE", "extra", "Colour", "weight"]
    shuffled = [header, *([noise, "x", colour.upper(), weight] for _, weight, colour, noise, *_ in fruit[1:])]
    for rows in (shuffled, shuffled[:2], fruit[1:], fruit[1:2], [row[:-1] for row in fruit[1:]]):
        answers = predicted(f"model.safetensors {write(rows).name}")
        assert answers == expected[: len(rows) - (rows[0] is header)]

    write([header, ["", "", "purple", "1e90"], ["?", "", "?", "?"]])
    assert "'purple'" in command("predict model.safetensors table.csv").out
    assert all(0 <= float(row["probability_Yes"]) <= 1 for row in predicted("model.safetensors table.csv"))

    before = Path("predictions.csv").read_bytes()
    for rows, named in (
        ([row[:3] for row in shuffled], "lacks 'weight'"),
        (shuffled[1:], "no header to match them by"),
        ([header, [1, 1, "red", "heavy"]], "line 2, column 'weight': 'heavy'"),
    ):
        assert named in refused(f"predict model.safetensors {write(rows).name}")
    assert Path("predictions.csv").read_bytes() == before


def test_a_test_file_changes_no_weight(fruit, train, write, refused):
    write([row[::-1] for row in fruit[:51]], "test.csv")
    assert train("fruit.csv --test test.csv")["rows"] == {"train": 255, "validate": 45, "test": 50}
    first = weights()
    write([fruit[0], *fruit[100:120]], "test.csv")
    train("fruit.csv --test test.csv")
    assert weights() == first
    write([fruit[0], [*fruit[1][:-1], "Maybe"]], "test.csv")
    assert "line 2, column 'ripe': 'Maybe'" in refused("train fruit.csv --test test.csv")


def test_flags_reach_the_model(fruit, train, predicted):
    results = train("fruit.csv --hidden 5,4,3 --activation tanh --iterations 3 --threshold 0 --eager")
    assert len(results["history"]["loss"]) == 3
    shapes = [value.shape[0] for value in tg.load("model.safetensors")["weights"].values()]
    assert shapes[::2] == [5, 4, 3, 1]
    assert {row["prediction"] for row in predicted("model.safetensors fruit.csv")} == {"Yes"}


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("train fruit.csv --target wieght", "did you mean 'weight'"),
        ("train fruit.csv --target colour --task regression", "line 2, column 'colour'"),
        ("train fruit.csv --target price --task classification", "classes are limited"),
        ("train fruit.csv --target kind --threshold 0.4", "two classes"),
        ("train fruit.csv --threshold nan", "threshold"),
        ("train fruit.csv --threshold 0.4 --metric f1", "only one of the two"),
        ("train fruit.csv --target price --metric f1", "a target with classes"),
        ("train fruit.csv --hidden 8,x", "--hidden"),
        ("train fruit.csv --hidden 99999,99999", "over the limit"),
        ("train fruit.csv --encoding nonsense", "--encoding"),
        ("train fruit.csv --out fruit.csv", "also an input"),
        ("train absent.csv", "absent.csv"),
        ("predict fruit.csv fruit.csv", "not a safetensors file"),
        ("predict fruit.csv fruit.csv --out fruit.csv", "also an input"),
    ],
)
def test_a_bad_command_takes_one_line_and_writes_nothing(fruit, refused, line, named):
    before = Path("fruit.csv").read_bytes()
    assert named in refused(line)
    assert os.listdir() == ["fruit.csv"] and Path("fruit.csv").read_bytes() == before


def test_labels_stay_text(write, command, predicted):
    labels = ["=1+1", "$\\nope{$ 看", "a;@b"]
    write([["x", "y"], *([i % 3, labels[i % 3]] for i in range(60))])
    assert command("train table.csv").err == ""
    assert [row["prediction"] for row in predicted("model.safetensors table.csv")[:3]] == [
        "'=1+1",
        *labels[1:],
    ]
    assert '"a;@b"' in Path("predictions.csv").read_text(encoding="utf-8")
    assert [as_text(cell) for cell in ("@a", "+a", "-1+2", "-1", "<=50K")] == [
        "'@a",
        "'+a",
        "'-1+2",
        "-1",
        "<=50K",
    ]


def test_an_own_architecture_runs_only_when_named(fruit, train, write, predicted, refused):
    write(OWN, "own.py")
    assert train("fruit.csv --model own.py:Net")["test"]["accuracy"] > 0.85
    Path("imported").unlink()
    assert "own.py:Net" in refused("predict model.safetensors fruit.csv")
    assert not Path("imported").exists()
    assert len(predicted("model.safetensors fruit.csv --model own.py:Net")) == 300
    write(OWN.replace("Tanh", "ReLU"), "own.py")
    assert "no longer gives" in refused("predict model.safetensors fruit.csv --model own.py:Net")
    assert "shape (3, 5)" in refused("train fruit.csv --model own.py:Wide")


def test_an_own_architecture_may_end_in_probabilities(fruit, train, write):
    write(OWN, "own.py")
    assert train("fruit.csv --model own.py:Squashed --rate 0.03")["test"]["log_loss"] < 0.25


@pytest.mark.parametrize("rate", ["1e3", "1e30"])
def test_divergence_keeps_the_good_model(fruit, train, refused, rate):
    train("fruit.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "diverged" in refused(f"train fruit.csv --rate {rate}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("epoch", [1, 7, "last"])
def test_resuming_after_ctrl_c(fruit, train, write, command, refused, monkeypatch, epoch):
    write(OWN, "own.py")
    line = "fruit.csv --model own.py:Net --patience 5 --rate 0.02"
    unbroken, expected = train(line), weights()
    stop_at = len(unbroken["history"]["loss"]) if epoch == "last" else epoch

    saved_epochs, save = [], TableCheckpoint.save

    def save_and_interrupt(self, run, state):
        save(self, run, state)
        saved_epochs.append(len(state["history"]["loss"]))
        if saved_epochs[-1] == stop_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "FREE_SECONDS", np.inf)
    monkeypatch.setattr(TableCheckpoint, "save", save_and_interrupt)
    stopped = command(f"train {line}")
    assert stopped.status == 130 and "--resume" in stopped.err
    assert "unfinished run" in refused(f"train {line}")
    assert "seed 0, not 1" in refused(f"train {line} --resume --seed 1")
    assert "other rows" in refused(f"train {line} --resume --ignore noise")

    assert train(f"{line} --resume") == unbroken and weights() == expected
    assert saved_epochs == list(range(1, len(unbroken["history"]["loss"]) + 1))
    assert not Path("model.safetensors.checkpoint").exists()


def test_resuming_after_kill_9(fruit, train):
    line = "fruit.csv --iterations 400 --patience 0"
    program = "import sys; from tinygrad_hw.experiments.cli import main; main(sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", program, "train", *line.split()], stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None and not Path("model.safetensors.checkpoint").exists():
            time.sleep(0.002)
        run.kill()
    assert run.returncode == (1 if sys.platform == "win32" else -signal.SIGKILL)
    resumed = train(f"{line} --resume"), weights()
    assert (train(line), weights()) == resumed


@pytest.mark.parametrize(
    ("arguments", "rows", "accuracy"),
    [
        ("adult.data --test adult.test", 32_561 + 16_281, 0.855),
        ("penguins.csv --target species", 344, 0.95),
        ("processed.cleveland.data --metric accuracy", 303, 0.55),
        ("winequality-red.csv --metric accuracy", 1599, 0.55),
    ],
)
def test_real_files(train, arguments, rows, accuracy):
    folder = Path(os.environ.get(FOLDER_VARIABLE, ""), "tables")
    if not (folder / arguments.split()[0]).exists():
        pytest.skip(f"needs tables/{arguments.split()[0]} in the folder that {FOLDER_VARIABLE} names")
    for path in folder.iterdir():
        Path(path.name).symlink_to(path)
    results = train(arguments)
    assert sum(results["rows"].values()) == rows and results["test"]["accuracy"] >= accuracy


@pytest.mark.parametrize(
    ("arguments", "kept", "cause"),
    [
        ("train fruit.csv", "other.csv", "exists and is not a model"),
        ("predict model.safetensors fruit.csv", "other.model", "holds a model"),
    ],
)
def test_a_slip_in_out_destroys_no_other_kind_of_file(fruit, write, train, command, arguments, kept, cause):
    train("fruit.csv --epochs 1")
    write(fruit, "other.csv")
    write(Path("model.safetensors").read_bytes(), "other.model")
    before = Path(kept).read_bytes()
    assert f"{kept} {cause}" in command(f"{arguments} --out {kept}").err
    assert Path(kept).read_bytes() == before
    train("fruit.csv --epochs 1 --out other.model")


def test_a_model_trained_on_decimal_commas_doubts_a_point(write, train, command, predicted):
    write("mass\tlabel\n" + "".join(f"{i % 9 + 1}.{i:03}\t{'ab'[i % 2]}\n" for i in range(0, 900, 31)))
    train("table.csv --decimal , --epochs 1")
    assert "line 2, column 'mass': '1.000' may have" in command("predict model.safetensors table.csv").err
    write("mass\n1000\n", "plain.csv")
    assert (
        predicted("model.safetensors table.csv --decimal ,")[0] == predicted("model.safetensors plain.csv")[0]
    )


def test_a_title_above_a_single_column_is_left_out(write, train, predicted):
    write([["mass", "label"], *([i / 4, "ab"[i % 2]] for i in range(30))])
    train("table.csv --epochs 1")
    write("New fruit\nMass\n1.5\n2.5\n", "new.csv")
    assert len(predicted("model.safetensors new.csv")) == 2


def test_a_class_without_test_rows_is_named(fruit, write, train, command):
    fruit[1][-1] = "Rotten"
    write(fruit, "fruit.csv")
    assert "No test row is of class 'Rotten'" in command("train fruit.csv --epochs 1").out


def test_an_architecture_needs_a_file_and_a_name(fruit, command):
    assert "net.py is not of the form file.py:Name" in command("train fruit.csv --model net.py").err


def test_labels_that_look_like_a_gap_or_like_each_other_stay_apart(command, write, predicted):
    regions = {"1.1": "EU", "1.10": "NA", "beta": "AS"}
    write([["version", "region"], *list(regions.items()) * 40])
    write([["version", "region"], ["1.10", "NA"]], "one.csv")
    assert "100.00%" in command("train table.csv --test one.csv --eager --epochs 40").out
    assert [row["prediction"] for row in predicted("model.safetensors one.csv")] == ["NA"]
