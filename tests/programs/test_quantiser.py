"""Straight-through quantisers: steps going forward, and a slope that is not theirs coming back."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F

ternary_by_rule = tg.custom_gradient(
    lambda x: x.clip(-1, 1).round(), lambda g, out, x: g * (abs(x) < 1), surrogate=True
)


def ternary_by_detach(x):
    clipped = x.clip(-1, 1)
    return clipped + (clipped.round() - clipped).detach()


class QuantisedLinear(nn.Linear):
    def forward(self, x):
        return F.linear(x, ternary_by_rule(self.weight), self.bias)


@pytest.mark.parametrize("ternary", [ternary_by_rule, ternary_by_detach])
def test_the_gradient_passes_straight_through_inside_the_range(wrap, ternary):
    x, weights = tg.tensor([-1.7, -0.6, 0.2, 0.9, 3.0]), tg.arange(1.0, 6.0)
    value, gradient = wrap(tg.value_and_grad(lambda x: (ternary(x) * weights).sum()))(x)
    assert value.item() == pytest.approx(-1 - 2 + 0 + 4 + 5)
    assert gradient.tolist() == [0, 2, 3, 4, 0]


def test_it_recovers_ternary_weights(minimise):
    truth, x = tg.randint(-1, 2, (4, 8)).astype(tg.float32), tg.randn(128, 8)
    model = QuantisedLinear(8, 4, bias=False)
    losses = minimise(lambda: F.mse_loss(model(x), x @ truth.T), model.parameters(), steps=80, lr=0.02)
    assert losses[0] > 1 and losses[-1] < 1e-10
    np.testing.assert_array_equal(ternary_by_rule(model.weight).detach(), truth)
