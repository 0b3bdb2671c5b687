import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F


@pytest.mark.parametrize("optimizer", [optim.SGD, optim.Adam])
def test_a_right_step_passes_and_runs_once(optimizer):
    model = nn.Sequential(nn.Linear(30, 40), nn.GELU(), nn.Dropout(0.2), nn.Linear(40, 5))
    shift = nn.Parameter(tg.zeros(1))  # Its gradient is rounding noise, which Adam blows up.
    opt, calls = optimizer([*model.parameters(), shift], 0.01), tg.tensor(0)

    @tg.jit(verify=True)
    def step(x, y, weight):
        opt.zero_grad()
        logits = model(x) + shift
        loss = F.cross_entropy(logits, y) * weight
        loss.backward()
        opt.step()
        calls.add_(1)
        return loss, (logits.argmax(axis=1) == y).mean()

    x, y = tg.randn(400, 30), tg.randint(0, 5, 400)
    step.loop(x, y, 0.5, batch_size=16)
    assert calls.item() == 25


def test_a_wrong_result_is_caught():
    op = tg.primitive(scalar=lambda x: x * 2.001)(lambda x: x * 2)
    with pytest.raises(tg.VerificationError, match=r"result 0 differs.*2\.001 against 2\.0 at \[1\]"):
        tg.jit(op, verify=True)(np.array([0.0, 1.0]))


def test_wrong_state_is_named():
    op, total = tg.primitive(scalar=lambda x: x + 1)(lambda x: x + 0), tg.zeros(2)
    with pytest.raises(tg.VerificationError, match="total differs"):
        tg.jit(lambda: (total.copy_(op(total)), None)[1], verify=True)()


def test_checking_changes_no_mode():
    dropout = nn.Dropout(0.5)
    result = tg.jit(lambda x: (dropout(x), dropout.eval())[0], verify=True)(tg.ones(40))
    assert set(result.tolist()) == {0, 2} and not dropout.training


def cancelling(*shape):
    """Filters with a mean of zero."""
    weight = tg.randn(*shape)
    return weight - weight.mean(tuple(range(1, len(shape))), keepdims=True)


def in_a_scan(x, w):
    return tg.scan(lambda total, row: (total, F.conv2d(row[None], w)), tg.zeros(()), x, reverse=True)[1]


SUMS = {
    "conv2d": (F.conv2d, (2, 8, 9, 9), (4, 8, 3, 3)),
    "conv_transpose1d": (lambda x, w: F.conv_transpose1d(x, w.T[..., None]), (2, 64, 9), (4, 64)),
    "a filter's gradient": (
        lambda x, g: tg.grad(lambda w: (F.conv1d(x, w) * g).sum())(tg.ones(1, 3, 3)),
        (1, 3, 202),
        (1, 1, 200),
    ),
    "linear": (F.linear, (5, 300), (4, 300)),
    "einsum": (lambda x, w: tg.einsum("ab,cb->ac", x, w), (5, 300), (4, 300)),
    "avg_pool1d": (lambda x, w: F.avg_pool1d(x.mean() * w, 300), (5,), (4, 300)),
    "layer_norm": (lambda x, w: F.layer_norm(x, 300) @ w.T, (5, 300), (4, 300)),
    "cdist": (lambda x, w: tg.cdist(x, x[:4] + w), (5, 300), (4, 300)),
    "like terms": (lambda x, w: (x * 0 + 0.1) @ (w.T * 0 + 1), (32, 4000), (32, 4000)),
    "scan": (in_a_scan, (2, 8, 9, 9), (4, 8, 3, 3)),
    "checkpoint": (tg.checkpoint(F.conv2d), (2, 8, 9, 9), (4, 8, 3, 3)),
}


@pytest.mark.parametrize("name", SUMS)
def test_rounding_in_a_sum_is_no_alarm_but_a_fault_after_it_is(name):
    function, shape, filters = SUMS[name]
    x, w = 100 + 0.01 * tg.randn(*shape), cancelling(*filters)
    tg.jit(function, verify=True)(x, w)
    slightly_wrong = tg.primitive(scalar=lambda x: x * 1.001)(lambda x: x * 1)
    with pytest.raises(tg.VerificationError):
        tg.jit(lambda x, w: slightly_wrong(function(x, w)), verify=True)(tg.randn(*shape), w + 0.1)
