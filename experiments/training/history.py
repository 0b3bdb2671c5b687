"""What a run records, and the ways in which it can end."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple


class DivergenceError(ArithmeticError):
    """The loss or a weight stopped being a finite number."""


class Score(NamedTuple):
    """Means over rows. There is an accuracy only where the targets are classes."""

    loss: float
    accuracy: float | None = None


@dataclass
class History:
    """One figure for each epoch. Training figures are means over the epoch's rows, each before its update."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)  # Stays empty where the targets are not classes.
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    stopped_early: bool = False

    @property
    def epochs(self) -> int:
        """How many epochs have run."""
        return len(self.loss)

    @property
    def best_epoch(self) -> int | None:
        """The first epoch with the lowest validation loss, counting from 1. None without validation."""
        first = self.epochs - len(self.validation_loss) + 1
        scored = [(loss, epoch) for epoch, loss in enumerate(self.validation_loss, first)]
        return min((pair for pair in scored if not math.isnan(pair[0])), default=(None, None))[1]


@dataclass(frozen=True)
class Convergence:
    """Stops training, from epoch `min_epochs` on, if the loss changes by less than `tolerance` of itself."""

    tolerance: float
    min_epochs: int = 2

    def __call__(self, history: History) -> bool:
        if history.epochs < max(self.min_epochs, 2):
            return False
        before, now = history.loss[-2:]
        return now == before or abs(now - before) < self.tolerance * abs(now)
