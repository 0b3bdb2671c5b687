"""`x[mask]` compiles, as long as no tensor of that shape leaves the step."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F


def written(x, y):
    z = x.clone()
    z[y > 0] = x[y > 0].cumsum(0)
    return z.square().sum()


LOSSES = {
    "mean": lambda x, y: x[x > 0].log().mean(),
    "two operands": lambda x, y: (x[y > 0] - y[y > 0, None]).square().mean(),
    "cross entropy": lambda x, y: F.cross_entropy(x[y != 0], y[y != 0]),
    "two masks": lambda x, y: x[y == 0].sum() + x[y > 1].sum() * x[:, y[0] < 9].mean(),
    "count": lambda x, y: (chosen := x[y > 0]).sum() / max(len(chosen), 1),
    "decision": lambda x, y: x[y > 0].sum() * (2 if len(x[y > 0]) == 6 else 1),
    "written": written,
}


@pytest.mark.parametrize("name", LOSSES)
def test_training_on_what_a_mask_chooses(name):
    weight = tg.randn(3, requires_grad=True)

    def function(x, y):
        weight.grad = None
        loss = LOSSES[name](x * weight, y)
        loss.backward()
        return loss, weight.grad

    step = tg.jit(function)
    for count in range(1, 11):
        x, y = tg.randn(2, 5, 3), tg.randint(1, 3, (2, 5)) * (tg.randperm(10) < count).view(2, 5)
        for actual, expected in zip(step(x, y), function(x, y), strict=True):
            np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-4, atol=1e-5)
    assert step.compilations == 1


def test_the_step_runs_as_native_code_and_may_return_its_count():
    step = tg.jit(lambda x: (x[x > 0].mean(), len(x[x > 0])))
    step(tg.ones(4))
    mean, count = step.run((tg.tensor([1, -1, 2, 6], np.float32),), {})  # It would raise to run eagerly.
    assert step.compilations == 1
    assert (mean.item(), count) == (3, 3)


def test_an_empty_choice_changes_state_once():
    total = tg.zeros(())
    step = tg.jit(lambda x: total.add_(x[x > 0].sum() + 1).clone())
    assert step.loop(tg.tensor([[1.0, 2], [-1, -2], [3, -4], [1, 1]])).tolist() == [4, 5, 9, 12]


def test_a_callback_is_called_once_whatever_the_count():
    seen = []
    step = tg.jit(lambda x: (tg.callback(seen.append, x.sum()), x[x > 0].sum()))
    step(tg.ones(3)), step(-tg.ones(3))
    assert seen == [3, -3]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x[x > 0], "returns or stores a tensor of that shape"),
        (lambda x: sum(x[x > 0]), "runs other ops"),
        (lambda x: x * len(range(len(x[x > 0]))), "needs the exact size"),
        (lambda x: (y := x[x > 0])[y < 1].sum(), "selecting by a mask"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(tg.TraceError, match=cause):
        tg.jit(function)(tg.randn(9))


def test_a_step_that_selects_may_count_its_calls_and_test_the_count():
    seen = {"calls": 0}

    @tg.jit
    def step(x):
        seen["calls"] += 1
        return x[x > 0].mean() * min(3, seen["calls"])

    assert [step(tg.tensor([1.0, -1.0, 3.0])).item() for _ in range(4)] == [2, 4, 6, 6]
    assert step.compilations == 2


def test_the_positions_that_a_mask_chooses():
    def f(x):
        rows, columns = tg.where(x > 0)
        return (x[rows, columns] * columns).mean() + tg.nonzero(x[0].relu())[0].sum()

    compiled = tg.jit(f)
    for x in tg.randn(4, 3, 9):
        assert compiled(x).item() == pytest.approx(f(x).item(), rel=1e-5)
    assert compiled.compilations == 1
