"""Winograd's method: its results, its rounding, what it does with NaN and infinity, and when it is used."""

import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import debug, tuning
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.nn import functional as F
from tinygrad_hw.ops.contractions.convolution import convolve

EPSILON = np.finfo(np.float32).eps


@pytest.fixture
def always(monkeypatch):
    """The method is used wherever it applies, so that small arrays can test it."""
    monkeypatch.setattr(tuning, "WINOGRAD_KERNELS_COST", -math.inf)


def three_products(padding):
    """The result, and the gradients that `g` gives to the input and the weight."""
    ones = (1,) * len(padding)

    def step(x, w, g):
        y, pull_back = tg.vjp(lambda x, w: convolve(x, w, ones, padding, ones, 1), x, w)
        return [y, *pull_back(g)]

    return step


def operands(draw, sides, padding, rows=2, inputs=5, outputs=19):
    places = [n + sum(pair) - 2 for n, pair in zip(sides, padding, strict=True)]
    shapes = (rows, inputs, *sides), (outputs, inputs, *[3] * len(sides)), (rows, outputs, *places)
    return [draw(size=shape).astype(np.float32) for shape in shapes]


def run(step, arrays, dtype=np.float32):
    return [y.numpy() for y in step(*(tg.tensor(x.astype(dtype)) for x in arrays))]


@pytest.mark.parametrize(
    ("sides", "padding"),
    [
        ((6, 8), [(1, 1), (1, 1)]),
        ((7, 5), [(1, 1), (1, 1)]),
        ((5, 6), [(0, 0), (0, 0)]),
        ((3, 4), [(2, 2), (2, 2)]),
        ((5, 7), [(2, 0), (0, 1)]),
        ((4, 5), [(0, 1), (1, 0)]),
        ((9,), [(2, 0)]),
        ((12,), [(1, 1)]),
    ],
)
def test_small_integers_come_out_exactly(always, sides, padding):
    rng, step = np.random.default_rng(0), three_products(padding)
    arrays = operands(lambda size: rng.integers(-9, 10, size), sides, padding)
    for ours, exact in zip(run(tg.jit(step), arrays), run(step, arrays, np.float64), strict=True):
        np.testing.assert_array_equal(ours, exact)


@pytest.mark.parametrize("spread", [0, 4])
def test_rounding_keeps_to_its_bound_however_the_sizes_of_the_elements_differ(always, spread):
    rng, padding = np.random.default_rng(0), [(1, 1), (1, 1)]
    step = three_products(padding)
    arrays = operands(
        lambda size: rng.normal(size=size) * np.exp(spread * rng.normal(size=size)), (9, 8), padding
    )
    x, w, g = map(abs, arrays)
    y_size, x_size, w_size = run(step, [x, w.sum((2, 3), keepdims=True) + 0 * w, g], np.float64)
    sizes = y_size, x_size, w_size.sum((2, 3), keepdims=True)
    for ours, exact, size in zip(
        run(tg.jit(step), arrays), run(step, arrays, np.float64), sizes, strict=True
    ):
        assert (abs(ours - exact) <= 4 * EPSILON * size).all()


def test_on_usual_data_it_rounds_about_as_a_direct_sum_does(always):
    rng, padding = np.random.default_rng(0), [(1, 1), (1, 1)]
    step = three_products(padding)
    arrays = operands(rng.normal, (12, 12), padding, inputs=32, outputs=32)
    results = run(tg.jit(step), arrays), run(step, arrays), run(step, arrays, np.float64)
    for ours, direct, exact in zip(*results, strict=True):
        assert np.std(ours - exact) < 3 * np.std(direct - exact)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_just_those_results_are_finite_that_a_direct_sum_leaves_finite(always, bad):
    rng, padding = np.random.default_rng(0), [(1, 1), (0, 0)]
    step = three_products(padding)
    compiled, clean = tg.jit(step), operands(rng.normal, (5, 6), padding)
    for operand, array in enumerate(clean):
        for place in np.ndindex(array.shape[2:]):
            arrays = [x.copy() for x in clean]
            arrays[operand][(1, 2, *place)] = bad
            with np.errstate(invalid="ignore"):
                direct = run(step, arrays)
            for which, (ours, theirs) in enumerate(zip(run(compiled, arrays), direct, strict=True)):
                # Eager code leaves out the products of a tap with the padding of `g`. It is free to.
                finite = np.isfinite(ours if (operand, which) == (1, 1) else theirs)
                np.testing.assert_array_equal(np.isfinite(ours), finite)
                np.testing.assert_allclose(ours[finite], theirs[finite], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("channels", "side", "dtype", "share"),
    [(64, 16, np.float32, 16 / 36), (64, 16, np.float64, 1), (8, 64, np.float32, 1), (512, 4, np.float32, 1)],
)
def test_it_is_used_only_where_it_pays(multiplications, channels, side, dtype, share):
    x, w = tg.zeros((4, channels, side, side), dtype=dtype), tg.zeros((channels, channels, 3, 3), dtype=dtype)
    direct = x.size * channels * 9
    assert multiplications(three_products([(1, 1), (1, 1)]), x, w, x) == pytest.approx(3 * direct * share)


