"""Muon, which steps each matrix along its orthogonalised momentum."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ..core.dtypes import is_complex
from ..nn.settings import check_choice
from .optimizer import Optimizer

# What multiplies the learning rate, from a matrix's rows and columns.
_RATE_FACTORS: dict[str, Callable[[int, int], float]] = {
    "original": lambda rows, columns: math.sqrt(max(1, rows / columns)),
    "match_rms_adamw": lambda rows, columns: 0.2 * math.sqrt(max(rows, columns)),
}


def _orthogonalised(matrix: Any, coefficients: Sequence[float], steps: int, eps: Any) -> Any:
    """The matrix with its singular values brought near 1, by the Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:  # The other Gram matrix is smaller.
        return _orthogonalised(matrix.T, coefficients, steps, eps).T
    a, b, c = coefficients
    matrix = matrix / np.maximum(np.sqrt(np.sum(matrix * matrix)), eps)
    for _ in range(steps):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * (gram @ gram)) @ matrix
    return matrix


class Muon(Optimizer):
    """Muon: momentum, made nearly orthogonal. It is for the matrices of hidden layers.

    Train biases and embeddings with `AdamW` beside it. It computes in the weights' dtype, where PyTorch
    uses bfloat16, so the two agree to about 1%.

    Args:
        params: The matrices to train, or dicts that each hold "params" and that group's own settings.
        lr: The learning rate.
        weight_decay: The rate at which the weights shrink.
        momentum: The decay rate of the gradient's running mean.
        nesterov: Look one step ahead.
        ns_coefficients: Those of the odd polynomial of degree 5 that is applied to the singular values.
        eps: The least norm by which the momentum is divided.
        ns_steps: How often that polynomial is applied.
        adjust_lr_fn: How the rate follows a matrix's shape. With "match_rms_adamw", AdamW's rate suits.
    """

    buffers = ("momentum_buffer",)
    _is_elementwise = False

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: Literal["original", "match_rms_adamw"] | None = None,
    ) -> None:
        check_choice("adjust_lr_fn", adjust_lr_fn or "original", _RATE_FACTORS)
        super().__init__(
            params,
            lr=lr,
            weight_decay=weight_decay,
            momentum=momentum,
            nesterov=nesterov,
            ns_coefficients=ns_coefficients,
            eps=eps,
            ns_steps=ns_steps,
            adjust_lr_fn=adjust_lr_fn,
        )

    def _check_trainable(self, parameter: Any) -> None:
        super()._check_trainable(parameter)
        if parameter.ndim != 2 or is_complex(parameter.dtype):
            raise ValueError(
                f"Muon trains real matrices, not a {parameter.dtype} parameter of shape {parameter.shape}; "
                "give that to AdamW"
            )

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        momentum, lr = settings["momentum"], settings["lr"]
        mean = momentum * state["momentum_buffer"] + (1 - momentum) * g
        ahead = momentum * mean + (1 - momentum) * g if settings["nesterov"] else mean
        direction = _orthogonalised(ahead, settings["ns_coefficients"], settings["ns_steps"], settings["eps"])
        rate = lr * _RATE_FACTORS[settings["adjust_lr_fn"] or "original"](*w.shape)
        new = w * (1 - lr * settings["weight_decay"]) - rate * direction
        return new, {"momentum_buffer": mean, "step": state["step"] + 1}
