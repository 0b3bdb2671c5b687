import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

ROWS = np.ones((7, 5), np.float32)


@pytest.mark.parametrize("options", [{}, {"gradients": True}, {"view": "backward"}])
def test_a_mismatch_is_drawn_up_to_its_op_and_reported(drawn, options):
    model = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(4, 3), nn.ReLU())
    with pytest.warns(tg.DrawingWarning, match=r"shape \(7, 6\) does not fit"):
        picture = drawn(model, ROWS, **options)
    (failed,) = [shape for shape in picture.shapes if "ValueError" in " ".join(shape.lines)]
    assert failed.title == "linear" and picture.by_id[failed.parent_id].title == "2: Linear"
    assert ("1: Tanh", "linear", "(7, 6)") in picture.edges
    assert picture.saying("ReLU") == picture.titles("output") == []
    assert isinstance(picture.picture.error, ValueError)


def unpacks(x):
    _, _, width = x.shape
    return x * width


def asserts(x):
    y = x.exp()
    assert y.ndim == 3
    return y


@pytest.mark.parametrize(
    ("function", "op", "source"),
    [
        (lambda x: x.exp() + tg.ones(3), "+", "exp"),
        (lambda x: x.exp() @ np.ones((3, 3)), "@", "exp"),
        (lambda x: x.exp().reshape(4, -1), "reshape", "exp"),
        (lambda x: x.exp()[9], "index", "exp"),
        (lambda x: tg.scan(lambda c, row: (c + row, None), tg.ones(3), x.exp()), "scan", "exp"),
        (lambda x: tg.vmap(lambda row: row + tg.ones(3))(x.exp()), "vmap", "exp"),
        (lambda x: tg.checkpoint(lambda y: y + tg.ones(3))(x.exp()), "checkpoint", "exp"),
        (tg.jit(lambda x: x.exp() * x.T), "*", "exp"),
        (unpacks, "raise", "x"),
        (asserts, "raise", "exp"),
    ],
)
def test_any_op_or_check_can_be_the_one_that_fails(drawn, function, op, source):
    with pytest.warns(tg.DrawingWarning, match="test_failures.py"):
        picture = drawn(function, ROWS)
    assert picture.saying("Error") == [op]
    assert (source, op) in {edge[:2] for edge in picture.edges}


def test_the_failing_block_leaves_the_repeat(drawn):
    model = nn.Sequential(*(nn.Linear(5, 5) for _ in range(8)), nn.Linear(6, 5))
    with pytest.warns(tg.DrawingWarning):
        assert drawn(model, ROWS).boxes() == ["0…7: Linear x8", "8: Linear", "Sequential"]


def test_a_model_that_works_has_no_error():
    assert tg.draw(nn.Tanh(), ROWS).error is None
