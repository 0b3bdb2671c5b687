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
