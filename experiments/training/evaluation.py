"""Running a model without training it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn

from .arrays import Arrays, split
from .batch import Batch, Reader
from .history import Score
from .metrics import Judge, Loss
from .scoring import Figures, Means, logits_of, score
from .sources import Data, Source, source_of, whole_of
from .steps import Steps
from .team import Portion, Team


def evaluate(
    model: nn.Module,
    loss: Loss | None,
    x: Data,
    y: Data = None,
    *,
    batch_size: int | None = None,
    judge: Judge | None = None,
) -> Score:
    """The mean loss and accuracy over all rows, with dropout off and no graph recorded.

    Args:
        model: Any module.
        loss: `loss(output, target)`, or None if the model returns its own.
        x: The inputs, or batches in any form that `fit` takes.
        y: The targets, unless `x` holds them.
        batch_size: How many rows of arrays to take at once. None takes all, or 8 MB of a mapped file.
        judge: Says which outputs are right, as in `fit`.
    """
    source = held_out(x, y, Reader.to_score(model, loss), "held-out", batch_size)
    return mean_score(model, scoring_steps(model, loss, judge, Team(), compiled=False), source)


def predict(model: nn.Module, x: Data, *, batch_size: int | None = None) -> Any:
    """The model's output as an ndarray, with dropout off and no graph recorded.

    Of a `ModelOutput` it gives the logits. Any other tuple or dict of outputs gives one of ndarrays.

    Args:
        model: Any module.
        x: The inputs, or batches in any form that `fit` takes. Their targets are left out.
        batch_size: How many rows of arrays to take at once. None takes all, or 8 MB of a mapped file.
    """
    reader = Reader.to_predict(model)
    whole = whole_of(x, None, reader)
    if whole is not None and not whole.rows:  # A single number, or no rows.
        batches: Iterable[Batch] = [whole.as_tensors()]
    else:
        source = held_out(x if whole is None else whole, None, reader, "prediction", batch_size)
        batches = (batch for block in source.blocks() for batch in split(block, source.batch_size))
    with mode(model, training=False), tg.no_grad():
        return _joined([logits_of(model(*batch.args, **batch.kwargs)) for batch in batches])


def held_out(x: Data, y: Data, reader: Reader, role: str, batch_size: int | None) -> Source:
    if isinstance(x, float):
        raise TypeError(
            f"the {role} data must be rows, as (x, y) or batches, not a share; split them yourself"
        )
    source = source_of(x, y, reader, role, batch_size)
    if isinstance(source, Arrays) and batch_size is None:
        source.bound_batches()
    return source


def scoring_steps(
    model: nn.Module, loss: Loss | None, judge: Judge | None, team: Team, compiled: bool
) -> Steps:
    def step(batch: Batch, portion: Portion) -> Figures:
        with tg.no_grad():
            return score(lambda: team.forward(model, batch, portion), loss, judge, batch)

    return Steps(step, team, compiled)


def mean_score(model: nn.Module, steps: Steps, source: Source) -> Score:
    means = Means(by="weight")
    with mode(model, training=False):
        for table in steps.tables(source):
            means.add(table)
    return means.score


@contextmanager
def mode(model: nn.Module, training: bool) -> Iterator[None]:
    before = [(module, module.training) for module in model.modules()]
    model.train(training)
    try:
        yield
    finally:
        for module, was_training in before:
            module.training = was_training


def _joined(outputs: Sequence[Any]) -> Any:
    first = outputs[0]
    if isinstance(first, Mapping):
        return {key: _joined([output[key] for output in outputs]) for key in first}
    if isinstance(first, tuple | list):
        return tuple(map(_joined, zip(*outputs, strict=True)))
    if not isinstance(first, Tensor):
        return first if len(outputs) == 1 or first is None else list(outputs)
    if len(outputs) == 1:
        return first.numpy()
    arrays = [np.atleast_1d(output.numpy()) for output in outputs]  # `squeeze` takes a lone row's axis too.
    if other := next((array.shape for array in arrays if array.shape[1:] != arrays[0].shape[1:]), None):
        raise ValueError(
            f"outputs of shapes {first.shape} and {other} cannot be joined along their first axis; pad the "
            "batches to one length, or call predict on each"
        )
    return np.concatenate(arrays)
