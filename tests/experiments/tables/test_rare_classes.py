"""Rare classes are predicted, and the probabilities stay calibrated."""

import numpy as np
import pytest
from sklearn import metrics

import tinygrad_hw as tg
from tinygrad_hw.experiments.tables.decision import best_decision
from tinygrad_hw.experiments.tables.estimators import TableClassifier
from tinygrad_hw.experiments.tables.scores import Objective

QUICK = "--hidden 0 --rate 0.05 --epochs 15 --batch-size 128"


def rare_rows(rows=2000, seed=0):
    """x, and the true probability of a class that is rare and never likely."""
    random = np.random.default_rng(seed)
    x = random.uniform(size=rows)
    chance = 1 / (1 + np.exp(7.5 - 6.8 * x))
    return x, chance, random.random(rows) < chance


@pytest.mark.parametrize(("rare", "common"), [("yes", "no"), ("bad", "good")])
def test_a_rare_class_is_found_by_default(write, train, predicted, rare, common):
    x, _, is_rare = rare_rows()
    write([["x", "y"], *zip(x, np.where(is_rare, rare, common), strict=True)])
    results = train(f"table.csv {QUICK}")
    assert (results["metric"], results["positive_class"]) == ("f1", rare)
    assert results["test"]["recall"] > 0.3 and results["test"]["precision"] > 0.15
    assert results["test_by_class"][rare]["recall"] == results["test"]["recall"]

    rows = predicted("model.safetensors table.csv")
    assert metrics.recall_score(is_rare, [row["prediction"] == rare for row in rows]) > 0.3
    mean = np.mean([float(row[f"probability_{rare}"]) for row in rows])
    assert mean == pytest.approx(is_rare.mean(), abs=0.015)


def test_the_metric_moves_the_threshold_and_test_rows_do_not(write, train):
    x, _, is_rare = rare_rows()
    write([["x", "y"], *zip(x, is_rare, strict=True)])
    write([["x", "y"], *zip(x, ~is_rare, strict=True)], "opposite.csv")

    def threshold(flags):
        return train(f"table.csv {QUICK} {flags}")["threshold"]

    usual = threshold("--test table.csv")
    assert threshold("--test opposite.csv") == usual
    assert threshold("--metric balanced-accuracy") < usual < threshold("--metric accuracy") == 0.5


def test_a_rare_class_among_several_is_found_by_default(write, train, predicted):
    x, _, is_rare = rare_rows()
    labels = np.where(is_rare, "c", np.where(x > 0.4, "b", "a"))
    write([["x", "y"], *zip(x, labels, strict=True)])
    assert train(f"table.csv {QUICK} --metric accuracy")["test_by_class"]["c"]["recall"] == 0
    results = train(f"table.csv {QUICK}")
    assert results["metric"] == "macro_f1" and results["test_by_class"]["c"]["recall"] > 0.2
    assert tg.load("model.safetensors")["class_factors"] == results["class_factors"]
    assert {row["prediction"] for row in predicted("model.safetensors table.csv")} == {"a", "b", "c"}


@pytest.mark.parametrize("rows", [100, 50_000])
def test_balanced_accuracy_is_nearly_that_of_the_ideal_threshold(rows):
    _, chance, actual = rare_rows(rows)
    probabilities = np.c_[1 - chance, chance]
    shares = probabilities.mean(axis=0)
    decision = best_decision(Objective("balanced-accuracy", 1), probabilities, actual.astype(int), shares)

    _, chance, actual = rare_rows(50_000, seed=1)
    ideal = metrics.balanced_accuracy_score(actual, chance >= chance.mean())
    assert metrics.balanced_accuracy_score(actual, chance >= decision.threshold) > ideal - 0.01


def test_many_labels_overrule_probabilities_that_are_wrong():
    scores = np.linspace(0, 1, 50_000)
    actual, shares = (scores > 0.9).astype(int), np.array([0.9, 0.1])
    assert best_decision(Objective("f1", 1), np.c_[1 - scores, scores], actual, shares).threshold == 0.9


def test_for_accuracy_the_threshold_moves_only_on_evidence():
    def threshold(rows, boundary):
        scores = np.linspace(0, 1, rows)
        held_out = np.c_[1 - scores, scores], scores >= boundary
        return best_decision(Objective("accuracy", 1), *held_out, np.array([0.5, 0.5])).threshold

    assert threshold(2000, 0.3) == 0.3 and threshold(20, 0.42) == 0.5


def test_the_estimator_gives_the_likeliest_class_unless_asked():
    x, _, y = rare_rows()
    x, settings = x[:, None], {"hidden": (), "rate": 0.05, "iterations": 15, "batch_size": 128}
    plain = TableClassifier(**settings).fit(x, y)
    assert (plain.predict(x) == plain.predict_proba(x).argmax(axis=1)).all()
    for choice in ({"threshold": None}, {"metric": "f1"}):
        tuned = TableClassifier(**settings, **choice).fit(x, y)
        assert tuned.threshold_ < 0.3 and metrics.recall_score(y, tuned.predict(x)) > 0.3
        assert (tuned.predict_proba(x) == plain.predict_proba(x)).all()
