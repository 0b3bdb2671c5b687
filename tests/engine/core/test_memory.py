"""What the graph keeps alive, and for how long."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    ("function", "keeps_operand", "keeps_result"),
    [
        (lambda h: h + 1, False, False),
        (lambda h: h * 2, False, False),
        (lambda h: h @ np.ones((10, 10)), False, False),
        (lambda h: h[[1, 2, 3]], False, False),
        (lambda h: tg.concatenate([h, h]), False, False),
        (tg.exp, False, True),
        (tg.relu, False, True),
        (tg.log_softmax, False, True),
        (tg.sin, True, False),
        (lambda h: h * h, True, False),
    ],
)
def test_a_node_keeps_what_its_rule_reads_until_backward(function, keeps_operand, keeps_result):
    h = tg.ones(10, 10, requires_grad=True) + 1
    result = function(h)
    values = [weakref.ref(h._data), weakref.ref(result._data)]
    loss = result.sum()
    del h, result
    loss.backward(retain_graph=True)
    assert [value() is not None for value in values] == [keeps_operand, keeps_result]
    loss.backward()
    assert all(value() is None for value in values)


def test_nothing_is_recorded_without_a_gradient():
    with tg.no_grad():
        untracked = tg.ones(2, requires_grad=True).exp()
    assert not untracked.node.inputs and not tg.ones(2).exp().node.inputs


def test_training_makes_no_cycles_and_does_not_grow(no_collector):
    model = nn.Sequential(nn.Linear(20, 50), nn.Sigmoid(), nn.Dropout(), nn.Linear(50, 4), nn.BetaSoftmax())
    optimizer = optim.Adam(model.parameters())
    x, labels = tg.randn(64, 20), np.arange(64) % 4

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            probabilities = model(x)
            penalty = tg.gradients(probabilities[:, 0].sum(), model[0].weight, create_graph=True)
            (F.cross_entropy_bits(probabilities.copy(), labels) + penalty.square().sum()).backward()
            F.cross_entropy_bits(model(x)[labels], labels).backward()
            optimizer.step()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        train(2)
        gc.collect()
        settled, later = train(10), train(30)
    finally:
        tracemalloc.stop()
    assert gc.collect() == 0
    assert later - settled < 30 * x.numpy().nbytes  # One leaked graph is dozens of times the input.


def test_a_detached_result_does_not_keep_its_graph_alive(no_collector):
    loss = tg.ones(3, requires_grad=True).sin().sum()
    kept, node = loss.detach(), weakref.ref(loss.node)
    kept += 1
    assert loss.item() == kept.item()
    del loss
    assert node() is None
    assert kept.zero_().item() == 0


def test_a_graph_does_not_keep_its_model_alive(no_collector):
    model = nn.Linear(2, 2)
    loss, references = model(tg.ones(2)).sum(), [weakref.ref(model), weakref.ref(model.weight)]
    del model
    loss.backward()
    assert all(reference() is None for reference in references)


def test_the_gradient_of_a_lookup_needs_no_index_for_each_element():
    table, rows = tg.ones(7, 256, requires_grad=True), np.arange(7000) % 7 - 3
    found = table[rows]
    loss = found.sum()
    tracemalloc.start()
    loss.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < found.numpy().nbytes / 2
    assert np.all(table.grad.numpy() == 1000)
