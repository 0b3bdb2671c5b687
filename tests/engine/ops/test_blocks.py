import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F
from tinygrad_hw.ops import blocks


@pytest.mark.parametrize(
    "function", [F.gelu, F.silu, lambda x: F.gelu(x, "tanh"), lambda x: F.max_pool2d(x, 2)]
)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 1, 2), (1, 2, 0, 3)])
def test_blocks_change_no_value_or_gradient(function, order, monkeypatch):
    x = tg.randn(7, 3, 6, 6, requires_grad=True)

    def outcome():
        y = function(x.permute(order))
        return y.numpy(), tg.gradients(y.square().sum(), x).numpy()

    whole = outcome()
    monkeypatch.setattr(blocks, "BLOCK", 250)
    for in_blocks, at_once in zip(outcome(), whole, strict=True):
        np.testing.assert_array_equal(in_blocks, at_once, strict=True)


def test_one_huge_window_is_not_cut():
    x = tg.arange(blocks.BLOCK + 1.0).reshape(1, 1, -1)
    assert F.max_pool1d(x, blocks.BLOCK + 1).item() == blocks.BLOCK
