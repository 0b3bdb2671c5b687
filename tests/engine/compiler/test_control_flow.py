"""`cond` and `while_loop`, eagerly and compiled."""

import copy
import functools

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.testing import check_gradients


@pytest.fixture(params=["eager", "compiled"])
def mode(request):
    return tg.jit if request.param == "compiled" else lambda function: function


def nothing():
    return None


def piecewise(x):
    return tg.cond(x > 0, lambda x: x.log() * x**2, lambda x: x**3, x)


def power(x, max_steps=8):
    """The first power of `x` that reaches 20."""
    return tg.while_loop(lambda y: y < 20, lambda y: y * x, x, max_steps)


def test_nested_values_and_numbers(mode):
    def f(x):
        return tg.cond(x.sum() > 0, lambda: {"a": [x, None], "b": 1}, lambda: {"b": 2, "a": [0, None]})

    f = mode(f)
    taken, other = f(tg.ones(2)), f(-tg.ones(2))
    assert (taken["a"][0].tolist(), taken["a"][1], taken["b"].item()) == ([1, 1], None, 1)
    assert (other["a"][0].tolist(), other["a"][0].dtype, other["b"].item()) == ([0, 0], tg.float32, 2)


def test_numbers_in_a_carry_take_the_type_that_the_body_gives(mode):
    def f(x, start):
        return tg.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, c[1] + x[c[0]]), (0, start))

    count, total = mode(f)(tg.ones(3, 2), 0.5)
    assert (count.item(), total.tolist(), total.dtype) == (3, [3.5, 3.5], tg.float32)


def test_a_counter_serves_as_a_number_and_as_a_tensor(mode):
    def f(x, step):
        return tg.while_loop(lambda c: c[0] < 4, lambda c: (c[0] + 1, step(*c)), (1, x))[1]

    y = mode(f)(tg.ones(1), lambda i, x: tg.cond(i > 1, lambda: x * i, lambda: -x * i))
    assert (y.tolist(), y.dtype) == ([-6], tg.float32)
    assert mode(f)(tg.tensor([0]), lambda i, x: x + i.reshape(1)).tolist() == [6]


def test_python_may_not_read_what_a_loop_goes_on_to_write():
    count = tg.zeros(())

    def body(y):
        y = y + count.item()
        count.add_(1)
        return y

    with pytest.raises(TypeError, match="stands for many values"):
        tg.vmap(lambda x: tg.while_loop(lambda y: count < 3, body, x))(tg.ones(1))


def test_code_that_may_not_run_stores_no_flag():
    flags, layer = {"diverged": False}, nn.Dropout()
    for effect in (lambda: flags.update(diverged=True), layer.eval):

        def body(x, effect=effect):
            effect()
            return x

        for f in (lambda x: tg.cond(x < 0, body, abs, x), lambda x: tg.while_loop(lambda y: y < 0, body, x)):
            with pytest.raises(tg.TraceError):
                tg.jit(f)(tg.ones(()))
            assert layer.training and not flags["diverged"]
    evaluate = tg.jit(lambda x: tg.cond(x > 0, lambda: [layer.eval()(x), layer.train()][0], lambda: -x))
    assert evaluate(tg.ones(())).item() == 1 and layer.training
    w = tg.ones((), requires_grad=True)
    with pytest.raises(RuntimeError, match="requires_grad cannot be set"):
        tg.jit(lambda: tg.cond(w > 0, lambda: w.requires_grad_(False), lambda: w))()


def test_a_cache_that_a_branch_fills_holds_true_values():
    w = tg.ones(3)
    ramp, doubled = functools.cache(lambda: tg.arange(3.0) + 1), functools.cache(lambda: 2 * w)
    assert tg.jit(lambda x: tg.cond(x[0] > 0, lambda: x * ramp(), lambda: x * ramp()))(w).sum().item() == 6
    with pytest.raises(tg.TraceError, match="fills the cache"):
        tg.jit(lambda x: tg.cond(x[0] > 0, lambda: x * doubled(), lambda: x))(w)
    assert (ramp().tolist(), doubled().tolist()) == ([1, 2, 3], [2, 2, 2])


