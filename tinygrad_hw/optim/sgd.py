"""Stochastic gradient descent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Unpack

from .optimizer import Optimizer
from .parts import Hints, checked_settings, decayed, if_momentum, subtract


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
        super().__init__(params, **checked_settings(maximize, hints, lr=lr, **settings, nesterov=nesterov))

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        g = decayed(g, w, settings["weight_decay"])
        if not state:  # The momentum has never been other than 0.
            return subtract(w, settings["lr"] * g), {}
        momentum = settings["momentum"]
        # The first step is not damped.
        undamped = 1 - settings["dampening"] * (state["step"] > 0) * (momentum > 0)
        velocity = momentum * state["momentum_buffer"] + undamped.astype(w.dtype) * g
        direction = g + momentum * velocity if settings["nesterov"] else velocity
        return subtract(w, settings["lr"] * direction), {
            "momentum_buffer": if_momentum(momentum, velocity, state["momentum_buffer"]),
            "step": state["step"] + (momentum > 0),
        }
