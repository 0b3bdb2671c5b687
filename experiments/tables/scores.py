"""How good predictions are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .reading.column import Numbers

Labels = NDArray[Any]
Counts = NDArray[Any]  # A confusion matrix, with a row for each actual class.
Metric = Literal["accuracy", "balanced-accuracy", "f1", "f2", "f0.5"]

_RARE = 1 / 4  # Of the rows of the commonest class.


@dataclass(frozen=True)
class Objective:
    """The score that the choice of a class is to raise."""

    metric: Metric
    positive: int | None  # Of two classes, the one that precision, recall and F-scores are about.

    @classmethod
    def suited_to(cls, shares: Numbers, metric: Metric | None = None) -> Objective:
        """Where a class is rare, never predicting it is accurate, so F1 is the default there."""
        is_rare = shares < _RARE * shares.max()
        metric = metric or ("f1" if is_rare.any() else "accuracy")
        if len(shares) > 2:
            return cls(metric, None)
        return cls(metric, 0 if is_rare[0] else 1)

    @property
    def name(self) -> str:
        """Its key among the scores."""
        is_macro = self.metric.startswith("f") and self.positive is None
        return f"macro_{self.metric}" if is_macro else self.metric.replace("-", "_")

    def __call__(self, counts: Counts) -> float:
        has_rows, is_predicted = counts.sum(axis=1) > 0, counts.sum(axis=0) > 0
        if self.metric == "accuracy":
            return float(counts.trace() / counts.sum())
        if self.metric == "balanced-accuracy":
            return float(recall(counts)[has_rows].mean())
        scores = f_score(counts, beta=float(self.metric.removeprefix("f")))
        if self.positive is None:
            return float(scores[has_rows | is_predicted].mean())
        return float(scores[self.positive])


def confusion(actual: Labels, predicted: Labels, classes: int) -> Counts:
    return np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, classes)


def precision(counts: Counts) -> Numbers:
    """For each class, the share of its predictions that are right."""
    return _ratio(counts.diagonal(), counts.sum(axis=0))


def recall(counts: Counts) -> Numbers:
    """For each class, the share of its rows that are found."""
    return _ratio(counts.diagonal(), counts.sum(axis=1))


def f_score(counts: Counts, beta: float = 1) -> Numbers:
    """For each class, the harmonic mean of precision and recall. Recall matters `beta` times as much."""
    return _ratio((1 + beta**2) * counts.diagonal(), beta**2 * counts.sum(axis=1) + counts.sum(axis=0))


def log_losses(actual: Labels, probabilities: Numbers) -> Numbers:
    given = probabilities[np.arange(len(actual)), actual]
    return np.asarray(-np.log(np.maximum(given, 1e-15)))


def roc_curve(is_positive: Labels, scores: Numbers) -> tuple[Numbers, Numbers]:
    """The false and the true positive rate, at each threshold that changes them."""
    false, true = _positives(is_positive, scores)
    return np.r_[0, false / false[-1]], np.r_[0, true / true[-1]]


def precision_recall_curve(is_positive: Labels, scores: Numbers) -> tuple[Numbers, Numbers]:
    """The recall and the precision, at each threshold that changes them."""
    false, true = _positives(is_positive, scores)
    return true / true[-1], true / (true + false)


def class_scores(
    actual: Labels, predicted: Labels, probabilities: Numbers, objective: Objective
) -> dict[str, float]:
    counts, positive = confusion(actual, predicted, probabilities.shape[1]), objective.positive
    usual = [Objective(metric, None) for metric in ("accuracy", "balanced-accuracy", "f1")]
    scores = {score.name: score(counts) for score in (*usual, objective)}
    scores["log_loss"] = float(log_losses(actual, probabilities).mean())
    if positive is not None:
        scores |= scores_by_class(counts)[positive]
    if positive is not None and counts.sum(axis=1).all():
        ranking = actual == positive, probabilities[:, positive]
        false, true = roc_curve(*ranking)
        recalls, precisions = precision_recall_curve(*ranking)
        scores["roc_auc"] = float(np.trapezoid(true, false))
        scores["average_precision"] = float(np.diff(recalls, prepend=0) @ precisions)
    return scores


def scores_by_class(counts: Counts) -> list[dict[str, float]]:
    columns = zip(precision(counts).tolist(), recall(counts).tolist(), f_score(counts).tolist(), strict=True)
    return [dict(zip(("precision", "recall", "f1"), scores, strict=True)) for scores in columns]


def quantity_scores(actual: Numbers, predicted: Numbers) -> dict[str, float]:
    squared = float(np.mean((predicted - actual) ** 2))
    scores = {"rmse": squared**0.5, "mae": float(np.abs(predicted - actual).mean())}
    return {**scores, "r2": 1 - squared / float(actual.var())} if np.ptp(actual) else scores


def _positives(is_positive: Labels, scores: Numbers) -> tuple[Numbers, Numbers]:
    """How many false and true positives there are, as the threshold falls past each score."""
    _, level = np.unique(-scores, return_inverse=True)
    false, true = np.bincount(level, ~is_positive), np.bincount(level, is_positive)
    return false.astype(np.float64).cumsum(), true.astype(np.float64).cumsum()


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    """0 where there is nothing to divide by."""
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0))
