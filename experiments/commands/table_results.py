"""Scoring what `train` has learned beside a baseline, and reporting that as text, plots and JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tables import plots, scores
from ..tables.features import Rows
from ..tables.importance import permutation_importance
from ..tables.learning import Learned
from ..tables.problem import Problem
from ..tables.reading.cells import shown
from ..tables.reading.column import Numbers, Values
from ..tables.target import Classes, Quantity
from ..training.plots import plot_history
from ..trials.storage import write_record
from .table_report import some
from .terminal import print_table

_SCORES = {
    "accuracy": ("accuracy", ".2%"),
    "balanced_accuracy": ("balanced accuracy", ".2%"),
    "precision": ("precision", ".2%"),
    "recall": ("recall", ".2%"),
    "f1": ("F1", ".4f"),
    "f2": ("F2", ".4f"),
    "f0.5": ("F0.5", ".4f"),
    "macro_f1": ("macro F1", ".4f"),
    "macro_f2": ("macro F2", ".4f"),
    "macro_f0.5": ("macro F0.5", ".4f"),
    "log_loss": ("log loss", ".4f"),
    "roc_auc": ("ROC AUC", ".4f"),
    "average_precision": ("average precision", ".4f"),
    "rmse": ("RMSE", ".5g"),
    "mae": ("MAE", ".5g"),
    "r2": ("R2", "z.4f"),
}
_OF_ONE_CLASS = {"precision", "recall", "f1", "f2", "f0.5", "average_precision"}
_MOST_LISTED = 50


@dataclass(frozen=True)
class HeldOut:
    columns: dict[str, Values]
    y: NDArray[Any]
    rows: Rows


def write_results(out: Path, problem: Problem, learned: Learned, test: HeldOut) -> list[str]:
    """Print the results and write them beside the model. Returns the names of the files."""
    model = learned.model
    paths = {kind: out.with_name(f"{out.stem}.{kind}.png") for kind in ("curves", "confusion", "roc", "fit")}
    for path in paths.values():
        path.unlink(missing_ok=True)  # They show the model that has just been replaced.
    plot_history(paths["curves"], learned.history, f"Learning to predict {shown(problem.target)}")

    rows = {"train": len(learned.training), "validate": len(learned.validation), "test": len(test.rows)}
    _print_run(learned, rows)
    importance = permutation_importance(model, problem.columns, problem.y, learned.validation)
    _print_importance(importance)
    report = _report_classes if problem.classes else _report_quantity
    results = report(problem, learned, test.y[test.rows], model.estimates(test.columns, test.rows), paths)

    record = out.with_name(f"{out.stem}.results.json")
    write_record(
        record,
        {
            "target": problem.target,
            "settings": asdict(model.settings),
            "rows": rows,
            **results,
            "importance": importance,
            "history": asdict(learned.history),
        },
    )
    return [record.name, *(path.name for path in paths.values() if path.exists())]


def _report_quantity(
    problem: Problem, learned: Learned, actual: Numbers, estimates: Numbers, paths: Mapping[str, Path]
) -> dict[str, Any]:
    mean, known = problem.y[learned.training].mean(), problem.y[problem.rows]
    ours = scores.quantity_scores(actual, estimates)
    baseline = scores.quantity_scores(actual, np.full(len(actual), mean))
    _print_scores({"model": ours, "baseline": baseline})
    print(f"The baseline always answers {mean:.5g}, the mean in training")
    if isinstance(target := learned.model.target, Quantity) and target.is_never_negative:
        print("The target is never negative in training, so a prediction below 0 becomes 0")
    plots.plot_fit(paths["fit"], actual, estimates, f"{shown(problem.target)}: RMSE {ours['rmse']:.4g}")
    return {
        "classes": None,
        "threshold": None,
        "range": [float(known.min()), float(known.max())],
        "test": ours,
        "baseline": baseline,
    }


def _report_classes(
    problem: Problem, learned: Learned, actual: scores.Labels, estimates: Numbers, paths: Mapping[str, Path]
) -> dict[str, Any]:
    classes, objective, decision = problem.classes, learned.objective, learned.model.decision
    assert classes and objective
    name, labels, positive = shown(problem.target), classes.labels, objective.positive
    predicted, known = decision(estimates), problem.y[learned.training]
    counts = scores.confusion(actual, predicted, len(labels))
    ours = scores.class_scores(actual, predicted, estimates, objective)
    likeliest = scores.class_scores(actual, estimates.argmax(axis=1), estimates, objective)
    constant = classes.best_constant(known, len(actual))
    baseline = scores.class_scores(actual, constant.argmax(axis=1), constant, objective)

    about = "" if positive is None else f" for '{shown(labels[positive], 20)}'"
    print(_describe_decision(learned, classes, _label(objective.name, about)))
    _print_classes(labels, counts)
    # The scores of the likeliest class show what the decision gains and costs.
    compared = {} if likeliest == ours else {"likeliest class": likeliest}
    _print_scores({"model": ours, **compared, "baseline": baseline}, about)
    commonest = shown(labels[constant[0].argmax()])
    print(f"The baseline always answers '{commonest}', the commonest class in training")

    plots.plot_confusion(paths["confusion"], counts, labels, f"{name}: test rows")
    if positive is not None and "roc_auc" in ours:
        title = f"{name} = {shown(labels[positive], 20)}: ROC AUC {ours['roc_auc']:.3f}"
        plots.plot_roc(paths["roc"], actual == positive, estimates[:, positive], predicted == positive, title)
    return {
        "classes": labels,
        "positive_class": None if positive is None else labels[positive],
        "metric": objective.name if learned.model.settings.threshold is None else None,
        "threshold": decision.threshold if classes.is_binary else None,
        "class_factors": decision.factors or None,
        "test": ours,
        "baseline": baseline,
        "test_by_class": dict(zip(labels, scores.scores_by_class(counts), strict=True)),
    }


def _print_run(learned: Learned, rows: Mapping[str, int]) -> None:
    history = learned.history
    print("Rows:", ", ".join(f"{count:,} {role}" for role, count in rows.items()))
    ending = "until the validation loss levelled off" if history.stopped_early else "the most allowed"
    print(f"Ran {history.epochs} epochs, {ending}, and kept the weights of epoch {history.best_epoch}")


def _print_importance(importance: Mapping[str, float]) -> None:
    listed = [(shown(name), f"{value:z.3f}") for name, value in importance.items()]
    print_table(["column", "importance"], listed[:_MOST_LISTED])
    _print_unlisted(len(listed), "columns")
    print(
        "Importance: how much shuffling the column raises the validation loss, with the baseline's loss as 1"
    )


def _describe_decision(learned: Learned, classes: Classes, metric: str) -> str:
    decision, is_given = learned.model.decision, learned.model.settings.threshold is not None
    how = "as asked" if is_given else f"chosen on the validation rows by {metric} (see --metric)"
    if classes.is_binary:
        return f"Threshold: {decision.threshold:g} on the probability of '{shown(classes.labels[1])}', {how}"
    if (factor := max(decision.factors, default=1)) > 1:
        return f"Rarer classes are favoured, by a factor of up to {factor:.3g} on their probability, {how}"
    return "The likeliest class is predicted (see --metric)"


def _print_classes(labels: Sequence[str], counts: scores.Counts) -> None:
    rows, by_class = counts.sum(axis=1), scores.scores_by_class(counts)
    listed = [
        (shown(label), f"{count:,}", *(format(value, _SCORES[name][1]) for name, value in own.items()))
        for label, count, own in zip(labels, rows, by_class, strict=True)
        if count
    ]
    print_table(["class", "test rows", "precision", "recall", "F1"], listed[:_MOST_LISTED])
    _print_unlisted(len(listed), "classes")
    if absent := [f"'{shown(label)}'" for label, count in zip(labels, rows, strict=True) if not count]:
        print(f"No test row is of class {some(absent)}, so the scores say nothing of that")


def _print_unlisted(count: int, things: str) -> None:
    if count > _MOST_LISTED:
        print(f"The results file has {count - _MOST_LISTED:,} more {things}")


def _print_scores(columns: Mapping[str, Mapping[str, float]], about: str = "") -> None:
    rows = [
        (_label(name, about), *(format(column[name], style) for column in columns.values()))
        for name, (_, style) in _SCORES.items()
        if name in columns["model"]
    ]
    print_table(["on the test rows", *columns], rows)


def _label(score: str, about: str) -> str:
    """`about` names the positive class."""
    label, _ = _SCORES[score]
    return label + about if score in _OF_ONE_CLASS else label
