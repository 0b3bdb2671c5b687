"""`keep_derivatives` computes a derivative beside its function, if both have the same operand."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler import debug
from tinygrad_hw.compiler.passes.statements import Kernel
from tinygrad_hw.nn import functional as F

DERIVATIVES = {"gelu_derivative": "gelu", "sech_squared": "tanh", "logistic_density": "sigmoid"}


def apart(like_eager, loss, *shapes):
    """The derivatives whose kernels lack their function. The gradients are compared with eager code's."""
    kernels = []

    def note(name, plan):
        if name == "keep_derivatives":
            found = (x for x in plan.statements if isinstance(x, Kernel))
            kernels.extend({term.form.name for term in x.terms if term.form} for x in found)

    def scenario(wrap):
        operands = tuple(tg.randn(shape, dtype="float64") for shape in shapes)
        return wrap(tg.grad(lambda xs: loss(*xs).square().sum()))(operands)

    with debug.after_each_pass(note):
        like_eager(scenario)
    assert any(names & DERIVATIVES.keys() for names in kernels)
    return {
        derivative
        for names in kernels
        for derivative in names & DERIVATIVES.keys()
        if DERIVATIVES[derivative] not in names
    }


@pytest.mark.parametrize("function", [F.gelu, tg.tanh, tg.sigmoid])
def test_a_layer_keeps_its_derivative(like_eager, function):
    assert not apart(like_eager, lambda x, w, b: function(x @ w + b) @ w, (5, 19), (19, 19), (19,))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_keeps_one_for_each_step(like_eager, reverse):
    def loss(xs, w):
        return tg.scan(lambda h, x: [((h @ w + x).tanh() @ w).sigmoid()] * 2, xs[0], xs, reverse=reverse)[1]

    assert not apart(like_eager, loss, (4, 3, 5), (5, 5))


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_agree_with_eager_code(like_eager, layer):
    model = layer(3, 4, bidirectional=True).double()
    apart(like_eager, lambda x: model(x)[0], (5, 2, 3))


@pytest.mark.parametrize("other", [lambda x: x.T, lambda x: x.flip(0), lambda x: x + 1])
def test_the_derivative_of_other_elements_is_not_taken_for_it(like_eager, other):
    apart(like_eager, lambda x: x.tanh() @ x + (x @ other(x).tanh()) @ other(x).sigmoid(), (4, 4))


def test_a_carry_is_not_taken_for_an_earlier_one(like_eager):
    def loss(h, w):
        return tg.scan(lambda h, _: (h.tanh() @ w, h.sigmoid() @ w), h.tanh() + h, length=3)[1]

    apart(like_eager, loss, (3, 5), (5, 5))


@pytest.mark.parametrize("taken", [False, True])
def test_a_derivative_is_not_left_to_a_branch_that_may_not_run(same, taken):
    def loss(x, flag):
        return tg.cond(flag, lambda: F.gelu(x).sum(), lambda: F.gelu(x).square().sum())

    x, flag, step = tg.randn(40), tg.tensor(taken), tg.value_and_grad(loss)
    same(tg.jit(step)(x, flag), step(x, flag))