def test_eager_code_calls_only_what_python_would():
    calls, w = [], tg.ones(2, requires_grad=True)

    def noting(name, function):
        return lambda x: calls.append(name) or function(x)

    x = tg.cond(w.sum() > 0, noting("true", lambda x: x * w), noting("false", lambda x: x + w), tg.ones(2))
    count, x = tg.while_loop(lambda c: c[0] < 2, noting("body", lambda c: (c[0] + 1, c[1] * w)), (0, x))
    x = tg.while_loop(lambda x: x.sum() < 0, noting("never", lambda x: x * w), x)
    x.sum().backward()
    assert (calls, count.item(), w.grad.tolist()) == (["true", "body", "body"], 2, [3, 3])


@pytest.mark.parametrize("start", [0, 0.0])
def test_a_number_that_starts_a_sum_takes_its_type(mode, start):
    _, total = mode(lambda x: tg.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, c[1] + x), (0, start)))(
        tg.ones(2)
    )
    assert (total.tolist(), total.dtype) == ([3, 3], tg.float32)


def test_complex_numbers(mode):
    def f(x):
        _, z = tg.while_loop(lambda c: c[0] < 2, lambda c: (c[0] + 1, c[1] * 1j * x), (0, 1j))
        return tg.cond(x > 0, lambda: 2j, lambda: z) + z

    assert mode(f)(tg.tensor(1.0)).item() == 1j


def test_weights_of_code_that_did_not_run_get_zeros(mode):
    taken, other, body = layers = [nn.Linear(2, 2) for _ in range(3)]

    def step(x):
        y = tg.cond(x.sum() > 0, taken, lambda x: other(x), x)
        tg.while_loop(lambda y: y.isnan().any(), body, y, max_steps=1).sum().backward()

    mode(step)(tg.ones(2))
    assert [layer.bias.grad.tolist() for layer in layers] == [[1, 1], [0, 0], [0, 0]]


def test_weights_of_a_complex_branch_that_did_not_run_get_zeros(mode):
    used, unused = (tg.tensor(1 + 0j, requires_grad=True) for _ in range(2))
    mode(lambda x: tg.cond(x > 0, lambda: x * used, lambda: x * unused).real.backward())(tg.tensor(2.0))
    assert (used.grad.item(), unused.grad.item()) == (2, 0)


def test_a_float_argument_decides(mode):
    f = mode(lambda x, rate: tg.cond(rate > 0, lambda: x * rate, lambda: x))
    assert [f(tg.ones(()), rate).item() for rate in (0.5, -0.5)] == [0.5, 1]


def test_a_backward_pass_may_not_leave_its_branch_or_its_iteration():
    w = tg.tensor(2.0, requires_grad=True)
    with pytest.raises(RuntimeError, match="before the cond"):
        tg.jit(lambda: tg.cond(w > 0, (w * w).backward, nothing))()
    with pytest.raises(RuntimeError, match="after the loop"):
        tg.jit(lambda: tg.while_loop(lambda y: y < 9, lambda y: (y * w).backward() or y + 1, w * w))()


def test_only_the_branch_that_is_taken_fails(mode):
    f = mode(lambda x, i, trust: tg.cond(trust, lambda: x[i], lambda: x[0]))
    x, far = tg.arange(1.0, 4.0), tg.tensor(7)
    assert f(x, far, tg.tensor(False)).item() == 1
    with pytest.raises(IndexError, match="7"):
        f(x, far, tg.tensor(True))
    g = mode(lambda x: tg.cond(x[0] > 1, lambda: x[tg.tensor(9)], lambda: x[0]))
    assert g(x).item() == 1
    with pytest.raises(IndexError, match="9"):
        g(x + 1)


