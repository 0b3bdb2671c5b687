"""A graph is never dropped silently, and never freed or recorded needlessly."""

import asyncio
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import optimize

import tinygrad_hw as tg


@pytest.fixture(params=[lambda f: f, tg.jit], ids=["eager", "jit"])
def wrap(request):
    return request.param


@pytest.fixture
def w():
    return tg.tensor(3.0, requires_grad=True)


def slope_of(w):
    return tg.grad(lambda x: (w * x * x).sum())


def lost():
    return pytest.raises(RuntimeError, match=r"pass a tensor.*tg\.detach")


@pytest.mark.parametrize(
    "term",
    [
        lambda d: d.sum(),
        lambda d: np.mean((d - 1) ** 2),
        lambda d: 2 * d[0] - abs(-d[1]) / 3,
        lambda d: sum(d),
        lambda d: (d**2).mean(),
        lambda d: d.std() + d[0][None].flatten().sum() * 0,
        lambda d: tg.square(d).mean(),
        lambda d: tg.stack([d[0], d[1]]).sum(),
        lambda d: np.concatenate([d, np.ones(2)]).astype("f4").reshape(2, 2).T.sum(),
        lambda d: np.ones(2) @ d + d.dot(d),
        lambda d: tg.scan(lambda total, x: (total + x * d.sum(), None), 0.0, tg.ones(2))[0],
    ],
)
def test_a_loss_on_a_derivative_at_ndarrays_raises(term, w, wrap):
    def loss(x):
        return w * w + term(slope_of(w)(x))

    x = np.array([1.0, 2.0])
    for run in (
        lambda: wrap(lambda x: loss(x).backward())(x),
        lambda: wrap(lambda x: tg.gradients(loss(x), w))(x),
        lambda: wrap(loss)(x).backward(),
        lambda: (w * w + term(wrap(slope_of(w))(x))).backward(),
    ):
        with lost():
            run()
    assert w.grad is None


@pytest.mark.parametrize("point", [2.0, np.array([1.0, 2.0])])
def test_the_mark_enters_a_step_as_an_argument_or_from_outside(point, w, wrap):
    d = slope_of(w)(point)
    with lost():
        wrap(lambda d: (w * d).sum().backward())(d)
    with lost():
        wrap(lambda: (w * d).sum().backward())()
    with lost():
        (w + tg.tensor(d).sum()).backward()
    assert wrap(lambda d: tg.sum(d))(d).item() == np.sum(d)


def test_the_mark_passes_through_a_derivative_but_not_through_a_step_function(w):
    d = slope_of(w)(np.array([1.0, 2.0]))
    with lost():
        (w + tg.grad(lambda x: (x * x).sum())(d).sum()).backward()
    (w * np.sign(d)).sum().backward()
    assert w.grad.item() == 2 and d[0].clip(w.detach(), 4).item() == 4


def test_both_ways_out(w, wrap):
    x = np.array([1.0, 2.0])
    through = wrap(lambda x: tg.gradients(slope_of(w)(tg.tensor(x)).sum(), w))
    constant = wrap(lambda x: tg.gradients((w * tg.detach(slope_of(w)(x))).sum(), w))
    assert through(x).item() == 6 and constant(x).item() == 18


def test_a_derivative_that_depends_on_nothing_tracked_is_plain(w, wrap):
    assert type(wrap(slope_of(w.detach()))(np.ones(2))) is np.ndarray
    with tg.no_grad():
        assert type(wrap(slope_of(w))(2.0)) is np.float64


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "SLSQP", "TNC", "Newton-CG", "trust-constr"])
def test_scipy_takes_marked_values(method, w):
    both = tg.value_and_grad(lambda x: ((x - w) ** 2).sum())
    np.testing.assert_allclose(optimize.minimize(both, np.zeros(2), jac=True, method=method).x, 3, atol=1e-4)


def test_marked_values_behave_as_numpys(w):
    value, d = tg.value_and_grad(lambda x: (w * x * x).sum())(np.array([1.0, 2.0]))
    assert isinstance(value, float) and json.dumps(round(value, 1)) == "15.0" and {value: 1}[15.0]
    assert repr(d) == "array([ 6., 12.])" and type(d > 0) is np.ndarray
    assert pickle.loads(pickle.dumps((value, d)))[1].tolist() == [6, 12]
    d -= 1
    assert d.tolist() == [5, 11]


def test_descent_on_ndarrays_keeps_memory_flat(w):
    x, slope = np.ones(10_000), slope_of(w)
    tracemalloc.start()
    for _ in range(100):
        x = x - 0.1 * slope(x)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size < 500_000 and isinstance(x, np.ndarray) and x.max() < 1e-30


def test_backward_passes_again_through_nodes_that_kept_no_values(wrap):
    leaf = tg.linspace(0, 1, 3, requires_grad=True)
    t = leaf.view(-1, 1)
    step = wrap(lambda: (t * t).sum().backward())
    step(), step()
    assert leaf.grad.tolist() == [0, 2, 4]


def test_no_grad_applies_inside_a_generator_and_not_between_its_items(w):
    @tg.no_grad()
    def doubles():
        try:
            factor = yield w * 2
            yield w * factor
        except KeyError:
            yield w * 0
        return tg.is_grad_enabled()

    items = doubles()
    assert not next(items).requires_grad and tg.is_grad_enabled()
    assert items.send(5).item() == 15 and not items.throw(KeyError()).requires_grad
    with pytest.raises(StopIteration, match="False"):
        next(items)


def test_no_grad_applies_inside_a_coroutine(w):
    @tg.no_grad()
    async def double():
        await asyncio.sleep(0)
        return w * 2

    assert not asyncio.run(double()).requires_grad


def test_the_gradient_of_probabilities_is_whole_or_refused():
    z = tg.tensor([0.0, 1.0], requires_grad=True)
    p = z.softmax(0)
    (p * p.log()).sum()
    with pytest.raises(ValueError, match="before the loss"):
        p.retain_grad()

    p = z.softmax(0)
    earlier = p[:]
    with tg.no_grad():
        p.log()
    p.retain_grad()
    (-(p * earlier.log()).sum()).backward()
    np.testing.assert_allclose(p.grad.numpy(), -np.log(p.numpy()) - 1)


def test_logits_pass_through_any_number_of_slices():
    p = tg.full(3001, -200.0).sigmoid()
    for _ in range(3000):
        p = p[1:]
    assert p.log().tolist() == [-200]


@pytest.mark.parametrize("subtract", [tg.subtract, tg.sub, np.subtract, lambda a, b: a - b])
def test_every_spelling_of_one_minus_a_sigmoid_is_exact(subtract, wrap):
    assert wrap(lambda z: tg.log(subtract(1, tg.sigmoid(z))))(tg.tensor(40.0)).item() == -40


def test_size_is_a_python_int_that_can_be_called():
    x = tg.ones(2, 3)
    method = x.size
    assert [*map(x.size, (0, 1))] == [method(*[0]), x.size(dim=-1)] == [*x.size()] == [2, 3]
    for value in (np.ones(2, "f4"), np.float32(1), x):
        results = [value / x.size, x.size / value, np.maximum(value, x.size), np.where(True, value, x.size)]
        assert {result.dtype for result in results} == {np.dtype("f4")}
    assert type(pickle.loads(pickle.dumps(x.size))) is int and json.dumps(x.size) == "6"
