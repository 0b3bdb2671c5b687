import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.models import HeartClassifier

CASES = np.random.default_rng(0).normal(size=(9, 4))


@pytest.fixture
def model():
    model = HeartClassifier(inputs=4, hidden=(5, 2), leak=0.2, threshold=0.7, dtype=tg.float64)
    for parameter in model.parameters():
        tg.nn.init.normal_(parameter)
    return model


def test_the_default_is_13_6_3_1_with_weights_from_0_to_1():
    weights = {name: p.numpy() for name, p in HeartClassifier().named_parameters()}
    assert [w.shape for w in weights.values()] == [(6, 13), (6,), (3, 6), (3,), (1, 3), (1,)]
    values = np.concatenate([w.ravel() for w in weights.values()])
    assert 0 <= values.min() < 0.1 and 0.9 < values.max() < 1


def test_it_computes_what_numpy_does(model):
    w1, b1, w2, b2, w3, b3 = (p.numpy() for p in model.parameters())
    first = np.maximum(z := CASES @ w1.T + b1, 0.2 * z)
    second = np.maximum(z := first @ w2.T + b2, 0.2 * z)
    probabilities = 1 / (1 + np.exp(-(second @ w3[0] + b3)))
    assert (first < 0).any()

    for ours, expected in zip(model.hidden_activations(CASES), (first, second), strict=True):
        np.testing.assert_allclose(ours.numpy(), expected)
    np.testing.assert_allclose(model.probabilities(CASES).numpy(), probabilities)
    assert model.classes(CASES).tolist() == (probabilities >= 0.7).astype(int).tolist()


def test_one_case_gives_one_answer(model):
    case = CASES[3].tolist()
    assert model.probabilities(case).shape == model.classes(case).shape == ()
    assert model.probabilities(case).item() == pytest.approx(model(CASES)[3].item())
    assert [h.shape for h in model.hidden_activations(case)] == [(5,), (2,)]


def test_a_probability_at_the_threshold_is_class_1(model):
    model.threshold = model.probabilities(CASES[0]).item()
    assert model.classes(CASES[0]).item() == 1


def test_only_calling_the_model_records_a_graph(model):
    assert model(CASES).requires_grad and not model.probabilities(CASES).requires_grad


def test_no_hidden_layer_is_logistic_regression():
    model = HeartClassifier(4, hidden=())
    assert model.hidden_activations(CASES) == [] and model(CASES).shape == (9,)


@pytest.mark.parametrize("threshold", [-0.1, 50, float("nan")])
def test_a_threshold_must_be_a_probability(threshold):
    with pytest.raises(ValueError, match="from 0 to 1"):
        HeartClassifier(threshold=threshold)