@pytest.mark.parametrize(
    ("rows", "sides", "padding"),
    [
        (1, (45, 20), [(1, 1)] * 2),
        (2, (26, 24), [(0, 0)] * 2),
        (23, (16, 16), [(1, 1)] * 2),
        (2, (700,), [(2, 0)]),
    ],
)
def test_large_images_and_chunks_go_a_strip_at_a_time(always, monkeypatch, rows, sides, padding):
    target = native.host()._replace(cores=2)
    monkeypatch.setattr(native, "host", lambda: target)
    monkeypatch.setattr(tuning, "STRIP_SHARE", 0)
    rng, step, largest = np.random.default_rng(0), three_products(padding), {}
    arrays = operands(lambda size: rng.integers(-9, 10, size), sides, padding, rows, inputs=11, outputs=9)

    def measure(name, plan):
        if name in ("divide", "cut_strips"):
            largest[name] = max(x.writes[0].size for x in plan.statements if len(x.stores) == 4 ** len(sides))

    with debug.after_each_pass(measure):
        results = run(tg.jit(step), arrays)
    assert largest["cut_strips"] <= largest["divide"] / 2
    for ours, exact in zip(results, run(step, arrays, np.float64), strict=True):
        np.testing.assert_array_equal(ours, exact)


@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize("pool", [tg.amax, tg.amin, tg.sum])
def test_a_pool_over_all_places_is_right_after_strips(always, monkeypatch, same, rows, pool):
    monkeypatch.setattr(tuning, "STRIP_SHARE", 0)
    rng = np.random.default_rng(0)
    shapes = (rows, 8, 24, 6), (8, 8, 3, 3), (8,)
    operands = [tg.tensor(rng.integers(-9, 10, shape).astype(np.float32)) for shape in shapes]

    def pooled(x, w, bias):
        return pool(F.conv2d(x, w, bias, padding=1), (0, 2, 3))

    same(tg.jit(pooled)(*operands), pooled(*operands))


def test_a_network_trains_as_in_eager_code(always, like_eager):
    def scenario(wrap):
        model = nn.Sequential(
            nn.Conv2d(3, 17, 3, padding=1), nn.GroupNorm(1, 17), nn.SiLU(), nn.Conv2d(17, 9, 3), nn.Flatten()
        )
        opt = optim.SGD(model.parameters(), 0.1)

        @wrap
        def step(x):
            opt.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            opt.step()
            return loss

        return [step(tg.randn(11, 3, 15, 14)) for _ in range(3)]

    like_eager(scenario)


def test_its_result_can_be_written_over_and_be_made_in_a_scan(always, like_eager):
    def layer(x, w):
        y = F.conv2d(x, w, padding=1).permute(0, 2, 3, 1).clone()
        y[:, ::2, ::2] = 0
        return y.permute(0, 3, 1, 2)

    def scenario(wrap):
        x, w = (tg.randint(-2, 3, shape).float() for shape in [(2, 8, 4, 4), (2, 8, 8, 3, 3)])
        return wrap(lambda x, w: [layer(x, w[0]), *tg.scan(lambda x, w: (layer(x, w),) * 2, x, w)])(x, w)

    like_eager(scenario)
