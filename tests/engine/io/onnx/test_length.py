"""`length_axis` frees a second axis."""

import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F


def attention(x):
    B, T, C = x.shape
    assert T <= 40
    x = x + tg.linspace(0, 1, 40)[:T, None] + tg.arange(T)[:, None]
    scores = (x @ x.mT / math.sqrt(C)).masked_fill(tg.ones(T, T).tril() == 0, -math.inf)
    return (scores.softmax(-1) @ x).view(B * T, C), x.mean((0, 1)), x[:, -1]


def strided(x):
    x = F.conv1d(x.mT, tg.linspace(-1, 1, 60).reshape(3, 4, 5), stride=3, padding=2)
    x = F.max_pool1d(x, 3, 2, 1)
    return x.mean(2), x + tg.arange(x.shape[2])


@pytest.mark.parametrize(
    "make",
    [
        lambda: attention,
        lambda: nn.RNN(4, 3, batch_first=True),
        lambda: lambda x: [x.sum(2).squeeze() / x.size],
        lambda: lambda x: [x[:, :30].mean(1), x[:, : len(x)].mean(1)],
        lambda: lambda x: [x + (np.arange(x.shape[1])[-1:] == 37)],
        lambda: lambda x: [x * 2 if x.shape[:2] == (1, 1) else x],
        lambda: strided,
    ],
    ids=["attention", "recurrent", "squeezed", "sliced", "NumPy", "one of each", "strided"],
)
def test_any_batch_and_length(make, exported):
    function = make()
    run = exported(function, tg.randn(1, 5, 4), length_axis=1)
    assert run.session.get_inputs()[0].shape == ["batch", "length", 4]
    for batch, length in [(1, 1), (1, 7), (3, 1), (11, 11), (13, 37)]:
        x = tg.randn(batch, length, 4)
        for actual, expected in zip(run(x.numpy()), function(x), strict=True):
            np.testing.assert_allclose(actual, expected.numpy(), rtol=1e-4, atol=1e-5, strict=True)


def test_two_free_axes_take_few_traces(exported):
    layer, calls = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval(), []

    def model(x):
        calls.append(None)
        return layer(x, is_causal=True).view(len(x), -1)

    exported(model, tg.randn(2, 5, 4), length_axis=1)
    assert len(calls) <= 20


def test_the_length_alone(exported):
    run = exported(lambda x: x.cumsum(1), tg.ones(2, 3), batch_axis=None, length_axis=1)
    assert run.session.get_outputs()[0].shape == [2, "length"]
    assert run(np.ones((2, 12), "f4"))[0][1, -1] == 12


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (x.shape[1] == 50),
        lambda x: F.max_pool1d(x[:, None], 3, 5, 1, ceil_mode=True),
        lambda x: x * 2 if len(x) == 1 and x.shape[1] > 1000 else x,
        lambda x: x * 2 if x.shape[1] == 1 and len(x) == 50 else x,
        lambda x: x.sum(0) + (len(x) == 0 and x.shape[1] == 50),
        lambda x: x * (len(x) * x.shape[1] > 10**9),
    ],
)
def test_what_one_graph_cannot_repeat_is_refused(function, exported):
    with pytest.raises(tg.ExportError, match="cannot export a free"):
        exported(function, tg.ones(2, 3), length_axis=1)


def test_one_axis_cannot_be_both(exported):
    with pytest.raises(tg.ExportError, match="the same axis"):
        exported(tg.exp, tg.ones(2, 3), length_axis=0)
