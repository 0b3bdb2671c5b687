import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler import tuning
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


def test_a_checkpoint_lowers_the_peak_memory(monkeypatch):
    monkeypatch.setattr(tuning, "BARRIER_COST", 10**12)  # In chunks, a step keeps few activations anyway.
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


@pytest.mark.parametrize("also_in_forward", [False, True])
def test_a_rule_that_closes_over_a_case_sees_each_case(run, close, also_in_forward):
    def scaled(x, k):
        return tg.custom_gradient(lambda x: x * k if also_in_forward else x, lambda g, out, x: g * k)(x)

    def mapped(x, ks):
        return tg.vmap(lambda k: scaled(x, k))(ks).sum()

    def scanned(x, ks):
        return tg.scan(lambda x, k: (scaled(x, k), None), x, ks)[0]

    x, ks = tg.tensor(1.0), tg.tensor([2.0, 3.0, 4.0])
    close([run(tg.grad(mapped), x, ks), run(tg.grad(scanned), x, ks)], [9, 24])


def test_a_rule_sees_what_the_function_saw():
    x, k = tg.tensor(1.0, requires_grad=True), tg.tensor(3.0)
    y = tg.custom_gradient(lambda x: x * k, lambda g, out, x: g * k)(x)
    k += 1
    y.backward()
    assert (x.grad.item(), k.item()) == (3, 4)


def test_a_nested_input_has_a_nested_gradient(run, close):
    product = tg.custom_gradient(lambda d: d["a"] * d["b"], lambda g, out, d: {"b": 8 * g, "a": 7 * g})
    close(run(tg.grad(product), {"a": tg.tensor(1.0), "b": tg.tensor(2.0)}), [7, 8])


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit])
def test_a_number_does_not_promote_an_input(wrap):
    scale = tg.custom_gradient(lambda x, k: x * k, lambda g, out, x, k: (g * k, None))
    step = wrap(tg.value_and_grad(lambda x, k: scale(x, k).sum()))
    for k in (2.0, 3.0):
        value, slope = step(tg.ones(1), k)
        assert value.dtype == np.float32 and value.item() == slope.item() == k


def test_a_checkpoint_returns_numbers_as_they_are():
    assert type(tg.checkpoint(lambda x: (x, len(x)))(tg.ones(3))[1]) is int


def test_a_model_owns_a_checkpointed_block():
    model, x = nn.Sequential(tg.checkpoint(nn.Linear(2, 2))), tg.ones(2)
    assert list(model.state_dict()) == ["0.weight", "0.bias"]
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin(x).sum().backward()
        assert all(p.grad is not None for p in twin.parameters())
        assert all(p.grad is None for p in model.parameters())
