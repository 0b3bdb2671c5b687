import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F


def expression():
    a, b = tg.tensor(2.0, requires_grad=True, name="a"), tg.tensor(-3.0, requires_grad=True, name="b")
    return a, (a * b + a * a) * 10


def test_each_step_gives_its_gradient_and_contributions():
    a, loss = expression()
    steps = tg.backward_steps(loss)
    assert [
        (s.name, s.gradient.item(), [(c.name, c.gradient.item()) for c in s.contributions]) for s in steps
    ] == [
        ("multiply", 1, [("add", 10)]),
        ("add", 10, [("multiply", 10), ("multiply", 10)]),
        ("multiply", 10, [("a", 20), ("a", 20)]),
        ("multiply", 10, [("a", -30), ("b", 20)]),
        ("b", 20, []),
        ("a", 10, []),
    ]
    assert steps[0].node is loss.node and steps[-1].node is a.node and a.grad is None
    assert str(steps[3]) == "multiply has gradient 10, and passes -30 to a, 20 to b"


def test_a_picture_shows_the_totals_so_far_and_what_each_edge_added(drawn):
    _, loss = expression()
    loss.backward()
    pictures = [drawn(step.picture) for step in tg.backward_steps(loss)]
    assert [p["a"].lines[2:] for p in pictures[1:4]] == [[], ["grad 40"], ["grad 10"]]
    assert ("a", "*", "adds -30") in pictures[3].edges - pictures[2].edges
    assert pictures[3].footer == ["Step 4 of 6: multiply"]


def losses():
    tg.manual_seed(0)
    model, lstm, x = nn.Sequential(nn.Linear(5, 6), nn.GELU(), nn.Linear(6, 3)), nn.LSTM(5, 4), tg.randn(4, 5)
    tiny = tg.tensor([[1e-9, -123456.0], [0.5, 2.0]], requires_grad=True, name="WWW")
    yield [tiny], sum((tiny @ tiny).chunk(2)).sigmoid().log().sum()
    yield list(model.parameters()), F.cross_entropy(model(x), [0, 1, 2, 0])
    yield list(lstm.parameters()), (lambda out: out[0].sum() + out[1][1].sum())(lstm(x))
    shared = nn.Linear(5, 5)
    for _ in range(40):
        x = shared(x).tanh()
    yield list(shared.parameters()), x.sum()


@pytest.mark.parametrize("case", range(4))
def test_contributions_add_up_to_the_gradients_and_nothing_moves(drawn, case):
    leaves, loss = list(losses())[case]
    steps = tg.backward_steps(loss)
    loss.backward()
    for leaf in leaves:
        parts = [c.gradient.numpy() for step in steps for c in step.contributions if c.node is leaf.node]
        (own,) = [step for step in steps if step.node is leaf.node]
        np.testing.assert_allclose(sum(parts), leaf.grad.numpy(), rtol=1e-5, atol=1e-6)
        np.testing.assert_array_equal(own.gradient.numpy(), leaf.grad.numpy())
    pictures = [drawn(step.picture) for step in steps[:: 1 + len(steps) // 12]]
    assert all([s.outline for s in p.shapes] == [s.outline for s in pictures[0].shapes] for p in pictures)
    assert len({p.picture.svg for p in pictures}) == len(pictures)


def test_a_wrong_call_says_what_to_do():
    x = tg.randn(40, requires_grad=True)
    with pytest.raises(ValueError, match="gradient="):
        tg.backward_steps(x * 2)
    assert tg.backward_steps(x * 2, np.ones(40))[-1].gradient.tolist() == [2] * 40
    with pytest.raises(ValueError, match="requires_grad"):
        tg.backward_steps(tg.ones(1))
    with pytest.raises(TypeError, match="takes a tensor"):
        tg.backward_steps(nn.Tanh())
    (loss := (x * np.ones(40)).sum()).backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        tg.backward_steps(loss)
