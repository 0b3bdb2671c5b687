"""The training step, and an epoch of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn, optim
from tinygrad_hw.compiler.runtime.overlap import overlapped_map
from tinygrad_hw.optim.lr_scheduler import LRScheduler

from .arrays import split
from .batch import Batch
from .history import Score
from .metrics import Judge, Loss
from .progress import Report
from .scoring import Means, as_table, score, score_of
from .sources import Source

Table = NDArray[np.float64]  # A row for each figure, and a column for each step.


class Steps:
    """Takes the steps of one call of `fit`, compiled or eagerly."""

    def __init__(
        self,
        model: nn.Module,
        loss: Loss | None,
        optimizer: optim.Optimizer,
        scheduler: LRScheduler | None,
        judge: Judge | None,
        compiled: bool,
    ) -> None:
        def step(args: tuple[Any, ...], kwargs: dict[str, Any], target: Any) -> tuple[Tensor, ...]:
            optimizer.zero_grad()
            scores = score(model, loss, judge, Batch(args, kwargs, target))
            scores[0].backward()
            optimizer.step()
            if scheduler is not None:
                scheduler.step()
            return scores

        self._step = step
        self._jitted = tg.jit(step) if compiled else None

    def repeat(self, batch: Batch, times: int) -> list[Score]:
        """Several epochs of one batch."""
        if self._jitted is None:
            table = np.hstack([self._one(batch) for _ in range(times)])
        else:
            table = as_table(self._jitted.loop(*batch, times=times))
        return [score_of(column) for column in table.T.tolist()]

    def epoch(self, source: Source, report: Report) -> Score:
        """One pass over the data. It ends early if the loss stops being finite."""

        def train(block: Batch) -> tuple[Table, NDArray[Any]]:
            if source.batch_size is None:
                return self._one(block), np.array([block.rows])
            sizes = np.diff([*range(0, block.rows, source.batch_size), block.rows])
            return self._many(block, source.batch_size), sizes

        apply: Callable[..., Any] = overlapped_map if source.is_slow and self._jitted else map
        means, done = Means(), 0
        for table, sizes in apply(train, source.blocks()):
            means.add(table, sizes)
            done += len(sizes)
            if not math.isfinite(loss := means.score.loss):
                break
            report(done, source.steps, loss)
        return means.score

    def _one(self, batch: Batch) -> Table:
        with np.errstate(all="ignore"):  # Overflow is reported once, as divergence.
            return as_table((self._jitted or self._step)(*batch))

    def _many(self, block: Batch, batch_size: int) -> Table:
        if self._jitted is None:
            return np.hstack([self._one(batch) for batch in split(block, batch_size)])
        return as_table(self._jitted.loop(*block, batch_size=batch_size))
