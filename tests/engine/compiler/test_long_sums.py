"""Sums of many like terms, whose rounding errors do not cancel. Float64 gives the right values."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F


def mostly_constant(shape, constant):
    random = np.random.default_rng(int(10 * constant))
    return np.where(random.random(shape) < 0.8, constant, random.normal(size=shape)).astype("f4")


def batch_norm(x):
    return F.batch_norm(x, None, None, training=True)


def channels_last(function):
    return lambda x: function(x.permute(0, 3, 1, 2))


CASES = {
    "batch norm, channels last": (channels_last(batch_norm), (32, 16, 16, 64)),
    "batch norm": (batch_norm, (16, 8, 16, 16)),
    "batch norm of rows": (batch_norm, (4000, 24)),
    "instance norm": (channels_last(F.instance_norm), (2, 64, 64, 16)),
    "group norm": (channels_last(lambda x: F.group_norm(x, 4)), (2, 32, 32, 16)),
    "layer norm": (lambda x: F.layer_norm(x.T, 4096), (4096, 32)),
    "mean": (lambda x: x.mean(1), (8, 4000, 3)),
    "variance": (lambda x: x.var(0), (250, 32)),
    "bias": (lambda x: x.broadcast_to((3001, 24)), (24,)),
}


@pytest.mark.parametrize("wrap", [tg.jit, lambda function: function], ids=["compiled", "eager"])
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_keep_float32s_precision(name, wrap):
    function, shape = CASES[name]

    def both(x, weight):
        return function(x), tg.grad(lambda x: (function(x) * weight).sum())(x)

    x = tg.tensor(mostly_constant(shape, 0.7))
    weight = tg.tensor(mostly_constant(function(x).shape, 0.3))
    for ours, right in zip(wrap(both)(x, weight), both(x.double(), weight.double()), strict=True):
        assert ours.dtype == np.float32
        assert abs(ours - right).max() < 5e-7 * abs(right).max()


def test_the_sums_of_many_chunks_keep_it_too():
    def function(x, weight):
        return ((x @ weight).tanh() @ weight).mean(0)

    step, weight = tg.jit(function), tg.randn(16, 16)
    x = np.full((400_000, 16), 0.1, "f4")
    assert "chunks" in step.kernels(x, weight)
    np.testing.assert_allclose(step(x, weight).numpy(), step(x[:1], weight).numpy(), rtol=3e-7)


@pytest.mark.parametrize("wrap", [tg.jit, lambda function: function], ids=["compiled", "eager"])
def test_float16_is_normalised_without_overflow(wrap):
    def norms(x):
        return F.rms_norm(x, 40), F.layer_norm(x, 40), F.group_norm(x, 2), F.instance_norm(x), batch_norm(x)

    x = (tg.randn(3, 4, 40) * 300).half()
    for ours, right in zip(wrap(norms)(x), norms(x.double()), strict=True):
        np.testing.assert_allclose(ours.numpy(), right.half().numpy(), atol=4e-3, strict=True)
