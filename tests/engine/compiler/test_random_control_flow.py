"""Random nests of `cond`, `while_loop` and `scan`: compiled, eager, and as plain Python control flow."""

from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_hw as tg

SIDE = 5


def python_while(condition, body, carry, max_steps):
    while condition(carry):
        carry = body(carry)
    return carry


def python_scan(function, carry, xs):
    ys = []
    for x in xs:
        carry, y = function(carry, x)
        ys.append(y)
    return carry, tg.stack(ys)


OURS = SimpleNamespace(cond=tg.cond, while_loop=tg.while_loop, scan=tg.scan)
PYTHON = SimpleNamespace(
    cond=lambda p, f, g, *operands: (f if p else g)(*operands), while_loop=python_while, scan=python_scan
)


def written(a, b):
    a = a.copy()
    a[b.argmax()] = b.sum()
    return a


STEPS = [
    lambda a, b, w: (b, a),
    lambda a, b, w: (a, a),
    lambda a, b, w: (a, b),
    lambda a, b, w: ((a @ w).tanh(), b),
    lambda a, b, w: (a, (w @ b + a).sin()),
    lambda a, b, w: (a[::-1], b * 0.5 + w[1]),
    lambda a, b, w: (a.cumsum(0).cos(), b - a.mean()),
    lambda a, b, w: (written(a, b).sin(), b),
    lambda a, b, w: (w.T.reshape(-1)[3 : 3 + SIDE] * a, w[a.argmin()] + b),
    lambda a, b, w: (tg.linalg.solve(w + 9 * tg.eye(SIDE), a) + b, b),  # NumPy computes this one.
]


def program(rng, depth, writes):
    """A function of `(flow, a, b, w, state)`, which gives another `a` and `b`."""
    kind = rng.choice(["cond", "cond", "while", "scan", "both"]) if depth else "step"
    if kind == "step":
        step, effect = STEPS[rng.integers(len(STEPS))], rng.integers(6) if writes else None

        def leaf(flow, a, b, w, state):
            if effect == 0:
                state.copy_(state * 0.5 + a.detach())
            elif effect == 1:
                state[2] = state[1] - b[0].detach()
            elif effect == 2:
                a = a + state[::-1] + tg.rand(SIDE)
            return step(a, b, w)

        return leaf
    f, g = (program(rng, rng.integers(max(depth - 2, 0), depth), writes) for _ in range(2))
    i, level = int(rng.integers(SIDE)), float(rng.normal(0, 0.3))

    def nest(flow, a, b, w, state):
        if kind == "both":
            return g(flow, *f(flow, a, b, w, state), w, state)
        if kind == "cond":
            branches = (lambda a: f(flow, a, b, w, state)), (lambda a: g(flow, a, b, w, state))
            return flow.cond(a[i] > level, *branches, a)
        if kind == "while":
            trips = (b[:3] > level).sum()
            last = flow.while_loop(
                lambda c: c["n"] < trips,
                lambda c: {"pair": f(flow, *c["pair"], w, state), "n": c["n"] + 1},
                {"n": 0, "pair": (a, b)},
                3,
            )
            return last["pair"]

        def body(pair, row):
            a, b = f(flow, pair[0] + row, pair[1], w, state)
            return (a, b), a * b

        (a, b), ys = flow.scan(body, (a, b), w[:2])
        return a, b + ys.mean(axis=0)

    return nest


def inputs(rng, *batch):
    return [tg.tensor(rng.normal(size=shape)) for shape in [(*batch, SIDE), (*batch, SIDE), (SIDE, SIDE)]]


def assert_same(ours, expected):
    for x, y in zip(ours, expected, strict=True):
        np.testing.assert_allclose(x.numpy(), y.numpy(), rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_results_and_writes(seed):
    rng = np.random.default_rng(seed)
    function, state = program(rng, 3, writes=True), tg.zeros(SIDE, dtype=tg.float64)

    def outcome(step, arguments):
        tg.manual_seed(seed)
        state.copy_(arguments[0])
        return [*step(*arguments), state.copy(), tg.rand(1)]

    def using(flow):
        return lambda a, b, w: function(flow, a, b, w, state)

    compiled = tg.jit(using(OURS))
    for _ in range(3):
        arguments = inputs(rng)
        expected = outcome(using(PYTHON), arguments)
        assert_same(outcome(compiled, arguments), expected)
    assert_same(outcome(using(OURS), arguments), expected)


@pytest.mark.parametrize("seed", range(3))
def test_gradients_and_batches(seed):
    rng = np.random.default_rng(seed)
    function = program(rng, 2, writes=False)

    def using(flow):
        return lambda a, b, w: tg.dot(*function(flow, a, b, w, None))

    a, b, w = inputs(rng, 3)
    cases = [tg.grad(using(PYTHON), (0, 1, 2))(*case, w) for case in zip(a, b, strict=True)]
    da, db, dw = map(tg.stack, zip(*cases, strict=True))
    each = tg.vmap(tg.grad(using(OURS), (0, 1, 2)), (0, 0, None))
    total = tg.grad(lambda *xs: tg.vmap(using(OURS), (0, 0, None))(*xs).sum(), (0, 1, 2))
    first, second = (tg.jit(each), total) if seed % 2 else (each, tg.jit(total))
    assert_same(first(a, b, w), (da, db, dw))
    assert_same(second(a, b, w), (da, db, dw.sum(axis=0)))
