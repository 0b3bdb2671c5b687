"""The column to predict: classes or a quantity."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_hw import nn

from ..training.metrics import Loss
from .reading.column import Numbers


@dataclass(frozen=True)
class Classes:
    """Rows give a position in `keys`. Two classes take one logit, that of the second."""

    keys: list[str]
    labels: list[str]  # As the user writes them.

    @property
    def is_binary(self) -> bool:
        return len(self.keys) == 2

    @property
    def outputs(self) -> int:
        return 1 if self.is_binary else len(self.keys)

    @property
    def loss(self) -> Loss:
        return nn.BCEWithLogitsLoss() if self.is_binary else nn.CrossEntropyLoss()

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        return y.astype(np.float32)[:, None] if self.is_binary else y

    def decode(self, output: Numbers) -> Numbers:
        """The probability of each class."""
        logits = np.c_[np.zeros(len(output)), output] if self.is_binary else output
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Quantity:
    """The network learns its standard score."""

    mean: float
    deviation: float

    @classmethod
    def learn(cls, y: Numbers) -> Quantity:
        return cls(float(y.mean()), float(y.std()) or 1.0)

    @property
    def outputs(self) -> int:
        return 1

    @property
    def loss(self) -> Loss:
        return nn.MSELoss()

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.clip((y - self.mean) / self.deviation, -1e12, 1e12), np.float32)[:, None]

    def decode(self, output: Numbers) -> Numbers:
        return output[:, 0] * self.deviation + self.mean


Target = Classes | Quantity
