"""Norms of vectors, which do not overflow on the way to a result that fits, and have a zero gradient at 0."""

from __future__ import annotations

import math

import numpy as np

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...core.writes import stop_gradient
from ..creation import as_floats
from ..pointwise.elementwise import squared_size, where
from .reductions import Axis, as_axes, widened


@composed
def vector_norm(x: TensorLike, ord: float = 2, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over some axes, or its limit for 0 and the infinities."""
    if isinstance(ord, str):
        raise ValueError(f"ord={ord!r} is a norm of matrices; a norm of vectors takes a number")
    x = as_floats(x)
    if x.dtype == np.float16:  # A sum of many terms near 1 would overflow.
        return vector_norm(widened(x), ord, axis, keepdims).astype(np.float16)
    sizes, axes = abs(x), as_axes(axis, x.ndim)
    if ord == 1 or not x.size:
        return sizes.sum(axes, keepdims=keepdims)
    if ord == 0:
        return sizes.sign().sum(axes, keepdims=keepdims)
    extreme = Tensor.amax if ord > 0 else Tensor.amin
    if math.isinf(ord):
        return extreme(sizes, axes, keepdims=keepdims)
    unit = extreme(stop_gradient(sizes), axes, keepdims=True)  # Any constant gives the same function.
    unit = where((unit > 0) & (unit < math.inf), unit, 1)
    if ord == 2:
        result = squared_size(x / unit).sum(axes, keepdims=True).sqrt() * unit
    else:
        result = ((sizes / unit) ** ord).sum(axes, keepdims=True) ** (1 / ord) * unit
    return result if keepdims else result.squeeze(axes)
