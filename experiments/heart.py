"""The heart study: the published recipe on the published split, and cross-validation beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tinygrad_hw import nn, optim
from tinygrad_hw.models import HeartClassifier

from .datasets import Dataset
from .datasets.preparation import Scaling, stratified_folds
from .training import History, fit
from .training.metrics import at_least
from .trials import Workers, run_trials, seed_trial
from .trials.storage import read_json

# Test accuracy by threshold, as Mukul Malik published it.
PUBLISHED = {0.48: 0.92, 0.5: 0.9411, 0.52: 0.9411, 0.73: 0.8235, 0.77: 0.78, 0.83: 0.76, 0.85: 0.72}

Layers = Sequence[Mapping[str, Any]]  # The "weight" (out x in) and "bias" of each layer, as lists.


@dataclass(frozen=True)
class Settings:
    """The defaults are the published experiment's."""

    hidden: tuple[int, ...] = (6, 3)
    leak: float = 0.01
    threshold: float = 0.5
    rate: float = 0.005
    iterations: int = 10_000
    train_rows: int = 252
    test_rows: int = 51
    folds: int = 5
    repeats: int = 3
    dtype: str = "float32"
    compiled: bool = True
    seed: int = 0


HEART_SETTINGS = Settings()
INCOME_SETTINGS = Settings(iterations=30_000, train_rows=33_000, test_rows=4_000, repeats=0)


@dataclass(frozen=True)
class Run:
    """A trained classifier with its scaling, so it takes cases in the file's own units."""

    model: HeartClassifier
    scaling: Scaling
    history: History
    initial_layers: Layers

    def probabilities(self, cases: ArrayLike) -> NDArray[Any]:
        return self.model.probabilities(self.scaling(cases)).numpy()

    def classes(self, cases: ArrayLike) -> NDArray[Any]:
        return self.model.classes(self.scaling(cases)).numpy()

    def accuracy(self, data: Dataset) -> float:
        return float(np.mean(self.classes(data.x) == data.y))

    def accuracy_by_threshold(self, data: Dataset) -> dict[float, float]:
        """At the published thresholds, and at the model's own."""
        probabilities, thresholds = self.probabilities(data.x), sorted({*PUBLISHED, self.model.threshold})
        return {threshold: float(np.mean((probabilities >= threshold) == data.y)) for threshold in thresholds}


def train_classifier(
    model: HeartClassifier,
    x: ArrayLike,
    y: ArrayLike,
    rate: float = 0.05,
    iterations: int = 1000,
    **options: Any,
) -> History:
    """Full-batch gradient descent, with the original classifier's defaults. `options` go to `fit`."""
    optimizer = optim.SGD(model.parameters(), rate)
    return fit(
        model, nn.BCELoss(), optimizer, x, y, epochs=iterations, judge=at_least(model.threshold), **options
    )


def split(data: Dataset, settings: Settings) -> tuple[Dataset, Dataset]:
    """The first rows train, and the next ones test."""
    if settings.train_rows >= len(data):
        raise ValueError(
            f"training on {settings.train_rows} of the {len(data)} rows leaves none to test; train on fewer"
        )
    return data[: settings.train_rows], data[settings.train_rows :][: settings.test_rows]


def train(
    data: Dataset,
    settings: Settings,
    initial_layers: Layers | None = None,
    on_progress: Callable[[History], object] | None = None,
) -> Run:
    """Train on all of `data`, from the given weights or from random ones."""
    model = HeartClassifier(
        data.x.shape[1], settings.hidden, settings.leak, settings.threshold, settings.dtype
    )
    if initial_layers is not None:
        model.load_state_dict(
            {
                f"layers.{i}.{name}": value
                for i, layer in enumerate(initial_layers)
                for name, value in layer.items()
            }
        )
    start = [{name: p.tolist() for name, p in layer.named_parameters()} for layer in model.layers]
    scaling = Scaling.by_largest(data.x, settings.dtype)
    x, y = scaling(data.x), data.y.astype(settings.dtype)
    history = train_classifier(
        model,
        x,
        y,
        settings.rate,
        settings.iterations,
        compiled=settings.compiled,
        progress=False,
        on_progress=on_progress,
    )
    return Run(model, scaling, history, start)


def cross_validate(data: Dataset, settings: Settings, workers: Workers = 1) -> Iterator[tuple[int, float]]:
    """Each fold's number and held-out accuracy, as it finishes. Every repeat deals the folds afresh."""
    seeds = np.random.SeedSequence(settings.seed).generate_state(settings.repeats)
    folds = [fold for seed in seeds for fold in stratified_folds(data, settings.folds, int(seed))]
    return run_trials({i: partial(_score_fold, i, *fold, settings) for i, fold in enumerate(folds)}, workers)


def _score_fold(number: int, training: Dataset, held_out: Dataset, settings: Settings) -> float:
    seed_trial(settings.seed, number)
    return train(training, settings).accuracy(held_out)


def read_initial_layers(path: Path) -> Layers:
    """The starting weights that an earlier `results.json`, or any JSON file laid out like it, holds."""
    layers = read_json(path).get("initial_layers")
    if not isinstance(layers, list) or not all(isinstance(layer, dict) for layer in layers):
        raise ValueError(f'{path} needs "initial_layers": a list with the "weight" and "bias" of each layer')
    return layers


def summarise(
    run: Run, test: Dataset, settings: Settings, fold_accuracies: Sequence[float]
) -> dict[str, Any]:
    """What `results.json` holds. Accuracies are fractions."""
    return {
        "test_accuracy": run.accuracy(test),
        "test_rows": len(test),
        "test_accuracy_by_threshold": run.accuracy_by_threshold(test),
        "cross_validated_accuracy": float(np.mean(fold_accuracies)) if fold_accuracies else None,
        "fold_accuracies": list(fold_accuracies),
        "settings": asdict(settings),
        "test_probabilities": run.probabilities(test.x).tolist(),
        "initial_layers": run.initial_layers,
        "training_loss": run.history.loss,
        "training_accuracy": run.history.accuracy,
    }
