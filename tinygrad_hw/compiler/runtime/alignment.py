"""Arrays that start on a cache line. NumPy's own do not, so every wide vector of theirs lies across two."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.graph import Array, Shape

ALIGNMENT = 64
PAGE = 4096  # Processors prefetch within a page, so threads keep to pages of their own.


class _Memory(np.ndarray[Any, Any]):
    """NumPy does not look through a base of another type, so views refer to the aligned array."""


def aligned_empty(shape: Shape, dtype: np.dtype[Any], boundary: int = ALIGNMENT) -> Array:
    """`np.empty`, at an address that is a multiple of `boundary`."""
    memory = _Memory(math.prod(shape) * dtype.itemsize + boundary, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % boundary)


def is_aligned_owner(array: Array) -> bool:
    """Whether `aligned_empty` made it. If nothing else refers to it then, nothing else sees its memory."""
    return isinstance(array.base, _Memory)
