"""`tinygrad-hw isolet`: the Monte Carlo study of architectures on spoken letters."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from ..datasets import load_isolet
from ..isolet.recipes import RECIPES, Recipe
from ..isolet.study import COMPARED_ROWS, PUBLISHED, VALIDATION_ROWS, Settings, Study
from .options import Eager, Seed
from .terminal import print_table, print_written, progress_bar
from .workers import Scheduler, chosen_workers

_DEFAULT_TRIALS = ", ".join(f"{recipe.trials} {name}" for name, recipe in RECIPES.items())


def isolet(
    context: typer.Context,
    trials: Annotated[
        int | None, Option(min=1, help="Trials of each model.", show_default=_DEFAULT_TRIALS)
    ] = None,
    optional: Annotated[
        bool,
        Option(
            "--optional", help="Add the triple layer, RBF hybrid and SVM-like. The tuned recipe always does."
        ),
    ] = False,
    only: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Run just this model, such as svm-like. Can be repeated."),
    ] = None,
    recipe: Annotated[
        Literal["published", "tuned"], Option(help="The study's own training, or ours on all training rows.")
    ] = "published",
    squash: Annotated[Literal["tanh", "logistic"], Option(help='The study\'s "sigmoid" module.')] = "tanh",
    validate: Annotated[
        bool,
        Option(
            "--validate", help=f"Hold out the first {VALIDATION_ROWS:,} training rows, and score on those."
        ),
    ] = False,
    workers: Annotated[
        int | None, Option(min=1, help="Processes. Results do not depend on it.", show_default="one a core")
    ] = None,
    scheduler: Scheduler = None,
    eager: Eager = False,
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        Option(
            file_okay=False,
            metavar="DIR",
            help="Where to write. Finished trials there are kept.",
            show_default="a folder in out/, named after the settings",
        ),
    ] = None,
) -> None:
    """Compare architectures on spoken letters over many trials, beside the published results."""
    models = _chosen_models(RECIPES[recipe], optional, only)
    settings = Settings(recipe, squash, seed, compiled=not eager, validate=validate)
    out = out or Path("out", f"isolet-{recipe}-{squash}-seed{seed}{'-eager' * eager}{'-validate' * validate}")
    pool = chosen_workers(context, workers, scheduler)
    study = Study(out, settings, *load_isolet())

    missing = study.missing(models, trials or study.recipe.trials)
    kept = sum(map(len, study.finished().values()))
    print(f"Trials: {kept} kept from earlier runs, {len(missing)} to run", flush=True)
    try:
        with progress_bar("Trials", len(missing)) as show:
            for done, _ in enumerate(study.run(missing, pool), start=1):
                show(done)
    except KeyboardInterrupt:
        typer.echo(f"Stopped. The finished trials are in {out}; run the same command to go on.", err=True)
        raise
    _print_errors(study)
    print_written(out, *study.write_results())


def _chosen_models(recipe: Recipe, optional: bool, only: Sequence[str] | None) -> list[str]:
    if unknown := [name for name in only or () if name not in recipe.entries]:
        message = f"this recipe has no model {unknown[0]!r}; choose from {', '.join(recipe.entries)}"
        raise typer.BadParameter(message, param_hint="'--only'")
    if only:
        return list(dict.fromkeys(only))
    return [name for name, entry in recipe.entries.items() if optional or not entry.optional]


def _spread(errors: Sequence[float]) -> str:
    deviation = f" ({100 * statistics.stdev(errors):.2f})" if len(errors) > 1 else ""
    return f"{statistics.mean(errors):.2%}{deviation}"


def _print_errors(study: Study) -> None:
    headings = [
        "model",
        "weights",
        "n",
        f"all {len(study.test):,}",
        f"first {COMPARED_ROWS:,}",
        "published",
    ]
    rows = [
        (
            name,
            f"{own[0].parameters:,}",
            len(own),
            _spread([trial.error for trial in own]),
            _spread([trial.error_first_1000 for trial in own]),
            PUBLISHED.get(name, "-"),
        )
        for name, own in study.finished().items()
    ]
    print(f"Error on the {study.scored_rows}: mean (standard deviation) of n trials")
    if study.settings.validate:  # Nothing published compares with these rows.
        print_table(headings[:-2], [row[:-2] for row in rows])
    else:
        print_table(headings, rows)
        print(
            f"The published errors are on the first {COMPARED_ROWS:,} rows, which are easier than the rest."
        )
