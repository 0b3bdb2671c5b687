"""The benchmark's models. This file also runs on PyTorch, so it keeps to what the two have in common."""

from __future__ import annotations

from itertools import pairwise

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
