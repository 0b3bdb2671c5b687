"""The column to predict: classes or a quantity."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_hw import nn

from ..training.metrics import Loss
from .reading.column import Numbers
from .scores import log_losses


def key_number(key: str) -> float:
    """The number that a class stands for, or NaN if it is a word."""
    return float(key) if key.removeprefix("-").replace(".", "", 1).isdecimal() else np.nan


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
        logits = np.vstack([np.zeros(len(output)), output.T]).T if self.is_binary else output
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def shares(self, y: NDArray[Any]) -> Numbers:
        return np.bincount(y, minlength=len(self.keys)) / len(y)

    def best_constant(self, y: NDArray[Any], rows: int) -> Numbers:
        """The estimates that know nothing of a row."""
        return np.broadcast_to(self.shares(y), (rows, len(self.keys)))

    def losses(self, estimates: Numbers, y: NDArray[Any]) -> Numbers:
        return log_losses(y, estimates)


@dataclass(frozen=True)
class Quantity:
    """The network learns its standard score."""

    mean: float
    deviation: float
    is_never_negative: bool = False

    @classmethod
    def learn(cls, y: Numbers, is_never_negative: bool) -> Quantity:
        return cls(float(y.mean()), float(y.std()) or 1.0, is_never_negative)

    @property
    def outputs(self) -> int:
        return 1

    @property
    def loss(self) -> Loss:
        return nn.MSELoss()

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.clip((y - self.mean) / self.deviation, -1e12, 1e12), np.float32)[:, None]

    def decode(self, output: Numbers) -> Numbers:
        values = output[:, 0] * self.deviation + self.mean
        return np.maximum(values, 0) if self.is_never_negative else values

    def best_constant(self, y: NDArray[Any], rows: int) -> Numbers:
        """The estimates that know nothing of a row."""
        return np.full(rows, y.mean())

    def losses(self, estimates: Numbers, y: NDArray[Any]) -> Numbers:
        return np.asarray((estimates - y) ** 2)


Target = Classes | Quantity
