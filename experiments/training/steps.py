"""Running a step on each batch of a source, compiled or eagerly."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tinygrad_hw as tg

from .arrays import split
from .batch import Batch
from .scoring import Figures, Table, tabulate
from .sources import Source
from .team import Portion, Team


class Steps:
    """Calls a function with this process's part of each batch, and tabulates the figures that it returns."""

    def __init__(self, function: Callable[[Batch, Portion], Figures], team: Team, compiled: bool) -> None:
        def step(args: tuple[Any, ...], kwargs: dict[str, Any], target: Any, portion: Portion) -> Figures:
            return function(team.part_of(Batch(args, kwargs, target), portion), portion)

        self._step, self._team = step, team
        self._jitted = tg.jit(step) if compiled else None

    def repeat(self, source: Source, times: int) -> Table:
        """Several passes over a source that has one batch."""

        def table_of(batch: Batch, portion: Portion) -> Table:
            if self._jitted is None:
                runs = [self._one(batch, portion) for _ in range(times)]
            else:
                runs = [self._jitted.loop(*batch, portion, times=times)]
            return tabulate(runs, batch, np.full(times, batch.rows))

        (table,) = self._team.map(table_of, source)
        return table

    def tables(self, source: Source) -> Iterator[Table]:
        """One pass, with a table for each block."""
        size = source.batch_size

        def table_of(block: Batch, portion: Portion) -> Table:
            rows = block.rows
            if size is None or source.is_one_batch:
                return tabulate([self._one(block, portion)], block, [rows])
            if self._jitted is None:
                runs = [self._one(batch, portion) for batch in split(block, size)]
            else:
                runs = [self._jitted.loop(*block, portion, batch_size=size)]
            return tabulate(runs, block, np.minimum(np.arange(rows, 0, -size), size))

        return self._team.map(table_of, source, overlap=self._jitted is not None)

    @np.errstate(all="ignore")  # Overflow is reported once, as divergence.
    def _one(self, batch: Batch, portion: Portion) -> Figures:
        # A share is cut out here, since a step that cut its own could serve no range of sizes.
        own = self._team.part_of(batch, portion)
        return (self._jitted or self._step)(*own, "all" if portion == "share" else portion)
