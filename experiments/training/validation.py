"""Scoring the same data after every epoch: eagerly at first, and compiled once that would have paid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core.graph import state, switched
from tinygrad_hw.core.inspector import Inspector
from tinygrad_hw.core.primitive import Primitive

from .evaluation import mean_score, scoring_steps
from .generators import loader_states, restore_loader_states
from .history import Score
from .metrics import Judge, Loss
from .sources import Source
from .team import Team

# Compiling takes about as long as this many small eager ops, and never less than a few passes.
OPS_PER_COMPILATION, FEWEST_EAGER_PASSES = 8_000, 3


class Validation:
    """The choice goes by the epoch's number and a count of ops, so a resumed run has the same bits."""

    def __init__(
        self,
        model: nn.Module,
        loss: Loss | None,
        judge: Judge | None,
        source: Source,
        team: Team,
        compiled: bool,
    ) -> None:
        self._model, self._source, self._team = model, source, team
        self._eager = scoring_steps(model, loss, judge, team, compiled=False)
        self._compiled = scoring_steps(model, loss, judge, team, compiled=True) if compiled else None
        self._ops: int | None = None  # In one pass.

    def after(self, epoch: int) -> Score:
        """The score at the end of an epoch."""
        if self._compiled is not None and self._ops is None and state.inspector is None:
            stream, others = tg.get_rng_state(), loader_states(None)
            counter = _OpCounter()
            with switched("inspector", counter):
                score = mean_score(self._model, self._eager, self._source)
            self._ops = max(self._team.gather(counter.ops))
            if not self._pays(epoch):
                return score
            # An unbroken run made no such pass in this epoch, so its draws are undone.
            tg.set_rng_state(stream)
            restore_loader_states(None, others)
        if self._compiled is not None and self._pays(epoch):
            try:
                return mean_score(self._model, self._compiled, self._source)
            except tg.TraceError:  # In evaluation mode, a model may do what cannot be compiled.
                self._compiled = None
        return mean_score(self._model, self._eager, self._source)

    def _pays(self, epoch: int) -> bool:
        return epoch > FEWEST_EAGER_PASSES and (epoch - 1) * (self._ops or 0) >= OPS_PER_COMPILATION


class _OpCounter(Inspector):
    def __init__(self) -> None:
        self.ops = 0

    def forward(self, primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        self.ops += 1
        return super().forward(primitive, values, settings)

    def call_jitted(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with switched("inspector", None):
            return function(*args, **kwargs)
