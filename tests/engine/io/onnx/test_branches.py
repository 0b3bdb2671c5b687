"""`cond` and `while_loop` as ONNX's If and Loop."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


def test_branches_in_a_loop_for_any_batch(exported, assert_matches):
    layer = nn.Linear(3, 3)

    def model(x):
        def step(carry):
            h, count = carry
            return tg.cond(h.sum() > 0, lambda: layer(h).tanh() * h / 2, lambda: -h / 3), count + 1

        return tg.while_loop(lambda carry: carry[0].abs().max() > 0.1, step, (x, 0), 20)

    run = exported(model, tg.randn(4, 3))
    for x in (tg.randn(1, 3), tg.randn(7, 3) * 50, tg.zeros(2, 3)):
        assert_matches(run(x.numpy()), model(x))


def test_each_row_takes_its_own_way(exported, assert_matches):
    def steps(x):
        return tg.while_loop(lambda y: y < 10, lambda y: tg.cond(y > 2, tg.square, lambda y: y + 1, y), x, 6)

    run = exported(tg.vmap(steps), tg.ones(4))
    x = tg.tensor([0.5, 3.0, 20.0], tg.float32)
    assert_matches(run(x.numpy()), tg.vmap(steps)(x))
    with pytest.raises(Exception, match="max_steps"):
        run(np.array([-50], np.float32))
