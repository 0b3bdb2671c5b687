"""Attention in bands and tiles gives what the whole formula does, in linear memory."""

import tracemalloc

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler import debug
from tinygrad_hw.core import kernels
from tinygrad_hw.nn import functional as F
from tinygrad_hw.nn.attention import blockwise, tiles
from tinygrad_hw.testing import check_gradients

attention = F.scaled_dot_product_attention
both_ways = pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])


@pytest.fixture
def small_tiles(monkeypatch):
    for name, value in {"SHORT": 3, "TILE": 4, "SHORTEST_BAND": 4}.items():
        monkeypatch.setattr(blockwise, name, value)
    with debug.after_each_pass(debug.verify_ir):
        yield


def formula(query, key, value, mask=None, dropout_p=0.0, is_causal=False):
    scores = query @ key.mT / query.shape[-1] ** 0.5
    shown = tg.tensor(np.tri(*scores.shape[-2:], 0 if is_causal else key.shape[-2], bool))
    if mask is not None:
        shown, scores = (shown & mask, scores) if mask.dtype == bool else (shown, scores + mask)
    return F.dropout(tg.where(shown, scores, -1e30).softmax(-1) * shown, dropout_p) @ value


def leaves(*shapes, dtype="float64"):
    return [tg.randn(shape).to(dtype).detach().requires_grad_() for shape in shapes]


def with_gradients(function, operands, wrap=lambda f: f):
    def step(*operands):
        result = function(*operands)
        return result, *tg.gradients(result.sin().sum(), operands)

    tg.manual_seed(1)
    return [x.numpy() for x in wrap(step)(*operands)]


def assert_close(results, expected, tolerance=1e-11):
    for a, b in zip(results, expected, strict=True):
        np.testing.assert_allclose(a, b, tolerance, tolerance)


def padding(keys):
    """Padded on the left, on the right, and throughout."""
    return tg.tensor(np.stack([np.arange(keys) > 5, np.arange(keys) < 6, np.zeros(keys, bool)])[:, None])


CASES = {
    "plain": (9, 13, {}),
    "causal": (19, 19, {"is_causal": True}),
    "causal, more keys": (17, 22, {"is_causal": True}),
    "causal, fewer keys": (18, 6, {"is_causal": True}),
    "causal, short": (16, 3, {"is_causal": True, "dropout_p": 0.5}),
    "padded": (8, 12, {"mask": padding(12)}),
    "padded, causal, dropout": (16, 16, {"mask": padding(16), "is_causal": True, "dropout_p": 0.3}),
    "mask of pairs": (9, 10, {"mask": tg.tensor(np.tri(9, 10, -2, bool))}),
    "mask of queries": (9, 8, {"mask": tg.tensor(np.arange(9)[:, None] % 3 > 0)}),
    "mask with one axis": (5, 9, {"mask": tg.tensor(np.arange(9) % 3 > 0)}),
    "all dropped": (5, 5, {"dropout_p": 1.0}),
}


@both_ways
@pytest.mark.parametrize("case", CASES)
def test_results_and_gradients_follow_the_formula(small_tiles, case, wrap):
    queries, keys, settings = CASES[case]
    settings = [
        settings.get(name, 0 if name != "mask" else None) for name in ("mask", "dropout_p", "is_causal")
    ]
    operands = leaves((3, queries, 2), (3, keys, 2), (1, keys, 5))
    expected = with_gradients(lambda *x: formula(*x, *settings), operands)
    assert_close(with_gradients(lambda *x: attention(*x, *settings), operands, wrap), expected)


@both_ways
@pytest.mark.parametrize("shape", [(9, 10), (2, 1, 10)])
def test_a_learned_mask_gets_its_gradient(small_tiles, shape, wrap):
    operands = leaves((2, 9, 3), (2, 10, 3), (2, 10, 3), shape)
    assert_close(with_gradients(attention, operands, wrap), with_gradients(formula, operands))


def test_second_derivatives_and_vmap(small_tiles):
    def derivatives(function):
        def loss(x):
            return function(x, x.cos(), x * 2, None, 0.0, True).sin().sum()

        curvature = tg.grad(lambda x: tg.grad(loss)(x).square().sum())
        return [x.numpy() for x in (curvature(cases[0]), tg.vmap(tg.grad(loss))(cases))]

    cases = tg.randn(2, 9, 2).double()
    assert_close(derivatives(attention), derivatives(formula))


