import math

import numpy as np
import pytest
from scipy import optimize

import tinygrad_hw as tg
from tinygrad_hw import nn


def test_orders_of_derivative(run, close):
    third = tg.grad(tg.grad(tg.grad(lambda x: x**5)))
    close(run(third, tg.tensor(2.0)), 240.0)


def test_nested_derivatives_do_not_confuse_their_variables(run, close):
    close(run(tg.grad(lambda x: x * tg.grad(lambda y: x + y)(1.0)), tg.tensor(1.0)), 1.0)
    close(run(tg.grad(lambda x: x * tg.grad(lambda y: x * y)(x)), tg.tensor(3.0)), 6.0)


def test_nested_arguments_argnums_and_aux(run, close):
    def loss(weights, x, scale):
        return (weights["a"] * x + weights["b"][0]).sum() * scale, {"seen": x * 2}

    weights, x = {"a": tg.tensor([1.0, 2.0]), "b": [tg.tensor(0.5), tg.ones(3)]}, tg.tensor([3.0, 4.0])
    both = tg.value_and_grad(loss, argnums=(0, 1), has_aux=True)
    (value, aux), (by_weights, by_x) = run(lambda w, x: both(w, x, scale=2), weights, x)
    close((value, aux, by_x), (24.0, {"seen": np.array([6.0, 8.0])}, np.array([2.0, 4.0])))
    close(by_weights, {"a": np.array([6.0, 8.0]), "b": [4.0, np.zeros(3)]})
    assert not any(x.requires_grad for x in (value, aux["seen"], by_x))


def test_a_gradient_is_differentiable_by_outer_values(close):
    w = tg.tensor(3.0, requires_grad=True)
    slope = tg.grad(lambda x: w * w * x * x)
    slope(tg.tensor(2.0)).backward()
    close(w.grad, 24.0)
    with tg.no_grad():
        assert slope(tg.tensor(2.0)).item() == 36 and not slope(w).requires_grad
    close(w.grad, 24.0)


def test_scipy_minimises_directly():
    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    value, gradient = tg.value_and_grad(rosenbrock)(np.zeros(4))
    assert isinstance(value, float) and type(gradient) is np.ndarray
    for function in (tg.value_and_grad(rosenbrock), tg.jit(tg.value_and_grad(rosenbrock))):
        found = optimize.minimize(function, np.zeros(4), jac=True, method="L-BFGS-B")
        np.testing.assert_allclose(found.x, 1, atol=1e-4)
    np.testing.assert_allclose(tg.hessian(rosenbrock)(np.arange(4.0)), optimize.rosen_hess(np.arange(4.0)))


def test_jvp_vjp_and_jacobian_agree(run, close, normal):
    w, x, v, u = normal(3, 4), normal(2, 4), normal(2, 4), normal(2, 3)

    def function(x):
        return tg.tanh(x @ w.T).softmax() * x.sum()

    blocks = run(tg.jacobian(function), x)
    step = 1e-6
    central = (function(x + step * v) - function(x - step * v)) / (2 * step)
    value, along = run(lambda x, v: tg.jvp(function, (x,), (v,)), x, v)
    np.testing.assert_allclose(along.numpy(), central.numpy(), atol=1e-8)
    close((value, along), (function(x), (blocks * v).sum(axis=(2, 3))))
    close(run(lambda x, u: tg.vjp(function, x)[1](u), x, u), (blocks * u[..., None, None]).sum(axis=(0, 1)))


def test_jacobians_and_jvps_of_structures(close):
    def function(a, b):
        return {"product": a * b, "same": a, "count": (a > 0).sum()}

    a, b = tg.tensor([1.0, 2.0]), tg.tensor(3.0)
    blocks = tg.jacobian(function, argnums=(0, 1))(a, b)
    close(blocks["product"], (3 * np.eye(2), a))
    close(blocks["same"], (np.eye(2), np.zeros(2)))
    along = tg.jvp(function, (a, b), (np.ones(2), 1.0))[1]
    close(along, {"product": a + b, "same": np.ones(2), "count": 0})


