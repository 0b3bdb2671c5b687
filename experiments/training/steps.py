"""The training step, and an epoch of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.optim.lr_scheduler import LRScheduler

from .arrays import split
from .batch import Batch
from .history import Score
from .metrics import Judge, Loss
from .progress import Report
from .scoring import Figures, Means, Table, each_score, score, tabulate
from .sources import Source
from .team import Portion, Team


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
        team: Team,
    ) -> None:
        def step(args: tuple[Any, ...], kwargs: dict[str, Any], target: Any, portion: Portion) -> Figures:
            optimizer.zero_grad()
            figures = score(model, loss, judge, team.part_of(Batch(args, kwargs, target), portion))
            figures["loss"].backward()
            team.average_gradients(figures["weight"], portion)
            optimizer.step()
            if scheduler is not None:
                scheduler.step()
            return figures

        self._step, self._team = step, team
        self._jitted = tg.jit(step) if compiled else None

    def repeat(self, source: Source, times: int) -> list[Score]:
        """Several epochs of a source that has one batch."""

        def train(batch: Batch, portion: Portion) -> Table:
            if self._jitted is None:
                runs = [self._one(batch, portion) for _ in range(times)]
            else:
                runs = [self._jitted.loop(*batch, portion, times=times)]
            return tabulate(runs, batch, [batch.rows] * times)

        (table,) = self._team.map(train, source)
        return each_score(table)

    def epoch(self, source: Source, report: Report) -> Score:
        """One pass over the data. It ends early if the loss stops being finite."""
        size = source.batch_size

        def train(block: Batch, portion: Portion) -> Table:
            if size is None:
                return tabulate([self._one(block, portion)], block, [block.rows])
            if self._jitted is None:
                runs = [self._one(batch, portion) for batch in split(block, size)]
            else:
                runs = [self._jitted.loop(*block, portion, batch_size=size)]
            return tabulate(runs, block, np.diff(np.arange(0, block.rows, size), append=block.rows))

        means, done = Means(by="rows"), 0
        for table in self._team.map(train, source, overlap=self._jitted is not None):
            means.add(table)
            done += len(table["rows"])
            if not math.isfinite(loss := means.score.loss):
                break
            report(done, source.steps, loss)
        return means.score

    @np.errstate(all="ignore")  # Overflow is reported once, as divergence.
    def _one(self, batch: Batch, portion: Portion) -> Figures:
        # A share is cut out here, since a step that cut its own could serve no range of sizes.
        own = self._team.part_of(batch, portion)
        return (self._jitted or self._step)(*own, "all" if portion == "share" else portion)
