"""Results that are right relative to their size: long sums, saturated tails, and narrow dtypes."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F

pytestmark = pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])

COUNT = 200_000


def gradient(function, x):
    x = x.detach().requires_grad_()
    return tg.gradients(function(x).sum(), x)


@pytest.mark.parametrize(
    "total",
    [
        lambda x, i: tg.segment_mean(x, i, 2)[0] * COUNT,
        lambda x, i: tg.segment_sum(x, i, 2)[0],
        lambda x, i: tg.zeros(2).index_add(0, i, x)[0],
        lambda x, i: tg.zeros(2).scatter_add(0, i, x)[0],
        lambda x, i: tg.zeros(2).scatter_reduce(0, i, x, "mean", include_self=False)[0] * COUNT,
        lambda x, i: x.cumsum(0)[-1],
        lambda x, i: gradient(lambda table: F.embedding(i, table) * x[:, None], tg.ones(2, 1))[0, 0],
        lambda x, i: gradient(lambda y: y.cumsum(0) * x, x)[0],
    ],
)
def test_a_long_float32_sum_does_not_drift(total, wrap):
    result = wrap(total)(tg.full(COUNT, 0.1), tg.zeros(COUNT, dtype=int))
    assert result.dtype == np.float32 and result.item() == pytest.approx(0.1 * COUNT, rel=3e-7)


def test_a_long_float32_product_hardly_drifts(wrap):
    x = tg.full(10 * COUNT, 0.1)
    assert wrap(tg.dot)(x, x * 0 + 1).item() == pytest.approx(COUNT, rel=5e-6)


def test_lerp_is_exact_at_its_ends(wrap):
    ends = tg.full(2, 1e9), tg.ones(2)
    assert wrap(tg.lerp)(*ends, tg.arange(2.0)).tolist() == [1e9, 1]
    assert wrap(tg.lerp)(*ends, 1.0).tolist() == [1, 1]


def test_equal_infinities_share_the_gradient_of_logaddexp(wrap):
    x = tg.full(1, -np.inf)
    assert wrap(lambda x: gradient(lambda y: tg.logaddexp(y, x), x))(x).item() == 0.5


def density(x):
    return np.exp(-abs(x)) / (1 + np.exp(-abs(x))) ** 2


def pair(x):
    return tg.stack([x, x * 0], -1)


@pytest.mark.parametrize(
    ("function", "derivative"),
    [
        (tg.tanh, lambda x: 4 * density(2 * x)),
        (tg.sigmoid, density),
        (lambda x: pair(x).softmax(-1)[:, 0], density),
        (lambda x: pair(x).log_softmax(-1)[:, 0], lambda x: 1 / (1 + np.exp(x))),
        (lambda x: F.scaled_dot_product_attention(x[:, None], [[3], [2]], [[1], [0]]), density),
        (lambda x: F.softsign(x * 1e4), lambda x: 1e4 / (1 + abs(x) * 1e4) ** 2),
        (lambda x: tg.stack([x + 1e8, x + 1e8]).logsumexp(0), np.ones_like),
        (
            lambda x: tg.gradients(x.tanh().sum(), x, create_graph=True),
            lambda x: -8 * density(2 * x) * np.tanh(x),
        ),
    ],
)
def test_a_gradient_in_a_tail_is_right_relative_to_its_size(function, derivative, wrap):
    x = np.float32([-40, -20, -9, -1, 0, 0.5, 5, 9, 10, 17, 40])
    result = wrap(lambda x: gradient(function, x))(tg.tensor(x))
    np.testing.assert_allclose(result.numpy(), derivative(x.astype(float)), rtol=5e-6)


def test_gradients_vanish_at_the_infinities(wrap):
    x = tg.tensor(np.float32([-np.inf, -1e30, 1e30, np.inf]))
    assert wrap(lambda x: gradient(lambda y: y.tanh() + y.sigmoid(), x))(x).tolist() == [0] * 4


def test_the_exponent_of_zero_has_no_gradient(wrap):
    result = wrap(lambda base, y: gradient(lambda y: base**y + 0**y, y))(tg.zeros(2), tg.arange(2.0))
    assert result.tolist() == [0, 0]


@pytest.mark.parametrize(
    "function",
    [
        tg.exp,
        tg.log,
        tg.sqrt,
        tg.sinh,
        tg.softmax,
        tg.log_softmax,
        tg.logsumexp,
        tg.softplus,
        F.logsigmoid,
        F.softmin,
        lambda x: tg.hypot(x, x),
        lambda x: tg.cdist(x[:, None], x[:, None]),
        lambda x: tg.lerp(x, x.flip(0), 0.25),
        lambda x: tg.average(x * 20, weights=x),
        lambda x: F.mse_loss(x * 20, x.flip(0)),
        lambda x: F.pairwise_distance(x, x.flip(0)),
        lambda x: F.interpolate(x[None, None], 5, mode="linear"),
        lambda x: tg.segment_mean(x * 20, [0, 0, 0], 1),
        lambda x: gradient(lambda y: x**y, tg.ones(3)),
    ],
)
def test_bytes_neither_wrap_round_nor_fall_into_float16(function, wrap):
    x = tg.tensor([1, 5, 12], tg.uint8)
    np.testing.assert_allclose(wrap(function)(x).numpy(), function(x.double()).numpy(), rtol=1e-6)


@pytest.mark.parametrize(
    "statistic",
    [tg.mean, tg.nanmean, tg.std, tg.norm, lambda x: F.l1_loss(x, x * 0), lambda x: F.gelu(x)[0]],
)
def test_a_float16_statistic_overflows_only_if_its_value_does(statistic, wrap):
    x = tg.tensor(np.tile([100, 110], 40_000), tg.half)
    result = wrap(statistic)(x)
    assert result.dtype == tg.half and result.item() == pytest.approx(statistic(x.double()).item(), rel=1e-3)


@pytest.mark.parametrize(
    "keep",
    [
        lambda x: F.max_pool1d(x[None], 2, padding=1)[0, 0],
        lambda x: F.adaptive_max_pool1d(x[None], 2)[0, 0],
        lambda x: x.masked_fill(x < 0, 0.0)[0],
        lambda x: x.round(-1)[0] + 3,
    ],
)
def test_whole_numbers_are_not_rounded_through_floats(keep, wrap):
    large = 10**18 + 3
    assert wrap(keep)(tg.tensor([large, 1, -1])).item() == large


def test_whole_numbers_round_to_even_and_average_without_wrapping(wrap):
    x = np.arange(-120, 121, dtype=np.int8)
    assert wrap(lambda x: x.round(-1))(tg.tensor(x)).tolist() == x.round(-1).tolist()
    assert wrap(tg.mean)(tg.tensor([2**62] * 4)).item() == 2.0**62


def test_whole_weights_do_not_round_the_input(wrap):
    x, weight = tg.tensor([[0.5, 0.25]]), tg.tensor([[1, -1]])
    assert wrap(F.linear)(x, weight).item() == wrap(F.conv1d)(x, weight[None]).item() == 0.25
