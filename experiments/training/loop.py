"""`fit`: the loop over epochs."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tinygrad_hw import nn, optim
from tinygrad_hw.core.internals import value_of
from tinygrad_hw.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from .arrays import Arrays
from .batch import Batch, Reader
from .checkpoint import Checkpoint, Saver, describe_run
from .evaluation import held_out, mode
from .generators import loader_states, restore_loader_states
from .history import DivergenceError, History, Score
from .metrics import Judge, Loss
from .progress import Report, progress_bar
from .scoring import Figures, Means, each_score, is_known_mean, score
from .sources import Data, Source, is_hugging_face, source_of
from .state import RunState, Schedule
from .steps import Steps
from .streams import Stream
from .team import Portion, RankTeam, Team
from .validation import Validation

if TYPE_CHECKING:
    from mpi4py import MPI

_REPORTS = 100  # How often a full-batch run that nothing can stop early returns to Python.


def fit(
    model: nn.Module,
    loss: Loss | None,
    optimizer: optim.Optimizer,
    x: Data,
    y: Data = None,
    *,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = False,
    drop_last: bool = False,
    scheduler: Schedule | None = None,
    stop: Callable[[History], bool] | None = None,
    validation: Data = None,
    validation_batch_size: int | None = None,
    keep_best: bool = False,
    checkpoint: str | os.PathLike[str] | Checkpoint | None = None,
    comm: MPI.Intracomm | None = None,
    judge: Judge | None = None,
    compiled: bool = True,
    history: History | None = None,
    progress: bool = True,
    on_progress: Callable[[History], object] | None = None,
) -> History:
    """Train `model` in place, so that `loss(model(x), y)` falls, and return the history.

    Args:
        model: Any module.
        loss: `loss(output, target)`, a mean over the batch. None if the model returns its own loss.
        optimizer: Takes one step for each batch.
        x: The inputs: an array, or a tuple or dict of them. Or, without `y`, the batches: an iterable such
            as a `DataLoader`, or a function that makes one. A batch is `(*inputs, target)` or a dict.
        y: The targets.
        epochs: The most passes to make over the rows.
        batch_size: Rows in each step, for arrays and Hugging Face data sets. None takes all of an array's.
        shuffle: Whether each epoch takes the rows in a new order, drawn from `tg.manual_seed`'s generator.
        drop_last: Whether each epoch leaves out the rows that do not fill a batch.
        scheduler: A learning-rate schedule, advanced after every step. A `ReduceLROnPlateau` is given
            each epoch's validation loss, or else its training loss.
        stop: Asked after every epoch whether to end there, such as `Convergence(1e-3)`.
        validation: What to score after every epoch: `(x, y)`, or batches.
        validation_batch_size: How many of its rows to score at once, as in `evaluate`.
        keep_best: Whether the model ends with the weights that had the lowest validation loss.
        checkpoint: A file in which the run is saved after epochs. If it exists, the run goes on from it.
        comm: An mpi4py communicator, whose ranks divide each batch. All must make the same call.
        judge: Says which outputs are right, for the accuracy. Class labels and binary losses need none.
        compiled: False runs the same steps eagerly, where a debugger can follow them.
        history: That of an earlier call, to go on from. It is extended, and its epochs count in `epochs`.
        progress: Whether to show a progress bar on a terminal or in a notebook.
        on_progress: Called with the history so far, after each epoch or run of full-batch epochs.

    Raises:
        DivergenceError: The model, the optimiser and the schedule are then as they were before the call.
    """
    if epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {epochs}")
    if keep_best and validation is None:
        raise ValueError("keep_best chooses by the validation loss, so pass `validation` too")
    reader = Reader.to_score(model, loss)
    _check_optimizer(optimizer, scheduler)
    training = source_of(x, y, reader, "training", batch_size, shuffle, drop_last)
    validating = None
    if validation is not None:
        if validation_batch_size is None and is_hugging_face(validation):
            validation_batch_size = batch_size
        validating = held_out(validation, None, reader, "validation", validation_batch_size)

    team = Team()
    if comm is not None and getattr(comm, "size", None) != 1:
        team = RankTeam(comm, model, optimizer, scheduler, joins=not is_known_mean(loss))
        _check_same_arrays(team, training=training, validation=validating)
    loader = training.given if isinstance(training, Stream) else None
    history = history or History()
    state = RunState(model, optimizer, scheduler, history, team, loader)
    if loader is not None and team.size > 1:  # So that the ranks' loaders shuffle alike.
        restore_loader_states(loader, team.on_first(partial(loader_states, loader)))

    saver = None
    if checkpoint is not None:
        settings = {
            "data": training.identity(),
            "batch_size": batch_size,
            "shuffle": shuffle,
            "drop_last": drop_last,
            "validation": validating and validating.identity(),
            "keep_best": keep_best,
        }
        saver = Saver(checkpoint, describe_run(model, loss, optimizer, scheduler, **settings), state)
        saver.resume(epochs)
    _check_repeatable(epochs - history.epochs, training=training, validation=validating)
    validator = None if validating is None else Validation(model, loss, judge, validating, team, compiled)
    if keep_best and validator and history.epochs and state.best is None:
        state.offer_as_best(validator.after(history.epochs).loss)
    if isinstance(training, Arrays):
        training.bound_blocks(sum(weight.size for weight in model.parameters()))

    plateau = scheduler if isinstance(scheduler, ReduceLROnPlateau) else None
    each_step = None if isinstance(scheduler, ReduceLROnPlateau) else scheduler
    steps = Steps(_training_step(model, loss, optimizer, each_step, judge, team), team, compiled)
    stride = math.ceil(epochs / _REPORTS) if (stop, validating, plateau) == (None, None, None) else 1
    with (
        mode(model, training=True),
        state.undone_on_divergence(),
        progress_bar(history, epochs, progress and team.rank == 0) as report,
    ):
        while history.epochs < epochs and not history.stopped_early:
            if isinstance(training, Stream):
                training.set_epoch(history.epochs)
            if training.is_one_batch:
                scores = each_score(steps.repeat(training, min(stride, epochs - history.epochs)))
            else:
                scores = [_epoch(steps, training, report)]
            _record(scores, history.loss, history.accuracy)
            _check_finite(history, len(scores), model, optimizer)
            if validator is not None:
                latest = validator.after(history.epochs)
                _record([latest], history.validation_loss, history.validation_accuracy)
                if keep_best:
                    state.offer_as_best(latest.loss)
            if plateau is not None:
                plateau.step(history.loss[-1] if validating is None else history.validation_loss[-1])
            if stop is not None:
                history.stopped_early = any(team.gather(bool(stop(history))))
            if saver is not None:
                saver.save(is_last=history.stopped_early or history.epochs == epochs)
            report(0, None, None)
            if on_progress is not None:
                on_progress(history)
    team.synchronize()  # An eager step on one rank and a compiled one on another round differently.
    if state.best is not None:
        model.load_state_dict(state.best)
    return history


def _check_optimizer(optimizer: optim.Optimizer, scheduler: Schedule | None) -> None:
    for part in (optimizer, scheduler):
        if type(part).__module__.startswith("torch."):
            raise TypeError(f"this {type(part).__name__} is PyTorch's; take it from tinygrad_hw.optim")
    if not hasattr(optimizer, "param_groups"):
        raise TypeError(
            f"a {type(optimizer).__name__} is no optimiser; the order is fit(model, loss, optimizer, x, y)"
        )
    scheduled = getattr(scheduler, "optimizer", optimizer)
    if scheduled.param_groups[0] is not optimizer.param_groups[0]:
        raise ValueError(
            "the scheduler sets the rate of another optimiser; make a new one for this optimiser"
        )


def _training_step(
    model: nn.Module,
    loss: Loss | None,
    optimizer: optim.Optimizer,
    scheduler: LRScheduler | None,
    judge: Judge | None,
    team: Team,
) -> Callable[[Batch, Portion], Figures]:
    trained = {weight for group in optimizer.param_groups for weight in group["params"]}
    outside = list(trained) if trained.isdisjoint(model.parameters()) else []  # They may be the loss's own.

    def step(batch: Batch, portion: Portion) -> Figures:
        optimizer.zero_grad()
        figures = score(lambda: team.forward(model, batch, portion), loss, judge, batch)
        figures["loss"].backward()
        team.average_gradients(figures["weight"], batch, portion)
        if outside and all(weight.grad is None for weight in outside):
            raise ValueError(
                "the optimiser holds none of the weights that the loss depends on, so nothing would be "
                "trained; make a new one from this model's parameters()"
            )
        optimizer.step()
        if scheduler is not None:
            scheduler.step()
        return figures

    return step


def _epoch(steps: Steps, source: Source, report: Report) -> Score:
    """One pass over the data. It ends early if the loss stops being finite."""
    means, done = Means(by="rows"), 0
    for table in steps.tables(source):
        means.add(table)
        done += len(table["rows"])
        if not math.isfinite(loss := means.score.loss):
            break
        report(done, source.steps, loss)
    return means.score


def _check_same_arrays(team: Team, **sources: Source | None) -> None:
    for role, source in sources.items():
        if isinstance(source, Arrays) and len(set(team.gather(source.identity()))) > 1:
            raise ValueError(
                f"the ranks have different {role} arrays. Give all the rows to every rank, and seed "
                "whatever makes or splits them; or give each rank an iterable of its own batches"
            )


def _check_repeatable(passes: int, **sources: Source | None) -> None:
    for role, source in sources.items():
        if passes > 1 and isinstance(source, Stream) and source.is_one_shot:
            raise ValueError(
                f"the {role} batches are an iterator, which lasts for one epoch and not {passes}; "
                "pass a function that makes a new one, such as `lambda: dataset.iter(32)`, or a list"
            )


def _record(scores: Sequence[Score], losses: list[float], accuracies: list[float]) -> None:
    losses += [score.loss for score in scores]
    accuracies += [score.accuracy for score in scores if score.accuracy is not None]


def _check_finite(history: History, new_epochs: int, model: nn.Module, optimizer: optim.Optimizer) -> None:
    trained = (weight for group in optimizer.param_groups for weight in group["params"])
    if not (finite := np.isfinite(history.loss[-new_epochs:])).all():
        epoch = history.epochs - new_epochs + int(finite.argmin()) + 1
        fault = f"the loss was {history.loss[epoch - 1]} in epoch {epoch}"
    elif spoilt := [weight for weight in trained if not np.isfinite(value_of(weight)).all()]:
        names = {weight: name for name, weight in model.named_parameters()}
        fault = f"{names.get(spoilt[0], 'a weight')} was not finite after epoch {history.epochs}"
    else:
        return
    raise DivergenceError(f"training diverged: {fault}; lower the learning rate, or scale the inputs")
