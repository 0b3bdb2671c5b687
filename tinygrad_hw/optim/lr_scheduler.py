"""Learning-rate schedules, by PyTorch's names. They count on a tensor, so `step()` compiles too."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..live import Live
from .optimizer import Group, Optimizer


class LRScheduler:
    """Subclasses write `rate` in NumPy, with no `if` on the count, which is a tensor when traced."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self._count = Live(0)
        for group in optimizer.param_groups:
            group.setdefault("initial_lr", group["lr"])
        self.apply(0.0)

    def rate(self, count: Any, group: Group) -> Any:
        """A group's rate once `step` has been called `count` times."""
        raise NotImplementedError

    def apply(self, count: Any) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate(count, group)

    def step(self) -> None:
        self._count.set(self._count.get() + 1)
        self.apply(self._count.get())

    @property
    def last_epoch(self) -> int:
        return int(self._count.get())

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch, "_last_lr": self.get_last_lr()}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        self._count.set(saved["last_epoch"])
        self.apply(self._count.get())  # For whatever else the schedule sets, such as the momentum.
        for group, rate in zip(self.optimizer.param_groups, saved["_last_lr"], strict=True):
            group["lr"] = rate


def _at_least_one(**counts: int) -> None:
    for name, count in counts.items():
        if count < 1:
            raise ValueError(f"{name} must be at least 1, not {count}")


def _cosine(start: Any, end: Any, progress: Any) -> Any:
    return end + (start - end) * (1 + np.cos(math.pi * progress)) / 2


class StepLR(LRScheduler):
    """Multiplies the current rate by `gamma` every `step_size` steps."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        _at_least_one(step_size=step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer)

    def rate(self, count: Any, group: Group) -> Any:
        return group["lr"] * np.where((count > 0) & (count % self.step_size == 0), self.gamma, 1.0)


class ExponentialLR(StepLR):
    """Multiplies the current rate by `gamma` every step."""

    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer, 1, gamma)


class MultiStepLR(LRScheduler):
    """Multiplies the current rate by `gamma` at each milestone."""

    def __init__(self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1) -> None:
        self.milestones, self.gamma = tuple(milestones), gamma
        super().__init__(optimizer)

    def rate(self, count: Any, group: Group) -> Any:
        return group["lr"] * math.prod([np.where(count == n, self.gamma, 1.0) for n in self.milestones])


class LinearLR(LRScheduler):
    """A warm-up: scales the current rate by a factor that runs from `start_factor` to `end_factor`."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5
    ) -> None:
        _at_least_one(total_iters=total_iters)
        if start_factor <= 0:
            raise ValueError(f"start_factor must be above 0, not {start_factor}")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer)

    def rate(self, count: Any, group: Group) -> Any:
        slope = (self.end_factor - self.start_factor) / self.total_iters
        before = self.start_factor + slope * np.clip(count - 1, 0, self.total_iters - 1)
        change = np.where(count <= self.total_iters, 1 + slope / before, 1.0)
        return group["lr"] * np.maximum(np.where(count == 0, self.start_factor, change), 0)


class CosineAnnealingLR(LRScheduler):
    """Half a cosine from the first rate down to `eta_min`, over `T_max` steps."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        _at_least_one(T_max=T_max)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer)

    def rate(self, count: Any, group: Group) -> Any:
        return _cosine(group["initial_lr"], self.eta_min, count / self.T_max)


class LambdaLR(LRScheduler):
    """The first rate times `lr_lambda(count)`."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Callable[[Any], Any]) -> None:
        self.lr_lambda = lr_lambda
        super().__init__(optimizer)

    def rate(self, count: Any, group: Group) -> Any:
        return group["initial_lr"] * self.lr_lambda(int(count) if type(count) is float else count)


class OneCycleLR(LRScheduler):
    """Up to `max_lr` and down again along cosines, while the momentum goes the other way. Then it stays."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float,
        total_steps: int | None = None,
        epochs: int = 0,
        steps_per_epoch: int = 0,
        pct_start: float = 0.3,
        cycle_momentum: bool = True,
        base_momentum: float = 0.85,
        max_momentum: float = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
    ) -> None:
        self.total_steps = total_steps or epochs * steps_per_epoch
        _at_least_one(total_steps=self.total_steps)
        self.peak = pct_start * self.total_steps - 1
        self.rates = (max_lr / div_factor, max_lr, max_lr / div_factor / final_div_factor)
        self.momenta = (max_momentum, base_momentum, max_momentum) if cycle_momentum else None
        super().__init__(optimizer)

    def _cycle(self, count: Any, first: float, middle: float, last: float) -> Any:
        up, down = max(self.peak, 1e-9), max(self.total_steps - 1 - self.peak, 1e-9)
        falling = _cosine(middle, last, np.minimum((count - self.peak) / down, 1.0))
        return np.where(count < self.peak, _cosine(first, middle, count / up), falling)

    def rate(self, count: Any, group: Group) -> Any:
        return self._cycle(count, *self.rates)

    def apply(self, count: Any) -> None:
        super().apply(count)
        if self.momenta is not None:
            momentum = self._cycle(count, *self.momenta)
            for group in self.optimizer.param_groups:
                if "betas" in group:
                    group["betas"] = (momentum, group["betas"][1])
                else:
                    group["momentum"] = momentum
