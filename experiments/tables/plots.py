"""Pictures of a model's results on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..training.plots import saved_figure
from .reading.cells import shown
from .reading.column import Numbers
from .scores import Counts, Labels, precision_recall_curve, roc_curve

_MOST_CLASSES = 30  # Of more, the commonest are shown.
_MOST_POINTS = 5000


def plot_confusion(path: Path, counts: Counts, labels: Sequence[str], title: str) -> None:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    if len(kept) < len(labels):
        title += f" (the {len(kept)} commonest of {len(labels)} classes)"
    names, side = [shown(labels[index], 20) for index in kept], 4 + 0.25 * len(kept)
    with saved_figure(path, title, (side + 1, side), grid=False) as figure:
        axes = figure.add_subplot(xlabel="predicted", ylabel="actual")
        image = axes.imshow(100 * shares[np.ix_(kept, kept)], cmap="Blues", vmin=0, vmax=100)
        figure.colorbar(image, label="share of the actual class (%)", shrink=0.8)
        is_crowded = sum(map(len, names)) > 8 * side
        axes.set_xticks(range(len(kept)), names, rotation=90 * is_crowded)
        axes.set_yticks(range(len(kept)), names)
        for (row, column), count in np.ndenumerate(counts[np.ix_(kept, kept)]):
            if count or len(kept) <= 10:
                colour = "white" if shares[kept[row], kept[column]] > 0.55 else "black"
                size = 10 if len(kept) <= 6 else 7
                axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)


def plot_roc(path: Path, is_positive: Labels, scores: Numbers, is_chosen: Labels, title: str) -> None:
    """The ROC curve, and precision against recall. A dot marks the predictions that were made."""
    false_rate, recall = is_chosen[~is_positive].mean(), is_chosen[is_positive].mean()
    precision = is_positive[is_chosen].mean() if is_chosen.any() else np.nan
    with saved_figure(path, title, (9, 4.6)) as figure:
        roc = figure.add_subplot(1, 2, 1, xlabel="false positive rate", ylabel="true positive rate")
        roc.plot(*roc_curve(is_positive, scores), label="model")
        roc.plot(false_rate, recall, "o", label="at the threshold")
        roc.plot([0, 1], [0, 1], "--", color="grey", linewidth=1, label="chance")
        roc.legend(frameon=False, loc="lower right")
        found = figure.add_subplot(1, 2, 2, xlabel="recall", ylabel="precision", sharex=roc, sharey=roc)
        found.step(*precision_recall_curve(is_positive, scores))
        found.plot(recall, precision, "o")
        found.plot([0, 1], [is_positive.mean()] * 2, "--", color="grey", linewidth=1)


def plot_fit(path: Path, actual: Numbers, predicted: Numbers, title: str) -> None:
    stride = -(-len(actual) // _MOST_POINTS)
    with saved_figure(path, title, (4.8, 4.8)) as figure:
        axes = figure.add_subplot(xlabel="actual", ylabel="predicted")
        axes.plot(actual[::stride], predicted[::stride], ".", alpha=0.4, label="test rows")
        ends = [actual.min(), actual.max()]
        axes.plot(ends, ends, "--", color="grey", linewidth=1, label="no error")
        axes.legend(frameon=False, loc="upper left")
