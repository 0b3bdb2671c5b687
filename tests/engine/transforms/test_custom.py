import tracemalloc

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import GradientError, check_gradients


def blocks(width, count):
    layers = [nn.Linear(width, width), nn.Tanh(), nn.Dropout(0.1)]
    return [
        nn.Sequential(*layers, nn.Linear(width, width), nn.Sigmoid(), nn.Softplus()) for _ in range(count)
    ]


def gradients_of(model, wrap):
    def function(x):
        for block in model:
            x = wrap(block)(x)
        return tg.gradients(x.square().mean(), [p for block in model for p in block.parameters()])

    return function


def test_a_checkpoint_changes_no_gradient_and_no_random_draw(run, close, normal):
    model, x = [block.double() for block in blocks(4, 2)], normal(5, 4)
    tg.manual_seed(1)
    found = run(gradients_of(model, tg.checkpoint), x), tg.rand()
    tg.manual_seed(1)
    close(found, (gradients_of(model, lambda block: block)(x), tg.rand()))


def test_a_checkpoint_lowers_the_peak_memory():
    model, x = blocks(32, 12), tg.randn(2000, 32)

    def peaks(wrap):
        tracemalloc.start()
        gradients_of(model, wrap)(x)
        eager = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([eager, tg.jit(gradients_of(model, wrap)).find((x,), {})[0].program.own[-1].nbytes])

    assert (peaks(tg.checkpoint) < 0.6 * peaks(lambda block: block)).all()


def test_vmap_of_a_checkpoint(run, close, normal):
    w, x = normal(3, 3), normal(4, 3)

    def slope(wrap):
        return tg.grad(lambda w: tg.vmap(wrap(lambda x: tg.tanh(w @ x)))(x).square().sum())

    close(run(slope(tg.checkpoint), w), slope(lambda function: function)(w))


def test_a_straight_through_rule(run, close):
    quantise = tg.custom_gradient(
        lambda x, levels: (x * levels).floor() / levels, lambda g, out, x, levels: g, True
    )

    def loss(x):
        return quantise(x, levels=2).square().sum()

    x = tg.tensor([[0.7, 1.2], [-0.2, 2.0]])
    expected = np.array([[1.0, 2.0], [-1.0, 4.0]])
    for slope in (tg.grad(loss), tg.vmap(tg.grad(loss)), tg.grad(lambda x: tg.vmap(loss)(x).sum())):
        close(run(slope, x), expected)
    assert "<lambda>" in str(check_gradients(loss, x))


def test_a_rule_of_several_inputs_works_to_second_order(run, close):
    def hypotenuse(rule):
        return tg.custom_gradient(lambda a, b: (a * a + b * b).sqrt(), rule)

    right = hypotenuse(lambda g, out, a, b: (g * a / out, g * b / out))
    close(
        run(tg.hessian(lambda v: right(v[0], v[1])), tg.tensor([3.0, 4.0])),
        np.array([[16, -12], [-12, 9]]) / 125,
    )
    with pytest.raises(GradientError):
        check_gradients(
            hypotenuse([lambda g, out, a, b: g * a / out, lambda g, out, a, b: g / out]), 3.0, 4.0
        )


def test_a_rule_that_changes_is_followed_by_jit():
    strength = [1.0]
    reverse = tg.custom_gradient(lambda x: x, lambda g, out, x: -strength[0] * g, surrogate=True)
    slope = tg.jit(tg.grad(lambda x: reverse(x) * 2))
    assert slope(tg.tensor(1.0)).item() == -2
    strength[0] = 3.0
    assert slope(tg.tensor(1.0)).item() == -6


def test_a_weight_that_the_rule_cannot_reach_is_refused():
    w = tg.tensor(2.0, requires_grad=True)
    with pytest.raises(ValueError, match="Pass that tensor as an input"):
        tg.custom_gradient(lambda x: x * w, lambda g, out, x: g * w)(tg.tensor(1.0))
