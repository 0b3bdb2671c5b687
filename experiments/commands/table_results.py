"""Scoring what `train` has learned beside a baseline, and writing the scores and the plots."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tables import plots, scores
from ..tables.features import Rows
from ..tables.learning import Learned
from ..tables.problem import Problem
from ..tables.reading.cells import shown
from ..tables.reading.column import Values
from ..training.plots import plot_history
from ..trials.storage import write_record
from . import table_report as report


@dataclass(frozen=True)
class HeldOut:
    columns: dict[str, Values]
    y: NDArray[Any]
    rows: Rows


def write_results(out: Path, problem: Problem, learned: Learned, test: HeldOut) -> list[str]:
    """Returns the names of the files."""
    model, name, known = learned.model, shown(problem.target), problem.y[learned.training]
    actual, estimates = test.y[test.rows], model.estimates(test.columns, test.rows)
    paths = {kind: out.with_name(f"{out.stem}.{kind}.png") for kind in ("curves", "confusion", "roc", "fit")}
    for path in paths.values():
        path.unlink(missing_ok=True)  # They show the model that has just been replaced.
    plot_history(paths["curves"], learned.history, f"Learning to predict {name}")

    if classes := problem.classes:
        predicted, shares = (
            model.classes(estimates),
            np.bincount(known, minlength=len(classes.keys)) / len(known),
        )
        report.print_untested(classes.labels, actual)
        ours = scores.class_scores(actual, predicted, estimates)
        always = np.full(len(actual), shares.argmax()), np.broadcast_to(shares, estimates.shape)
        baseline = scores.class_scores(actual, *always)
        guess = f"'{shown(classes.labels[shares.argmax()])}', the commonest class in training"
        plots.plot_confusion(paths["confusion"], actual, predicted, classes.labels, f"{name}: test rows")
        if "roc_auc" in ours:
            title = f"{name} = {shown(classes.labels[1], 20)}: AUC {ours['roc_auc']:.3f}"
            plots.plot_roc(paths["roc"], actual, estimates[:, 1], model.threshold, title)
    else:
        ours = scores.quantity_scores(actual, estimates)
        baseline = scores.quantity_scores(actual, np.full(len(actual), known.mean()))
        guess = f"{known.mean():.5g}, the mean in training"
        plots.plot_fit(paths["fit"], actual, estimates, f"{name}: RMSE {ours['rmse']:.4g}")
    report.print_scores(ours, baseline, guess)

    record = out.with_name(f"{out.stem}.results.json")
    write_record(
        record,
        {
            "target": problem.target,
            "classes": classes.labels if classes else None,
            "settings": asdict(model.settings),
            "rows": {
                "train": len(learned.training),
                "validate": len(learned.validation),
                "test": len(actual),
            },
            "threshold": model.threshold if classes and classes.is_binary else None,
            "test": ours,
            "baseline": baseline,
            "history": asdict(learned.history),
        },
    )
    return [record.name, *(path.name for path in paths.values() if path.exists())]
