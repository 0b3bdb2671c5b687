import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, range(6)),
        ({"times": 5}, [slice(None)] * 5),
        ({"times": 1}, [slice(None)]),
        ({"batch_size": 2}, [slice(0, 2), slice(2, 4), slice(4, 6)]),
        ({"batch_size": 4}, [slice(0, 4), slice(4, 6)]),
        ({"batch_size": 100}, [slice(None)]),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, tg.tensor])
def test_a_loop_equals_its_calls(make_trainer, same, batch, options, rows, convert):
    x, y = batch
    eager = make_trainer(False)
    expected = tg.stack([eager.step(x[row], y[row], weight=0.5) for row in rows])
    trainer = make_trainer(True)
    same(trainer.step.loop(convert(x), convert(y), weight=0.5, **options), expected)
    same(trainer.snapshot(), eager.snapshot())


def test_nested_arguments_and_results(same):
    step = tg.jit(
        lambda batch, scale: {"sum": batch["x"].sum() * scale, "rest": (batch["x"][0], scale, 7, None)}
    )
    x = np.arange(14.0).reshape(7, 2)
    expected = {"sum": [30.0, 102.0, 50.0], "rest": (x[::3], [2.0] * 3, [7] * 3, None)}
    result = step.loop({"x": x}, 2.0, batch_size=3)
    same(result["sum"], np.array(expected["sum"]))
    same(result["rest"][:3], tuple(map(np.array, expected["rest"][:3])))
    assert result["rest"][3] is None


def test_results_for_each_row_are_joined_when_the_last_batch_is_short():
    x = np.arange(14.0).reshape(7, 2)
    assert tg.jit(lambda x: x * 2).loop(x, batch_size=3).tolist() == (x * 2).tolist()


def test_gradients_accumulate_in_a_loop(same, batch):
    model = nn.Linear(4, 2).double()
    tg.jit(lambda x: model(x).sum().backward()).loop(batch[0])
    same(model.weight.grad, np.tile(batch[0].sum(axis=0), (2, 1)))


def test_a_loop_that_writes_to_its_argument():
    x = tg.zeros(3, 2)
    step = tg.jit(lambda x: x.add_(1).sum())
    assert step.loop(x).tolist() == [2, 2, 2] and step.loop(x, times=2).tolist() == [12, 18]


def test_a_loop_with_a_numpy_primitive(same):
    step, x = tg.jit(lambda x: tg.primitive()(np.sort)(-x) + 1), np.random.default_rng(0).normal(size=(40, 5))
    same(step.loop(x), np.sort(-x) + 1)


def test_the_loop_of_a_method():
    class Total:
        def __init__(self):
            self.value = tg.tensor(0.0)

        @tg.jit
        def add(self, x):
            return self.value.add_(x)

    assert Total().add.loop(np.ones(3)).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ((3, 4), {}, r"same number of rows, not \[3, 4\]"),
        ((), {}, "needs `times`"),
        ((3,), {"times": 2, "batch_size": 2}, "not both"),
        ((3,), {"times": -1}, "times must be"),
        ((3,), {"batch_size": 0}, "batch_size must be"),
    ],
)
def test_bad_loops(lengths, options, message):
    with pytest.raises(ValueError, match=message):
        tg.jit(lambda *arrays: 0).loop(*map(np.zeros, lengths), **options)