def test_the_checker_passes_it(small_tiles):
    check_gradients(lambda x: attention(x, x.cos(), x, is_causal=True), *leaves((9, 2)))


def test_it_is_drawn_as_one_box(small_tiles):
    layer = nn.MultiheadAttention(2, 1)
    svg = tg.draw(
        lambda x: layer(x, x, x, need_weights=False, is_causal=True)[0], tg.ones(17, 2), depth=3
    ).svg
    assert svg.count(">scaled_dot_product_attention<") == 1 and ">attend<" not in svg


@both_ways
def test_a_huge_finite_mask_on_every_key_leaves_equal_weights(small_tiles, wrap):
    operands = leaves((5, 2), (9, 2), (9, 2), dtype="float32")
    mask = tg.full((9,), np.finfo(np.float32).min, dtype="float32")
    expected = with_gradients(lambda *x: formula(*x, mask), operands)
    assert_close(with_gradients(lambda *x: attention(*x, mask), operands, wrap), expected, 1e-5)


@both_ways
def test_nan_reaches_the_queries_that_see_it_but_not_a_blind_one(small_tiles, wrap):
    key = np.ones((9, 2))
    key[6] = np.nan
    result = wrap(attention)(
        tg.ones(5, 2).double(), tg.tensor(key), np.ones((9, 1)), np.arange(5)[:, None] > 0
    )
    np.testing.assert_array_equal(result.numpy().ravel(), [0, *[np.nan] * 4])


def test_half_precision_sums_do_not_overflow():
    x = tg.full((300, 1), 300, dtype="float16")
    result = attention(x * 0, x, x)
    assert result.dtype == np.float16 and (result == 300).all()


@pytest.mark.parametrize("batch", [(), (3,), (3, 2)])
def test_eager_kernels_follow_the_formula(small_tiles, monkeypatch, batch):
    monkeypatch.setattr(tiles, "_COMPILED", 0)
    operands = leaves((*batch, 8, 2), (*batch, 9, 2), (*batch, 9, 3 + len(batch)))
    mask = tg.rand(*batch[:1], *[1] * len(batch[1:]), 1, 9) > 0.3
    expected = with_gradients(lambda *x: formula(*x, mask, 0.25), operands)
    compiled = []
    with debug.after_each_pass(lambda name, _: compiled.append(name)):
        assert_close(with_gradients(lambda *x: attention(*x, mask, 0.25), operands), expected)
    assert compiled.count("link") == 2


def long_step(length):
    """With causal attention, grouped queries, padding and dropout."""
    layer, shown = nn.MultiheadAttention(4, 1, dropout=0.1), tg.arange(length) < length - 9

    def step(x):
        heads = layer(x, x, x, ~shown, need_weights=False, is_causal=True)[0].reshape(2, length, 2)
        result = attention(heads, heads[:1], heads[1:], shown, enable_gqa=True)
        return tg.gradients(result.square().sum(), x)

    return step, *leaves((length, 4), dtype="float32")


LENGTH = 4096  # One boolean for each pair of tokens would take 17 MB.


def test_eager_memory_is_far_below_a_byte_for_each_pair(monkeypatch):
    monkeypatch.setattr(kernels, "enabled", False)  # Or the compiler's own memory would count.
    step, x = long_step(LENGTH)
    tracemalloc.start()
    step(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < LENGTH**2 / 2


def test_compiled_memory_is_too_and_hidden_tiles_are_skipped():
    def plan_of(step, *arguments):
        plans = {}
        with debug.after_each_pass(plans.__setitem__):
            tg.jit(step).kernels(*arguments)
        return plans["allocate"]

    plan = plan_of(*long_step(LENGTH))
    assert plan.arena_bytes + sum(x.nbytes for x in plan.own) < LENGTH**2 / 2

    def work(is_causal):
        plan = plan_of(lambda x: attention(x, x, x, is_causal=is_causal), tg.ones(LENGTH, 64))
        return sum(nest.kernel.cost for nest in plan.nests)

    assert work(True) < 0.6 * work(False)


@pytest.mark.parametrize("length", [3, 9])
def test_a_compiled_step_takes_the_dropout_probability_as_an_argument(small_tiles, length):
    def step(x, p):
        return attention(x, x, x, dropout_p=p)

    compiled, x = tg.jit(step), tg.randn(length, 2).double()
    for p in (0.25, 0.5):
        tg.manual_seed(1)
        expected = formula(x, x, x, dropout_p=p).numpy()
        tg.manual_seed(1)
        assert_close([compiled(x, p).numpy()], [expected])
