"""The less common elementwise functions. Most are composed from those in `elementwise.py`."""

from __future__ import annotations

from ..dispatch import op
from ..tensor import Tensor, TensorLike
from .elementwise import sqrt


@op
def rsqrt(x: TensorLike) -> Tensor:
    return 1 / sqrt(x)
