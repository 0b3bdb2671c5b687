"""Models that read their batch size: the graph is right at sizes that were never traced, or is refused."""

import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import tree
from tinygrad_hw.nn import functional as F

WEIGHT = np.linspace(-1, 1, 24, dtype="f4").reshape(6, 4)


def rows(count):
    return np.random.default_rng(count).normal(size=(count, 6)).astype("f4")


def written(x):
    result = tg.zeros(len(x), 8)
    result[:, 1:7] = x
    result[tg.arange(len(x)), x.argmax(1)] = -1.0
    return result


def stepped(x):
    return tg.scan(lambda h, _: (tg.tanh(h + x / len(x) + tg.ones(len(x), 6)), h.sum(1)), x * 0, length=3)


FOLLOWED = {
    "reshape": lambda x: x.reshape(x.shape[0], 2, 3).reshape(x.shape[0] * 2, 3),
    "mean and variance": lambda x: (x - x.mean(0)) / (x.var(0) + 1) + x.mean(),
    "unbiased variance": lambda x: x.var(0, ddof=1),
    "scales": lambda x: x * len(x) ** -0.5 + x * (1 / len(x)) + math.log(len(x)) + 0.1 * len(x),
    "the size as a result": lambda x: (x, len(x), tg.tensor([len(x), 2.0])),
    "NumPy constants": lambda x: np.ones((len(x), 6), "f4") * len(x) + np.tile(WEIGHT[:, 0], (len(x), 1)) + x,
    "ranges": lambda x: x + tg.arange(x.size).reshape(x.shape) + tg.linspace(0, 1, len(x))[:, None],
    "a choice from each row": lambda x: x[np.arange(len(x)), x.argmax(1)],
    "rows in reverse": lambda x: x[np.arange(len(x))[::-1]] + x[::-1] + x[len(x) - 1],
    "pairs of rows": lambda x: (
        F.cross_entropy(x @ x.T - tg.eye(len(x)), tg.arange(len(x))) + tg.tril(x @ x.T)
    ),
    "halves": lambda x: (x[: len(x) // 2].sum(0), x[len(x) // 2 :], x * (len(x) % 2)),
    "a fixed slice": lambda x: x[:20] * 2,
    "sorting": lambda x: (tg.sort(x, 0), tg.topk(x, 2).indices, x.cumsum(0)),
    "NumPy on a range": lambda x: x * np.sin(np.arange(len(x)))[:, None] * (np.arange(len(x)) != 47)[:, None],
    "writes": written,
    "squeeze": lambda x: (x @ WEIGHT[:, :1]).squeeze(),
    "a branch for one row": lambda x: x * 2 if len(x) == 1 else x - x.mean(0),
    "a constant for one row": lambda x: x / max(len(x) - 1, 1),
    "a loop over rows": lambda x: tg.scan(lambda h, row: (h * 0.5 + row, h), tg.zeros(6), x, reverse=True),
    "a loop with no sequence": stepped,
    "transforms": lambda x: tg.vmap(tg.grad(lambda row: tg.checkpoint(tg.tanh)(row @ WEIGHT).sum()))(x),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FOLLOWED)
def test_the_graph_follows_the_size(exported, assert_matches, name):
    run = exported(FOLLOWED[name], rows(1))
    for count in (1, 2, 13, 300):
        assert_matches(run(rows(count)), FOLLOWED[name](tg.tensor(rows(count))))


STEPPED = {
    "a mean of a slice": lambda x: x[:500].mean(0) + x[:3].mean(0),
    "slices of slices": lambda x: x.sum(0) * len(x[100:][:5]) + len(x[499:][:5]),
    "a slice from the end": lambda x: x[-500:].mean(0) + tg.zeros_like(x[400:-100]).sum(),
    "a quotient": lambda x: x * (len(x) // 500) + len(x) % 167 + int(len(x) / 250),
    "a distance": lambda x: x * abs(len(x) - 500),
    "every seventh": lambda x: x[::7].mean(0) + x[::-250].mean(0),
    "sparse ranges": lambda x: x[range(0, len(x), 500)].sum(0) + x[tg.arange(0, len(x), 499)].mean(0),
    "joined slices": lambda x: tg.cat([x[:500], x, x[::3]]).mean(0),
    "a roll": lambda x: x.roll(500, 0) + x.roll(-1, 0),
    "diagonals": lambda x: ((x @ x.T).diagonal(), tg.diag_embed(x[:, 0], 2), x.chunk(2)[0]),
    "a rise by the size": lambda x: tg.linspace(0, len(x), len(x)),
    "functions": lambda x: x * math.cos(len(x)) + math.log(len(x), 3) + round(len(x) / 7) + (len(x) & 5),
}


@pytest.mark.parametrize("name", STEPPED)
def test_a_number_may_change_its_rule_far_from_the_example(exported, assert_matches, name):
    run = exported(STEPPED[name], rows(4))
    for count in (1, 2, 5, 102, 499, 500, 501, 503, 1234):
        assert_matches(run(rows(count)), STEPPED[name](tg.tensor(rows(count))))


REFUSED = {
    "other operations at batch 2 than at batch 4": lambda x: sum(row for row in x),
    "other operations at batch 1048583": lambda x: x.exp() if len(x) < 2000 else x.sin(),
    "Python decides on it": lambda x: x.exp() if len(x) == 77 else x.sin(),
    "by no rule": lambda x: tg.pad(x, ((2, 2), (0, 0)), mode="wrap"),
    "plain integer": lambda x: x[: math.isqrt(len(x))],
    "branching on a tensor": lambda x: x if x.sum() > 0 else -x,
    r"\.item\(\)": lambda x: x / x.max().item(),
    "selecting by a mask": lambda x: x[x > 0],
    "into an ndarray": lambda x: tg.tensor(np.asarray(x)),
    "if self.training": lambda x: x + tg.randn_like(x),
    "keep the example's value": lambda x: x if tg.rand() < 0.5 else -x,
}


@pytest.mark.parametrize("fault", REFUSED)
def test_what_cannot_be_followed_is_refused_with_its_line(exported, fault):
    with pytest.raises(tg.ExportError, match=rf"(?s){fault}.*test_batch_size\.py.*lambda x"):
        exported(REFUSED[fault], rows(4))


def test_a_size_written_into_the_model_is_refused_unless_it_is_fixed(exported, assert_matches):
    def model(x):
        return x.reshape(4, 2, 3)

    with pytest.raises(tg.ExportError, match="fails at batch 3"):
        exported(model, rows(4))
    assert_matches(exported(model, rows(4), batch_axis=None)(rows(4)), model(rows(4)))


def test_an_op_that_takes_the_lesser_of_two_sizes_is_traced_on_both_sides(exported):
    table = tg.randn(40, 6)

    def model(x):
        return ((x + table[: len(x)]) @ table[:30].T).diagonal().mean()

    with pytest.raises(tg.ExportError, match="by no rule"):
        exported(model, rows(4))


def test_sizes_that_the_model_rejects_are_no_obstacle(exported, assert_matches):
    table = tg.randn(50, 6)

    def model(x):
        return (x + table[: len(x)]).reshape(len(x) // 2, 12)

    assert_matches(exported(model, rows(4))(rows(22)), model(rows(22)))


def test_each_argument_can_have_its_own_batch_axis(exported, assert_matches):
    def arguments(count):
        return tg.randn(5, count, 3).numpy(), (tg.randn(1, count, 4).numpy(), tg.randn(1, count, 4).numpy())

    model, other = nn.LSTM(3, 4), arguments(11)
    assert_matches(exported(model, arguments(1), batch_axis=1)(*tree.leaves(other)), model(*other))


def test_an_input_of_another_length_keeps_its_shape(exported, assert_matches):
    def model(x, weight, scale):
        return x @ weight * scale

    run = exported(model, (rows(2), WEIGHT, 3.0))
    assert [x.shape for x in run.session.get_inputs()] == [["batch", 6], [6, 4]]
    assert_matches(run(rows(9), WEIGHT), model(rows(9), WEIGHT, 3.0))
    assert_matches(
        exported(model, (rows(6), WEIGHT, 1), batch_axis=(0, None, None))(rows(9), WEIGHT), rows(9) @ WEIGHT
    )
    with pytest.raises(tg.ExportError, match=r"batch sizes \[2, 6\]"):
        exported(model, (rows(2), WEIGHT, 3.0), batch_axis=(0, 0, None))
