"""How good predictions are."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .reading.column import Numbers

Labels = NDArray[Any]


def confusion(actual: Labels, predicted: Labels, classes: int) -> NDArray[np.intp]:
    """Counts, with a row for each actual class."""
    return np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, classes)


def roc_curve(actual: Labels, scores: Numbers) -> tuple[Numbers, Numbers]:
    """The false and the true positive rate, at each threshold that changes them."""
    _, level = np.unique(-scores, return_inverse=True)
    false, true = (np.r_[0, np.bincount(level, actual == label).cumsum()] for label in (0, 1))
    return false / false[-1], true / true[-1]


def class_scores(actual: Labels, predicted: Labels, probabilities: Numbers) -> dict[str, float]:
    counts = confusion(actual, predicted, probabilities.shape[1])
    right, rows, chosen = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    seen = rows + chosen > 0
    given = probabilities[np.arange(len(actual)), actual]
    scores = {
        "accuracy": right.sum() / len(actual),
        "balanced_accuracy": (right[rows > 0] / rows[rows > 0]).mean(),
        "macro_f1": (2 * right[seen] / (rows + chosen)[seen]).mean(),
        "log_loss": -np.log(np.maximum(given, 1e-15)).mean(),
    }
    if len(rows) == 2 and rows.all():
        false, true = roc_curve(actual, probabilities[:, 1])
        scores["roc_auc"] = np.trapezoid(true, false)
    return {name: float(value) for name, value in scores.items()}


def quantity_scores(actual: Numbers, predicted: Numbers) -> dict[str, float]:
    squared = float(np.mean((predicted - actual) ** 2))
    scores = {"rmse": squared**0.5, "mae": float(np.abs(predicted - actual).mean())}
    return {**scores, "r2": 1 - squared / float(actual.var())} if np.ptp(actual) else scores


def best_threshold(probabilities: Numbers, actual: Labels) -> float:
    """The most accurate one, once each pays for the luck that it could have had against 0.5."""

    def sure_gain(threshold: float) -> float:
        gains = ((probabilities >= threshold) == actual).astype(int) - ((probabilities >= 0.5) == actual)
        return float(gains.sum() - 2 * np.sqrt(np.count_nonzero(gains)))  # Two standard errors.

    return max(
        sorted((percent / 100 for percent in range(1, 100)), key=lambda t: abs(t - 0.5)), key=sure_gain
    )
