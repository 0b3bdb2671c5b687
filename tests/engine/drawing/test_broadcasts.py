"""The flag on a column that meets a vector."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

COLUMN, VECTOR = tg.ones(20, 1), tg.ones(20)
FLAG = "(20, 1) with (20,) broadcasts to (20, 20)"


@pytest.mark.parametrize(
    "function",
    [
        lambda c, v: ((c - v) ** 2).mean(),
        lambda c, v: ((c > 0) == v).float().mean(),
        lambda c, v: (v.exp() * c.relu()).sum(1),
        lambda c, v: c.squeeze() - v.unsqueeze(1),
        lambda c, v: tg.where(v > 0, c, 0.0),
        lambda c, v: (v - (v + c[:, 0]).unsqueeze(1)).square().mean(),
    ],
)
def test_a_slip_is_flagged(drawn, function):
    assert len(drawn(function, COLUMN, VECTOR).saying(FLAG)) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a[:, None] * b,
        lambda a, b: (a.unsqueeze(1).exp() - b).abs().min(1),
        lambda a, b: a.view(-1, 1) == a,
        lambda a, b: a.view(-1, 1) - b[None],
        lambda a, b: tg.outer(a, b),
        lambda a, b: tg.randn(20, 20).masked_fill(a.view(-1, 1) < b, 0),
        lambda a, b: (a.view(-1, 1) - b).exp() @ b,
    ],
)
def test_a_deliberate_matrix_is_not(drawn, function):
    assert not drawn(function, VECTOR, VECTOR + 1).saying("broadcasts")


def test_one_slip_does_not_excuse_another(drawn):
    assert drawn(lambda c, v: (c - v) * (c + v), COLUMN, VECTOR).saying(FLAG) == ["+", "-"]


def test_a_closed_box_bears_the_flag(drawn):
    class Error(nn.Module):
        def __init__(self):
            self.layer = nn.Linear(1, 1)

        def forward(self, x, y):
            return (self.layer(x) - y).square().mean()

    assert drawn(Error(), COLUMN, VECTOR, depth=0).saying(FLAG) == ["Error"]
    assert drawn(Error()(COLUMN, VECTOR)).saying(FLAG) == ["-"]
