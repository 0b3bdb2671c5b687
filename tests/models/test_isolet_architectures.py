import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.models import isolet, isolet_tuned

ROWS = np.random.default_rng(0).normal(size=(600, 617)).astype(np.float32)
LABELS = np.arange(600) % 26

AFFINE, OUTPUT = "Linear Bias", "Linear Bias BetaSoftmax"
TABLE = [
    (isolet.logistic_regression, 16_068, f"{AFFINE} Tanh"),
    (isolet.single_layer, 16_069, OUTPUT),
    (lambda: isolet.double_layer(10), 6_467, f"{AFFINE} Tanh {OUTPUT}"),
    (lambda: isolet.double_layer(20), 12_907, f"{AFFINE} Tanh {OUTPUT}"),
    (lambda: isolet.double_layer(40), 25_787, f"{AFFINE} Tanh {OUTPUT}"),
    (lambda: isolet.double_layer(80, nn.Sigmoid), 51_547, f"{AFFINE} Sigmoid {OUTPUT}"),
    (isolet.triple_layer, 27_427, f"{AFFINE} Tanh {AFFINE} Tanh {OUTPUT}"),
    (isolet.rbf_hybrid, 51_547, f"{AFFINE} Tanh RBF Bias BetaSoftmax"),
    (lambda: isolet.svm_like(ROWS), 19_318, f"RBF NegExp {OUTPUT}"),
]


@pytest.mark.parametrize(("build", "parameters", "modules"), TABLE)
def test_each_is_as_in_the_studys_table(build, parameters, modules):
    model = build()
    assert sum(p.size for p in model.parameters()) == parameters
    assert [type(module).__name__ for module in model] == modules.split()
    many, one = model(ROWS[:3]), model(ROWS[1])
    assert many.shape == (3, 26)
    np.testing.assert_allclose(one.numpy(), many[1].numpy(), rtol=1e-4, atol=1e-6)


def test_templates_start_as_distinct_training_rows():
    templates = isolet.svm_like(ROWS[:30])[0].templates.numpy()
    assert sorted(templates.tolist()) == sorted(ROWS[:30].tolist())


@pytest.mark.parametrize("rows", [ROWS[:29], ROWS[:, :5], ROWS[0]])
def test_templates_need_enough_rows_to_start_from(rows):
    with pytest.raises(ValueError, match="30 templates need"):
        isolet.svm_like(rows)


def template_gradient(model):
    nn.CrossEntropyBitsLoss()(model(ROWS[-50:]), LABELS[-50:]).backward()
    return np.abs(model[0].templates.grad.numpy()).max()


def test_gradient_reaches_the_templates_only_when_tuned():
    published = isolet.svm_like(ROWS[:-50], kernel=lambda: nn.NegExp(0.5))
    assert template_gradient(published) == 0
    assert template_gradient(isolet_tuned.svm_like(ROWS[:-50])) > 1e-7


def test_the_gaussian_kernel_is_neg_exp_that_cannot_grow():
    kernel, x = isolet_tuned.GaussianKernel(0.25), tg.tensor([0.5, 2.0], tg.float32)
    np.testing.assert_allclose(kernel(x).numpy(), nn.NegExp(0.25)(x).numpy(), rtol=1e-6)
    (-kernel(x).sum()).backward()
    tg.optim.SGD(kernel.parameters(), lr=10).step()  # This would take a plain beta far below 0.
    assert (kernel(x).numpy() <= 1).all()


def test_speaker_noise_varies_rows_only_as_a_letter_varies_and_only_in_training():
    rows = np.array(
        [[0, 1], [0, -1], [9, 6], [9, 4]]
    )  # The first feature tells the letter; the second is voice.
    noise, x = isolet_tuned.SpeakerNoise(rows, [0, 0, 1, 1], strength=0.5), tg.ones(4000, 2)
    noisy = noise(x).numpy()
    np.testing.assert_allclose(noisy.mean(axis=0), [1, 1], atol=0.03)
    np.testing.assert_allclose(noisy.std(axis=0), [0, 0.5], atol=0.03)
    assert noise(x[0]).shape == (2,)
    assert (noise.eval()(x).numpy() == 1).all()


def test_spectral_filters_ignore_a_shift_in_frequency_within_a_pool():
    def row_with_a_peak(band):
        row = np.zeros(617, np.float32)
        row[isolet_tuned.SPECTRAL_FEATURES.reshape(14, 32)[:, band]] = 1
        return tg.tensor(row)

    filters = isolet_tuned.SpectralFilters(6, pool=16)
    low, near, far = (filters(row_with_a_peak(band)).numpy() for band in (5, 9, 21))
    np.testing.assert_allclose(low, near, atol=1e-6)
    assert not np.allclose(low, far, atol=1e-3)


def test_spectral_filters_pass_the_other_features_through():
    filters = isolet_tuned.SpectralFilters(6, pool=8)
    output = filters(tg.tensor(ROWS[:3])).numpy()
    assert output.shape == (3, filters.out_features)
    np.testing.assert_array_equal(output[:, 24:], ROWS[:3, np.r_[320:480, 576:585]])


def test_a_committee_averages_members_that_start_apart():
    committee = isolet_tuned.voice_committee(ROWS, LABELS).eval()
    outputs = np.array([member(ROWS[:4]).numpy() for member in committee])
    assert len(np.unique(outputs, axis=0)) == 4
    np.testing.assert_allclose(committee(ROWS[:4]).numpy(), outputs.mean(axis=0), rtol=1e-6)


def test_the_committee_classifies_each_row_by_itself():
    committee = isolet_tuned.voice_committee(ROWS, LABELS).eval()
    np.testing.assert_allclose(committee(ROWS[1]).numpy(), committee(ROWS[:4])[1].numpy(), rtol=1e-4)
