import inspect
import pickle

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.experiments.checker_study.trials import planted
from tinygrad_hw.models import GPT
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import GradientError, check_gradients

X = np.array([0.3, -1.2, 2.0])
A, B = np.random.default_rng(0).standard_normal((2, 3, 3))
TOKENS = np.array([[1, 4, 2, 0], [3, 3, 0, 1]])


@tg.primitive(lambda g, out, x: 1.001 * g * np.cos(x), elementwise=True)
def sine(x):
    return np.sin(x)


@tg.primitive(lambda g, out, x: np.cumsum(g))
def running_sum(x):
    return np.cumsum(x)


class Wave(nn.Module):
    def forward(self, x):
        return sine(x)


def error_of(*arguments, **options):
    with pytest.raises(GradientError) as caught:
        check_gradients(*arguments, **options)
    return caught.value


def test_one_rule_deep_inside_a_transformer_is_named_and_drawn():
    model = GPT(5, context=4, width=8, heads=2, layers=4)
    model.blocks[2].mlp[1] = Wave()
    error = error_of(lambda: F.cross_entropy(model(TOKENS).reshape(-1, 5), TOKENS.ravel()))
    assert (error.primitive, error.argument, error.module) == ("sine", 0, "blocks.2.mlp.1")
    assert error.source == (__file__, inspect.getsourcelines(Wave.forward)[1] + 1)
    assert error.analytic == pytest.approx(1.001 * error.numeric) and "1.001 times" in error.hint
    assert "rule of sine is wrong" in error.draw().svg


@pytest.mark.parametrize("name", ["softmax", "take_rows"])
def test_a_built_in_rule_is_found_inside_a_transformer(name):
    model, op = GPT(5, context=4, width=8, heads=2, layers=1), PRIMITIVES[name]
    with planted(op, 0, "factor of 1.001"):
        assert error_of(model, TOKENS).primitive == name


def scanned(f):
    return lambda x: tg.scan(lambda total, item: (f(total * item), total), 0.5, x)


INSIDE = {
    "scan": scanned,
    "checkpoint": lambda f: tg.checkpoint(lambda x: f(x.exp()) * x),
    "vmap": lambda f: tg.vmap(lambda x: f(x.exp()) * x),
    "all three": lambda f: lambda x: tg.vmap(tg.checkpoint(scanned(f)))(tg.stack([x, -x])),
}


@pytest.mark.parametrize("transform", INSIDE)
def test_a_rule_inside_a_transform_is_named(transform):
    error = error_of(INSIDE[transform](Wave()), X)
    assert (error.primitive, error.module) == ("sine", "Wave")
    assert error.source == (__file__, inspect.getsourcelines(Wave.forward)[1] + 1)
    assert "rule of sine is wrong" in error.draw().svg
    with planted(PRIMITIVES["tanh"], None, "sign"):
        assert error_of(INSIDE[transform](tg.tanh), X).primitive == "tanh"


@pytest.mark.parametrize("transform", INSIDE)
def test_a_custom_gradient_is_named(transform):
    def product(a, b):
        return a * b.sin()

    wrong = tg.custom_gradient(product, lambda g, out, a, b: (g * b.sin(), -g * a * b.cos()))
    error = error_of(INSIDE[transform](lambda x: wrong(x, x + 1)), X)
    assert (error.primitive, error.argument, error.hint) == ("product", 1, "the sign is wrong")


def test_a_rule_that_vmap_runs_case_by_case_is_named():
    assert error_of(tg.vmap(running_sum), A).primitive == "running_sum"


@pytest.mark.parametrize(
    ("rule", "argument", "hint"),
    [
        (lambda g, out, a, b: (-g @ b.T, a.T @ g), 0, "sign"),
        (lambda g, out, a, b: (g @ b.T, a.T @ g / 3), 1, "0.333333 times"),
        (lambda g, out, a, b: (g @ b.T, g.T @ a), 1, "is the transpose"),
        (lambda g, out, a, b: (g @ b, a.T @ g), 0, "a transpose is missing"),
        (lambda g, out, a, b: (a.T @ g, g @ b.T), 0, "swapped"),
        (lambda g, out, a, b: (b.T, a.T @ g), 0, "ignores the incoming gradient"),
        (lambda g, out, a, b: (g @ b.T, None), 1, "no gradient arrives"),
    ],
)
def test_hints(rule, argument, hint):
    error = error_of(tg.primitive(rule, name="product")(lambda a, b: a @ b), A, B)
    assert error.argument == argument and hint in error.hint and hint in str(error)


def test_no_hint_is_given_where_none_fits():
    assert error_of(tg.primitive(lambda g, out, x: g * x)(lambda x: np.sin(x)), X).hint is None


@pytest.mark.parametrize(("forward", "size"), [(np.sin, 3000), (lambda x: np.sin(x).sum(), 40)])
def test_the_worst_element_is_named(forward, size):
    x, errors = np.random.default_rng(1).random((2, size))
    error = error_of(tg.primitive(lambda g, out, x: g * (np.cos(x) + errors))(lambda x: forward(x)), x)
    assert error.element == (errors.argmax(),)
    assert error.analytic - error.numeric == pytest.approx(errors.max())


def test_a_gradient_of_the_wrong_shape_is_blamed():
    add = tg.primitive([lambda g, out, a, b: g] * 2, name="plus")(lambda a, b: a + b)
    error = error_of(lambda a, x: add(a, x).sin(), A, X)
    assert (error.primitive, error.argument) == ("plus", 1) and "(3, 3)" in str(error)


def test_a_harmless_detach_is_not_blamed_for_a_stray_one():
    def function(x):
        shares = (x - x.max().detach()).softmax()
        return shares * x.detach()

    error = error_of(function, X)
    assert (error.primitive, error.source[1]) == ("detach", function.__code__.co_firstlineno + 2)
    assert str(error).count("cut by") == 1 and "deliberate=True" in error.hint


def test_an_error_keeps_its_findings_when_pickled():
    error = error_of(sine, X)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.primitive, copy.element) == (str(error), "sine", error.element)
