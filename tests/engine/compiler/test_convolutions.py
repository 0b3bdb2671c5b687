"""Compiled convolutions: every way of lowering one against eager code, and the work that each way saves."""

import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler import debug
from tinygrad_hw.compiler.passes.channels import channels_last
from tinygrad_hw.nn import functional as F
from tinygrad_hw.ops.contractions.convolution import convolve


def with_gradients(function):
    """The result, and the gradients that `g` gives to the input and the weight."""

    def all_three(x, w, g):
        y, pull_back = tg.vjp(function, x, w)
        return [y, *pull_back(g)]

    return all_three


def operands(function, x_shape, w_shape, dtype=np.float64):
    rng = np.random.default_rng(0)
    x, w = (rng.normal(size=shape).astype(dtype) for shape in (x_shape, w_shape))
    return [x, w, rng.normal(size=function(tg.tensor(x), tg.tensor(w)).shape).astype(dtype)]


def both_ways(function, arrays):
    """Compiled, and eager."""
    step = with_gradients(function)
    return [[y.numpy() for y in f(*map(tg.tensor, arrays))] for f in (tg.jit(step), step)]


def random_convolution(seed):
    rng = np.random.default_rng(seed)
    rank, groups = int(rng.choice([1, 2, 2, 3])), int(rng.choice([1, 1, 2, 9]))
    size, stride, dilation = (tuple(rng.integers(1, most, rank).tolist()) for most in (5, 4, 3))
    padding = rng.integers(0, 4, (rank, 2)).tolist()
    least = [
        max((k - 1) * gap + 1 - sum(pair), 1) for k, gap, pair in zip(size, dilation, padding, strict=True)
    ]
    sides = [n + int(rng.choice([0, 0, 1, 4])) for n in least]
    rows, inputs, outputs = rng.choice([1, 3, 17]), *rng.choice([1, 2, 9], 2)
    shapes = (rows, groups * inputs, *sides), (groups * outputs, inputs, *size)
    return lambda x, w: convolve(x, w, stride, padding, dilation, groups), *shapes


@pytest.mark.parametrize("seed", range(40))
def test_any_geometry_agrees_with_eager_code(same, seed):
    function, *shapes = random_convolution(seed)
    same(*both_ways(function, operands(function, *shapes)))


@pytest.mark.parametrize(
    ("side", "size", "settings", "pairs"),
    [
        (1, 3, {"padding": 1}, 1),
        (2, 3, {"padding": 1}, 16),
        (2, 3, {"padding": 1, "stride": 2}, 4),
        (3, 7, {"padding": 3}, 81),
        (4, 3, {"padding": 6, "dilation": 6}, 16),
    ],
)
def test_a_small_map_multiplies_no_padding(multiplications, same, side, size, settings, pairs):
    def function(x, w):
        return F.conv2d(x, w, **settings)

    shapes = (3, 5, side, side), (7, 5, size, size)
    assert multiplications(function, *map(tg.zeros, shapes)) == 3 * 5 * 7 * pairs
    gradient = tg.grad(lambda x, w: function(x, w).square().sum())
    assert multiplications(gradient, *map(tg.zeros, shapes)) == 2 * 3 * 5 * 7 * pairs
    if size == 3:
        gradient = tg.grad(lambda w, x: function(x, w).square().sum())
        assert multiplications(gradient, *map(tg.zeros, shapes[::-1])) == 2 * 3 * 5 * 7 * pairs
    same(*both_ways(function, operands(function, *shapes)))


def test_a_strided_transposed_convolution_multiplies_no_zeros_between_places(multiplications):
    x, w = tg.zeros(2, 8, 6, 6), tg.zeros(8, 9, 4, 4)
    count = multiplications(lambda x, w: F.conv_transpose2d(x, w, None, 2, 1), x, w)
    assert count == (2 * 8 * 6 * 6) * (9 * 4 * 4)


