"""Learning-rate schedules, by PyTorch's names. They count on a tensor, so `step()` compiles too."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from ..core.live import Live, as_number
from ..core.tensor import Tensor
from ..nn.settings import check_choice
from .optimizer import Optimizer

Settings: TypeAlias = Mapping[str, Any]  # Those of one parameter group.

_CYCLE_START = "cycle_start_lr"  # As in PyTorch, schedules made after a `OneCycleLR` start where it does.


class LRScheduler:
    """The base class of schedules. Call `step` after the optimiser's, once for each batch or each epoch.

    A subclass writes `rate`, best in NumPy, since an `if` on the count compiles for each outcome. Or, as in
    PyTorch, it writes `get_lr`, which gives all the groups' rates from `last_epoch` and `base_lrs`.

    Args:
        optimizer: The optimiser whose learning rates are set.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    _chains = False  # Whether `rate` scales the current rate, so that several schedules can act together.
    _uses_get_lr = False

    def __init_subclass__(cls, **options: Any) -> None:
        """Of `rate` and `get_lr`, the one that was written last decides, also below a built-in schedule."""
        super().__init_subclass__(**options)
        latest = next(vars(base) for base in cls.__mro__ if vars(base).keys() & {"rate", "get_lr"})
        cls._uses_get_lr = "rate" not in latest

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = optimizer
        self._count = Live(last_epoch + 1)
        self._first = _CYCLE_START if _CYCLE_START in optimizer.param_groups[0] else "initial_lr"
        for group in optimizer.param_groups:
            if self._chains and last_epoch >= 0 and "initial_lr" not in group:
                raise ValueError(
                    f"{type(self).__name__} resumes from the optimiser's current rate, but no schedule has "
                    "set that; load the optimiser's state first, or leave last_epoch out"
                )
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.begin(self._count.get())

    def begin(self, count: Any) -> None:
        """Set the groups up for a new schedule, or one that resumes at `count`."""
        self.apply(count)

    def first_rate(self, group: Settings) -> Any:
        """The rate that a group had before any schedule."""
        return group[self._first]

    def rate(self, count: Any, group: Settings) -> Any:
        """A group's rate once `step` has been called `count` times."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        """Each group's `rate` for the present step. A subclass that writes its own may build on this."""
        return [self.rate(self._count.get(), group) for group in self.optimizer.param_groups]

    def changes(self, count: Any, group: Settings) -> dict[str, Any]:
        """All that the schedule sets in a group."""
        return {"lr": self.rate(count, group), **self._other_changes(count, group)}

    def _other_changes(self, count: Any, group: Settings) -> dict[str, Any]:
        """What it sets besides the rate."""
        return {}

    def apply(self, count: Any) -> None:
        """Write the schedule's settings for step `count` to every parameter group."""
        if self._uses_get_lr:
            self._count.set(count)
            for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
                group.update({**self._other_changes(count, group), "lr": rate})
            return
        for group in self.optimizer.param_groups:
            group.update(self.changes(count, group))

    def step(self) -> None:
        """Advance the schedule by one step, and set the optimiser's rates."""
        self._count.set(self._count.get() + 1)
        self.apply(self._count.get())

    @property
    def last_epoch(self) -> int:
        """The number of steps taken."""
        count = self._count.get()
        return cast(int, as_number(count.astype(np.int64))) if isinstance(count, Tensor) else int(count)

    @last_epoch.setter
    def last_epoch(self, count: int) -> None:
        self._count = Live(count)

    def get_last_lr(self) -> list[float]:
        """The current learning rate of each parameter group."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the schedule's progress. It holds none of the constructor's arguments."""
        return {"last_epoch": self.last_epoch, "_last_lr": self.get_last_lr()}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Resume from a snapshot that `state_dict` gave."""
        self._count.set(saved["last_epoch"])
        self.apply(self._count.get())  # For whatever else the schedule sets, such as the momentum.
        for group, rate in zip(self.optimizer.param_groups, saved["_last_lr"], strict=True):
            group["lr"] = rate


_LRScheduler = LRScheduler  # The name under which most published schedules import it.


class _Gradual(LRScheduler):
    """Scales the current rate a little on every step."""

    _chains = True

    def begin(self, count: Any) -> None:
        if count == 0:  # As in PyTorch, it resumes at the optimiser's rate.
            self.apply(count)


def setting_of(optimizer: Optimizer, setting: Any, group: Settings) -> Any:
    """A group's part of a setting that is one value for all groups, or a list with one for each."""
    if not isinstance(setting, list | tuple):
        return setting
    groups = optimizer.param_groups
    if len(setting) != len(groups):
        raise ValueError(f"the schedule got {len(setting)} values for {len(groups)} parameter groups")
    return next(x for x, each in zip(setting, groups, strict=True) if each["params"] is group["params"])


