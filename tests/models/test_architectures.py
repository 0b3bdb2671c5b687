"""The research architectures, at tiny sizes: each learns, compiled or not, and keeps its promises."""

import copy
import doctest

import numpy as np
import pytest
from scipy.interpolate import BSpline

import tinygrad_hw as tg
from tinygrad_hw import models, optim
from tinygrad_hw.experiments.benchmark import networks
from tinygrad_hw.models.fno import FourierLayer, SpectralConv2d
from tinygrad_hw.models.s4d import DiagonalStateSpace
from tinygrad_hw.nn import functional as F


def tokens(*shape):
    return tg.randint(0, 7, shape)


def llama():
    return models.Llama(7, context=6, width=8, hidden=12, heads=2, key_heads=1, layers=1)


def encoder():
    return models.SentenceEncoder(7, context=6, width=8, heads=2, layers=1)


def mamba():
    return models.mamba_language_model(7, width=4, layers=1)


# A model and its arguments.
CASES = {
    "resnet": lambda: (models.ResNet(3, widths=(2, 4), blocks=1), tg.randn(3, 3, 16, 16)),
    "bert": lambda: (encoder(), tokens(2, 3), tg.tensor([[1, 1, 1], [1, 1, 0]])),
    "llama": lambda: (llama(), tokens(2, 5)),
    "mamba": lambda: (mamba(), tokens(2, 3)),
    "kan": lambda: (models.KANLayer(3, 2), tg.randn(5, 3)),
    "unet": lambda: (models.DiffusionUNet(16, times=7), tg.randn(2, 3, 4, 4), tokens(2)),
    "moe": lambda: (models.MixtureOfExperts(3, 5, experts=4), tg.randn(8, 3)),
    "fno": lambda: (models.fourier_operator(2, 1, 8, channels=3, modes=2, layers=1), tg.randn(2, 2, 8)),
    "fno2d": lambda: (models.FourierOperator2d(2, 1, channels=3, modes=2, layers=1), tg.randn(2, 2, 5, 6)),
    "s4d": lambda: (models.S4D(2, 3, width=4, states=4, layers=1), tg.randn(2, 7, 2)),
    "lstm_lm": lambda: (networks.WordLSTM(7, 4), tokens(3, 2)),
    "lstm_cells": lambda: (networks.StackedCells(3), tg.randn(2, 2, 1)),
    "neural_ode": lambda: (networks.NeuralODE((2, 4, 2), steps=1), tg.randn(3, 2)),
}


def losses(model, arguments, target, wrap):
    optimizer = optim.SGD(model.parameters(), lr=0.01)

    @wrap
    def step(*arguments):
        optimizer.zero_grad()
        loss = F.mse_loss(model(*arguments), target)
        loss.backward()
        optimizer.step()
        return loss

    return [step(*arguments).item() for _ in range(3)]


@pytest.mark.parametrize("name", CASES)
def test_it_learns_alike_compiled_and_eager(name):
    model, *arguments = CASES[name]()
    target = tg.randn(*model(*arguments).shape)
    eager = losses(copy.deepcopy(model), arguments, target, lambda step: step)
    np.testing.assert_allclose(losses(model, arguments, target, tg.jit), eager, rtol=1e-4)
    assert eager[2] < eager[1] < eager[0]


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "compiled"])
def test_decoding_with_a_cache_gives_the_logits_of_the_whole_text(wrap):
    model, text = llama(), tokens(2, 6)
    caches = model.empty_caches(batch=2)
    decode = wrap(lambda token, position: model(token, position, caches))
    with tg.no_grad():
        prompt = model(text[:, :3], tg.arange(3), caches)
        rest = [decode(text[:, [i]], tg.tensor([i])) for i in range(3, 6)]
        np.testing.assert_allclose(tg.cat([prompt, *rest], 1), model(text), atol=1e-5)


def test_a_cache_needs_positions():
    model = llama()
    with pytest.raises(ValueError, match="positions"):
        model(tokens(1, 2), caches=model.empty_caches())


