"""Adam and its variants, which keep running means of the gradient and of its size."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Unpack

import numpy as np

from .optimizer import Optimizer
from .parts import Hints, checked_settings, count, decayed, in_dtype_of, subtract


def _decay(w: Any, g: Any, settings: Mapping[str, Any]) -> tuple[Any, Any]:
    """The weight and the gradient after weight decay, which changes one of the two."""
    if settings["decoupled_weight_decay"]:
        return w * (1 - settings["lr"] * settings["weight_decay"]), g
    return w, decayed(g, w, settings["weight_decay"])


def _moments(g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    """The count of steps, and the running means of the gradient and of its square, after this step."""
    beta1, beta2 = settings["betas"]
    mean = beta1 * state["exp_avg"] + (1 - beta1) * g
    square = beta2 * state["exp_avg_sq"] + (1 - beta2) * (g * g)
    return count(state["step"]) + 1, mean, square


class Adam(Optimizer):
    """Adam: `w -= lr * m / (sqrt(v) + eps)`.

    `m` and `v` are running means of the gradient and of its square, corrected for their start at 0.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        betas: The decay rates of the running means of the gradient and of its square.
        eps: It is added to the denominator, to avoid a division by 0.
        weight_decay: This multiple of the weight is added to its gradient.
        amsgrad: Divide by the largest running mean of squares so far.
        maximize: Go up the gradient, not down.
        decoupled_weight_decay: Shrink the weights directly instead, as `AdamW` does.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.

    Examples:
        >>> model = nn.Linear(3, 1)
        >>> opt = optim.Adam(model.parameters(), lr=0.1)
        >>> x = tg.randn(16, 3)
        >>> for _ in range(100):
        ...     opt.zero_grad()
        ...     loss = F.mse_loss(model(x), x[:, :1])
        ...     loss.backward()
        ...     opt.step()
        >>> loss.item() < 0.01
        True
    """

    buffers = ("exp_avg", "exp_avg_sq")
    optional_buffers: ClassVar = {"amsgrad": "max_exp_avg_sq"}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        settings["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        w, g = _decay(w, g, settings)
        beta1, beta2 = settings["betas"]
        step, mean, square = _moments(g, state, settings)
        # Both bias corrections go into two numbers, which leaves one root and one division for each weight.
        root = (1 - beta2**step) ** 0.5
        rate = in_dtype_of(w, settings["lr"] * root / (1 - beta1**step))
        eps = in_dtype_of(w, settings["eps"] * root)
        changed = {"exp_avg": mean, "exp_avg_sq": square, "step": step}
        if settings["amsgrad"]:
            square = changed["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], square)
        return subtract(w, rate * mean / (np.sqrt(square) + eps)), changed


class AdamW(Adam):
    """`Adam` with decoupled weight decay: each step begins with `w *= 1 - lr * weight_decay`.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        betas: The decay rates of the running means of the gradient and of its square.
        eps: It is added to the denominator, to avoid a division by 0.
        weight_decay: The rate at which the weights shrink.
        amsgrad: Divide by the largest running mean of squares so far.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = (lr, betas, eps, weight_decay, amsgrad)
        super().__init__(params, *settings, maximize=maximize, decoupled_weight_decay=True, **hints)

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """As in PyTorch, it stays an AdamW when it loads the state of an `Adam`."""
        super().load_state_dict(saved)
        self.decoupled_weight_decay = True


class NAdam(Optimizer):
    """`Adam` with Nesterov's momentum, which looks one step ahead.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        betas: The decay rates of the running means of the gradient and of its square.
        eps: It is added to the denominator, to avoid a division by 0.
        weight_decay: This multiple of the weight is added to its gradient.
        momentum_decay: How fast the momentum grows from half of `betas[0]` to the whole of it.
        decoupled_weight_decay: Shrink the weights directly instead, as `AdamW` does.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    buffers = ("exp_avg", "exp_avg_sq", "mu_product")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum_decay": momentum_decay,
        }
        settings["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        w, g = _decay(w, g, settings)
        beta1, beta2 = settings["betas"]
        step, mean, square = _moments(g, state, settings)
        momentum = beta1 * (1 - 0.5 * 0.96 ** (step * settings["momentum_decay"]))
        next_momentum = beta1 * (1 - 0.5 * 0.96 ** ((step + 1) * settings["momentum_decay"]))
        # State starts at 0, and a product at 1.
        product = (count(state["mu_product"]) + (step == 1)) * momentum
        gradient_rate = in_dtype_of(w, settings["lr"] * (1 - momentum) / (1 - product))
        mean_rate = in_dtype_of(w, settings["lr"] * next_momentum / (1 - product * next_momentum))
        size = np.sqrt(square * in_dtype_of(w, 1 / (1 - beta2**step))) + settings["eps"]
        changed = {"exp_avg": mean, "exp_avg_sq": square, "mu_product": product, "step": step}
        return subtract(w, (gradient_rate * g + mean_rate * mean) / size), changed


class RAdam(Optimizer):
    """Rectified `Adam`, which needs no warm-up. It uses plain momentum until the mean square is reliable.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        betas: The decay rates of the running means of the gradient and of its square.
        eps: It is added to the denominator, to avoid a division by 0.
        weight_decay: This multiple of the weight is added to its gradient.
        decoupled_weight_decay: Shrink the weights directly instead, as `AdamW` does.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay}
        settings["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        w, g = _decay(w, g, settings)
        beta1, beta2 = settings["betas"]
        step, mean, square = _moments(g, state, settings)
        correction = 1 - beta2**step
        # The number of terms that the mean square amounts to, in the long run and now.
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * step * beta2**step / correction
        is_reliable = length > 5
        limit, length = np.maximum(limit, 5), np.maximum(length, 5)  # So that the unused choice is finite.
        rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        adaptive = in_dtype_of(w, np.sqrt(rectifier * correction)) / (np.sqrt(square) + settings["eps"])
        rate = in_dtype_of(w, settings["lr"] / (1 - beta1**step))
        changed = {"exp_avg": mean, "exp_avg_sq": square, "step": step}
        return subtract(w, rate * mean * np.where(is_reliable, adaptive, 1)), changed


class Adamax(Optimizer):
    """`Adam` that divides by a decaying maximum of the gradient's size.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        betas: The decay rates of the gradient's running mean and of that maximum.
        eps: It is added to the denominator, to avoid a division by 0.
        weight_decay: This multiple of the weight is added to its gradient.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.
    """

    buffers = ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = decayed(g, w, settings["weight_decay"])
        beta1, beta2 = settings["betas"]
        step = count(state["step"]) + 1
        mean = beta1 * state["exp_avg"] + (1 - beta1) * g
        size = np.maximum(beta2 * state["exp_inf"], abs(g) + settings["eps"])
        rate = in_dtype_of(w, settings["lr"] / (1 - beta1**step))
        return subtract(w, rate * mean / size), {"exp_avg": mean, "exp_inf": size, "step": step}