def _check_fraction(**fractions: float) -> None:
    for name, fraction in fractions.items():
        if not 0 <= fraction <= 1:
            raise ValueError(f"{name} must be between 0 and 1, not {fraction}")


def _at_least_one(**counts: int) -> None:
    for name, count in counts.items():
        if count < 1:
            raise ValueError(f"{name} must be at least 1, not {count}")


def _cosine(start: Any, end: Any, progress: Any) -> Any:
    return end + (start - end) * (1 + np.cos(math.pi * progress)) / 2


def _line(start: Any, end: Any, progress: Any) -> Any:
    return start + (end - start) * progress


class StepLR(LRScheduler):
    """Multiplies the current rate by `gamma` every `step_size` steps.

    Args:
        optimizer: The optimiser whose learning rates are set.
        step_size: The number of steps between changes.
        gamma: The factor.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.

    Examples:
        >>> opt = optim.SGD(nn.Linear(2, 1).parameters(), lr=1.0)
        >>> schedule = optim.lr_scheduler.StepLR(opt, step_size=2, gamma=0.5)
        >>> for _ in range(4):
        ...     schedule.step()
        ...     print(opt.lr)
        1.0
        0.5
        0.5
        0.25
    """

    _chains = True

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        _at_least_one(step_size=step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        return group["lr"] * np.where((count > 0) & (count % self.step_size == 0), self.gamma, 1.0)


class ExponentialLR(_Gradual):
    """Multiplies the current rate by `gamma` every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        return group["lr"] * np.where(count > 0, self.gamma, 1.0)


class MultiStepLR(LRScheduler):
    """Multiplies the current rate by `gamma` at each milestone."""

    _chains = True

    def __init__(
        self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = tuple(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        return group["lr"] * math.prod([np.where(count == n, self.gamma, 1.0) for n in self.milestones])


class ConstantLR(LRScheduler):
    """Scales the current rate by `factor` for the first `total_iters` steps."""

    _chains = True

    def __init__(
        self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1
    ) -> None:
        _at_least_one(total_iters=total_iters)
        _check_fraction(factor=factor)
        if factor <= 0:
            raise ValueError(f"factor must be above 0, not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        undone = np.where(count == self.total_iters, 1 / self.factor, 1.0)
        return group["lr"] * np.where(count == 0, self.factor, undone)


class LinearLR(_Gradual):
    """A warm-up: scales the current rate by a factor that changes linearly, and then stays.

    Args:
        optimizer: The optimiser whose learning rates are set.
        start_factor: The factor at the start.
        end_factor: The factor at the end.
        total_iters: The number of steps from one to the other.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        _at_least_one(total_iters=total_iters)
        _check_fraction(start_factor=start_factor, end_factor=end_factor)
        if start_factor <= 0:
            raise ValueError(f"start_factor must be above 0, not {start_factor}")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        slope = (self.end_factor - self.start_factor) / self.total_iters
        before = self.start_factor + slope * np.clip(count - 1, 0, self.total_iters - 1)
        change = np.where(count <= self.total_iters, 1 + slope / before, 1.0)
        return group["lr"] * np.maximum(np.where(count == 0, self.start_factor, change), 0)


class CosineAnnealingLR(_Gradual):
    """Half a cosine: `eta_min + (initial_lr - eta_min) * (1 + cos(pi * count / T_max)) / 2`.

    Args:
        optimizer: The optimiser whose learning rates are set.
        T_max: The number of steps down to the lowest rate. After that, the rate rises again.
        eta_min: The lowest rate.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        _at_least_one(T_max=T_max)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        """The current rate, scaled as the cosine is. From the bottom, where that is 0, it adds instead."""
        now, before = (_cosine(1, 0, n / self.T_max) for n in (count, count - 1))
        at_bottom = (count - 1 - self.T_max) % (2 * self.T_max) == 0
        scaled = self.eta_min + (group["lr"] - self.eta_min) * now / np.where(at_bottom, 1.0, before)
        risen = group["lr"] + (self.first_rate(group) - self.eta_min) * now
        return np.where(count == 0, group["lr"], np.where(at_bottom, risen, scaled))


class CosineAnnealingWarmRestarts(LRScheduler):
    """Repeated half cosines, each from the initial rate down to `eta_min`.

    Args:
        optimizer: The optimiser whose learning rates are set.
        T_0: The number of steps before the first restart.
        T_mult: How many times as long each cosine is as the one before.
        eta_min: The lowest rate.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        _at_least_one(T_0=T_0, T_mult=T_mult)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        first, growth = self.T_0, self.T_mult
        if growth == 1:
            return _cosine(self.first_rate(group), self.eta_min, count % first / first)
        # The lengths are a geometric series. Half a step keeps rounding from putting a restart late.
        restarts = np.floor(np.log1p((count + 0.5) * (growth - 1) / first) / math.log(growth))
        length = first * float(growth) ** restarts
        last_restart = (length - first) / (growth - 1)
        return _cosine(self.first_rate(group), self.eta_min, (count - last_restart) / length)


class LambdaLR(LRScheduler):
    """The initial rate times `lr_lambda(count)`.

    Args:
        optimizer: The optimiser whose learning rates are set.
        lr_lambda: A function of the number of steps taken, or one for each group. In a compiled step,
            each outcome of an `if` or a `min` in it needs a version; `np.where` and `np.minimum` need none.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[Any], Any] | Sequence[Callable[[Any], Any]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambda = lr_lambda
        super().__init__(optimizer, last_epoch)

    def rate(self, count: Any, group: Settings) -> Any:
        factor = setting_of(self.optimizer, self.lr_lambda, group)
        return self.first_rate(group) * factor(count if isinstance(count, Tensor) else int(count))


class OneCycleLR(LRScheduler):
    """Takes the rate up to `max_lr` and down to a final value, while the momentum goes the other way.

    Args:
        optimizer: The optimiser whose learning rates are set.
        max_lr: The peak rate, or one for each group.
        total_steps: The length of the cycle, by default `epochs * steps_per_epoch`.
        epochs: The number of epochs, if `total_steps` is not given.
        steps_per_epoch: The number of steps in each of them.
        pct_start: The fraction of the cycle in which the rate rises.
        anneal_strategy: The shape of each phase, "cos" or "linear".
        cycle_momentum: Whether to set the momentum, or Adam's first beta, too.
        base_momentum: The momentum at the peak rate.
        max_momentum: The momentum at both ends.
        div_factor: The cycle starts at `max_lr / div_factor`.
        final_div_factor: It ends at the starting rate divided by this.
        three_phase: Fall back to the starting rate as fast as it rose, and only then to the final rate.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int = 0,
        steps_per_epoch: int = 0,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.total_steps = total_steps or epochs * steps_per_epoch
        _at_least_one(total_steps=self.total_steps)
        check_choice("anneal_strategy", anneal_strategy, ("cos", "linear"))
        _check_fraction(pct_start=pct_start)
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError("this optimiser has no momentum or betas to cycle; pass cycle_momentum=False")
        self.max_lr = max_lr
        self.anneal = _cosine if anneal_strategy == "cos" else _line
        peak = pct_start * self.total_steps - 1
        # Where one phase meets the next: the step, the rate as a fraction of `max_lr`, and the momentum.
        corners = [(0, 1 / div_factor, max_momentum), (peak, 1, base_momentum)]
        if three_phase:
            corners.append((2 * peak, 1 / div_factor, max_momentum))
        corners.append((self.total_steps - 1, 1 / div_factor / final_div_factor, max_momentum))
        self.boundaries, self.fractions, momenta = zip(*corners, strict=True)
        self.momenta = momenta if cycle_momentum else None
        super().__init__(optimizer, last_epoch)

    def begin(self, count: Any) -> None:
        for group in self.optimizer.param_groups:
            group[_CYCLE_START] = setting_of(self.optimizer, self.max_lr, group) * self.fractions[0]
        self.apply(count)

    def _cycle(self, count: Any, values: Sequence[float]) -> Any:
        result: Any = values[0]
        for (start, first), (stop, last) in itertools.pairwise(zip(self.boundaries, values, strict=True)):
            progress = np.minimum((count - start) / max(stop - start, 1e-9), 1.0)
            result = np.where(count < start, result, self.anneal(first, last, progress))
        return result

    def rate(self, count: Any, group: Settings) -> Any:
        return setting_of(self.optimizer, self.max_lr, group) * self._cycle(count, self.fractions)

    def _other_changes(self, count: Any, group: Settings) -> dict[str, Any]:
        if self.momenta is None:
            return {}
        momentum = self._cycle(count, [setting_of(self.optimizer, each, group) for each in self.momenta])
        return {"betas": (momentum, group["betas"][1])} if "betas" in group else {"momentum": momentum}


class SequentialLR(LRScheduler):
    """One schedule after another. At each milestone, the next begins from the initial rate.

    Args:
        optimizer: The optimiser whose learning rates are set.
        schedulers: Schedules of that optimiser, in order.
        milestones: The step at which each schedule but the first takes over.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1 or sorted(milestones) != list(milestones):
            raise ValueError(
                f"{len(schedulers)} schedules need {len(schedulers) - 1} rising milestones, not {milestones}"
            )
        if any(not isinstance(x, LRScheduler) or x.optimizer is not optimizer for x in schedulers):
            raise ValueError("every schedule must belong to this optimiser, and be stepped without a metric")
        if any(x._uses_get_lr for x in schedulers):
            raise TypeError("SequentialLR needs schedules that write `rate(count, group)`, and not `get_lr`")
        self.stages = tuple(zip(schedulers, (0, *milestones), (*milestones, math.inf), strict=True))
        super().__init__(optimizer, last_epoch)

    def changes(self, count: Any, group: Settings) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for schedule, start, stop in self.stages:  # All are worked out, since a trace cannot choose one.
            first = (schedule if start else self).first_rate(group)
            seen = {**group, "lr": np.where(count == start, first, group["lr"])}
            chosen = partial(np.where, (start <= count) & (count < stop))
            for key, value in schedule.changes(np.clip(count - start, 0, stop - start), seen).items():
                other: Any = changes.get(key, group[key])
                changes[key] = tuple(map(chosen, value, other)) if key == "betas" else chosen(value, other)
        return changes


class ReduceLROnPlateau:
    """Multiplies the rate by `factor` once a metric has not improved for more than `patience` steps.

    Args:
        optimizer: The optimiser whose learning rates are set.
        mode: "min" if a lower metric is better, or "max".
        factor: The factor, below 1.
        patience: The number of steps without improvement to tolerate.
        threshold: The least change that counts as an improvement.
        threshold_mode: "rel" if that is a fraction of the best metric, or "abs".
        cooldown: The number of steps after a reduction that do not count against the patience.
        min_lr: The lowest rate, or one for each group.
        eps: A reduction no larger than this is skipped.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0.0,
        eps: float = 1e-8,
    ) -> None:
        check_choice("mode", mode, ("min", "max"))
        check_choice("threshold_mode", threshold_mode, ("rel", "abs"))
        if not 0 <= factor < 1:
            raise ValueError(f"factor must be at least 0 and below 1, not {factor}")
        self.optimizer, self.factor, self.patience, self.cooldown = optimizer, factor, patience, cooldown
        self.threshold, self.threshold_mode, self.min_lr, self.eps = threshold, threshold_mode, min_lr, eps
        self._sign = 1 if mode == "min" else -1
        starts = {"best": self._sign * math.inf, "num_bad_epochs": 0, "cooldown_counter": 0, "last_epoch": 0}
        self._record = {name: Live(start) for name, start in starts.items()}

    def step(self, metrics: Any) -> None:
        """Record a metric, such as a validation loss, and lower the rates if it has stalled."""
        metric = metrics.detach().reshape(()).astype(np.float64) if isinstance(metrics, Tensor) else metrics
        best, bad, cooling, count = (live.get() for live in self._record.values())
        margin = self._sign * self.threshold
        target = best * (1 - margin) if self.threshold_mode == "rel" else best - margin
        improved = self._sign * metric < self._sign * target
        bad = np.where(improved | (cooling > 0), 0, bad + 1)
        stalled = bad > self.patience
        for group in self.optimizer.param_groups:
            lower = np.maximum(group["lr"] * self.factor, setting_of(self.optimizer, self.min_lr, group))
            group["lr"] = np.where(stalled & (group["lr"] - lower > self.eps), lower, group["lr"])
        cooling = np.where(stalled, self.cooldown, np.maximum(cooling - 1, 0))
        record = (np.where(improved, metric, best), np.where(stalled, 0, bad), cooling, count + 1)
        for live, value in zip(self._record.values(), record, strict=True):
            live.set(value)

    def get_last_lr(self) -> list[float]:
        """The current learning rate of each parameter group."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the schedule's progress. It holds none of the constructor's arguments."""
        return {name: live.get() for name, live in self._record.items()}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Resume from a snapshot that `state_dict` gave."""
        for name, live in self._record.items():
            live.set(saved[name])