@pytest.mark.parametrize(
    "second",
    [
        tg.hessian,
        lambda f: tg.jacobian(tg.grad(f)),
        lambda f: tg.jacobian(tg.jit(tg.grad(tg.jit(f)))),
        lambda f: tg.jacobian(tg.grad(tg.checkpoint(f))),
        lambda f: lambda x: tg.vmap(lambda v: tg.jvp(tg.grad(f), (x,), (v,))[1])(np.eye(3)),
        lambda f: tg.jacobian(lambda x: tg.vmap(lambda v: tg.jvp(f, (x,), (v,))[1])(np.eye(3))),
        lambda f: tg.hessian(lambda x: tg.vmap(f)(x[None]).sum()),
        lambda f: tg.hessian(lambda x: tg.scan(lambda total, _: (total + f(x) / 2, None), 0.0, length=2)[0]),
    ],
)
def test_transforms_compose_in_any_order(run, close, normal, second):
    x = normal(3)
    p = x.softmax().numpy()
    close(run(second(tg.logsumexp), x), np.diag(p) - np.outer(p, p))


def test_functional_call(run, close, normal):
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3)).double()
    model[2].weight = model[0].weight
    x, before = normal(5, 3), model.state_dict()
    weights = {name: 2 * p.detach() for name, p in model.named_parameters()}
    found = run(tg.grad(lambda weights: tg.functional_call(model, weights, x).sum()), weights)
    close(model.state_dict(), before)
    assert all(p.grad is None and p.is_leaf and p.requires_grad for p in model.parameters())
    model.load_state_dict(weights, strict=False)
    model(x).sum().backward()
    close(found, {name: p.grad for name, p in model.named_parameters()})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.grad(lambda x: x)(np.ones(2)), r"one number, not shape \(2,\)"),
        (lambda: tg.grad(math.sin)(1.0), "would drop its gradient"),
        (lambda: tg.grad(lambda x: x)(1), "write 1.0 for 1"),
        (lambda: tg.grad(lambda x: x, argnums=1)(1.0), "argnums is 1"),
        (lambda: tg.grad(lambda x: x, has_aux=True)(1.0), "must return a pair"),
        (lambda: tg.jvp(tg.sin, np.ones(2), np.ones(2)), "as tuples"),
        (lambda: tg.vjp(lambda x: [x, x], 1.0)[1]([1.0]), r"entries \[0, 1\]"),
        (lambda: tg.functional_call(nn.Linear(1, 1), {"w": 0.0}, [1.0]), "no parameter or buffer 'w'"),
        (lambda: tg.functional_call(nn.Linear(1, 1), {"bias": np.ones(2)}, [1.0]), r"bias has shape \(1,\)"),
    ],
)
def test_misuse(call, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        call()


def test_none_among_arguments_and_results(run, close):
    slopes = run(lambda x: tg.jacobian(lambda d: (d["x"] ** 2, None))({"x": x, "bias": None}), tg.tensor(3.0))
    assert slopes[1] is None and slopes[0]["bias"] is None
    close(slopes[0]["x"], 6)


def test_a_tangent_needs_a_gradient_only_if_something_outside_does():
    x, w = tg.tensor(2.0), tg.tensor(3.0, requires_grad=True)
    assert not tg.jvp(tg.square, (x,), (x,))[1].requires_grad
    assert tg.gradients(tg.jvp(tg.square, (x,), (w,))[1], w).item() == 4


def test_mistaken_arguments_are_named():
    with pytest.raises(ValueError, match="twice"):
        tg.grad(tg.multiply, (0, -2))(1.0, 2.0)
    with pytest.raises(ValueError, match=r"tangent of shape \(2,\) for a primal of shape \(3,\)"):
        tg.jvp(tg.sin, (tg.ones(3),), (tg.ones(2),))
    with pytest.raises(TypeError, match="functional_call"):
        tg.grad(lambda model: model(tg.ones(1)))(tg.nn.Linear(1, 1))


def test_functional_call_of_a_module_that_returns_its_weight(run, close):
    class Prior(tg.nn.Module):
        def __init__(self):
            self.mean = tg.nn.Parameter(tg.zeros(2))

        def forward(self):
            return self.mean

    prior = Prior()
    slope = tg.grad(lambda mean: tg.functional_call(prior, {"mean": mean}).square().sum())
    close(run(slope, tg.tensor([5.0, 6.0])), np.array([10, 12]))


def test_functional_call_takes_pytorchs_tuple_of_one_input():
    assert tg.functional_call(tg.nn.Linear(2, 3), {}, (tg.ones(4, 2),)).shape == (4, 3)
