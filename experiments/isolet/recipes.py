"""Which models the ISOLET study trains, and how: as published, and as tuned on validation rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn, optim
from tinygrad_hw.models import isolet, isolet_tuned
from tinygrad_hw.models.isolet import Squash
from tinygrad_hw.nn import functional as F

from ..datasets import Dataset
from ..training import Convergence, History, fit

LOGISTIC_REGRESSION = "logistic-regression"
SQUASHES: dict[str, Squash] = {"tanh": nn.Tanh, "logistic": nn.Sigmoid}

Builder = Callable[[Squash, Dataset], nn.Module]  # From the squashing function and the training rows.


@dataclass(frozen=True)
class RowByRow:
    """Gradient descent on one row at a time, in the same order every sweep, until the loss settles."""

    rate: float = 0.001
    decay: float = 0.0001
    tolerance: float = 0.0125
    min_sweeps: int = 7
    max_sweeps: int = 100
    euclidean: bool = False

    def __call__(self, model: nn.Module, data: Dataset, compiled: bool) -> History:
        return fit(
            model,
            nn.EuclideanLoss() if self.euclidean else nn.CrossEntropyBitsLoss(),
            optim.SGD(model.parameters(), self.rate, weight_decay=self.decay),
            data.x,
            data.y,
            epochs=self.max_sweeps,
            batch_size=1,
            stop=Convergence(self.tolerance, self.min_sweeps),
            compiled=compiled,
            progress=False,
        )


@dataclass(frozen=True)
class Minibatches:
    """AdamW on shuffled batches with dropout on the inputs, under a rate that warms up and then decays."""

    rate: float = 0.003
    decay: float = 0.1
    epochs: int = 60
    batch_size: int = 128
    input_dropout: float = 0.2
    smoothing: float = 0.1
    euclidean: bool = False

    def smoothed_loss(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(tg.log(probabilities), labels, label_smoothing=self.smoothing)

    def __call__(self, model: nn.Module, data: Dataset, compiled: bool) -> History:
        """A committee's members train in turn, and the history is the last one's."""
        members = model if isinstance(model, isolet_tuned.Committee) else [model]
        histories = [self._fit(member, data, compiled) for member in members]
        return histories[-1]

    def _fit(self, model: nn.Module, data: Dataset, compiled: bool) -> History:
        optimizer = optim.AdamW(model.parameters(), weight_decay=self.decay)
        steps = self.epochs * math.ceil(len(data) / self.batch_size)
        schedule = optim.lr_scheduler.OneCycleLR(
            optimizer, self.rate, steps, pct_start=0.1, cycle_momentum=False
        )
        return fit(
            nn.Sequential(nn.Dropout(self.input_dropout), model),
            nn.EuclideanLoss() if self.euclidean else self.smoothed_loss,
            optimizer,
            data.x,
            data.y,
            epochs=self.epochs,
            batch_size=self.batch_size,
            shuffle=True,
            scheduler=schedule,
            compiled=compiled,
            progress=False,
        )


@dataclass(frozen=True)
class Entry:
    build: Builder
    train: RowByRow | Minibatches
    optional: bool = False


@dataclass(frozen=True)
class Recipe:
    entries: Mapping[str, Entry]
    trials: int
    training_rows: int | None  # How many each trial draws. None takes them all.
    scored_on_all: bool  # Whether its figure is the error on all test rows, or on the first 1,000.
    off_the_scale: tuple[str, ...]  # Left out of the closer plot.


def _double_layer(hidden: int, squash: Squash, rows: Dataset) -> nn.Module:
    return isolet.double_layer(hidden, squash)


_ARCHITECTURES: dict[str, Builder] = {
    LOGISTIC_REGRESSION: lambda squash, rows: isolet.logistic_regression(squash),
    "single-layer": lambda squash, rows: isolet.single_layer(),
    **{f"double-layer-{hidden}": partial(_double_layer, hidden) for hidden in (10, 20, 40, 80)},
    "triple-layer": lambda squash, rows: isolet.triple_layer(squash=squash),
    "rbf-hybrid": lambda squash, rows: isolet.rbf_hybrid(squash=squash),
    "svm-like": lambda squash, rows: isolet.svm_like(rows.x),
}
_OPTIONAL = ("triple-layer", "rbf-hybrid", "svm-like")

_PUBLISHED = {name: Entry(build, RowByRow(), name in _OPTIONAL) for name, build in _ARCHITECTURES.items()} | {
    LOGISTIC_REGRESSION: Entry(
        _ARCHITECTURES[LOGISTIC_REGRESSION],
        RowByRow(rate=0.0025, decay=0.0025, tolerance=5.25e-5, euclidean=True),
    ),
}
_TUNED = {name: Entry(build, Minibatches()) for name, build in _ARCHITECTURES.items()} | {
    LOGISTIC_REGRESSION: Entry(_ARCHITECTURES[LOGISTIC_REGRESSION], Minibatches(rate=0.01, euclidean=True)),
    "triple-layer": Entry(lambda squash, rows: isolet_tuned.triple_layer(squash), Minibatches()),
    "svm-like": Entry(
        lambda squash, rows: isolet_tuned.svm_like(rows.x), Minibatches(rate=0.15, decay=0, input_dropout=0.1)
    ),
    "voice-committee": Entry(
        lambda squash, rows: isolet_tuned.voice_committee(rows.x, rows.y),
        Minibatches(rate=0.002, decay=0.05, epochs=40, input_dropout=0),  # It has its own, after the noise.
    ),
}

RECIPES = {
    "published": Recipe(
        _PUBLISHED,
        trials=50,
        training_rows=4000,
        scored_on_all=False,
        off_the_scale=(LOGISTIC_REGRESSION, "svm-like"),
    ),
    "tuned": Recipe(
        _TUNED, trials=10, training_rows=None, scored_on_all=True, off_the_scale=(LOGISTIC_REGRESSION,)
    ),
}
