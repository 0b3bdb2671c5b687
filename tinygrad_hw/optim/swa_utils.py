"""Averages of a model's weights over training, which often predict better than the last weights."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from ..core.dtypes import is_inexact
from ..core.graph import no_grad
from ..core.methods import check_device
from ..core.tensor import Tensor
from ..nn import BatchNorm1d, BatchNorm2d, BatchNorm3d, Module
from ..nn.settings import check_choice
from ..ops import where, zeros
from .lr_scheduler import LRScheduler, Settings, setting_of
from .optimizer import Optimizer

# Each gets the average so far, the present value, and the number of values in that average.
Average: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]
InPlaceAverage: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor], Tensor], None]


def get_swa_avg_fn() -> Average:
    """The plain mean, as an `avg_fn`."""
    return _mean


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """The exponential moving average, as an `avg_fn`: `decay * average + (1 - decay) * value`."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must be between 0 and 1, not {decay}")
    return partial(_moving_average, decay)


def get_swa_multi_avg_fn() -> InPlaceAverage:
    """The plain mean, as a `multi_avg_fn`."""
    return partial(_average_each, _mean)


def get_ema_multi_avg_fn(decay: float = 0.999) -> InPlaceAverage:
    """The exponential moving average, as a `multi_avg_fn`."""
    return partial(_average_each, get_ema_avg_fn(decay))


def _mean(average: Tensor, value: Tensor, count: Tensor) -> Tensor:
    return average + (value - average) / (count + 1).astype(average.dtype)


def _moving_average(decay: float, average: Tensor, value: Tensor, count: Tensor) -> Tensor:
    return average + (1 - decay) * (value - average)


def _average_each(rule: Average, averages: Sequence[Tensor], values: Sequence[Tensor], count: Tensor) -> None:
    for average, value in zip(averages, values, strict=True):
        average.copy_(rule(average, value, count))


class AveragedModel(Module):
    """A copy of a model, as `.module`, that holds an average of its weights. By default that is their mean.

    Args:
        model: The model to copy.
        device: Only the CPU.
        avg_fn: Gives one tensor's new average, as `get_ema_avg_fn(0.999)` does.
        multi_avg_fn: Or this updates a list of averages in place, as `get_ema_multi_avg_fn(0.999)` does.
        use_buffers: Average the floating buffers too. Otherwise each update copies them.

    Examples:
        >>> model = nn.Linear(1, 1)
        >>> average = optim.swa_utils.AveragedModel(model)
        >>> for bias in (1, 2, 6):
        ...     _ = nn.init.constant_(model.bias, bias)
        ...     average.update_parameters(model)
        >>> average.module.bias.item()
        3.0
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: object = None,
        avg_fn: Average | None = None,
        multi_avg_fn: InPlaceAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn and multi_avg_fn:
            raise ValueError("give avg_fn or multi_avg_fn, not both")
        check_device(device)
        self.module = copy.deepcopy(model)
        self.register_buffer("n_averaged", zeros((), dtype=np.int64))
        self.multi_avg_fn = multi_avg_fn or partial(_average_each, avg_fn or _mean)
        self.use_buffers = use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the averaged model."""
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Add the present weights of `model` to the average. This compiles as part of a step."""
        pairs: list[tuple[Tensor, Tensor]] = list(
            zip(self.module.parameters(), model.parameters(), strict=True)
        )
        for own, buffer in zip(self.module.buffers(), model.buffers(), strict=True):
            if self.use_buffers and is_inexact(own.dtype):
                pairs.append((own, buffer))
            else:
                own.copy_(buffer)
        self.multi_avg_fn([own for own, _ in pairs], [value for _, value in pairs], self.n_averaged)
        is_first = self.n_averaged == 0
        for own, value in pairs:
            own.copy_(where(is_first, value, own))
        self.n_averaged.add_(1)


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: object = None) -> None:
    """Measure the statistics of a model's batch norms again, as averaged weights call for.

    Args:
        loader: Batches of inputs, or tuples that each begin with one.
        model: The model to change.
        device: Only the CPU.
    """
    check_device(device)
    norms = [x for x in model.modules() if isinstance(x, BatchNorm1d | BatchNorm2d | BatchNorm3d)]
    if not norms:
        return
    momenta, modes = [norm.momentum for norm in norms], [(x, x.training) for x in model.modules()]
    try:
        for norm in norms:
            norm.reset_running_stats()
            norm.momentum = None  # All batches count alike.
        model.train()
        for batch in loader:
            model(batch[0] if isinstance(batch, list | tuple) else batch)
    finally:
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum
        for module, training in modes:
            module.training = training


class SWALR(LRScheduler):
    """Moves the rate from where it is to `swa_lr`, and holds it there while the weights are averaged.

    Args:
        optimizer: The optimiser whose learning rates are set.
        swa_lr: The final rate, or one for each group.
        anneal_epochs: The number of steps that the move takes.
        anneal_strategy: Whether it follows half a cosine or a line.
        last_epoch: The index of the last step taken, to resume from; -1 starts afresh.
    """

    _chains = True

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        last_epoch: int = -1,
    ) -> None:
        check_choice("anneal_strategy", anneal_strategy, ("cos", "linear"))
        if anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be at least 0, not {anneal_epochs}")
        self.swa_lr, self.anneal_epochs, self.anneal_strategy = swa_lr, anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def begin(self, count: Any) -> None:
        """Another schedule may act first, so only a move of no steps changes the rate now."""
        if not self.anneal_epochs:
            self.apply(count)

    def _left(self, count: Any) -> Any:
        """The fraction of the move that remains."""
        progress = np.clip(count / max(self.anneal_epochs, 1), 0, 1)
        return (1 + np.cos(math.pi * progress)) / 2 if self.anneal_strategy == "cos" else 1 - progress

    def rate(self, count: Any, group: Settings) -> Any:
        target = setting_of(self.optimizer, self.swa_lr, group)
        if not self.anneal_epochs:
            return target
        kept = self._left(count) / np.maximum(self._left(count - 1), 1e-300)
        return target + (group["lr"] - target) * kept
