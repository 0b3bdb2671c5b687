"""`tinygrad-hw heart`: the study of a binary classifier with two hidden layers."""

from __future__ import annotations

import math
import statistics
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer
from typer import Option

import tinygrad_hw as tg

from .. import heart as study
from ..datasets import Dataset, load_heart, load_income
from ..heart import HEART_SETTINGS, INCOME_SETTINGS, PUBLISHED, Run, Settings
from ..training.plots import plot_history
from ..trials.storage import write_record
from .options import Eager, Seed, finite, positive
from .terminal import print_table, print_written, progress_bar
from .workers import Scheduler, chosen_workers

_LOG_LINES = 20
_LISTED_ROWS = 60  # A longer list of predictions would bury the results. All are in results.json.


def _count(name: str, description: str, least: int = 1) -> object:
    """A flag whose default depends on `--income`."""
    defaults = f"{getattr(HEART_SETTINGS, name)}, or {getattr(INCOME_SETTINGS, name)} with --income"
    return Option(min=least, help=description, show_default=defaults)


def heart(
    context: typer.Context,
    income: Annotated[bool, Option("--income", help="Run the second example: census incomes.")] = False,
    l1: Annotated[int, Option(min=1, help="Units in the first hidden layer.")] = Settings.hidden[0],
    l2: Annotated[int, Option(min=1, help="Units in the second hidden layer.")] = Settings.hidden[1],
    leak: Annotated[float, Option(callback=finite, help="The leaky ReLU's slope below 0.")] = Settings.leak,
    threshold: Annotated[
        float, Option(min=0, max=1, callback=finite, help="The least probability that counts as class 1.")
    ] = Settings.threshold,
    rate: Annotated[float, Option(callback=positive, help="The learning rate.")] = Settings.rate,
    iterations: Annotated[int | None, _count("iterations", "Steps of full-batch gradient descent.")] = None,
    train_rows: Annotated[int | None, _count("train_rows", "How many of the first rows train.")] = None,
    test_rows: Annotated[int | None, _count("test_rows", "The most rows after those that test.")] = None,
    folds: Annotated[int, Option(min=2, help="Folds of cross-validation.")] = Settings.folds,
    repeats: Annotated[int | None, _count("repeats", "Rounds of cross-validation; 0 skips it.", 0)] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Processes that share the cross-validation.", show_default="1")
    ] = None,
    scheduler: Scheduler = None,
    dtype: Annotated[Literal["float32", "float64"], Option(help="The precision.")] = "float32",
    initial_weights: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="Start from the `initial_layers` of a results.json."),
    ] = None,
    case: Annotated[
        str | None,
        Option(
            metavar="N,N,...",
            help="A new case to classify: its features, in the file's own order and units.",
            show_default="the median of the training rows",
        ),
    ] = None,
    every_iteration: Annotated[
        bool, Option("--every-iteration", help=f"List all iterations, not {_LOG_LINES} of them.")
    ] = False,
    eager: Eager = False,
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        Option(
            file_okay=False, metavar="DIR", help="Where to write.", show_default="out/heart or out/income"
        ),
    ] = None,
) -> None:
    """Classify heart disease with two hidden layers, beside the published results."""
    name, load, defaults = (
        ("income", load_income, INCOME_SETTINGS) if income else ("heart", load_heart, HEART_SETTINGS)
    )
    settings = Settings(
        hidden=(l1, l2),
        leak=leak,
        threshold=threshold,
        rate=rate,
        iterations=iterations or defaults.iterations,
        train_rows=train_rows or defaults.train_rows,
        test_rows=test_rows or defaults.test_rows,
        folds=folds,
        repeats=defaults.repeats if repeats is None else repeats,
        dtype=dtype,
        compiled=not eager,
        seed=seed,
    )
    pool = chosen_workers(context, workers, scheduler) or 1
    data = load()
    train, test = study.split(data, settings)
    new_case = np.median(train.x, axis=0).tolist() if case is None else _features(case, data.x.shape[1])
    layers = None if initial_weights is None else study.read_initial_layers(initial_weights)
    fold_results = study.cross_validate(data, settings, pool)  # Checked now, and run when it is read.
    out = out or Path("out", name)
    out.mkdir(parents=True, exist_ok=True)

    tg.manual_seed(seed)
    with progress_bar("Training", settings.iterations) as show:
        run = study.train(train, settings, layers, lambda history: show(history.epochs))
    _print_training(run, every_iteration)
    _print_test(run, test, published={} if income else PUBLISHED)
    _print_case(run, new_case)

    scores: dict[int, float] = {}
    with progress_bar("Cross-validating", settings.folds * settings.repeats) as show:
        for fold, accuracy in fold_results:
            scores[fold] = accuracy
            show(len(scores))
    fold_accuracies = [scores[fold] for fold in sorted(scores)]
    _print_accuracy(run, test, fold_accuracies, settings)

    write_record(
        out / "results.json", {"data": name, **study.summarise(run, test, settings, fold_accuracies)}
    )
    plot_history(out / "curves.png", run.history, f"The {name} classifier", unit="iteration")
    print_written(out, "results.json", "curves.png")


