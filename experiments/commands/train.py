"""`tinygrad-hw train`: from a user's table to a model file."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import tinygrad_hw as tg

from ..tables.answers import Task, read_answers
from ..tables.checkpoint import TableCheckpoint
from ..tables.features import kind_of
from ..tables.learning import learn
from ..tables.matching import is_by_position, positions, read_columns, read_like
from ..tables.model import Origin, save_model
from ..tables.problem import Choices, Problem, pose_problem
from ..tables.reading.cells import plain_name, shown
from ..tables.reading.header import Expected
from ..tables.reading.table import Format, read_table
from ..tables.scores import Metric
from ..tables.settings import Activation, Settings
from ..tables.splitting import hold_out
from ..training import DivergenceError
from . import table_options as shared
from . import table_report as report
from .options import Eager, Seed, finite, positive
from .table_results import HeldOut, write_results
from .terminal import print_written

TEST_SHARE = 0.2


def _columns(description: str) -> object:
    return Option(metavar="COLUMN", help=f"{description}; repeatable.", rich_help_panel="Columns")


def train(
    file: shared.TableFile,
    out: Annotated[Path, Option(dir_okay=False, help="The model file.")] = Path("model.safetensors"),
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="What to predict, by name or number.", show_default="the last column"),
    ] = None,
    task: Annotated[Task | None, Option(help="The kind of problem.", show_default="by the target")] = None,
    test: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A file of test rows.", show_default="a fifth of FILE"),
    ] = None,
    hidden: Annotated[
        str, Option(metavar="N,N,...", help="Units in each hidden layer; 0 for none.")
    ] = ",".join(map(str, Settings.hidden)),
    activation: Annotated[Activation, Option(help="Follows each hidden layer.")] = Settings.activation,
    leak: Annotated[float, Option(callback=finite, help="The leaky ReLU's slope below 0.")] = Settings.leak,
    own_model: shared.OwnModel = None,
    rate: Annotated[float, Option(callback=positive, help="AdamW's learning rate.")] = Settings.rate,
    iterations: Annotated[
        int, Option("--iterations", "--epochs", min=1, help="The most passes over the training rows.")
    ] = Settings.iterations,
    batch_size: Annotated[int | None, Option(min=1, help="Rows in a step.", show_default="32 to 256")] = None,
    patience: Annotated[
        int | None,
        Option(min=0, help="Stop after this many epochs without progress; 0 never.", show_default="2 to 30"),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            help="The least probability that counts as the second of two classes.",
            show_default="chosen on the validation rows",
        ),
    ] = None,
    metric: Annotated[
        Metric | None,
        Option(
            help="The score to choose the threshold by, or among more classes how far to favour rare ones.",
            show_default="f1 if a class is rare, else accuracy",
        ),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    restart: Annotated[bool, Option("--restart", help="Give up a run that was stopped.")] = False,
    ignore: Annotated[list[str] | None, _columns("Leave it out")] = None,
    categorical: Annotated[list[str] | None, _columns("Read it as categories")] = None,
    numeric: Annotated[list[str] | None, _columns("Read it as numbers, even if it looks like an id")] = None,
    date: Annotated[list[str] | None, _columns("Read it as dates, even if it holds numbers")] = None,
    header: shared.Header = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    missing: shared.Missing = None,
    date_order: shared.DateOrder = None,
    sheet: shared.Sheet = None,
    test_sheet: shared.Sheet = None,
    eager: Eager = False,
    seed: Seed = 0,
) -> None:
    """Train a classifier or a regressor on your own table, and save it as one file."""
    settings = Settings(
        hidden=_sizes(hidden),
        activation=activation,
        leak=leak,
        rate=rate,
        iterations=iterations,
        batch_size=batch_size,
        patience=patience,
        threshold=threshold,
        metric=metric,
        compiled=not eager,
        seed=seed,
    )
    source = shared.source_file(own_model)
    shared.refuse_overwriting(out, file, test, source, is_model=True)
    architecture = shared.load_architecture(own_model)
    own_name = own_model and Path(own_model).name
    code = f"{own_name} {hashlib.sha256(source.read_bytes()).hexdigest()}" if source else ""
    checkpoint = _checkpoint(out, resume, restart, code)

    format = Format(header, decimal, encoding, tuple(missing or ()), date_order, sheet)
    choices = Choices(target, task, ignore or (), categorical or (), numeric or (), date or ())
    if checkpoint.began_in_format_1:  # Its weights fit only the inputs that the file gave then.
        format = replace(format, missing=(), missing_as_written=format.missing)
        choices = replace(choices, finds_dates=False)
    problem, origin = _read_training_file(file, format, choices, own_name)
    if threshold is not None and not (problem.classes and problem.classes.is_binary):
        raise typer.BadParameter("it needs a target with two classes.", param_hint="'--threshold'")
    if metric and not problem.classes:
        raise typer.BadParameter("it needs a target with classes; see --task.", param_hint="'--metric'")
    test = test or (file if test_sheet else None)
    if test is None:
        rows, test_rows = hold_out(problem.rows, problem.y, TEST_SHARE, seed, checkpoint.stratum)
        if not len(test_rows):
            raise ValueError(f"{file} has too few rows of each class to test on; add rows, or pass --test")
        held_out = HeldOut(problem.columns, problem.y, test_rows)
    else:
        rows = problem.rows
        held_out = _read_test_file(test, replace(format, sheet=test_sheet, encoding=None), problem, origin)

    try:
        learned = learn(
            problem.columns,
            problem.y,
            rows,
            problem.classes,
            settings,
            architecture,
            checkpoint,
            on_features=lambda features: report.print_columns(problem.readings, features),
            progress=True,
        )
    except DivergenceError as error:
        checkpoint.path.unlink(missing_ok=True)  # Resuming would only diverge again.
        raise DivergenceError(f"{error}. Nothing was written to {out}") from error
    except tg.TraceError as error:
        raise ValueError(f"{error} (--eager trains without the compiler)") from error
    except KeyboardInterrupt:
        typer.echo("Stopped. To go on, give the same command with --resume.", err=True)
        raise
    save_model(out, learned.model, origin)
    report.print_far_dates(problem.columns, learned.model.features)
    if test is not None:
        report.print_far_dates(held_out.columns, learned.model.features)
    written = write_results(out, problem, learned, held_out)
    checkpoint.path.unlink(missing_ok=True)
    print_written(out.parent.resolve(), out.name, *written)


def _sizes(text: str) -> tuple[int, ...]:
    sizes = [] if text.strip() == "0" else text.replace(",", " ").split()
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise typer.BadParameter(f"{text} is not a list of sizes, such as 64,32.", param_hint="'--hidden'")
    return tuple(map(int, sizes))


def _checkpoint(out: Path, resume: bool, restart: bool, code: str) -> TableCheckpoint:
    path = out.with_name(f"{out.name}.checkpoint")
    if resume and restart:
        raise typer.BadParameter("it cannot go with --resume.", param_hint="'--restart'")
    if path.exists() and not (resume or restart):
        raise ValueError(
            f"{path} holds an unfinished run; pass --resume to go on, or --restart to give it up"
        )
    if resume:
        print(f"Resuming from {path}" if path.exists() else f"There is no {path}, so the run starts afresh")
    return TableCheckpoint(path, resume, code)


def _read_training_file(
    file: Path, format: Format, choices: Choices, own_model: str | None
) -> tuple[Problem, Origin]:
    named = [choices.target] if choices.target and not choices.target.isdecimal() else []
    table = read_table(file, format, Expected(frozenset(map(plain_name, named))))
    report.print_file(table)
    problem = pose_problem(table, choices)
    report.print_unmatched_codes(table, format.missing)
    report.print_unlabelled(table, problem.rows)
    report.print_task(problem)
    report.print_gap_codes({problem.target: problem.target_numbers, **problem.columns})
    return problem, Origin(
        table.names,
        problem.target,
        table.layout.has_header,
        format.missing,
        own_model,
        table.has_decimal_commas,
        format.missing_as_written,
        format.encoding,
    )


def _read_test_file(file: Path, format: Format, problem: Problem, origin: Origin) -> HeldOut:
    kinds = {name: kind_of(values) for name, values in problem.columns.items()}
    table = read_like(origin, file, format, kinds)
    report.print_file(table, is_by_position(origin, table))
    y, rows = read_answers(table.column(positions(table, [problem.target])[problem.target]), problem.classes)
    if not len(rows):
        raise ValueError(f"{file}, column '{shown(problem.target)}' is empty, so there is nothing to test on")
    report.print_unlabelled(table, rows)
    return HeldOut(read_columns(table, kinds), y, rows)
