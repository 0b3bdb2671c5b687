import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import GradientError, check_gradients
from tinygrad_hw.testing.numerics import comparison, subject


@pytest.mark.parametrize("loses_a_row", [False, True])
def test_one_row_of_a_large_table_counts(loses_a_row, monkeypatch):
    for module in (comparison, subject):
        monkeypatch.setattr(module, "_LARGE", 1000)
    model = nn.Sequential(nn.Embedding(1024, 2), nn.Linear(2, 2))

    def function(tokens):
        row = model[0].weight[1000]
        return model(tokens) + 1e-2 * (row.detach() if loses_a_row else row).sum()

    if loses_a_row:
        with pytest.raises(GradientError, match=r"0\.weight"):
            check_gradients(function, np.arange(3))
    else:
        assert check_gradients(function, np.arange(3)).elements == 2054


def test_gradients_that_vanish_together_hide_no_fault():
    def shifted(x, a, b, c):
        return (x + a + b + c).softmax(-1)

    x = tg.randn(2, 5)
    assert check_gradients(shifted, x, 0.1, 0.2, 0.3).elements == 13
    with pytest.raises(GradientError, match="input 2"):
        check_gradients(lambda x, a, b, c: shifted(x, a, b, c) + 1e-6 * b.detach(), x, 0.1, 0.2, 0.3)