def _features(text: str, count: int) -> list[float]:
    try:
        values = [finite(float(cell)) for cell in text.split(",")]
        if len(values) != count:
            raise ValueError(f"got {len(values)}")
    except (ValueError, typer.BadParameter) as error:
        message = f"it takes {count} numbers with commas between them ({error})"
        raise typer.BadParameter(message, param_hint="'--case'") from error
    return values


def _print_training(run: Run, every_iteration: bool) -> None:
    loss, accuracy, last = run.history.loss, run.history.accuracy, run.history.epochs
    stride = 1 if every_iteration else math.ceil(last / _LOG_LINES)
    listed = sorted({1, *range(stride, last, stride), last})
    print_table(
        ["iteration", "cost", "training accuracy"],
        [(i, f"{loss[i - 1]:.6f}", f"{accuracy[i - 1]:.2%}") for i in listed],
    )


def _print_test(run: Run, test: Dataset, published: dict[float, float]) -> None:
    listed = test[:_LISTED_ROWS]
    cases = zip(run.probabilities(listed.x), run.classes(listed.x), listed.y, strict=True)
    print_table(
        ["test row", "probability", "predicted", "actual", ""],
        [
            (row, f"{probability:.3f}", predicted, actual, "wrong" * int(predicted != actual))
            for row, (probability, predicted, actual) in enumerate(cases, start=1)
        ],
    )
    if len(test) > len(listed):
        print(f"The other {len(test) - len(listed):,} test rows are in results.json.")
    rows = []
    for threshold, accuracy in run.accuracy_by_threshold(test).items():
        theirs = f"{published[threshold]:.2%}" if threshold in published else "-"
        rows.append((f"{threshold:g}", round(accuracy * len(test)), f"{accuracy:.2%}", theirs))
    print_table(["threshold", f"right of {len(test)}", "test accuracy", "published"], rows)


def _print_case(run: Run, case: list[float]) -> None:
    features = ",".join(f"{value:g}" for value in case)
    print(f"New case {features}: probability {run.probabilities(case):.3f}, so class {run.classes(case)}")


def _print_accuracy(run: Run, test: Dataset, fold_accuracies: list[float], settings: Settings) -> None:
    accuracy, commonest = run.accuracy(test), np.bincount(test.y).max() / len(test)
    print(
        f"Test accuracy: {accuracy:.2%} ({round(accuracy * len(test))} of {len(test)}) "
        f"at threshold {settings.threshold:g}; one class for every row would get {commonest:.2%}"
    )
    if fold_accuracies:
        print(
            f"Cross-validated accuracy: {statistics.mean(fold_accuracies):.2%} "
            f"(sd {statistics.stdev(fold_accuracies):.2%} over {settings.repeats} x {settings.folds} folds)"
        )
