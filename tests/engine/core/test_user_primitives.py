"""Ops that users declare with `tg.primitive`."""

import numpy as np
import pytest
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw.core import tree
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.testing import check_gradients

X = np.array([0.5, 1.5, 3.0])


@tg.primitive(lambda g, out, x: g[0] * out[1] - g[1] * out[0])
def sine_and_cosine(x):
    return np.sin(x), np.cos(x), np.argsort(x)


@tg.primitive(lambda g, out, x: g * special.digamma(np.asarray(x)))
def log_gamma(x):
    return special.gammaln(x)


@tg.primitive(lambda g, out, x, y, weight: (g * weight * x / out, g * y / out), elementwise=True)
def length(x, y, weight):
    return np.sqrt(weight * x * x + y * y)


@tg.primitive(lambda g, out, x: np.multiply(g, 2, out=g))
def careless_double(x):
    x *= 2
    return x


def scatter_back(g, out, x, rows):
    result = np.zeros(x.shape)
    np.add.at(result, rows, g)
    return result


@tg.primitive([scatter_back, None])
def take(x, rows):
    return x[rows]


TRACEABLE = {
    "all results": lambda x: sine_and_cosine(x),
    "one result": lambda x: sine_and_cosine(x)[1],
    "one result twice": lambda x: (s := sine_and_cosine(x)[0]) * s,
    "broadcast, with a setting": lambda x: length(x[:, None], x, weight=2.0),
    "a number as operand": lambda x: length(x, 2.0, weight=3.0),
}
OPAQUE = {
    "scipy": log_gamma,
    "writes to its arguments": lambda x: careless_double(x) + x * x,
    "writes to a fresh array": lambda x: take(x, np.array([2, 2, 0])) * x,
}


@pytest.mark.parametrize("case", TRACEABLE)
def test_a_numpy_rule_works_at_second_order(case):
    assert check_gradients(TRACEABLE[case], X, order=2).order == 2


@pytest.mark.parametrize("case", TRACEABLE | OPAQUE)
def test_a_rule_gives_the_same_on_arrays_on_tensors_and_compiled(case):
    function, x = (TRACEABLE | OPAQUE)[case], tg.tensor(X, requires_grad=True)
    check_gradients(function, x)

    def gradient(create_graph=False):
        return tg.gradients(tree.leaves(function(x))[0].sum(), x, create_graph=create_graph)

    expected = gradient().numpy()
    np.testing.assert_allclose(gradient(create_graph=True).numpy(), expected, rtol=1e-13)
    np.testing.assert_allclose(tg.jit(gradient)().numpy(), expected, rtol=1e-13)
    assert x.tolist() == X.tolist()


def test_an_opaque_rule_refuses_a_second_derivative():
    x = tg.tensor(X, requires_grad=True)
    slope = tg.gradients(log_gamma(x).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="log_gamma has no second derivative"):
        slope.sum().backward()


def test_an_integer_result_needs_no_gradient():
    results = sine_and_cosine(tg.tensor(X, requires_grad=True))
    assert [result.requires_grad for result in results] == [True, True, False]


def test_settings_are_as_they_were_at_the_call():
    scaled = tg.primitive(lambda g, out, x, by: g * by[0])(lambda x, by: x * by[0])
    x, by = tg.tensor(1.0, requires_grad=True), [2.0]
    y = scaled(x, by=by)
    by[0] = 5.0
    assert tg.gradients(y, x).item() == 2


@pytest.mark.parametrize(
    ("vjp", "elementwise", "message"),
    [
        ([lambda g, out, x, y: g.sum()] * 2, False, r"rule of plus gave a gradient of shape \(\) .* \(3,\)"),
        ([lambda g, out, x, y: g[:2]] * 2, True, r"shape \(2,\)"),
        (lambda g, out, x, y: g, False, "gave 1 gradients, not 2"),
        ([lambda g, out, x, y: g], False, "plus has 1 gradient rules but got 2 operands"),
    ],
)
def test_a_rule_of_the_wrong_shape_is_refused(vjp, elementwise, message):
    plus = tg.primitive(vjp, elementwise=elementwise, name="plus")(np.add)
    x = tg.tensor(X, requires_grad=True)
    with pytest.raises((TypeError, ValueError), match=message):
        (plus(x, x) + x).sum().backward()
    assert x.grad is None


def test_users_ops_stay_out_of_the_registry():
    assert "log_gamma" not in PRIMITIVES
