"""Packed sequences against PyTorch's, eagerly and in a compiled step whose lengths keep changing."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

RNG = np.random.default_rng(0)
X = RNG.standard_normal((3, 5, 2))


def run(nn, layer, x, lengths, state=None, **padding):
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    output, final = layer(packed, state)
    return nn.utils.rnn.pad_packed_sequence(output, batch_first=True, **padding), final


def twins(torch, name, **settings):
    theirs = getattr(torch.nn, name)(2, 4, **settings).double()
    ours = getattr(nn, name)(2, 4, **settings).double()
    ours.load_state_dict({key: value.numpy() for key, value in theirs.state_dict().items()})
    return ours, theirs


@pytest.mark.parametrize(
    "padding", [{}, {"total_length": 7, "padding_value": -1.0}], ids=["longest", "total"]
)
def test_one_compilation_serves_all_lengths(padding, torch, assert_same):
    ours, theirs = twins(torch, "LSTM", num_layers=2, bidirectional=True, proj_size=3)

    def step(nn, layer, gradients, x, lengths):
        (output, ends), (h, c) = run(nn, layer, x, lengths, **padding)
        return output, ends, h, c, gradients(output.sin().sum() + c.sum(), list(layer.parameters()))

    eager = lambda x, lengths: step(nn, ours, tg.gradients, x, lengths)  # noqa: E731
    compiled = tg.jit(eager)
    for lengths in ([2, 5, 3], [5, 1, 1], [3, 2, 3], [4, 4, 5]):
        x = np.where(np.arange(5)[:, None] < np.array(lengths)[:, None, None], X, np.nan)
        expected = step(torch.nn, theirs, torch.autograd.grad, torch.tensor(x), lengths)
        for function in (eager, compiled):
            assert_same(function(tg.tensor(x), tg.tensor(lengths)), expected)
    assert compiled.compilations == 1
    assert "numpy" not in compiled.kernels(tg.tensor(X), tg.tensor(lengths))


def test_lengths_in_an_array_and_batches_of_many_sizes(torch, assert_same):
    ours, theirs = twins(torch, "GRU")
    step = tg.jit(tg.no_grad()(lambda x, lengths: run(nn, ours, x, lengths)[1]))
    for time in range(3, 40):
        x, lengths = RNG.standard_normal((3, time, 2)), [time // 2, time, time - 2]
        assert_same(step(tg.tensor(x), np.array(lengths)), run(torch.nn, theirs, torch.tensor(x), lengths)[1])
    assert step.compilations <= 4  # The first size, and ranges that grow.


@pytest.mark.filterwarnings("error::tinygrad_hw.RecompileWarning")
def test_a_training_step_on_batches_of_many_sizes(assert_same):
    layer = nn.GRU(2, 3, bidirectional=True).double()

    def gradient(x, lengths):
        (output, _), _ = run(nn, layer, x, lengths)
        return tg.gradients(output.square().mean(), [layer.weight_hh_l0_reverse])

    step = tg.jit(gradient)
    for time in range(4, 30):
        batch = tg.tensor(RNG.standard_normal((3, time, 2))), tg.tensor([2, time - (time % 5 == 0), 3])
        assert_same(step(*batch), gradient(*batch))
    assert 2 <= step.compilations <= 3


def test_a_packed_batch_as_the_argument_of_a_step(torch, assert_same):
    ours, theirs = twins(torch, "RNN")
    step, state = tg.jit(lambda packed, state: ours(packed, state)[1]), RNG.standard_normal((1, 3, 4))
    for lengths in ([2, 5, 3], [5, 1, 4]):
        packed = nn.utils.rnn.pack_padded_sequence(tg.tensor(X), lengths, True, False)
        expected = run(torch.nn, theirs, torch.tensor(X), lengths, torch.tensor(state))[1]
        assert_same(step(packed, tg.tensor(state)), expected)


def test_a_loss_on_the_packed_data(wrap):
    @wrap
    def mean(x, lengths):
        return nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True).data.mean()

    for lengths in ([5, 3, 1], [4, 2, 2]):
        expected = np.concatenate([row[:n] for row, n in zip(X, lengths, strict=True)]).mean()
        assert mean(tg.tensor(X), tg.tensor(lengths)).item() == pytest.approx(expected)


def test_the_fields_and_the_other_functions(torch, assert_same):
    def results(library):
        rnn, parts = library.nn.utils.rnn, [library.tensor(X[i, :n]) for i, n in enumerate([2, 5, 3])]
        packed = rnn.pack_sequence(parts, enforce_sorted=False)
        doubled = rnn.PackedSequence(2 * packed.data, *list(packed)[1:])
        padded = rnn.pad_sequence(parts, True, 7.0, "left")
        unpadded = rnn.unpad_sequence(rnn.pad_sequence(parts), library.tensor([2, 5, 3]))
        return list(packed), packed[0], rnn.unpack_sequence(doubled), padded, unpadded

    assert_same(results(tg), results(torch))


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([1, 2, 3], "enforce_sorted"),
        ([6, 2, 1], "fit the axis"),
        ([2, 1, 0], "at least 1"),
        ([2], "each sequence"),
    ],
)
def test_bad_lengths(lengths, message):
    with pytest.raises(ValueError, match=message):
        nn.utils.rnn.pack_padded_sequence(X, lengths, batch_first=True)


def test_a_short_batch_never_repeats_a_callback():
    layer, seen = nn.GRU(2, 3), []

    @tg.jit
    def step(x, lengths):
        tg.callback(seen.append, lengths)
        return run(nn, layer, x, lengths)[0][0].detach()

    with pytest.raises(AssertionError, match="total_length"):
        step(tg.tensor(X), tg.tensor([2, 3, 1]))
    assert len(seen) <= 1
