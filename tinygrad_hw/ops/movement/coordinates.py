"""Positions in a tensor: those of a matrix's triangles, and those that flat indices stand for."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import composed
from ...core.methods import check_device
from ...core.tensor import Tensor, TensorLike
from ..creation import as_shape, asarray
from .gathering import as_indices
from .indexing import check_range


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The rows and the columns of the places on and below diagonal `k` of an `n` by `m` matrix."""
    return tuple(map(asarray, np.tril_indices(n, k, m)))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The rows and the columns of the places on and above diagonal `k` of an `n` by `m` matrix."""
    return tuple(map(asarray, np.triu_indices(n, k, m)))


def stacked(find: Callable[..., Any]) -> Callable[..., Tensor]:
    """PyTorch's form of one of the two."""

    def call(
        row: int, col: int, offset: int = 0, *, dtype: DTypeLike = np.int64, device: Any = None
    ) -> Tensor:
        """Given `(row, col, offset)`, the result is one tensor with two rows."""
        check_device(device)
        return asarray(find(row, offset, col), dtype)

    return call


@composed
def unravel_index(indices: TensorLike, shape: Any) -> tuple[Tensor, ...]:
    """For positions in the flattened tensor of a shape, their indices along each axis."""
    shape = as_shape(shape)
    message = f"index {{}} is out of range for shape {shape}"
    flat = check_range(as_indices(indices).astype(np.int64), low=0, high=math.prod(shape), message=message)
    return tuple(flat // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))
