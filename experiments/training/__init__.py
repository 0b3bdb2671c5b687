"""The one training loop, which serves any module, any loss and any size of batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn, optim
from tinygrad_hw.optim.lr_scheduler import LRScheduler

from .metrics import Judge, Loss, usual_judge

Rows = Tensor | ArrayLike
Step = Callable[[Tensor, Tensor], tuple[Tensor, ...]]

_REPORTS = 100  # How often a full-batch run that nothing can stop early returns to Python.


class DivergenceError(ArithmeticError):
    """The loss or a weight stopped being a finite number."""


@dataclass
class History:
    """One figure for each epoch. Training figures are means over the epoch's rows, each before its update."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)  # Stays empty where the targets are not classes.
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    stopped_early: bool = False

    @property
    def epochs(self) -> int:
        return len(self.loss)


class Score(NamedTuple):
    loss: float
    accuracy: float | None = None  # Where the targets are classes.


@dataclass(frozen=True)
class Convergence:
    """Stops training, from epoch `min_epochs` on, if the loss changes by less than `tolerance` of itself."""

    tolerance: float
    min_epochs: int = 2

    def __call__(self, history: History) -> bool:
        if history.epochs < max(self.min_epochs, 2):
            return False
        before, now = history.loss[-2:]
        return now == before or abs(now - before) < self.tolerance * abs(now)


