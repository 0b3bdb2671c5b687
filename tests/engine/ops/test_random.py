import numpy as np
import pytest
from scipy import stats

import tinygrad_hw as tg


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("draw", "distribution"), [(tg.rand, "uniform"), (tg.randn, "norm")])
def test_distributions(draw, distribution, dtype):
    values = draw(100_000, dtype=dtype).numpy()
    assert values.dtype == dtype
    assert stats.kstest(values, distribution).pvalue > 0.001
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.015


def test_a_seed_repeats_the_stream_however_it_is_cut():
    tg.manual_seed(7)
    whole = tg.rand(6).tolist()
    tg.manual_seed(7)
    assert [*tg.rand(2).tolist(), tg.rand().item(), *tg.rand(3).tolist()] == whole
    tg.manual_seed(8)
    assert not set(tg.rand(6).tolist()) & set(whole)


def test_whole_numbers():
    assert set(tg.randint(-2, 3, 1000).tolist()) == {-2, -1, 0, 1, 2}
    order = tg.randperm(50).tolist()
    assert sorted(order) == list(range(50)) != order
    with pytest.raises(ValueError, match="low < high"):
        tg.randint(3, 3)
    assert set(tg.randint(3, (100,)).tolist()) == set(tg.randint(3, size=100).tolist()) == {0, 1, 2}


def test_locations_and_scales():
    for values, distribution in [
        (tg.uniform(-1, 3, 10_000), stats.uniform(-1, 4)),
        (tg.empty(10_000).uniform_(to=2), stats.uniform(0, 2)),
        (tg.normal(tg.full(10_000, 5), 2), stats.norm(5, 2)),
        (tg.empty(10_000).normal_(std=0.02), stats.norm(0, 0.02)),
    ]:
        assert values.dtype == np.float32 and stats.kstest(values.numpy(), distribution.cdf).pvalue > 0.001
    np.testing.assert_allclose(tg.bernoulli([0, 0.3, 1], (10_000, 3)).mean(0).numpy(), [0, 0.3, 1], rtol=0.05)


def test_a_draw_passes_gradients_to_its_parameters():
    mean, std = (tg.tensor(value, requires_grad=True) for value in (1.0, 2.0))
    draw = tg.normal(mean, std)
    draw.backward()
    assert (mean.grad.item(), std.grad.item()) == (1, pytest.approx((draw.item() - 1) / 2))


def test_multinomial():
    weights = tg.tensor([1.0, 0, 3, 4]).expand(10_000, 4)
    with_replacement, without = tg.multinomial(weights[0], 10_000, True), weights.multinomial(3)
    for first in (with_replacement, without[:, 0], weights.multinomial(1)[:, 0]):
        np.testing.assert_allclose(np.bincount(first) / 10_000, [1 / 8, 0, 3 / 8, 4 / 8], rtol=0.08)
    assert (tg.sort(without) == [0, 2, 3]).all()


@pytest.mark.parametrize("run", [lambda f: f, tg.jit])
@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [1, 0, 0]])
def test_multinomial_refuses_weights_that_it_cannot_draw_from(weights, run):
    sample = run(lambda weights: tg.multinomial(weights, 2))
    sample(tg.ones(3))
    with pytest.raises(IndexError, match="none negative and at least 2 positive"):
        sample(tg.tensor(weights, np.float32))


def test_compiled_draws_are_eager_ones():
    def draws(weights):
        return [weights.multinomial(1), weights.multinomial(2), weights.bernoulli(), tg.randperm(5)]

    weights, runs = tg.rand(20, 4), []
    for function in (draws, tg.jit(draws)):
        tg.manual_seed(1)
        runs.append([draw.tolist() for _ in range(2) for draw in function(weights)])
    assert runs[0] == runs[1]
