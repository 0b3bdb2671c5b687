"""With one row at a time, the first layer's update also computes the next step's product."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import pipeline
from tinygrad_hw.nn import functional as F


def trainer(wrap, hidden=83, optimizer=optim.SGD):
    tg.manual_seed(0)
    model = nn.Sequential(nn.Linear(131, hidden), nn.Tanh(), nn.Linear(hidden, 4)).double()
    opt = optimizer(model.parameters(), lr=0.01)

    @wrap
    def step(x, y):
        opt.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        opt.step()
        return loss

    return model, step, tg.randn(9, 1, 131, dtype=np.float64), tg.randint(0, 4, (9, 1))


def values(model):
    return [x.tolist() for p in model.parameters() for x in (p, p.grad)]


@pytest.mark.parametrize("optimizer", [optim.SGD, optim.Adam])
@pytest.mark.parametrize("hidden", [64, 83, 1031])
def test_a_loop_gives_the_very_bits_of_single_calls_and_the_result_of_eager_code(same, hidden, optimizer):
    looped, step, xs, ys = trainer(tg.jit, hidden, optimizer)
    losses = step.loop(xs, ys)
    called, step, _, _ = trainer(tg.jit, hidden, optimizer)
    assert losses.tolist() == [step(x, y).item() for x, y in zip(xs, ys, strict=True)]
    assert values(looped) == values(called)
    eager, step, _, _ = trainer(lambda f: f, hidden, optimizer)
    same(losses, tg.stack([step(x, y) for x, y in zip(xs, ys, strict=True)]))
    same(looped.state_dict(), eager.state_dict())


def test_each_step_passes_over_the_weight_once():
    _, step, xs, ys = trainer(tg.jit)
    first, *each_step = step.kernels(xs[0], ys[0]).splitlines()
    (fused,) = [line for line in each_step if "83 x 131" in line]
    assert "83 x 131" in first and "subtract multiply add.reduce" in fused


def test_weights_that_change_between_loops_and_a_failed_step_leave_nothing_stale(same):
    def scenario(wrap):
        model, step, xs, ys = trainer(wrap)
        loop = getattr(step, "loop", lambda xs, ys: list(map(step, xs, ys)))
        with pytest.raises(IndexError):
            loop(xs, tg.where(tg.arange(9)[:, None] == 5, 7, ys))
        model[0].weight.data *= 0.5
        loop(xs, ys)
        return model.state_dict()

    same(scenario(tg.jit), scenario(lambda f: f))


def test_an_update_whose_change_is_also_measured(like_eager):
    def scenario(wrap):
        layer = nn.Linear(128, 96).double()
        opt = optim.SGD(layer.parameters(), lr=0.01)

        @wrap
        def step(x):
            opt.zero_grad()
            layer(x).square().sum().backward()
            before = layer.weight.detach().copy()
            opt.step()
            moved = (layer.weight.detach() - before).abs()
            return moved.max(), moved.mean()

        return [step(tg.randn(1, 128)) for _ in range(2)]

    like_eager(scenario)


def test_a_second_product_sees_each_step_s_weight(like_eager):
    def scenario(wrap):
        w, xs = tg.randn(96, 128, dtype=np.float64) / 10, tg.randn(2, 5, 128, 96, dtype=np.float64)

        @wrap
        def step(x, z):
            first, second = (w * x.T).sum(axis=1).tanh(), (w * z.T).sum(axis=1)
            w.sub_(first[:, None] / 100)
            return second

        return step.loop(*xs) if wrap is tg.jit else tg.stack(list(map(step, *xs)))

    like_eager(scenario)


@pytest.mark.parametrize("reader", ["the update", "a later kernel"])
def test_a_product_that_is_still_needed_is_not_overwritten_by_the_next_step_s(like_eager, reader):
    def scenario(wrap):
        w, xs = tg.randn(128, 128, dtype=np.float64) / 10, tg.randn(4, 128, dtype=np.float64)

        @wrap
        def step(x):
            y = (w * x).sum(axis=1)
            if reader == "the update":
                w.sub_(x[:, None] * y / 1000)
                return x.sum()
            w.sub_(x[:, None] * x / 1000)
            return (w * y).sum()

        return w, step.loop(xs) if wrap is tg.jit else tg.stack(list(map(step, xs)))

    like_eager(scenario)


def test_the_compiler_gives_the_same_results_without_the_pass(same, monkeypatch):
    def train():
        model, step, xs, ys = trainer(tg.jit)
        return step.kernels(xs[0], ys[0]), [step.loop(xs, ys), model.state_dict()]

    fused_listing, fused = train()
    monkeypatch.setattr(pipeline, "look_ahead", lambda plan: plan)
    listing, plain = train()
    assert listing != fused_listing
    same(plain, fused)


def test_an_update_that_follows_the_channels_of_a_convolution(like_eager):
    def scenario(wrap):
        weight, signal, taps = (tg.randn(*x).double() for x in [(96, 96), (1, 4, 96), (96, 4, 1)])

        @wrap
        def step(x):
            y = (weight @ x).tanh()
            weight.sub_(F.conv1d(signal, taps)[0] * y[:, None])
            return y

        xs = tg.randn(3, 96).double()
        return step.loop(xs) if wrap is tg.jit else tg.stack([step(x) for x in xs])

    like_eager(scenario)