def test_a_loop_that_is_not_reached_is_not_run(mode):
    f = mode(lambda x: tg.cond(x > 1, lambda: power(x, None), lambda: x))
    assert [f(tg.tensor(x)).item() for x in (1.0, 3.0)] == [1, 27]
    empty = mode(lambda x, i: tg.while_loop(lambda y: y < 0, lambda y: y + x[i], x[0]))
    assert empty(tg.ones(2), tg.tensor(5)).item() == 1


def test_a_users_op_without_a_shape_rule(mode):
    inverse = tg.primitive()(lambda x: np.linalg.inv(x))
    f = mode(lambda x: tg.cond(x.sum() > 0, inverse, tg.negative, x))
    assert f(2 * tg.eye(2)).tolist() == [[0.5, 0], [0, 0.5]]


def test_python_may_read_constants_in_a_branch(mode):
    f = mode(lambda x: tg.cond(x > 0, lambda: x * tg.arange(4).sum().item(), lambda: x))
    assert f(tg.tensor(2.0)).item() == 12


def test_going_past_max_steps_raises_and_a_compiled_step_changes_nothing(mode):
    count = tg.zeros(())

    def body(y):
        count.add_(1)
        return y * 2

    f = mode(lambda x: tg.while_loop(lambda y: y < 8, body, x, max_steps=3))
    assert (f(tg.tensor(1.0)).item(), count.item()) == (8, 3)
    with pytest.raises(RuntimeError, match="max_steps=3"):
        f(tg.tensor(0.9))
    assert count.item() == (3 if mode is tg.jit else 6)
    with pytest.raises(RuntimeError, match="max_steps=8"):
        mode(tg.vmap(power))(tg.tensor([2.0, 1.0]))


def test_only_a_gradient_needs_max_steps():
    x = tg.tensor(3.0, requires_grad=True)
    y = tg.jit(lambda x: power(x, None))(x)
    assert y.item() == 27
    with pytest.raises(ValueError, match="needs max_steps"):
        y.backward()


@pytest.mark.parametrize(("f", "x", "expected"), [(piecewise, -2.0, [12, -12, 6]), (power, 3.0, [27, 18, 6])])
def test_derivatives_of_any_order(mode, f, x, expected):
    def derivatives(x):
        first = tg.grad(f)
        return tg.jvp(f, (x,), (tg.ones_like(x),))[1], tg.grad(first)(x), tg.grad(tg.grad(first))(x)

    assert [y.item() for y in mode(derivatives)(tg.tensor(x))] == expected


def test_a_case_neither_fails_nor_leaks_in_a_branch_that_it_does_not_take(mode):
    def f(w, x, i):
        return tg.cond(x > 0, lambda: (x * w[i]).sqrt(), lambda: 0.0)

    total = tg.value_and_grad(lambda w, x, i: tg.vmap(f, (None, 0, 0))(w, x, i).sum(), (0, 1))
    w, i = tg.tensor([1.0, 4.0]), tg.tensor([9, 1, 9])
    value, (dw, dx) = mode(total)(w, tg.tensor([-1.0, 4.0, np.nan]), i)
    assert (value.item(), dw.tolist(), dx.tolist()) == (4, [0, 0.5], [0, 0.5, 0])
    value, (dw, dx) = mode(total)(w, -tg.ones(3, dtype=tg.float64), i)
    assert (value.item(), dw.tolist(), dx.tolist()) == (0, [0, 0], [0, 0, 0])


def test_cases_draw_their_own_random_numbers(mode):
    f = tg.vmap(lambda x: tg.cond(x > 0, lambda: tg.rand(2), lambda: tg.zeros(2)))
    drawn = mode(f)(tg.tensor([-1.0, 1.0, 1.0]))
    assert len(set(drawn[1:].flatten().tolist())) == 4
    noise = tg.vmap(lambda x: x + tg.rand(2))
    drawn = mode(lambda x: tg.cond(x.sum() > 0, lambda: noise(x) + noise(x), lambda: x))(tg.ones(3, 2))
    assert len(set(drawn.flatten().tolist())) == 6


