"""The checker moves real numbers alone. To it, a complex array is a real one with a last axis of two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.dtypes import is_complex
from ...core.graph import Array


def as_pairs(x: Any, copy: bool = True) -> Array:
    """In float64, with the two parts of a complex number side by side."""
    x = np.asarray(x)
    return (np.stack([x.real, x.imag], -1) if is_complex(x.dtype) else x).astype(np.float64, copy=copy)


def from_pairs(x: Array, like: Any) -> Array:
    """The values that `as_pairs` stands for, given anything with their dtype."""
    if not is_complex(like.dtype):
        return x
    return np.array(x, np.float64, order="C").view(np.complex128)[..., 0]


def pair_shape(like: Any) -> tuple[int, ...]:
    return (*like.shape, 2) if is_complex(like.dtype) else tuple(like.shape)


def subscript(element: Sequence[int], like: Any) -> str:
    """How a message names one real number of an array: `[0, 2]`, or `[0, 2].imag`."""
    if not is_complex(like.dtype):
        return f"{list(element) or ''}"
    return f"{list(element[:-1]) or ''}.{('real', 'imag')[element[-1]]}"
