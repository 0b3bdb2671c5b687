"""What `train` and `predict` say of a file, a run and its results."""

from __future__ import annotations

import io
import sys
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..tables.features import MAX_CATEGORIES, Features, Rows
from ..tables.learning import Learned
from ..tables.problem import Problem
from ..tables.reading.categories import Categories
from ..tables.reading.cells import shown
from ..tables.reading.column import Values
from ..tables.reading.kinds import Reading
from ..tables.reading.layout import SEPARATORS
from ..tables.reading.table import Table
from .terminal import print_table

_SCORES = {
    "accuracy": ("accuracy", ".2%"),
    "balanced_accuracy": ("balanced accuracy", ".2%"),
    "macro_f1": ("macro F1", ".4f"),
    "log_loss": ("log loss", ".4f"),
    "roc_auc": ("ROC AUC", ".4f"),
    "rmse": ("RMSE", ".5g"),
    "mae": ("MAE", ".5g"),
    "r2": ("R2", ".4f"),
}
_MOST_LISTED = 12


def allow_any_script() -> None:
    """A label that the terminal's encoding lacks is printed as an escape, and stops nothing."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_file(table: Table, by_position: bool = False) -> None:
    layout = table.layout
    facts = [f"{len(table):,} rows of {len(table.names):,} columns"]
    if layout.width > 1:
        facts.append(f"separated by {SEPARATORS[layout.separator]}")
    if table.has_decimal_commas:
        facts.append("decimal commas")
    facts.append(f"header on line {layout.first.line}" if layout.has_header else "no header")
    if len(layout.first.cells) > layout.width:
        facts.append("an empty last column left out")
    if by_position:
        facts.append("columns matched by position")
    print(f"Read {table.path}: {', '.join(facts)}")
    if layout.titles:
        print(f"Left out {_lines(layout.titles)}: a title above the table")


def print_unlabelled(table: Table, rows: Rows) -> None:
    if len(lines := np.delete(table.lines, rows)):
        print(f"Left out {_lines(lines.tolist())}: no value for the target")


def print_task(problem: Problem) -> None:
    classes = problem.classes
    task = (
        "regression" if not classes else f"{'binary' if classes.is_binary else 'multi-class'} classification"
    )
    print(f"Task: {task} of '{shown(problem.target)}' ({problem.reason})")
    if classes:
        counts = np.bincount(problem.y[problem.rows])
        listed = [f"{shown(label)} ({count:,})" for label, count in zip(classes.labels, counts, strict=True)]
        print(f"Classes: {_some(listed, 30)}")


def print_columns(readings: Mapping[str, Reading], features: Features) -> None:
    used, width = features.kinds, max(len(shown(name)) for name in readings)
    print()
    for name, reading in readings.items():
        if reading.values is None:
            kind, remarks = "left out", [reading.remark]
        elif name not in used:
            is_empty = not _present(reading.values).any()
            kind, remarks = "left out", ["it is empty" if is_empty else "it is the same in all training rows"]
        else:
            kind, remarks = "category" if used[name] else "number", [*_facts(reading.values), reading.remark]
        print(f"  {shown(name):{width}}  {kind:8}  {', '.join(filter(None, remarks))}")
    print()


def print_new_categories(columns: Mapping[str, Values], features: Features) -> None:
    for feature in features.categories:
        values = columns[feature.name]
        assert isinstance(values, Categories)
        if (is_new := values.present & (values.positions_in(feature.keys) < 0)).any():
            new = [f"'{shown(values.spellings[code])}'" for code in np.unique(values.codes[is_new])]
            print(
                f"Column '{shown(feature.name)}': {is_new.sum():,} of the rows have a category that the "
                f"model does not know ({_some(new, 3)}), which counts as none"
            )


def print_run(learned: Learned, test_rows: int) -> None:
    history, model = learned.history, learned.model
    print(f"Rows: {len(learned.training):,} train, {len(learned.validation):,} validate, {test_rows:,} test")
    ending = "until the validation loss levelled off" if history.stopped_early else "the most allowed"
    print(f"Ran {history.epochs} epochs, {ending}, and kept the weights of epoch {learned.best_epoch}")
    if getattr(model.target, "is_binary", False):
        how = "chosen on the validation rows" if model.settings.threshold is None else "as asked"
        print(f"Threshold: {model.threshold:g}, {how}")


def print_untested(labels: Sequence[str], actual: NDArray[np.intp]) -> None:
    if absent := [f"'{shown(labels[code])}'" for code in np.setdiff1d(range(len(labels)), actual)]:
        print(f"No test row is of class {_some(absent, _MOST_LISTED)}, so the scores say nothing of that")


def print_scores(ours: Mapping[str, float], baseline: Mapping[str, float], guess: str) -> None:
    print_table(
        ["on the test rows", "model", "baseline"],
        [
            (label, format(ours[name], style), format(baseline[name], style))
            for name, (label, style) in _SCORES.items()
            if name in ours
        ],
    )
    print(f"The baseline always answers {guess}")


def _present(values: Values) -> NDArray[np.bool_]:
    return values.present if isinstance(values, Categories) else ~np.isnan(values)


def _facts(values: Values) -> list[str]:
    if isinstance(values, Categories):
        count = sum(map(bool, values.keys))
        cut = f" (the {MAX_CATEGORIES} commonest are used)" if count > MAX_CATEGORIES else ""
        extent = f"{count:,} values{cut}"
    else:
        extent = f"{np.nanmin(values):.7g} to {np.nanmax(values):.7g}"
    gaps = int((~_present(values)).sum())
    return [extent, f"{gaps:,} missing" if gaps else ""]


def _lines(numbers: Sequence[int]) -> str:
    return f"line{'s' * (len(numbers) > 1)} {_some(list(map(str, numbers)), _MOST_LISTED)}"


def _some(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
