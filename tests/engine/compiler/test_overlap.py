"""Fetching the next item while a compiled step runs."""

import threading

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler.runtime.overlap import overlapped_map


def training_step():
    tg.manual_seed(0)
    model = nn.Sequential(nn.Dropout(0.5), nn.Linear(4, 4))
    optimizer = optim.SGD(model.parameters(), 0.01)

    @tg.jit
    def step(x):
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return model[1].weight, step


def test_the_next_item_is_fetched_on_this_thread_before_the_step_returns():
    _, step = training_step()
    fetched, threads = [threading.Event() for _ in range(4)], set()

    def items():
        for number, event in enumerate(fetched):
            threads.add(threading.current_thread())
            event.set()
            yield number

    def waiting(number):
        step(tg.ones(2, 4))
        return number == 3 or fetched[number + 1].wait(60)

    assert list(overlapped_map(waiting, items())) == [True] * 4
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize(
    "make",
    [
        lambda weight: tg.randn(4096, 4),
        lambda weight: np.tile(weight.numpy(), (1024, 1)),
        lambda weight: weight.detach().tile(1024, 1),
    ],
    ids=["draws", "reads the weights", "computes with them"],
)
def test_the_bits_are_those_of_a_plain_loop(make):
    def losses(apply):
        weight, step = training_step()
        return [loss.item() for loss in apply(step, (make(weight) for _ in range(30)))]

    assert losses(overlapped_map) == losses(map)


def test_errors_come_in_the_order_of_a_plain_loop():
    def items():
        yield 0
        raise OSError("unreadable")

    done = []
    with pytest.raises(OSError, match="unreadable"):
        list(overlapped_map(done.append, items()))
    assert done == [0]
    with pytest.raises(ZeroDivisionError):
        list(overlapped_map(lambda x: 1 / x, items()))
