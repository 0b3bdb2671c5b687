import json
import shutil
from pathlib import Path

import pytest

from tinygrad_hw.experiments.datasets import HEART, INCOME
from tinygrad_hw.experiments.trials.storage import read_record

QUICK = "heart --iterations 200 --rate 0.1 --repeats 0"


def results(folder="out/heart"):
    return read_record(Path(folder, "results.json"))


@pytest.mark.parametrize("mode", ["--eager", ""], ids=["eager", "compiled"])
def test_float64_follows_the_hand_derived_gradients(needs, command, samples, mode):
    needs(HEART)
    reference = json.loads(Path(shutil.copy(samples / "heart_reference.json", "reference.json")).read_text())
    assert command(f"heart --dtype float64 --initial-weights reference.json --repeats 0 {mode}").status == 0
    ours = results()
    for iteration, loss in reference["loss_at_iteration"].items():
        assert ours["training_loss"][int(iteration) - 1] == pytest.approx(loss, rel=1e-8)
    right = {key: round(51 * accuracy) for key, accuracy in ours["test_accuracy_by_threshold"].items()}
    assert right == reference["test_rows_right_at_threshold"]


def test_the_published_split_gets_47_or_48_and_is_lucky(needs, command):
    needs(HEART)
    printed = command("heart --repeats 1").out
    assert results()["test_accuracy"] in (47 / 51, 48 / 51)
    assert 0.78 < results()["cross_validated_accuracy"] < 0.86
    assert "94.11%" in printed and "Cross-validated accuracy" in printed


def test_the_income_example_beats_always_answering_no(needs, command):
    needs(INCOME)
    assert command("heart --income --iterations 4000 --rate 0.03").status == 0
    assert results("out/income")["test_rows"] == 4000
    assert results("out/income")["test_accuracy"] > 0.79  # 76.7% of these rows are "no".


def test_flags_reach_the_model_and_the_results(made_up_data, command):
    case = ",".join(["0.5", "1.5"] * 6 + ["0.5"])
    flags = "--l1 4 --l2 2 --leak 0.1 --threshold 0.6 --train-rows 100 --test-rows 70 --folds 2 --repeats 2"
    result = command(f"{QUICK} {flags} --case {case} --eager")
    assert (result.status, result.err) == (0, "")
    saved = results()
    assert [len(layer["bias"]) for layer in saved["initial_layers"]] == [4, 2, 1]
    assert (len(saved["test_probabilities"]), len(saved["fold_accuracies"])) == (70, 4)
    assert saved["test_accuracy"] == saved["test_accuracy_by_threshold"]["0.6"] > 0.9
    assert f"New case {case}" in result.out and "so class 1" in result.out
    assert "other 10 test rows" in result.out
    assert Path("out/heart/curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("flag", "lines"), [("", 21), ("--every-iteration", 200)])
def test_the_cost_is_listed_about_20_times_or_always(made_up_data, command, flag, lines):
    table = command(f"{QUICK} {flag}").out.partition("test row")[0]
    assert table.count("%") == lines


def test_results_depend_on_the_seed_and_not_on_the_workers(made_up_data, command):
    for folder, flags in (("a", ""), ("b", "--workers 2"), ("c", "--seed 1")):
        command(f"{QUICK} --iterations 20 --repeats 1 --folds 3 --eager --out {folder} {flags}")
    assert results("a") == results("b")
    assert results("a")["training_loss"] != results("c")["training_loss"]


def test_a_diverging_run_keeps_the_earlier_results(made_up_data, command, refused):
    command(QUICK)
    before = results()
    assert "diverged" in refused(f"{QUICK} --rate 1e30")
    assert results() == before


def test_results_of_format_1_can_be_read_and_replayed(made_up_data, command, samples):
    old = read_record(Path(shutil.copy(samples / "heart_results_v1.json", "old.json")))
    command("heart --iterations 5 --repeats 0 --seed 9 --initial-weights old.json")
    assert old.keys() <= results().keys()
    assert results()["training_loss"] == pytest.approx(old["training_loss"], rel=1e-5)


@pytest.mark.parametrize(
    ("layers", "fault"), [(3, '"initial_layers"'), ([{"weight": [[1]]}], r"layers.0.weight has shape (1, 1)")]
)
def test_weights_that_do_not_fit_are_refused(made_up_data, refused, layers, fault):
    Path("weights.json").write_text(json.dumps({"initial_layers": layers}))
    assert fault in refused("heart --initial-weights weights.json")
