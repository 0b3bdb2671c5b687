import numpy as np
import pytest
from sklearn import metrics

import tinygrad_hw as tg
from tinygrad_hw.experiments.tables import scores
from tinygrad_hw.experiments.tables.learning import learn
from tinygrad_hw.experiments.tables.reading.categories import Categories
from tinygrad_hw.experiments.tables.settings import Settings
from tinygrad_hw.experiments.tables.splitting import hold_out


def test_a_split_is_shuffled_and_stratified_and_keeps_every_class():
    y = np.repeat([0, 1, 2], [80, 20, 1])
    splits = [hold_out(np.arange(101), y, 0.2, seed) for seed in range(20)]
    for kept, held in splits:
        assert sorted([*kept, *held]) == list(range(101))
        assert np.bincount(y[held]).tolist() == [16, 4]
    assert len({frozenset(held) for _, held in splits}) == 20


def test_only_training_rows_shape_the_preprocessing():
    random = np.random.default_rng(0)
    x, codes, y = random.normal(size=100), np.arange(100) % 2, random.normal(size=100)

    def run():
        columns = {"x": x, "c": Categories(codes, ["a", "b", "c"], ["a", "b", "c"])}
        return learn(columns, y, np.arange(80), None, Settings(iterations=1, compiled=False))

    before = run()
    others = np.setdiff1d(np.arange(100), before.training)
    x[others], x[others[::2]], codes[others] = 1e6, np.nan, 2
    assert run().model.features == before.model.features
    assert before.model.target.mean == pytest.approx(y[before.training].mean())


def test_the_best_epoch_is_kept():
    random = np.random.default_rng(0)
    columns, y = {str(i): random.normal(size=100) for i in range(10)}, random.normal(size=100)
    learned = learn(columns, y, np.arange(100), None, Settings(patience=8))
    assert learned.history.stopped_early and learned.history.epochs == learned.best_epoch + 8
    errors = learned.model.estimates(columns, learned.validation) - y[learned.validation]
    loss = np.mean((errors / learned.model.target.deviation) ** 2)
    assert loss == pytest.approx(min(learned.history.validation_loss), rel=1e-4)


def test_runs_with_one_seed_leave_the_caller_fresh_random_numbers():
    draws, x = set(), np.arange(20.0)
    for _ in range(2):
        learn({"x": x}, x, np.arange(20), None, Settings(iterations=1, compiled=False))
        draws.add(tg.rand().item())
    assert len(draws) == 2


def test_the_threshold_moves_only_on_evidence():
    probabilities = np.linspace(0, 1, 2000)
    assert scores.best_threshold(probabilities, probabilities >= 0.3) == 0.3
    assert scores.best_threshold(probabilities[::100], probabilities[::100] >= 0.42) == 0.5


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_match_scikit_learn(classes):
    random = np.random.default_rng(0)
    actual, weights = random.integers(classes, size=200), random.integers(1, 5, (200, classes))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(actual, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted),
        "macro_f1": metrics.f1_score(actual, predicted, average="macro"),
        "log_loss": metrics.log_loss(actual, probabilities),
    }
    if classes == 2:
        expected["roc_auc"] = metrics.roc_auc_score(actual, probabilities[:, 1])
    assert scores.class_scores(actual, predicted, probabilities) == pytest.approx(expected)


def test_quantity_scores_match_scikit_learn():
    pair = np.random.default_rng(0).normal(size=(2, 50))
    expected = [
        metrics.root_mean_squared_error(*pair),
        metrics.mean_absolute_error(*pair),
        metrics.r2_score(*pair),
    ]
    assert list(scores.quantity_scores(*pair).values()) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_split_by_value_falls_in_step_with_no_cycle(seed):
    days = np.arange(400)
    y = (days % 7 > 4) * 20 + days / 100
    kept, held = hold_out(days, y, 0.2, seed)
    assert np.bincount(kept % 7, minlength=7).min() > 35
    assert np.bincount(y.argsort().argsort()[held] // 20).tolist() == [4] * 20
