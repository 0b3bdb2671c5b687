"""The benchmark's models. This file also runs on PyTorch, so it keeps to what the two have in common."""

from __future__ import annotations

from itertools import pairwise

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn

ACTIVATIONS = {"leaky_relu": nn.LeakyReLU, "tanh": nn.Tanh, "relu": nn.ReLU}


def mlp(widths: tuple[int, ...], activation: str) -> nn.Module:
    layers = [layer for n, m in pairwise(widths) for layer in (nn.Linear(n, m), ACTIVATIONS[activation]())]
    return nn.Sequential(*layers[:-1])


def cnn(side: int, channels: tuple[int, int]) -> nn.Module:
    layers = [
        layer
        for n, m in pairwise((1, *channels))
        for layer in (nn.Conv2d(n, m, 5), nn.ReLU(), nn.MaxPool2d(2))
    ]
    last_side = ((side - 4) // 2 - 4) // 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels[-1] * last_side**2, 10))


class Recurrent(nn.Module):
    """Classifies a sequence by an LSTM's last output."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 10)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.head(self.lstm(x)[0][:, -1])
        return scores


class WordLSTM(nn.Module):
    """From tokens (time, batch) to the logits of each next one, through two layers of LSTM."""

    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.lstm = nn.LSTM(width, width, num_layers=2)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.lstm(self.tokens(tokens))[0])


class StackedCells(nn.Module):
    """From one series (time, batch, 1) to another, by two LSTM cells in a Python loop."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.lower = nn.LSTMCell(1, hidden)
        self.upper = nn.LSTMCell(hidden, hidden)
        self.head = nn.Linear(hidden, 1)

    def forward(self, series: Tensor) -> Tensor:
        lower, upper, predictions = None, None, []
        for value in series.unbind(0):
            lower = self.lower(value, lower)
            upper = self.upper(lower[0], upper)
            predictions.append(self.head(upper[0]))
        return tg.stack(predictions)


class GraphNetwork(nn.Module):
    """Two graph convolutions over a list of edges. Sums are scaled by a typical neighbourhood's size."""

    def __init__(self, features: int, hidden: int, classes: int, neighbourhood: float) -> None:
        super().__init__()
        self.neighbourhood = neighbourhood
        self.first = nn.Linear(features, hidden)
        self.second = nn.Linear(hidden, classes)

    def _propagated(self, nodes: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        return nodes.index_add(0, targets, nodes[sources]) / self.neighbourhood

    def forward(self, nodes: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        hidden = self._propagated(self.first(nodes), sources, targets).relu()
        return self._propagated(self.second(hidden), sources, targets)


class NeuralODE(nn.Module):
    """Follows a learned vector field for one unit of time, by the classical Runge-Kutta method."""

    def __init__(self, widths: tuple[int, ...], steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.field = mlp(widths, "tanh")

    def forward(self, y: Tensor) -> Tensor:
        h = 1 / self.steps
        for _ in range(self.steps):
            k1 = self.field(y)
            k2 = self.field(y + h / 2 * k1)
            k3 = self.field(y + h / 2 * k2)
            k4 = self.field(y + h * k3)
            y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y
