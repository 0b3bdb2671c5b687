"""Adagrad and its descendants, which divide each gradient by the size of its past ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Unpack

import numpy as np

from .optimizer import Optimizer
from .parts import Hints, checked_settings, count, decayed, if_momentum, in_dtype_of, subtract


class Adagrad(Optimizer):
    """Adagrad: `w -= lr * g / (sqrt(s) + eps)`, where `s` is the sum of all squared gradients so far.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        lr_decay: After `n` steps, the rate is divided by `1 + n * lr_decay`.
        weight_decay: This multiple of the weight is added to its gradient.
        initial_accumulator_value: Where `s` starts.
        eps: It is added to the denominator, to avoid a division by 0.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    buffers = ("sum",)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {"lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        settings["initial_accumulator_value"] = initial_accumulator_value
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = decayed(g, w, settings["weight_decay"])
        step = count(state["step"])
        total = np.where(step == 0, settings["initial_accumulator_value"], state["sum"]) + g * g
        rate = in_dtype_of(w, settings["lr"] / (1 + step * settings["lr_decay"]))
        return subtract(w, rate * g / (np.sqrt(total) + settings["eps"])), {"sum": total, "step": step + 1}


class Adadelta(Optimizer):
    """Adadelta: `w -= lr * d`, where `d = g * sqrt(u + eps) / sqrt(v + eps)`.

    `v` and `u` are running means of the squares of `g` and of the earlier `d`.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        rho: The decay rate of both means.
        eps: It is added under both roots, and so sets the size of the first steps.
        weight_decay: This multiple of the weight is added to its gradient.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    buffers = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {"rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = decayed(g, w, settings["weight_decay"])
        rho, eps = settings["rho"], settings["eps"]
        square = rho * state["square_avg"] + (1 - rho) * (g * g)
        delta = g * np.sqrt((state["acc_delta"] + eps) / (square + eps))
        deltas = rho * state["acc_delta"] + (1 - rho) * (delta * delta)
        changed = {"square_avg": square, "acc_delta": deltas, "step": state["step"] + 1}
        return subtract(w, settings["lr"] * delta), changed


class RMSprop(Optimizer):
    """RMSprop: `w -= lr * g / (sqrt(v) + eps)`, where `v` is a running mean of the squared gradient.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        alpha: The decay rate of that mean.
        eps: It is added to the denominator, to avoid a division by 0.
        weight_decay: This multiple of the weight is added to its gradient.
        momentum: The decay rate of a velocity that sums the scaled gradients.
        centered: Use the gradient's running variance for `v`.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    buffers = ("square_avg",)
    optional_buffers: ClassVar = {"centered": "grad_avg", "momentum": "momentum_buffer"}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {"alpha": alpha, "eps": eps, "weight_decay": weight_decay, "momentum": momentum}
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings, centered=centered))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = decayed(g, w, settings["weight_decay"])
        alpha = settings["alpha"]
        square = alpha * state["square_avg"] + (1 - alpha) * (g * g)
        changed = {"square_avg": square, "step": state["step"] + 1}
        if settings["centered"]:
            mean = changed["grad_avg"] = alpha * state["grad_avg"] + (1 - alpha) * g
            square = np.maximum(square - mean * mean, 0)  # For a steady gradient, it can round below 0.
        direction = g / (np.sqrt(square) + settings["eps"])
        if "momentum_buffer" in state:
            direction = settings["momentum"] * state["momentum_buffer"] + direction
            changed["momentum_buffer"] = if_momentum(
                settings["momentum"], direction, state["momentum_buffer"]
            )
        return subtract(w, settings["lr"] * direction), changed
