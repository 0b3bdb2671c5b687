"""`tg.linalg`: NumPy's linear algebra, on the last two axes of any batch of matrices."""

from __future__ import annotations

from typing import Any

from ..dispatch import OPS, composed
from ..tensor import Tensor, TensorLike
from .norms import vector_norm

__all__ = ["norm", "vector_norm"]


@composed
def norm(x: TensorLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    return vector_norm(x, 2 if ord is None else ord, axis, keepdims)


OPS.update({f"linalg.{name}": globals()[name] for name in __all__})
