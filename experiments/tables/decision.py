"""From the probabilities of the classes to a predicted class.

The network is trained on the rows as they are, so its probabilities are calibrated. Only this last step
favours a rare class.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .reading.column import Numbers
from .scores import Labels, Objective

# Two significant digits from 0.00001 to 0.99999. Those nearest to 0.5 come first, and so win a tie.
_TAILS = [digits / 10**places for places in range(2, 7) for digits in range(99, 9, -1)]
_THRESHOLDS = [value for tail in _TAILS if tail <= 0.5 for value in (tail, round(1 - tail, 6))]
_POWERS = np.linspace(0, 1.5, 16)  # 0 gives the likeliest class, and 1 treats all classes as equally common.
_EVEN_TRUST = 300  # With this many rows of the rarest class, labels count as much as probabilities.


@dataclass(frozen=True)
class Decision:
    threshold: float = 0.5  # Of two classes, the second is predicted from this probability on.
    factors: Sequence[float] = ()  # Of more, each probability is multiplied by one before they are compared.

    def __call__(self, probabilities: Numbers) -> NDArray[np.intp]:
        if probabilities.shape[1] == 2:
            return (probabilities[:, 1] >= self.threshold).astype(np.intp)
        return np.asarray((probabilities * (self.factors or 1)).argmax(axis=1))


def best_decision(objective: Objective, probabilities: Numbers, actual: Labels, shares: Numbers) -> Decision:
    """The one that scores best on these held-out rows. `shares` are those of the classes in training."""
    is_binary = len(shares) == 2
    if objective.metric == "accuracy":
        return Decision(_most_accurate_threshold(probabilities[:, 1], actual)) if is_binary else Decision()
    labels = _soft_labels(probabilities, actual)
    candidates = _thresholds(probabilities, labels) if is_binary else _factors(probabilities, labels, shares)
    decision, _ = max(candidates, key=lambda candidate: objective(candidate[1]))
    return decision


def _most_accurate_threshold(probabilities: Numbers, actual: Labels) -> float:
    """Calibrated probabilities are most accurate at 0.5, so another threshold must gain more than luck."""
    right_at_half = (probabilities >= 0.5) == actual

    def sure_gain(threshold: float) -> float:
        gains = ((probabilities >= threshold) == actual).astype(int) - right_at_half
        return float(gains.sum() - 2 * np.sqrt(np.count_nonzero(gains)))  # Two standard errors.

    thresholds = [percent / 100 for percent in range(1, 100)]
    return max(sorted(thresholds, key=lambda threshold: abs(threshold - 0.5)), key=sure_gain)


def _soft_labels(probabilities: Numbers, actual: Labels) -> Numbers:
    """A few rows of a rare class would set the threshold by luck, so labels lean on the probabilities."""
    classes = probabilities.shape[1]
    rarest = np.bincount(actual, minlength=classes).min()
    trust = float(rarest / (rarest + _EVEN_TRUST))
    labels = (1 - trust) * probabilities
    labels[np.arange(len(actual)), actual] += trust
    return labels


def _thresholds(probabilities: Numbers, labels: Numbers) -> Iterator[tuple[Decision, Numbers]]:
    """Each decision for two classes, with its confusion matrix."""
    order = probabilities[:, 1].argsort()
    totals = np.r_[np.zeros((1, 2)), labels[order].cumsum(axis=0)]
    below = totals[probabilities[order, 1].searchsorted(_THRESHOLDS)]
    for threshold, counts in zip(_THRESHOLDS, below, strict=True):
        yield Decision(threshold), np.c_[counts, totals[-1] - counts]


def _factors(probabilities: Numbers, labels: Numbers, shares: Numbers) -> Iterator[tuple[Decision, Numbers]]:
    """Each decision for more classes, with its confusion matrix. A free factor for each would overfit."""
    for power in _POWERS:
        decision = Decision(factors=((shares.max() / shares) ** power).tolist())
        predicted = decision(probabilities)
        yield decision, np.array([np.bincount(predicted, label, len(shares)) for label in labels.T])
