"""The modules of the ISOLET study: their formulas, and the study's own gradient test."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import check_gradients

STEP = 1e-6
LABEL = 2


def normalised(weights):
    return weights / weights.sum()


# How to build each for five inputs, and what it computes from its input and its weights.
MODULES = {
    "linear": (lambda: nn.Linear(5, 4, bias=False), lambda x, w: w @ x),
    "bias": (lambda: nn.Bias(5), lambda x, b: x + b),
    "tanh": (nn.Tanh, np.tanh),
    "logistic": (nn.Sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "soft-max": (nn.BetaSoftmax, lambda x, beta: normalised(np.exp(-beta * x))),
    "RBF": (lambda: nn.RBF(5, 4), lambda x, templates: 0.5 * ((x - templates) ** 2).sum(axis=1)),
    "neg-exp": (nn.NegExp, lambda x, beta: np.exp(-beta * x)),
}
LOSSES = {
    "Euclidean": (nn.EuclideanLoss(), lambda y: 0.5 * ((y - np.eye(len(y))[LABEL]) ** 2).sum()),
    "cross-entropy": (nn.CrossEntropyBitsLoss(), lambda y: -np.log2(y[LABEL])),
}


def centred_differences(loss, tensor):
    original, slopes = tensor.numpy(), []
    for shift in STEP * np.eye(tensor.size).reshape(-1, *tensor.shape):
        ends = []
        for sign in (1, -1):
            tensor.data = original + sign * shift
            ends.append(loss().item())
        slopes.append((ends[0] - ends[1]) / (2 * STEP))
    tensor.data = original
    return np.reshape(slopes, tensor.shape)


@pytest.mark.parametrize(
    ("name", "loss_name"),
    [(name, "Euclidean") for name in MODULES]
    + [(name, "cross-entropy") for name in ("soft-max", "logistic", "RBF")],
)
def test_the_mean_gradient_error_is_below_the_step(name, loss_name):
    (build, formula), (criterion, loss_formula) = MODULES[name], LOSSES[loss_name]
    module, x = build().double(), tg.randn(5, dtype=np.float64, requires_grad=True)
    tensors = [x, *module.parameters()]

    def loss():
        return criterion(module(x), LABEL)

    assert loss().item() == pytest.approx(loss_formula(formula(*(t.numpy() for t in tensors))), rel=1e-12)
    loss().backward()
    for tensor in tensors:
        assert abs(tensor.grad.numpy() - centred_differences(loss, tensor)).mean() < STEP


@pytest.mark.parametrize("name", MODULES)
def test_a_batch_is_its_rows(name):
    module, batch = MODULES[name][0](), tg.randn(2, 3, 5)
    rows = [[module(row).numpy() for row in part] for part in batch]
    np.testing.assert_allclose(module(batch).numpy(), np.array(rows), atol=1e-5, strict=True)
    check_gradients(module, batch, order=2)


def test_initial_values():
    linear, bias, templates = nn.Linear(100, 100).weight, nn.Bias(10_000).bias, nn.RBF(100, 100).templates
    betas = tg.stack([layer().beta for layer in (nn.NegExp, nn.BetaSoftmax) for _ in range(200)])
    for values, low, high in [(linear, -0.1, 0.1), (bias, 0, 1), (betas, 0, 1)]:
        margin = (high - low) / 50
        assert low <= values.min() < low + margin and high - margin < values.max() < high
    assert abs(templates.mean()) < 0.05 and abs(templates.std() - 1) < 0.05
