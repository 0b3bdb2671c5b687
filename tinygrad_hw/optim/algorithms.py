"""The optimisers, with PyTorch's arguments, defaults and update rules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypedDict, Unpack

import numpy as np

from ..core.tensor import Tensor
from .optimizer import Optimizer


class Hints(TypedDict, total=False):
    """Keywords that pick an implementation in PyTorch. They are accepted, and have no effect."""

    foreach: bool | None
    fused: bool | None


def _settings(maximize: bool, hints: Hints, **settings: Any) -> dict[str, Any]:
    """The settings that an optimiser holds."""
    if unknown := hints.keys() - Hints.__annotations__:
        raise TypeError(f"this optimiser has no setting {min(unknown)!r}; it has {', '.join(settings)}")
    return {**settings, "maximize": maximize}


def _decayed(g: Any, w: Any, decay: Any) -> Any:
    """Eager code skips a decay of 0. A trace keeps it, since the setting may change."""
    return g + decay * w if isinstance(decay, Tensor) or decay else g


def _count(step: Any) -> Any:
    """In eager code a Python number, whose arithmetic is many times faster than NumPy's."""
    return step.item() if type(step) is np.ndarray else step


def _in_dtype_of(w: Any, number: Any) -> Any:
    """A number that will not promote `w`."""
    return number if type(number) is float else number.astype(w.dtype)


def _subtract(w: Any, step: Any) -> Any:
    """`w - step`. An array `step` is overwritten, which keeps one array less in the cache."""
    return np.subtract(w, step, out=step) if type(step) is np.ndarray else w - step


class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum.

    Each step computes `v = momentum * v + (1 - dampening) * g`, and then `w -= lr * v`.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        momentum: The decay rate of the velocity `v`.
        dampening: The fraction of each gradient after the first that the velocity leaves out.
        weight_decay: This multiple of the weight is added to its gradient.
        nesterov: Step along `g + momentum * v` instead.
        maximize: Go up the gradient, not down.
        **hints: PyTorch's `foreach` and `fused`, which have no effect.

    Examples:
        >>> w = tg.ones(2, requires_grad=True)
        >>> opt = optim.SGD([w], lr=0.25)
        >>> (w * w).sum().backward()
        >>> opt.step()
        >>> w.tolist()
        [0.5, 0.5]
    """

    optional_buffers: ClassVar = {"momentum": "momentum_buffer"}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening")
        settings = {"momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        super().__init__(params, **_settings(maximize, hints, lr=lr, **settings, nesterov=nesterov))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = _decayed(g, w, settings["weight_decay"])
        if not state:  # The momentum has never been other than 0.
            return _subtract(w, settings["lr"] * g), {}
        momentum = settings["momentum"]
        # The first step is not damped.
        undamped = 1 - settings["dampening"] * (state["step"] > 0) * (momentum > 0)
        velocity = momentum * state["momentum_buffer"] + undamped.astype(w.dtype) * g
        direction = g + momentum * velocity if settings["nesterov"] else velocity
        return _subtract(w, settings["lr"] * direction), {
            "momentum_buffer": velocity,
            "step": state["step"] + 1,
        }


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
        super().__init__(params, **_settings(maximize, hints, lr=lr, **settings))

    def decay(self, w: Any, g: Any, settings: Mapping[str, Any]) -> tuple[Any, Any]:
        """The weight and the gradient after weight decay, which changes one of the two."""
        if settings["decoupled_weight_decay"]:
            return w * (1 - settings["lr"] * settings["weight_decay"]), g
        return w, _decayed(g, w, settings["weight_decay"])

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        w, g = self.decay(w, g, settings)
        beta1, beta2 = settings["betas"]
        step = _count(state["step"]) + 1
        mean = beta1 * state["exp_avg"] + (1 - beta1) * g
        square = beta2 * state["exp_avg_sq"] + (1 - beta2) * (g * g)
        # Both bias corrections go into two numbers, which leaves one root and one division for each weight.
        root = (1 - beta2**step) ** 0.5
        rate = _in_dtype_of(w, settings["lr"] * root / (1 - beta1**step))
        eps = _in_dtype_of(w, settings["eps"] * root)
        changed = {"exp_avg": mean, "exp_avg_sq": square, "step": step}
        if settings["amsgrad"]:
            square = changed["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], square)
        return _subtract(w, rate * mean / (np.sqrt(square) + eps)), changed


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
        super().__init__(params, **_settings(maximize, hints, lr=lr, **settings, centered=centered))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = _decayed(g, w, settings["weight_decay"])
        alpha = settings["alpha"]
        square = alpha * state["square_avg"] + (1 - alpha) * (g * g)
        changed = {"square_avg": square, "step": state["step"] + 1}
        if settings["centered"]:
            mean = changed["grad_avg"] = alpha * state["grad_avg"] + (1 - alpha) * g
            square = np.maximum(square - mean * mean, 0)  # For a steady gradient, it can round below 0.
        direction = g / (np.sqrt(square) + settings["eps"])
        if "momentum_buffer" in state:
            direction = settings["momentum"] * state["momentum_buffer"] + direction
            changed["momentum_buffer"] = direction
        return _subtract(w, settings["lr"] * direction), changed