def test_callbacks_and_checks_run_once_where_they_are_reached(mode):
    seen = []

    def body(y):
        tg.cond(y > 3, lambda: tg.callback(seen.append, y), nothing)
        tg.check(y < 50, "too large")
        return y * y

    def f(x):
        return tg.while_loop(lambda y: y < 100, body, x, 5)

    assert mode(tg.grad(f))(tg.tensor(2.0)).item() == 8 * 2**7
    assert seen == [4, 16]
    seen.clear()
    mode(tg.grad(lambda x: tg.vmap(f)(x).sum()))(tg.tensor([2.0, 200.0, 11.0]))
    assert seen == [11, 4, 16]
    with pytest.raises(tg.CheckError, match="too large"):
        mode(f)(tg.tensor(60.0))


@pytest.mark.parametrize(("lowest", "expected"), [(None, [1, 2]), (1.5, [2])])
def test_a_mapped_custom_gradient_calls_back_once_for_each_case(mode, lowest, expected):
    seen = []

    def double(x):
        tg.callback(seen.append, x)
        return x * 2

    custom = tg.custom_gradient(double, lambda g, out, x: g * 3 * x)
    f = tg.vmap(custom if lowest is None else lambda x: tg.cond(x > lowest, custom, lambda x: 0.0, x))
    gradient = mode(tg.grad(lambda x: f(x).sum()))(tg.tensor([1.0, 2.0]))
    assert gradient.tolist() == [3 * x * (x in expected) for x in (1, 2)]
    assert seen == expected


def twins():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    return [(each, optim.Adam(each.parameters(), lr=0.1)) for each in (model, copy.deepcopy(model))]


def python_cond(predicate, if_true, if_false):
    return if_true() if predicate else if_false()


def assert_same_weights(*models):
    for ours, expected in zip(*(model.parameters() for model in models), strict=True):
        np.testing.assert_allclose(ours.numpy(), expected.numpy(), atol=2e-5)


def test_skipping_an_update(mode):
    def trainer(cond, model, opt):
        def update():
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            opt.step()

        def step(x):
            opt.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            cond(loss.isfinite(), update, nothing)

        return step

    ours, plain = twins()
    steps = mode(trainer(tg.cond, *ours)), trainer(python_cond, *plain)
    for i, x in enumerate(tg.randn(4, 8, 3)):
        for step in steps:
            step(x * np.nan if i == 1 else x)
    assert_same_weights(ours[0], plain[0])
    np.testing.assert_allclose(*(model[0].weight.grad.numpy() for model, _ in (ours, plain)), atol=1e-5)


def test_accumulating_gradients(mode):
    def trainer(cond, model, opt):
        def update():
            opt.step()
            opt.zero_grad()

        def step(x, i):
            model(x).square().mean().backward()
            cond(i % 2 == 1, update, nothing)

        return step

    ours, plain = twins()
    steps = mode(trainer(tg.cond, *ours)), trainer(python_cond, *plain)
    for i, x in enumerate(tg.randn(5, 8, 3)):
        for step in steps:
            step(x, tg.tensor(i))
    assert_same_weights(ours[0], plain[0])


def test_training_inside_a_loop(mode):
    def step(model, opt, x):
        opt.zero_grad()
        loss = (model(x) - 3).square().mean()
        loss.backward()
        opt.step()
        return loss.detach()

    ours, plain = twins()
    x = tg.randn(8, 3)
    mode(lambda x: tg.while_loop(lambda loss: loss > 2, lambda _: step(*ours, x), np.inf))(x)
    while step(*plain, x) > 2:
        pass
    assert_same_weights(ours[0], plain[0])


def test_an_update_in_a_branch_is_native_and_in_place():
    (model, opt), _ = twins()

    @tg.jit
    def step(x):
        opt.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        tg.cond(loss.isfinite(), opt.step, nothing)

    lines = step.kernels(tg.ones(8, 3)).splitlines()
    test = next(i for i, line in enumerate(lines) if "test" in line)
    assert not any("numpy" in line for line in lines)
    assert all("[branch]" in line and " copy" not in line for line in lines[test + 1 :])
    assert "numpy" not in tg.jit(tg.vmap(tg.grad(power))).kernels(tg.ones(2))


