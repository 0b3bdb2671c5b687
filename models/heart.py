"""Mukul Malik's binary classifier, first written for the heart disease data."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from numpy.typing import ArrayLike, DTypeLike

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn


class HeartClassifier(nn.Module):
    """Leaky ReLU layers under one sigmoid unit. Every method takes one case, or many as rows.

    Args:
        inputs: The number of features.
        hidden: The width of each hidden layer.
        leak: The leaky ReLU's negative slope.
        threshold: The probability from which `classes` answers 1.
        dtype: The dtype of the parameters, which start uniform in [0, 1).
    """

    def __init__(
        self,
        inputs: int = 13,
        hidden: Sequence[int] = (6, 3),
        leak: float = 0.01,
        threshold: float = 0.5,
        dtype: DTypeLike = tg.float32,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise ValueError(f"the threshold is a probability, so it must be from 0 to 1, not {threshold}")
        self.threshold = threshold
        self.activation = nn.LeakyReLU(leak)
        self.layers = [nn.Linear(n, m, dtype=dtype) for n, m in pairwise([inputs, *hidden, 1])]
        for parameter in self.parameters():
            nn.init.uniform_(parameter, 0, 1)

    def hidden_activations(self, x: Tensor | ArrayLike) -> list[Tensor]:
        """The output of each hidden layer."""
        activations = []
        for layer in self.layers[:-1]:
            x = self.activation(layer(x))
            activations.append(x)
        return activations

    def forward(self, x: Tensor | ArrayLike) -> Tensor:
        """The probability of class 1: one number for each case."""
        features = [x, *self.hidden_activations(x)][-1]
        return tg.sigmoid(self.layers[-1](features).squeeze(-1))

    def probabilities(self, x: Tensor | ArrayLike) -> Tensor:
        """The same as calling the model, but it records no graph."""
        with tg.no_grad():
            return self(x)

    def classes(self, x: Tensor | ArrayLike) -> Tensor:
        """1 where the probability is at least the threshold, and 0 elsewhere."""
        return (self.probabilities(x) >= self.threshold).astype(tg.int64)
