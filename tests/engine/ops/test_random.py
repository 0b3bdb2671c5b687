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
