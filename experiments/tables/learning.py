"""From columns to a trained model: what the command and the estimators share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw import optim

from ..training import DivergenceError, History, evaluate, fit
from .checkpoint import TableCheckpoint, fingerprint
from .decision import Decision, best_decision
from .features import Features, Rows
from .model import TableModel
from .network import Architecture, build_network, start_from_shares
from .reading.column import Values
from .scores import Objective
from .settings import Settings
from .splitting import STRATUM, hold_out
from .target import Classes, Quantity

Examples = tuple[NDArray[Any], NDArray[Any]]

_WEIGHT_DECAY = 0.01
_SCORED_AT_ONCE = 4096
_SAMPLE = 1024  # Training rows whose loss shows whether a run has diverged.
_LEAST_GAIN = 1e-4  # A fall in the validation loss that counts as progress.
_RUNAWAY = 100  # A loss this many times the untrained one has diverged, though it is finite.


@dataclass(frozen=True)
class Learned:
    model: TableModel
    history: History
    training: Rows
    validation: Rows
    objective: Objective | None  # None for regression.


def learn(
    columns: Mapping[str, Values],
    y: NDArray[Any],
    rows: Rows,
    classes: Classes | None,
    settings: Settings,
    architecture: Architecture | None = None,
    checkpoint: TableCheckpoint | None = None,
    on_features: Callable[[Features], object] = lambda features: None,
    progress: bool = False,
) -> Learned:
    """Train on some of `rows`, and let the rest choose the epoch to keep and the decision."""
    stratum = checkpoint.stratum if checkpoint else STRATUM
    is_format_1 = checkpoint is not None and checkpoint.began_in_format_1
    training, validation = hold_out(rows, y, settings.validation_share, settings.seed, stratum)
    if not len(validation):
        validation = training
    features = Features.learn(columns, training)
    on_features(features)
    if not features.inputs:
        raise ValueError(
            "no column that is used varies among the training rows, so there is nothing to learn"
        )
    target = classes or Quantity.learn(y[training], bool(y[rows].min() >= 0) and not is_format_1)
    trained_on, held_out = (
        (features.encode(columns, part), target.encode(y[part])) for part in (training, validation)
    )
    with _own_random_stream():
        tg.manual_seed(settings.seed)
        network = build_network(features, target, settings, architecture)
        if classes and not architecture:
            start_from_shares(network, classes.shares(y[training]))
        model = TableModel(features, target, settings, network)
        history = _train(model, trained_on, held_out, checkpoint, progress)
    if classes is None:
        return Learned(model, history, training, validation, None)
    shares = classes.shares(y[training])
    objective = Objective.suited_to(shares, settings.metric or ("accuracy" if is_format_1 else None))
    if settings.threshold is None:
        probabilities = classes.decode(model.outputs(held_out[0]))
        model.decision = best_decision(objective, probabilities, y[validation], shares)
    else:
        model.decision = Decision(settings.threshold)
    return Learned(model, history, training, validation, objective)


def _train(
    model: TableModel,
    training: Examples,
    validation: Examples,
    checkpoint: TableCheckpoint | None,
    progress: bool,
) -> History:
    network, settings, loss = model.network, model.settings, model.target.loss
    optimizer = optim.AdamW(network.parameters(), lr=settings.rate, weight_decay=_WEIGHT_DECAY)
    batch_size = _batch_size(len(training[0]), settings)
    patience = _patience(len(training[0]) // batch_size, settings)

    def sample_loss() -> float:
        return evaluate(network, loss, *(part[:_SAMPLE] for part in training)).loss

    def seed_after(epochs: int) -> None:
        """Each epoch has its own random stream, since a checkpoint of format 1 holds no generator."""
        tg.manual_seed(settings.seed + ((epochs + 1) << 32))

    def end_epoch(history: History) -> bool:
        """Returns whether to stop. It runs before the checkpoint is saved."""
        _check_loss(history.loss[-1], untrained, history.epochs)
        if not math.isfinite(history.validation_loss[-1]):
            _check_loss(history.validation_loss[-1], untrained, history.epochs)
        seed_after(history.epochs)
        return 0 < patience <= history.epochs and all(_stalls(history)[-patience:])

    untrained = sample_loss()
    if checkpoint:
        checkpoint.belongs_to({**asdict(settings), "rows": fingerprint([*training, *validation])})
    seed_after(checkpoint.epochs_done if checkpoint else 0)
    history = fit(
        network,
        loss,
        optimizer,
        *training,
        epochs=settings.iterations,
        batch_size=batch_size,
        shuffle=True,
        drop_last=True,  # A short batch would be compiled too, and batch normalisation fails on one row.
        stop=end_epoch,
        validation=validation,
        validation_batch_size=_SCORED_AT_ONCE,
        keep_best=True,
        checkpoint=checkpoint,
        compiled=settings.compiled,
        progress=progress,
    )
    network.zero_grad()
    _check_loss(sample_loss(), untrained, history.epochs)
    return history


def _batch_size(rows: int, settings: Settings) -> int:
    """Nearly a whole number of batches, so that an epoch leaves out few rows."""
    wanted = settings.batch_size or int(np.clip(rows // 100, 32, 256))
    return min(settings.batch_size or rows // math.ceil(rows / wanted), rows)


def _patience(steps_per_epoch: int, settings: Settings) -> int:
    """Short epochs make little progress each, so more of them must pass without any."""
    if settings.patience is not None:
        return settings.patience
    least = np.clip(6000 // steps_per_epoch, 2, 5)  # Below 5 only from about 300,000 training rows on.
    return int(np.clip(600 // steps_per_epoch, least, 30))


def _stalls(history: History) -> list[bool]:
    """For each epoch, whether it failed to beat all before it."""
    losses = np.array(history.validation_loss)
    return list(losses > np.minimum.accumulate(np.r_[np.inf, losses])[:-1] - _LEAST_GAIN)


def _check_loss(loss: float, untrained: float, epoch: int) -> None:
    if not loss <= _RUNAWAY * max(untrained, 1):
        raise DivergenceError(
            f"training diverged: the loss went from {untrained:.3g} to {loss:.3g} by epoch {epoch}; "
            "lower the learning rate"
        )


@contextmanager
def _own_random_stream() -> Iterator[None]:
    """Seeding a run must not make the caller's later random numbers the same after every run."""
    callers_next_seed = int(tg.randint(2**53).item())
    try:
        yield
    finally:
        tg.manual_seed(callers_next_seed)
