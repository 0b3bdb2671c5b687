"""A graph network: gathering along edges, and scattering by sum, mean and maximum."""

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F


class MessagePassing(nn.Module):
    def __init__(self, size_in, size_out):
        self.message = nn.Linear(2 * size_in, 8)
        self.update = nn.Linear(size_in + 3 * 8, size_out)

    def forward(self, nodes, edges):
        senders, receivers = edges
        messages = self.message(tg.concatenate([nodes[senders], nodes[receivers]], axis=1)).tanh()
        pools = (tg.segment_sum, tg.segment_mean, tg.segment_max)
        return self.update(tg.hstack([nodes, *(pool(messages, receivers, len(nodes)) for pool in pools)]))


def random_graph(seed, nodes=100):
    """Some nodes get no edge. A node's class says whether any of its senders is marked."""
    random = np.random.default_rng(seed)
    marked, (senders, receivers) = random.random(nodes) < 0.3, random.integers(0, nodes, (2, 2 * nodes))
    labels = np.bincount(receivers, marked[senders], nodes) > 0
    return (
        tg.tensor(marked[:, None], tg.float32),
        tg.tensor([senders, receivers]),
        tg.tensor(labels, tg.int64),
    )


def test_it_learns_a_rule_that_holds_on_another_graph(minimise, wrap):
    model = MessagePassing(1, 2)
    nodes, edges, labels = random_graph(0)
    minimise(lambda: F.cross_entropy(model(nodes, edges), labels), model.parameters(), steps=60, lr=0.05)
    classify = wrap(lambda nodes, edges: model(nodes, edges).argmax(axis=1))
    for seed in (1, 2):
        nodes, edges, labels = random_graph(seed)
        np.testing.assert_array_equal(classify(nodes, edges), labels)


def test_renumbering_the_nodes_renumbers_the_gradient(wrap):
    model, nodes, edges = MessagePassing(3, 2), tg.randn(100, 3), random_graph(0)[1]
    slope = wrap(tg.grad(lambda nodes, edges: model(nodes, edges).sin().sum()))
    order = tg.randperm(100)
    expected = slope(nodes, edges)[order].detach()
    np.testing.assert_allclose(slope(nodes[order], order.argsort()[edges]).detach(), expected, atol=1e-5)
