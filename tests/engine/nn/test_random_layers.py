"""The distributions of the layers that draw."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F


def test_gumbel_softmax_draws_each_class_with_its_probability():
    shares = tg.tensor([[0.1], [0.3], [0.6]])
    draws = F.gumbel_softmax(shares.log().expand(3, 5000), hard=True, dim=0)
    assert set(draws.ravel().tolist()) == {0, 1}
    np.testing.assert_allclose(draws.mean(axis=1).numpy(), [0.1, 0.3, 0.6], atol=0.02)


def test_a_hard_gumbel_softmax_has_the_soft_gradient():
    def gradient(hard):
        tg.manual_seed(1)
        return tg.grad(lambda x: F.gumbel_softmax(x, 0.5, hard)[0])(tg.tensor([0.0, 1.0]))

    assert tg.allclose(gradient(True), gradient(False)) and gradient(True)[0] > 0


@pytest.mark.parametrize("layer", [nn.AlphaDropout(0.3), nn.FeatureAlphaDropout(0.3)])
def test_alpha_dropout_keeps_the_mean_and_the_variance(layer):
    y = layer(x := tg.randn(100, 100, 1)).numpy()
    assert (y.mean(), y.var()) == pytest.approx((0, 1), abs=0.04)
    assert (y == np.median(y[y < np.quantile(y, 0.4)])).mean() == pytest.approx(0.3, abs=0.02)
    assert layer.eval()(x) is x


def test_rrelu_draws_its_slopes_afresh_in_a_compiled_step():
    layer = tg.jit(nn.RReLU(0.1, 0.3))
    first, second = (-layer(-tg.ones(1000)).numpy() for _ in range(2))
    assert (first.min(), first.mean(), first.max()) == pytest.approx((0.1, 0.2, 0.3), abs=0.01)
    assert not np.allclose(first, second)
