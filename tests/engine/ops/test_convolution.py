"""How eager code cuts up a convolution depends on its sizes. The result must not."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F
from tinygrad_hw.ops.contractions import convolution


@pytest.mark.parametrize("columns", [1, 5, 40, 10**6])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("rows", [0, 3, 9])
def test_a_batch_gives_what_its_rows_give(rows, stride, columns, monkeypatch):
    x, w = (tg.randn(*s, dtype=tg.float64, requires_grad=True) for s in [(rows, 4, 7, 6), (6, 2, 3, 2)])

    def outcome(convolve):
        y = convolve(lambda x: F.conv2d(x, w, stride=stride, padding=1, groups=2))
        return [y, *tg.gradients(y.sin().sum(), [x, w])]

    expected = outcome(lambda f: tg.concatenate([f(x[i : i + 1]) for i in range(rows or 1)]))
    monkeypatch.setattr(convolution, "_CHUNK", 1)
    monkeypatch.setattr(convolution, "_NARROWEST", columns)
    for ours, by_rows in zip(outcome(lambda f: f(x)), expected, strict=True):
        np.testing.assert_allclose(ours.numpy(), by_rows.numpy(), atol=1e-11, strict=True)