@pytest.mark.parametrize("place", ["inside", "after"])
def test_a_failed_step_changes_nothing(place):
    total = tg.zeros(3)

    @tg.jit
    def step(x, i):
        def add():
            total.add_(x)
            return x[i] if place == "inside" else x[0]

        y = tg.cond(x.sum() > 0, add, lambda: 0.0)
        return y + total[i] if place == "after" else y

    step(tg.ones(3), tg.tensor(0))
    with pytest.raises(IndexError):
        step(tg.ones(3), tg.tensor(3))
    assert total.tolist() == [1, 1, 1]


def test_a_branch_may_write_to_its_operands_and_its_predicate(mode):
    def once(fresh, x):
        x.mul_(2)
        fresh.copy_(False)

    fresh, x = tg.tensor(True), tg.ones(())
    f = mode(lambda fresh, x: tg.cond(fresh, once, lambda _, x: [x.add_(1), None][1], fresh, x))
    f(fresh, x)
    assert (fresh.item(), x.item()) == (False, 2)
    f(fresh, x)
    assert x.item() == 3


def test_large_kernels_in_branches_and_loops():
    def f(x, w):
        def layer(h):
            return tg.cond(h[0, 0] > 0, lambda: (h @ w).tanh(), lambda: (h @ w.T).sin())

        _, h = tg.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, layer(c[1])), (0, (x @ w).tanh()), 4)
        return (h @ w).square().mean()

    x, w = tg.randn(256, 128, dtype=tg.float64), tg.randn(128, 128, dtype=tg.float64) / 12
    np.testing.assert_allclose(tg.jit(tg.grad(f, 1))(x, w).numpy(), tg.grad(f, 1)(x, w).numpy(), atol=1e-12)


def test_the_tools_see_inside():
    def f(x):
        return power(piecewise(x)) + x

    x = tg.tensor(2.0, requires_grad=True)
    assert check_gradients(f, x)
    assert tg.jit(tg.grad(f), verify=True)(x).item() == pytest.approx(tg.grad(f)(x).item())
    drawing = tg.draw(f, x).svg
    assert all(word in drawing for word in ("cond", "while_loop", "log"))
    assert "while_loop" in str(tg.profile(tg.jit(f), x))


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: tg.cond(x > 0, nothing, nothing), "one boolean"),
        (lambda x: tg.cond(x[0] > 0, x, x), "two functions"),
        (lambda x: tg.cond(x[0] > 0, lambda: x, lambda: x[0]), r"float32\[2\] and float32\[\]"),
        (lambda x: tg.cond(x[0] > 0, lambda: x, nothing), "a Tensor and a NoneType"),
        (lambda x: tg.cond(x[0] > 0, lambda: (x, x), lambda: (x,)), "must have the entries"),
        (lambda x: tg.while_loop(lambda y: y[0] > 0, lambda y: y[:1], x), r"comes out as float32\[1\]"),
        (lambda x: tg.while_loop(lambda y: y[0] > 0, lambda y: None, x), "keep its structure"),
        (lambda x: tg.while_loop(lambda y: y[0] > 0, lambda y: y if y[0] else -y, x), "tg.cond for `if`"),
        (lambda x: tg.cond(x[0] > 0, lambda: SEEN.append(x * 2), nothing), "Return the value"),
    ],
)
def test_mistakes_are_named(f, message):
    with pytest.raises((TypeError, ValueError, tg.TraceError), match=message):
        tg.jit(f)(tg.ones(2))


SEEN = []


def test_the_refusal_of_an_if_points_to_them():
    with pytest.raises(tg.TraceError, match=r"tg\.cond for `if`, tg\.while_loop for `while`"):
        tg.jit(lambda x: x if x > 0 else -x)(tg.tensor(1.0))
