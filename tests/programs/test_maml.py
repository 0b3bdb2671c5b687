"""Meta-learning: a gradient through a gradient step on a Module, mapped over tasks."""

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F


def adapted_loss(model, support, query, rate):
    """The loss on a task's query rows, after one step on its support rows."""

    def loss(weights, x, y):
        return F.mse_loss(tg.functional_call(model, weights, x), y)

    weights = dict(model.named_parameters())
    slopes = tg.grad(loss)(weights, *support)
    return loss({name: weights[name] - rate * slopes[name] for name in weights}, *query)


def test_the_gradient_has_its_second_order_term(wrap):
    model, rate = nn.Linear(3, 1, bias=False).double(), 0.1
    x, y = np.random.default_rng(0).normal(size=(6, 3)), np.ones((6, 1))
    gradient = wrap(lambda: tg.gradients(adapted_loss(model, (x, y), (x, y), rate), model.weight))()

    hessian, pull, start = 2 * x.T @ x / 6, 2 * x.T @ y / 6, model.weight.numpy().T
    adapted = start - rate * (hessian @ start - pull)
    np.testing.assert_allclose(gradient.numpy().T, (np.eye(3) - rate * hessian) @ (hessian @ adapted - pull))


def test_mapping_over_tasks_gives_the_gradient_of_a_loop_over_them(wrap):
    model = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1)).double()
    tasks, weights = tg.randn(3, 2, 2, 5, 1, dtype=tg.float64), list(model.parameters())
    mapped = wrap(lambda: tg.gradients(tg.vmap(lambda t: adapted_loss(model, *t, 0.1))(tasks).sum(), weights))
    looped = tg.gradients(sum(adapted_loss(model, *task, 0.1) for task in tasks), weights)
    for found, expected in zip(mapped(), looped, strict=True):
        np.testing.assert_allclose(found, expected)


def test_it_learns_a_start_from_which_one_step_fits_a_new_wave(minimise):
    model = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))

    def loss_on_new_tasks(count=8, rate=0.03):
        x = tg.uniform(-3, 3, (2, count, 20, 1))
        y = tg.uniform(-2, 2, (count, 1, 1)) * x.sin()
        support, query = zip(x, y, strict=True)
        return tg.vmap(lambda *task: adapted_loss(model, *task, rate))(support, query).mean()

    before = loss_on_new_tasks(200).item()
    minimise(loss_on_new_tasks, model.parameters(), steps=400, lr=0.02)
    after = loss_on_new_tasks(200).item()
    assert after < before / 3 and after < loss_on_new_tasks(200, rate=0).item() / 3
