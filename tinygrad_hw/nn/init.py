"""Filling parameters with initial values, in place."""

from __future__ import annotations

from typing import TypeVar

from ..graph import no_grad
from ..ops import rand_like, randn_like
from ..tensor import Tensor, TensorLike

T = TypeVar("T", bound=Tensor)


def constant_(tensor: T, val: TensorLike) -> T:
    with no_grad():
        tensor.copy_(val)
    return tensor


def zeros_(tensor: T) -> T:
    return constant_(tensor, 0)


def ones_(tensor: T) -> T:
    return constant_(tensor, 1)


def uniform_(tensor: T, a: float = 0.0, b: float = 1.0) -> T:
    return constant_(tensor, a + (b - a) * rand_like(tensor))


def normal_(tensor: T, mean: float = 0.0, std: float = 1.0) -> T:
    return constant_(tensor, mean + std * randn_like(tensor))
