"""All that training changes: taking a snapshot of it, and going back to one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn, optim
from tinygrad_hw.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from .generators import loader_states, restore_loader_states
from .history import DivergenceError, History
from .team import Team

Schedule: TypeAlias = LRScheduler | ReduceLROnPlateau


@dataclass
class RunState:
    model: nn.Module
    optimizer: optim.Optimizer
    scheduler: Schedule | None
    history: History
    team: Team
    loader: Any = None  # The iterable of batches, if the data is one.
    best: Mapping[str, Tensor] | None = None  # The weights with the lowest validation loss, if they are kept.
    best_loss: float = math.inf

    def offer_as_best(self, validation_loss: float) -> None:
        if validation_loss < self.best_loss:
            self.best, self.best_loss = self.model.state_dict(), validation_loss

    def snapshot(self) -> dict[str, Any]:
        """What a checkpoint holds. Only the random streams differ between ranks."""
        streams = [tg.get_rng_state(), *(generator.get_state() for generator in self._generators())]
        first, *others = self.team.gather([stream.numpy() for stream in streams])
        return {
            **self._trained(),
            "history": asdict(self.history),
            "best": self.best,
            "random": first,
            "random_of_other_ranks": others,
            "loader": None if self.loader is None else loader_states(self.loader),
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Go on from a snapshot. Without "random", the generators are left as they are."""
        self._load_trained(saved)
        vars(self.history).update(saved["history"])
        self.best = saved["best"]
        if self.best is not None:
            self.best_loss = min(loss for loss in self.history.validation_loss if not math.isnan(loss))
        if saved.get("loader") is not None:
            restore_loader_states(self.loader, saved["loader"])
        if "random" in saved:
            self._load_streams(saved["random"])
            self.team.synchronize()  # A rank that the saved run lacked gets a stream too.
            if 0 < self.team.rank <= len(others := saved.get("random_of_other_ranks", ())):
                self._load_streams(others[self.team.rank - 1])

    @contextmanager
    def undone_on_divergence(self) -> Iterator[None]:
        saved, history = self._trained(), asdict(self.history)
        try:
            yield
        except DivergenceError:
            self._load_trained(saved)
            vars(self.history).update(history)
            raise

    def _trained(self) -> dict[str, Any]:
        return {
            "network": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": None if self.scheduler is None else self.scheduler.state_dict(),
            "others": [tensor.detach() for tensor in self._others()],
        }

    def _load_trained(self, saved: Mapping[str, Any]) -> None:
        self.model.load_state_dict(saved["network"])
        self.optimizer.load_state_dict(saved["optimizer"])
        if self.scheduler is not None:
            self.scheduler.load_state_dict(saved["scheduler"])
        for tensor, value in zip(self._others(), saved.get("others", ()), strict="others" in saved):
            tensor.data = value

    def _load_streams(self, streams: Sequence[Tensor]) -> None:
        tg.set_rng_state(streams[0])
        for generator, stream in zip(self._generators(), streams[1:], strict=True):
            generator.set_state(stream)

    def _others(self) -> list[Tensor]:
        """What the model's `state_dict` lacks: buffers that are not persistent, and a loss's own weights."""
        listed, owned = self.model.state_dict(), set(self.model.parameters())
        buffers = [buffer for name, buffer in self.model.named_buffers() if name not in listed]
        trained = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        return buffers + [weight for weight in trained if weight not in owned]

    def _generators(self) -> list[tg.Generator]:
        held = (value for module in self.model.modules() for value in vars(module).values())
        return [value for value in held if isinstance(value, tg.Generator)]
