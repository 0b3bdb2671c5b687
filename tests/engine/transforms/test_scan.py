import tracemalloc

import numpy as np
import pytest
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import check_gradients


def unrolled(function, carry, xs, reverse=False):
    order, ys = range(len(xs))[:: -1 if reverse else 1], {}
    for i in order:
        carry, ys[i] = function(carry, xs[i])
    return carry, tg.stack([ys[i] for i in sorted(ys)])


@pytest.mark.parametrize("reverse", [False, True])
def test_values_and_two_orders_of_gradient(run, close, normal, reverse):
    def outcome(loop):
        def loss(w, h, xs):
            def step(carry, x):
                h = tg.tanh(F.dropout(carry["h"], 0.2) @ w + x)
                return {"h": h, "count": carry["count"] + 1}, h.sum() * carry["count"]

            last, ys = loop(step, {"h": h, "count": tg.tensor(0)}, xs, reverse=reverse)
            return last["h"].square().sum() + (ys * ys).sum()

        def penalty(*inputs):
            return sum(g.square().sum() for g in tg.grad(loss, (0, 1, 2))(*inputs))

        return lambda *inputs: (tg.value_and_grad(penalty, (0, 1, 2))(*inputs), tg.rand())

    inputs = normal(3, 3), normal(2, 3), normal(4, 2, 3)
    tg.manual_seed(1)
    found = run(outcome(tg.scan), *inputs)
    tg.manual_seed(1)
    close(found, outcome(unrolled)(*inputs))


@pytest.mark.parametrize("product", [lambda h, w: h @ w, lambda h, w: h @ w.T, F.linear])
def test_a_shared_matrix_whose_gradient_is_one_product_over_all_steps(run, close, normal, product):
    def outcome(loop):
        def loss(w, xs):
            return loop(lambda h, x: (product(h + x, w).tanh(), h), xs[0], xs)[1].square().sum()

        return tg.value_and_grad(lambda w, xs: tg.grad(loss)(w, xs).sin().sum(), (0, 1))

    inputs = normal(6, 6) / 3, normal(4, 2, 6)
    close(run(outcome(tg.scan), *inputs), outcome(unrolled)(*inputs))


def test_vmap_of_scan_and_scan_of_scan(run, close, normal):
    def outcome(loop):
        def inner(h, row):
            return loop(lambda h, x: (tg.sin(h * x + w), h), h, row)

        return tg.grad(lambda xs: tg.vmap(lambda x: loop(inner, w, x)[1].sum())(xs).square().sum())

    w, xs = normal(), normal(2, 3, 4)
    close(run(outcome(tg.scan), xs), outcome(unrolled)(xs))


def test_the_graph_does_not_grow_with_the_length(run):
    rate = tg.tensor(0.999, requires_grad=True)

    def slope(x):
        return tg.gradients(tg.scan(lambda y, _: (y * rate, None), x, length=3000)[0], rate)

    assert run(slope, tg.tensor(1.0)).item() == pytest.approx(3000 * 0.999**2999)


def test_a_number_as_the_carry_takes_the_loops_dtype_and_shape(run):
    total, sums = run(lambda xs: tg.scan(lambda total, x: (total + x, total), 0.0, xs), tg.ones(3, 2))
    assert (total.tolist(), sums.tolist(), total.dtype) == ([3, 3], [[0, 0], [1, 1], [2, 2]], np.float32)


def test_no_steps(run):
    last, ys = run(lambda xs: tg.scan(lambda h, x: (h + x, h), tg.ones(2), xs), tg.zeros(0, 2))
    assert last.tolist() == [1, 1] and ys.shape == (0, 2)


def test_state_checks_and_numpy_calls_in_the_body(run):
    table, calls, log_gamma = tg.arange(1.0, 5.0), tg.tensor(0), tg.primitive()(special.gammaln)

    def function(rows):
        return tg.scan(
            lambda _, i: (calls.add_(1) * 0, log_gamma(table[i])), tg.tensor(0), rows, reverse=True
        )[1]

    np.testing.assert_allclose(run(function, tg.tensor([3, 2, 0])).numpy(), np.log([6, 2, 1]), rtol=1e-6)
    compiled = tg.jit(function)
    compiled(tg.tensor([0, 0, 0]))
    for call in (function, compiled):
        with pytest.raises(IndexError, match="index 9"):
            call(tg.tensor([1, 9, 1]))
    assert calls.item() == 6


def test_a_live_float_in_the_body():
    step = tg.jit(lambda x, dt: tg.scan(lambda y, _: (y - dt * y, None), x, length=2)[0])
    results = [step(tg.ones(1), dt) for dt in (0.5, 0.25)]
    assert [x.item() for x in results] == [0.25, 0.5625] and results[0].dtype == np.float32
    assert step.compilations == 1


def test_the_checker_sees_a_float32_scan_in_float64():
    layer = tg.nn.Linear(3, 3)
    assert check_gradients(
        lambda xs: tg.scan(lambda h, x: (layer(h + x).tanh(), h), xs[0], xs), tg.randn(4, 3)
    )


@pytest.mark.parametrize(
    ("function", "xs", "message"),
    [
        (
            lambda h, x: (h + x, None),
            np.ones((3, 2)),
            r"goes in as float64\[1\] but comes out as float64\[2\]",
        ),
        (lambda h, x: h, np.ones(3), "must return a pair"),
        (lambda h, x: (h if x > 0 else -h, None), np.ones(3), "impossible inside scan"),
        (lambda h, x: (h, None), [np.ones(3), np.ones(2)], "one length"),
        (lambda h, x: (h, None), None, "needs `length`"),
    ],
)
def test_misuse(function, xs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tg.scan(function, np.ones(1), xs)


@pytest.mark.parametrize(
    ("first", "step"), [(None, lambda c, x: x), (0.0, lambda c, x: None), (0.0, lambda c, x: (c, x))]
)
def test_a_carry_that_changes_its_structure_is_refused(first, step):
    with pytest.raises(TypeError, match="keep its structure"):
        tg.scan(lambda c, x: (step(c, x), x), first, tg.ones(3))


def test_a_gradient_is_not_lost_in_a_tensor_from_outside():
    product = tg.tensor(1.0)
    with pytest.raises(RuntimeError, match="in the carry"):
        tg.scan(lambda c, x: (c, product.mul_(x)), None, tg.tensor([3.0, 2.0], requires_grad=True))
    assert product.item() == 1


def test_backward_stacks_no_large_factor_of_a_weight_s_gradient():
    keys, weight = tg.randn(100, 128), tg.randn(128, 128, requires_grad=True)
    last, _ = tg.scan(lambda h, _: (((keys @ weight).tanh() @ h).softmax() @ keys, None), keys[0], None, 100)
    tracemalloc.start()
    last.sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * keys.numpy().nbytes / 2
