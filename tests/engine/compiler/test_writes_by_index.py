import math

import pytest

import tinygrad_hw as tg


@pytest.mark.parametrize("index", [lambda i: i, lambda i: (i, i), lambda i: (slice(None), i)])
def test_a_write_by_index_stores_no_table_of_positions(index):
    def write(x, i):
        x = x.clone()
        x[index(i)] = tg.arange(3.0) if isinstance(index(i), tuple) else 7
        return x

    step, x, i = tg.jit(write), tg.randn(300, 300), tg.tensor([5, 299, 5])
    assert step(x, i).tolist() == write(x, i).tolist()
    assert sum(array.size for array in step.find((x, i), {})[0].program.own[:-2]) < 300


def copies(step, *arguments):
    """How many kernels are as large as a cache."""
    nests = step.find(arguments, {})[0].program.statements
    return sum(x.kernel.is_copy and math.prod(x.kernel.loops) >= 240 for x in nests if hasattr(x, "kernel"))


def at_a_position(cache, x, at):
    cache[:, :, at] = x[:, :, None]
    return cache.sum(2)


def twice(cache, x, at):
    first = at_a_position(cache, x, at)
    return first + at_a_position(cache, first, at + 1)


def at_a_slice(cache, x, at):
    cache[:, :, 3] = x
    return x[at]


def after_a_read(cache, x, at):
    before = cache.clone()
    cache[:, :, at] = x[:, :, None]
    return (cache - before).sum(2)


def before_a_check(cache, x, at):
    return x[(at_a_position(cache, x, at)[0, :1] > -1e9) * at]


def read_after_a_check(cache, x, at):
    return before_a_check(cache, x, at) + cache.cos().sum()


def at_a_slice_before_a_check(cache, x, at):
    cache[0, 0, 3] = x.sum()
    return x[(cache.sum() > -1e9) * at]


# For each, the number of large copies, and a position that fails.
WRITES = {
    at_a_position: (0, 40),
    twice: (0, 39),
    at_a_slice: (0, 2),
    after_a_read: (2, 40),
    before_a_check: (0, 2),
    at_a_slice_before_a_check: (0, 2),
    read_after_a_check: (2, 2),
}


@pytest.mark.parametrize("write", WRITES)
def test_state_is_written_in_place_where_that_is_safe_and_a_failed_step_changes_nothing(like_eager, write):
    def scenario(wrap):
        cache, x = tg.randn(2, 3, 40), tg.randn(2, 3)
        step = wrap(lambda x, at: write(cache, x, at))
        results = [step(x, tg.tensor([0]))]
        held = cache.detach()
        results += [step(x + 1, tg.tensor([1])), held, cache.clone()]
        if wrap is tg.jit:
            count, failing = WRITES[write]
            assert copies(step, x, tg.tensor([0])) == count
            with pytest.raises(IndexError):
                step(x, tg.tensor([failing]))
        return results, cache

    like_eager(scenario)


def test_a_scan_writes_its_carry_in_place(same):
    def function(cache, xs):
        def step(cache, item):
            cache = cache.clone()
            cache[:, item[1]] = item[0]
            return cache, cache.reshape(-1)[::7].sum()

        return tg.scan(step, cache, (xs, tg.arange(5)))

    cache, xs = tg.randn(3, 80), tg.randn(5, 3)
    same(tg.jit(function)(cache, xs), function(cache, xs))
    assert copies(tg.jit(function), cache, xs) == 2  # Into the carry, and out of it.


def test_an_array_that_is_read_between_writes_is_not_copied(same):
    def function(x):
        out = tg.zeros(6, 40)
        for t in range(6):
            out[t] = x + (out @ x)[0]
        return out

    x = tg.randn(40) / 8
    same(tg.jit(function)(x), function(x))
    assert copies(tg.jit(function), x) == 0


def test_a_graph_network_stores_nothing_as_wide_as_a_row_for_each_edge(same):
    def messages(h, weights, source, target):
        return h.index_add(0, target, h[source] * weights).square().sum()

    both = tg.value_and_grad(messages, (0, 1))
    operands = tg.rand(200, 32), tg.rand(2000, 1), tg.randint(0, 200, (2000,)), tg.randint(0, 200, (2000,))
    step = tg.jit(both)
    same(step(*operands), both(*operands))
    assert step.find(operands, {})[0].program.own[-1].nbytes < 2000 * 32 * 4
