import numpy as np
import pytest
from sklearn import metrics

import tinygrad_hw as tg
from tinygrad_hw.experiments.tables import features, model, scores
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
    assert learned.history.stopped_early and learned.history.epochs == learned.history.best_epoch + 8
    errors = learned.model.estimates(columns, learned.validation) - y[learned.validation]
    loss = np.mean((errors / learned.model.target.deviation) ** 2)
    assert loss == pytest.approx(min(learned.history.validation_loss), rel=1e-4)


def test_runs_with_one_seed_leave_the_caller_fresh_random_numbers():
    draws, x = set(), np.arange(20.0)
    for _ in range(2):
        learn({"x": x}, x, np.arange(20), None, Settings(iterations=1, compiled=False))
        draws.add(tg.rand().item())
    assert len(draws) == 2


def test_ranks_are_those_of_np_interp_in_any_order_of_rows(monkeypatch):
    random = np.random.default_rng(0)
    x, rows = random.normal(size=500).round(1), random.permutation(500)
    learned = features.Features.learn({"x": x}, np.arange(200))
    monkeypatch.setattr(features, "_CHUNK", 64)
    expected = np.interp(x[rows], learned.numbers[0].knots, learned.numbers[0].ranks)
    np.testing.assert_array_equal(learned.encode({"x": x}, rows)[:, 1], expected.astype(np.float32))


def test_many_rows_are_predicted_as_few_are(monkeypatch):
    x, rows = np.linspace(0, 1, 2500), np.arange(2500)
    columns = {"x": x, "c": Categories(rows % 2, ["a", "b"], ["a", "b"])}
    trained = learn(columns, x + 1, rows[::50], None, Settings(hidden=(4,), iterations=1)).model
    expected = trained.estimates(columns, rows)
    monkeypatch.setattr(model, "_WORTH_COMPILING", 0)
    np.testing.assert_allclose(trained.estimates(columns, rows), expected, rtol=1e-12)


@pytest.mark.parametrize(("lowest", "goes_negative"), [(0, False), (-0.1, True)])
def test_only_a_target_that_is_never_negative_is_clipped(lowest, goes_negative):
    x, rows = np.linspace(-1, 1, 60), np.arange(60)
    settings = Settings(hidden=(), rate=0.1, iterations=20, compiled=False)
    trained = learn({"x": x}, np.maximum(x, lowest), rows, None, settings).model
    assert (trained.estimates({"x": 3 * x}, rows).min() < 0) == goes_negative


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
        expected["average_precision"] = metrics.average_precision_score(actual, probabilities[:, 1])
        expected["precision"] = metrics.precision_score(actual, predicted)
        expected["recall"] = metrics.recall_score(actual, predicted)
        expected["f1"] = metrics.f1_score(actual, predicted)
        expected["f2"] = metrics.fbeta_score(actual, predicted, beta=2)
    else:
        expected["macro_f2"] = metrics.fbeta_score(actual, predicted, beta=2, average="macro")
    objective = scores.Objective.suited_to(np.ones(classes), "f2")
    assert scores.class_scores(actual, predicted, probabilities, objective) == pytest.approx(expected)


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