def fit(
    model: nn.Module,
    loss: Loss,
    optimizer: optim.Optimizer,
    x: Rows,
    y: Rows,
    *,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = False,
    drop_last: bool = False,
    scheduler: LRScheduler | None = None,
    stop: Callable[[History], bool] | None = None,
    validation: tuple[Rows, Rows] | None = None,
    validation_batch_size: int | None = None,
    judge: Judge | None = None,
    compiled: bool = True,
    history: History | None = None,
    on_progress: Callable[[History], object] | None = None,
) -> History:
    """Train `model` in place, so that `loss(model(x), y)` falls, and return the history.

    Args:
        epochs: The most passes to make over the rows.
        batch_size: Rows in each step. None takes them all, and 1 takes them singly.
        shuffle: Whether each epoch takes the rows in a new order, drawn from `tg.manual_seed`'s generator.
        drop_last: Whether each epoch leaves out the rows that do not fill a batch.
        scheduler: A learning-rate schedule, advanced after every step.
        stop: Asked after every epoch whether to end there, such as `Convergence(1e-3)`.
        validation: Inputs and targets to score after every epoch.
        validation_batch_size: How many of those to score at once, to bound memory. None takes them all.
        judge: Says which outputs are right, for the accuracy. Class labels and binary losses need none.
        compiled: False runs the same steps eagerly, where a debugger can follow them.
        history: That of an earlier call, to go on from. It is extended, and its epochs count in `epochs`.
        on_progress: Called with the history so far, after each epoch or run of full-batch epochs.

    Raises:
        DivergenceError: The model, the optimiser and the schedule are then as they were before the call.
    """
    _check_counts(epochs=epochs, batch_size=batch_size, validation_batch_size=validation_batch_size)
    inputs, targets = _checked_rows(x, y, "training")
    held_out = None if validation is None else _checked_rows(*validation, "validation")
    size = min(batch_size or len(inputs), len(inputs))
    used = len(inputs) - len(inputs) % size * drop_last

    def step(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        optimizer.zero_grad()
        scores = _score(model, loss, judge, x, y)
        scores[0].backward()
        optimizer.step()
        if scheduler is not None:
            scheduler.step()
        return scores

    loop = tg.jit(step).loop if compiled else partial(_loop_eagerly, step)
    stride = math.ceil(epochs / _REPORTS) if stop is None and held_out is None else 1
    history = history or History()
    with _mode(model, training=True), _undone_on_divergence(model, optimizer, scheduler):
        while history.epochs < epochs and not history.stopped_early:
            if size == len(inputs):
                times = min(stride, epochs - history.epochs)
                scores = [stacked.numpy() for stacked in loop(inputs, targets, times=times)]
            else:
                rows = tg.randperm(len(inputs))[:used] if shuffle else slice(used)
                scores = _epoch_means(loop(inputs[rows], targets[rows], batch_size=size), used, size)
            _extend((history.loss, history.accuracy), scores)
            _check_finite(history, scores[0], model)
            if held_out is not None:
                latest = evaluate(model, loss, *held_out, batch_size=validation_batch_size, judge=judge)
                history.validation_loss.append(latest.loss)
                history.validation_accuracy += [] if latest.accuracy is None else [latest.accuracy]
            history.stopped_early = stop is not None and stop(history)
            if on_progress is not None:
                on_progress(history)
    return history


def evaluate(
    model: nn.Module,
    loss: Loss,
    x: Rows,
    y: Rows,
    *,
    batch_size: int | None = None,
    judge: Judge | None = None,
) -> Score:
    """The means over all rows, with dropout off and no graph recorded. `batch_size` bounds the memory."""
    _check_counts(batch_size=batch_size)
    inputs, targets = _checked_rows(x, y, "held-out")
    size = batch_size or len(inputs)
    with _mode(model, training=False), tg.no_grad():
        scores = _loop_eagerly(partial(_score, model, loss, judge), inputs, targets, batch_size=size)
    return Score(*(mean.item() for mean in _epoch_means(scores, len(inputs), size)))


def predict(model: nn.Module, x: Rows) -> NDArray[Any]:
    """The model's output with dropout off and no graph recorded."""
    with _mode(model, training=False), tg.no_grad():
        output: Tensor = model(tg.asarray(x))
    return output.numpy()


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be at least 1, not {count}")


def _checked_rows(x: Rows, y: Rows, role: str) -> tuple[Tensor, Tensor]:
    inputs, targets = tg.asarray(x).detach(), tg.asarray(y).detach()
    if not inputs.ndim or not len(inputs) or inputs.shape[:1] != targets.shape[:1]:
        raise ValueError(
            f"the {role} inputs have shape {inputs.shape} and the targets {targets.shape}; "
            "they need the same number of rows, and at least one"
        )
    for name, values in (("inputs", inputs), ("targets", targets)):
        if not (finite := np.isfinite(values.numpy())).all():
            place = np.argwhere(~finite)[0].tolist()
            raise ValueError(
                f"the {role} {name} hold {values[tuple(place)].item()} at {place}; fill it in or drop the row"
            )
    return inputs, targets


def _score(model: nn.Module, loss: Loss, judge: Judge | None, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    """The loss, and the accuracy if there is one."""
    output = model(x)
    value, right = loss(output, y), (judge or usual_judge(loss))(output, y)
    if value.size != 1:
        raise ValueError(f"the loss must be one number, but it has shape {value.shape}; take its mean")
    return (value,) if right is None else (value, right.astype(value.dtype).mean())


def _loop_eagerly(
    step: Step, x: Tensor, y: Tensor, times: int = 1, batch_size: int | None = None
) -> tuple[Tensor, ...]:
    size = batch_size or len(x)
    batches = [(x[start : start + size], y[start : start + size]) for start in range(0, len(x), size)]
    with np.errstate(all="ignore"):  # Overflow is reported once, as divergence.
        scores = [[value.numpy() for value in step(*batch)] for batch in batches * times]
    return tuple(tg.tensor(np.array(column)) for column in zip(*scores, strict=True))


def _epoch_means(scores: tuple[Tensor, ...], rows: int, batch_size: int) -> list[NDArray[Any]]:
    sizes = np.diff([*range(0, rows, batch_size), rows])  # The last batch may be short.
    with np.errstate(all="ignore"):
        return [np.average(values.numpy().ravel(), weights=sizes, keepdims=True) for values in scores]


def _extend(curves: tuple[list[float], ...], scores: list[NDArray[Any]]) -> None:
    for curve, values in zip(curves, scores, strict=False):
        curve += values.ravel().tolist()


def _check_finite(history: History, latest: NDArray[Any], model: nn.Module) -> None:
    if not (finite := np.isfinite(latest)).all():
        epoch = history.epochs - len(latest) + int(finite.argmin()) + 1
        fault = f"the loss was {history.loss[epoch - 1]} in epoch {epoch}"
    elif spoilt := [name for name, p in model.named_parameters() if not np.isfinite(p.numpy()).all()]:
        fault = f"{spoilt[0]} was not finite after epoch {history.epochs}"
    else:
        return
    raise DivergenceError(f"training diverged: {fault}; lower the learning rate, or scale the inputs")


@contextmanager
def _mode(model: nn.Module, training: bool) -> Iterator[None]:
    before = [(module, module.training) for module in model.modules()]
    model.train(training)
    try:
        yield
    finally:
        for module, was_training in before:
            module.training = was_training


@contextmanager
def _undone_on_divergence(*owners: nn.Module | optim.Optimizer | LRScheduler | None) -> Iterator[None]:
    saved = [(owner, owner.state_dict()) for owner in owners if owner is not None]
    try:
        yield
    except DivergenceError:
        for owner, state in saved:
            owner.load_state_dict(state)
        raise
