"""A scan in a compiled step: its body is repeated natively, on the outer arrays in place."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


def looped(function, *args):
    return [line for line in tg.jit(function).kernels(*args).splitlines() if "iterations" in line]


def test_what_no_turn_changes_is_computed_before_the_loop(same):
    def function(w, xs):
        return tg.scan(lambda h, x: ((h @ w.exp().T + x).tanh(), None), xs[0], xs)[0]

    w, xs = tg.randn(20, 20) - 3, tg.randn(5, 3, 20)
    same(tg.jit(function)(w, xs), function(w, xs))
    assert not [line for line in looped(function, w, xs) if "exp" in line or "20 x 20" in line]


def test_an_lstm_takes_one_product_in_each_turn_and_no_gate_twice():
    model = nn.LSTM(6, 8)
    lines = looped(lambda x: tg.gradients(model(x)[0].sum(), model.parameters()), tg.randn(5, 3, 6))
    assert sum("reduce" in line for line in lines) == 2  # One forward, one backward.
    assert sum(line.count("tanh") for line in lines) == 2
    assert sum(" copy " in line for line in lines) <= 6  # None for the gates, which are kept as one array.


BODIES = {
    "NumPy in the loop": lambda h, x, w: (tg.lgamma(2 + (h * x).sin()), tg.lgamma(2 + h.cos())),
    "sorts and totals": lambda h, x, w: (tg.sort(h * x, axis=-1), tg.cumsum(h, axis=0)),
    "flat operands": lambda h, x, w: (
        (x.T.reshape(4, 3).T.T.reshape(3, 4) + h),
        w.reshape(-1)[::3] * h[0, 0],
    ),
    "a swapped carry": lambda h, x, w: (h[::-1] + x, h),
    "a carry that stays": lambda h, x, w: (h, h * x),
    "items that stay": lambda h, x, w: (h + x, w * 2),
    "one item twice": lambda h, x, w: (h + x, [h * x] * 2),
    "no carry is read": lambda h, x, w: (x @ w, x),
    "a scan within": lambda h, x, w: tg.scan(lambda a, b: ((a @ w).tanh() * b, a), h[0], x)[::-1],
    "rows by number": lambda h, x, w: (h + w[(x[:, 0] > 0) * 2], x[(h[:, 1] > 0) * 1]),
}


@pytest.mark.parametrize("length", [0, 1, 5])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("body", BODIES)
def test_results_and_gradients_are_eager_ones(same, body, reverse, length):
    def function(h, xs, w):
        last, items = tg.scan(
            lambda h, x: BODIES[body](h, x, w), h.T, xs.swapaxes(0, 1)[::-1], reverse=reverse
        )
        return sum(part.sin().sum() for part in [last, *(items if isinstance(items, list) else [items])])

    both = tg.value_and_grad(function, (0, 1, 2))
    operands = [tg.randn(*shape, dtype=np.float64) for shape in [(4, 3), (3, length, 4), (4, 4)]]
    same(tg.jit(both)(*operands), both(*operands))


def test_a_check_that_fails_in_a_late_turn_raises_and_the_next_call_starts_afresh():
    table = tg.arange(4.0)
    total = tg.jit(
        lambda rows: tg.scan(lambda a, i: (a + (table * a + tg.lgamma(a / a))[i], None), 1.0, rows)[0]
    )
    assert total(np.array([1, 2, 3])).item() == 24
    with pytest.raises(IndexError):
        total(np.array([1, 2, 9]))
    assert total(np.array([1, 2, 3])).item() == 24


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit, tg.vmap], ids=["eager", "jit", "vmap"])
def test_a_check_in_an_inner_scan_raises_even_if_nothing_uses_that_scan(wrap):
    table = tg.arange(4.0)

    def outer(total, rows):
        tg.scan(lambda a, i: (a + table[i], None), 0.0, rows)
        return total + 1, None

    count, rows = wrap(lambda rows: tg.scan(outer, 0.0, rows)[0]), tg.zeros(2, 2, 2, dtype=np.int64)
    assert (count(rows) == 2).all()
    rows[1, 1, 1] = 9
    with pytest.raises(IndexError):
        count(rows)


def test_a_write_that_no_iteration_changes_stays_after_the_reads_before_it(like_eager):
    def run(rows, items):
        def body(total, item):
            matrix = tg.cat([rows, 2 * rows])
            total = total + matrix @ item
            matrix[0] = 5.0
            return total, matrix @ item

        return tg.scan(body, tg.zeros(6), items)

    like_eager(lambda wrap: wrap(run)(tg.randn(3, 4), tg.randn(3, 4)))
