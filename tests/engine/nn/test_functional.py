"""Activations and losses, as functions and as modules, against PyTorch's documented formulas."""

import numpy as np
import pytest
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import check_gradients

RNG = np.random.default_rng(0)
X, TARGET, WEIGHT = 2 * RNG.standard_normal((4, 3)), RNG.random((4, 3)), np.array([0.5, 1.0, 3.0])
P = special.expit(X)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (nn.Identity(), X),
        (nn.ReLU(), X * (X > 0)),
        (nn.LeakyReLU(), np.maximum(X, 0.01 * X)),
        (nn.ELU(0.5), np.where(X > 0, X, 0.5 * (np.exp(X) - 1))),
        (nn.GELU(), X * special.ndtr(X)),
        (nn.GELU("tanh"), X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))),
        (nn.SiLU(), X * P),
        (nn.Softplus(2), np.log(1 + np.exp(2 * X)) / 2),
        (nn.Softmax(0), special.softmax(X, 0)),
        (nn.LogSoftmax(), special.log_softmax(X, 1)),
        (nn.Dropout().eval(), X),
    ],
    ids=lambda value: type(value).__name__,
)
def test_activations(module, expected):
    np.testing.assert_allclose(module(tg.tensor(X)).numpy(), expected, rtol=1e-10)
    assert module(tg.tensor(X, np.float32)).dtype == np.float32
    check_gradients(module, X, order=2)


def test_dropout_zeroes_a_share_and_keeps_the_mean():
    x = tg.ones(20_000, requires_grad=True)
    y = F.dropout(x, 0.2)
    assert set(y.tolist()) == {0, 1.25} and abs(y.mean() - 1) < 0.02
    assert tg.gradients(y.sum(), x).tolist() == y.tolist() != F.dropout(x, 0.2).tolist()


def binary(positive_weight=1):
    return -positive_weight * TARGET * np.log(P) - (1 - TARGET) * np.log(1 - P)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("loss", "options", "before", "each"),
    [
        (nn.MSELoss, {}, tg.copy, (X - TARGET) ** 2),
        (nn.L1Loss, {}, tg.copy, abs(X - TARGET)),
        (nn.EuclideanLoss, {}, tg.copy, ((X - TARGET) ** 2).sum(1) / 2),
        (nn.BCELoss, {"weight": WEIGHT}, tg.sigmoid, WEIGHT * binary()),
        (nn.BCELoss, {"weight": WEIGHT}, lambda x: 1 / (1 + (-x).exp()), WEIGHT * binary()),
        (nn.BCEWithLogitsLoss, {"weight": 2.0, "pos_weight": WEIGHT}, tg.copy, 2 * binary(WEIGHT)),
        (
            nn.CrossEntropyLoss,
            {"weight": WEIGHT, "label_smoothing": 0.3},
            tg.copy,
            -(WEIGHT * (0.7 * TARGET + 0.1) * special.log_softmax(X, 1)).sum(1),
        ),
    ],
)
def test_losses_against_values(loss, options, before, each, reduction):
    def function(x, target):
        return loss(reduction=reduction, **options)(before(x), target)

    expected = each if reduction == "none" else getattr(each, reduction)()
    np.testing.assert_allclose(function(tg.tensor(X), TARGET).numpy(), expected, rtol=1e-12, strict=True)
    check_gradients(function, X, TARGET)


@pytest.mark.parametrize("smoothing", [0.0, 0.3])
@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("labels", [np.array(1), np.array([2, 0, -100, 2]), np.array([[0, 1], [-100, 2]])])
def test_cross_entropy_against_labels(labels, weight, smoothing):
    logits = np.random.default_rng(1).standard_normal((*labels.shape[:1], 3, *labels.shape[1:]))
    log_p = np.moveaxis(special.log_softmax(logits, min(labels.ndim, 1)), min(labels.ndim, 1), -1)
    w, each, counted = np.ones(3) if weight is None else weight, np.zeros(labels.shape), 0
    for case, label in np.ndenumerate(labels):
        if label != -100:
            each[case] = (
                -(1 - smoothing) * w[label] * log_p[case][label] - smoothing * (w * log_p[case]).mean()
            )
            counted += w[label]
    for reduction, expected in [("none", each), ("sum", each.sum()), ("mean", each.sum() / counted)]:
        loss = nn.CrossEntropyLoss(weight, reduction=reduction, label_smoothing=smoothing)
        np.testing.assert_allclose(loss(logits, labels).numpy(), expected, rtol=1e-12, strict=True)
    check_gradients(loss, logits, labels)


def test_nll_loss_picks_the_labelled_entries():
    assert nn.NLLLoss(ignore_index=1)(X, [2, 1, 0, 1]).item() == pytest.approx(-(X[0, 2] + X[2, 0]) / 2)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, bool])
def test_labels_of_any_integer_type(dtype):
    labels = np.array([1, 0, 0, 1])
    assert F.cross_entropy(X, labels.astype(dtype)).item() == F.cross_entropy(X, labels).item()
    assert F.one_hot(labels.astype(dtype), 300).tolist() == np.eye(300)[labels].tolist()


def test_logarithms_of_plain_probabilities_stop_at_minus_100():
    assert F.binary_cross_entropy([0.0, 1.0], [1.0, 0.0]).item() == 100


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: F.mse_loss(X, X, "average"), "'mean', 'sum' or 'none', not 'average'"),
        (lambda: F.cross_entropy(X, [0, 1]), r"needs labels of shape \(4,\), not \(2,\)"),
        (lambda: F.cross_entropy(X, np.zeros(4)), r"\.astype\(int\)"),
        (lambda: F.cross_entropy(X, TARGET, weight=[1.0]), "each of 3 classes"),
        (lambda: F.cross_entropy(X, TARGET, label_smoothing=2), "between 0 and 1"),
        (lambda: F.dropout(X, 1.5), "between 0 and 1, not 1.5"),
        (lambda: F.gelu(X, "fast"), "'none' or 'tanh'"),
        (lambda: nn.Linear(5, 2)(X), "last axis must have size 5"),
        (lambda: nn.Bias(1)(X), "last axis must have size 1"),
        (lambda: nn.Linear(0, 2), "at least one input"),
        (lambda: nn.Sequential(nn.ReLU), r"such as nn\.ReLU\(\)"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises((TypeError, ValueError), match=message):
        misuse()