@pytest.mark.parametrize("build", [llama, mamba])
def test_a_language_model_does_not_see_ahead(build):
    model, text = build().requires_grad_(False), tokens(2, 6)
    np.testing.assert_allclose(model(text)[:, :4], model(text[:, :4]), atol=1e-5)


def test_padding_does_not_change_a_sentence():
    model, text, mask = encoder().requires_grad_(False), tokens(1, 5), tg.tensor([[1, 1, 1, 0, 0]])
    np.testing.assert_allclose(model(text, mask), model(text[:, :3], mask[:, :3]), atol=1e-5)


def test_the_splines_are_those_of_scipy():
    layer, x = models.KANLayer(1, 1), tg.linspace(-0.99, 0.99, 23).float()
    expected = BSpline.design_matrix(x.numpy(), layer.knots.numpy(), 3).toarray()
    np.testing.assert_allclose(layer.basis(x), expected, atol=1e-5)


def test_experts_with_room_for_all_rows_give_the_weighted_sum_of_the_chosen():
    model, x = models.MixtureOfExperts(3, 5, experts=4, headroom=2).requires_grad_(False), tg.randn(8, 3)
    shares = model.router(x).softmax(-1)
    shares = shares * (shares >= shares.topk(2)[0][:, 1:])
    expected = tg.einsum("re,erw->rw", shares, F.gelu(x @ model.up) @ model.down)
    np.testing.assert_allclose(model(x), expected, atol=1e-5)


def test_a_full_expert_ignores_later_rows():
    model = models.MixtureOfExperts(3, 5, experts=4, chosen=1, headroom=1)
    assert (model(tg.ones(8, 3)) != 0).any(1).tolist() == [True] * 2 + [False] * 6


def test_a_fourier_layer_mixes_the_lowest_frequencies():
    layer, x = FourierLayer(3, points=8, modes=3).requires_grad_(False), tg.randn(2, 3, 8)
    weights = layer.real.numpy() + 1j * layer.imaginary.numpy()
    spectrum = np.einsum("bim,mio->bom", np.fft.fft(x.numpy())[..., :3], weights)
    expected = F.gelu(layer.pointwise(x) + tg.tensor(np.fft.ifft(spectrum, 8).real))
    np.testing.assert_allclose(layer(x), expected, atol=1e-5)


def test_a_spectral_convolution_gives_the_same_function_on_a_finer_grid():
    layer = SpectralConv2d(2, modes=3).requires_grad_(False)
    rows, columns = np.mgrid[:16, :16] * np.pi / 8
    x = tg.tensor([[np.sin(rows - 2 * columns), np.cos(2 * rows + columns)]], tg.float32)
    np.testing.assert_allclose(layer(x[..., ::2, ::2]), layer(x)[..., ::2, ::2], atol=1e-5)


def test_a_state_space_layer_follows_its_recurrence():
    layer, x = DiagonalStateSpace(3, states=4).requires_grad_(False), tg.randn(2, 3, 9)
    poles = tg.complex(-layer.log_damping.exp(), layer.frequency)
    decay, state = (poles * layer.log_step.exp()).exp(), 0
    for u, y in zip(x.unbind(-1), (layer(x) - layer.skip * x).unbind(-1), strict=True):
        state = decay * state + (decay - 1) / poles * u[..., None]
        np.testing.assert_allclose(y, 2 * (layer.readout * state).sum(-1).real, atol=1e-5)


def test_a_denoiser_that_finds_no_noise_has_a_loss_of_one():
    model = models.DiffusionUNet(8)
    for parameter in model.head.parameters():
        tg.nn.init.zeros_(parameter)
    assert model.loss(tg.randn(8, 3, 8, 8)).item() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    "name", ["DiffusionUNet", "KANLayer", "Llama", "MixtureOfExperts", "ResNet", "SentenceEncoder"]
)
def test_the_example_in_its_docstring_runs(name):
    model, names = getattr(models, name), {"tg": tg, "nn": tg.nn}
    (example,) = doctest.DocTestFinder(recurse=False).find(model, globs=names)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
