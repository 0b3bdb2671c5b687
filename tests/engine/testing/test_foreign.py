"""Gradient code that a check would never run must not pass."""

import cProfile
import functools

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import GradientError, check_gradients, check_property

X = np.array([0.3, -1.2, 2.0])


class Cube:
    def forward(self, x):
        return x**3

    def backward(self, g):
        return g


class Base:
    def __call__(self, x):
        return x


class Reversal(Base):
    def backward_pass(self, accum_grad):
        return accum_grad


class Sigmoid:
    def __call__(self, x):
        return 1 / (1 + np.exp(-x))

    def gradient(self, x):
        return x


class Static:
    @staticmethod
    def forward(x):
        return x**3

    @staticmethod
    def backward(g, x):
        return g


class Ported(nn.Module):
    def forward(self, x):
        return x**3

    def backward(self, grad_output):
        return grad_output


class Value:
    def __init__(self, data):
        self.data = data

    def backward(self):
        pass


def square_forward(x):
    return x * x, x


def square_backward(dout, cache):
    return dout


def with_callback(x):
    def backprop(g):
        return g

    return x * x, backprop


UNRUN = {
    "a wrapper": lambda x: Cube().forward(2 * x).sum(),
    "a partial": functools.partial(Cube.forward, Cube()),
    "in a scan": lambda x: tg.scan(lambda total, item: (Cube().forward(total + item), None), 0.5, x)[0],
    "in a checkpoint": tg.checkpoint(Cube().forward),
    "under jit": tg.jit(lambda x: Cube().forward(x)),
    "no op at all": lambda x: Reversal()(x) * 2,
    "a derivative": lambda x: Sigmoid()(x),
    "static methods": Static.forward,
    "a module": nn.Sequential(nn.Linear(3, 2), Ported()),
    "another engine's value": lambda x: Value(x).data ** 2,
    "a twin function": square_forward,
    "an inner function": with_callback,
}


@pytest.mark.parametrize("case", UNRUN)
def test_a_backward_that_would_not_run_is_refused(case):
    with pytest.raises(TypeError, match=r"(?s)would never run.*test_foreign\.py.*backward="):
        check_gradients(UNRUN[case], X)


def test_drawn_inputs_are_refused_too_unless_the_engines_gradient_is_meant():
    with pytest.raises(TypeError, match=r"Cube\.backward"):
        check_property(lambda x: Cube().forward(x))
    assert check_property(Cube().forward, traced=True, max_examples=3).examples


@pytest.mark.parametrize("layer", [Cube(), Cube().forward, Sigmoid(), Static])
def test_a_layers_own_backward_is_found(layer):
    with pytest.raises(GradientError):
        check_gradients(layer, X)


def test_other_methods_of_that_name_are_no_gradients():
    class Flow(nn.Module):
        def forward(self, x):
            return x.exp()

        def backward(self, z):
            return z.log()

    class Trainer:
        def energy(self, x):
            return (x * x).sum()

        def grad(self, x):
            return tg.grad(self.energy)(x)

        def backward(self, loss):
            loss.backward()

    assert check_gradients(Flow(), X).elements == check_gradients(Trainer().energy, X).elements == 3


@pytest.mark.parametrize("factor", [2, 3])
def test_a_backward_that_is_attached_is_checked(factor):
    class Attached(nn.Module):
        def forward(self, x):
            return tg.custom_gradient(Cube().forward, self.backward)(x).sin()

        def backward(self, g, out, x):
            return factor * g * x**2

    if factor == 3:
        assert check_gradients(Attached(), X).elements == 3
    else:
        with pytest.raises(GradientError):
            check_gradients(Attached(), X)


def test_a_surrogate_backward_counts_as_attached():
    def rounded(x):
        def backward(g, out, x):
            return g

        return tg.custom_gradient(tg.round, backward, surrogate=True)(x) * x

    assert "surrogate" in str(check_gradients(rounded, X))


def test_a_profiler_keeps_running():
    with cProfile.Profile() as profile:
        check_gradients(tg.sin, X)
    assert any(getattr(entry.code, "co_name", "") == "compare" for entry in profile.getstats())


def test_pytorch():
    torch = pytest.importorskip("torch")

    def function(forward):
        methods = {
            "forward": staticmethod(lambda ctx, x: forward(x)),
            "backward": staticmethod(lambda ctx, g: g),
        }
        return type("Wrong", (torch.autograd.Function,), methods).apply

    cube, same, sign = function(lambda x: x**3), function(lambda x: x), function(lambda x: x.sign())
    calls = [
        (cube, X),
        (cube, torch.tensor(X, requires_grad=True)),
        (lambda x: cube(same(x)) * 2, X),
        (lambda x: sign(x), X),
        (lambda x, t: (x * 2, cube(t)), X, torch.ones(3)),
    ]
    for call in calls:
        with pytest.raises(GradientError, match=r"Wrong.*test_foreign\.py"):
            check_gradients(*call)
    # With our tensors on both sides, neither framework's backward pass would get through.
    for mixed in (tg.vmap(lambda x: cube(x).sin()), lambda x: sign(torch.from_numpy(x.numpy())).numpy()):
        with pytest.raises((TypeError, ValueError)):
            check_gradients(mixed, X)
    # As a source of constants, or inside an op, it hides nothing.
    assert check_gradients(lambda x: x * torch.nn.functional.relu(torch.ones(3)).numpy(), X).elements == 3
    sine = tg.primitive(lambda g, out, x: g * np.cos(x))(lambda x: torch.sin(torch.tensor(x)).numpy())
    assert check_gradients(sine, X).elements == 3


def test_jax():
    jax = pytest.importorskip("jax")
    cube = jax.custom_vjp(lambda x: x**3)
    cube.defvjp(lambda x: (x**3, x), lambda x, g: (g,))
    for call in [(cube, X), (lambda x: cube(x) * 2, X), (cube, jax.numpy.ones(3))]:
        with pytest.raises(GradientError):
            check_gradients(*call)


def warp_forward(x, dx):
    return x + dx


def warp_backward(x, dx):
    return x - dx


def test_a_twin_that_takes_no_gradient_is_none():
    assert check_gradients(warp_forward, X, X + 1).elements == 6


def test_asking_another_framework_about_a_value_is_harmless():
    torch = pytest.importorskip("torch")
    assert check_gradients(lambda x: x if torch.is_tensor(x) else x * 2, X).elements == 3