def test_a_phase_that_meets_no_tap_has_the_dtype_of_the_others(like_eager):
    def scenario(wrap):
        return wrap(lambda x, w: F.conv_transpose1d(x, w, None, 2, 1))(
            tg.randn(2, 3, 6), tg.randn(3, 4, 1).double()
        )

    like_eager(scenario)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("side", "stride"), [(1, 1), (2, 1), (2, 2), (6, 2)])
def test_a_bad_input_reaches_just_what_it_does_in_eager_code(same, bad, side, stride):
    def function(x, w):
        return F.conv2d(x, w, None, stride, 1)

    arrays = operands(function, (2, 9, side, side), (8, 9, 3, 3))
    arrays[0][1, 2, -1, 0] = bad
    with np.errstate(invalid="ignore"):
        same(*both_ways(function, arrays))


@pytest.mark.parametrize("operand", [1, 2])
@pytest.mark.parametrize(("side", "stride"), [(1, 1), (2, 1), (6, 2)])
def test_only_a_product_of_padding_and_nan_may_be_left_out(same, operand, side, stride):
    """Whether it counts differs among PyTorch's own back ends. Every other product does."""

    def function(x, w):
        return F.conv2d(x, w, None, stride, 1)

    arrays = operands(function, (2, 9, side, side), (8, 9, 3, 3))
    clean, _ = both_ways(function, arrays)
    arrays[operand][1, 2, 0, 0] += 1
    changed, _ = both_ways(function, arrays)
    arrays[operand][1, 2, 0, 0] = np.nan
    compiled, _ = both_ways(function, arrays)
    for before, after, result in zip(clean, changed, compiled, strict=True):
        assert np.isnan(result[before != after]).all()
        same(result[~np.isnan(result)], before[~np.isnan(result)])
        assert np.isnan(result).mean() <= 0.5  # At most one row, or one channel.


def test_large_padding_is_cleared_at_the_borders_alone(plan_of, same):
    def function(x, w):
        return convolve(x, w, (1, 1), [(1, 1), (2, 0)], (1, 1), 1)

    arrays = operands(function, (2, 8, 33, 33), (8, 8, 3, 2))
    plan = plan_of(function, *map(tg.tensor, arrays[:2]))
    assert sum(math.prod(x.loops) for x in plan.statements if not x.loads) == 2 * 8 * (2 * 35 + 35 * 2)
    same(*both_ways(function, arrays))


def test_channels_stay_last_from_one_convolution_to_the_next(plan_of):
    model = nn.Sequential(
        nn.Conv2d(3, 11, 3), nn.BatchNorm2d(11), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(11, 2, 3, 1, 1)
    )
    plan = channels_last(plan_of(model, tg.ones(2, 3, 14, 14)))
    images = [value for x in plan.statements for value in x.writes if 11 in value.shape and value.size > 11]
    assert len(images) > 2 and all(value.shape[-1] == 11 for value in images)
    debug.verify_ir("channels_last", plan)


@pytest.mark.parametrize(
    "middle",
    [
        lambda x: F.max_pool2d(x, 3, 1, 1),
        lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        lambda x: F.group_norm(x, 3),
        lambda x: tg.cat([x, x.sin()], dim=1)[:, ::2],
        lambda x: x[tg.tensor([1, 0, 1])][:, tg.arange(9) // 2].cumsum(2),
        lambda x: x * x.flatten(1).softmax(1).reshape(x.shape) + x.mT,
        lambda x: x * (x.flatten(1) @ x.flatten(1).T).sum(),
    ],
)
def test_whatever_follows_a_convolution_finds_its_channels(same, middle):
    def function(x, w):
        return F.conv2d(middle(F.conv2d(x, w, padding=1).tanh()), w)

    same(*both_ways(function, operands(function, (2, 9, 5, 5), (9, 9, 3, 3))))


def test_a_batch_norm_stores_nothing_large_but_its_result(plan_of):
    x = tg.randn(8, 16, 20, 20)
    plan = plan_of(lambda x: F.relu6(F.batch_norm(x, None, None, training=True)), x)
    large = [value for kernel in plan.statements for value in kernel.writes if value.size >= x.size]
    assert large == plan.results
