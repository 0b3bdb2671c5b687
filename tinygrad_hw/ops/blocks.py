"""Running NumPy code of many steps on a few rows at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

BLOCK = 2**16  # Elements.


def in_blocks(function: Callable[..., Any]) -> Callable[..., Any]:
    """For an elementwise function, or one that works along some `axes` of its last array.

    On large arrays, its intermediate results then stay in cache, and out of the peak memory.
    """

    @functools.wraps(function)
    def blockwise(*arrays: Any, **settings: Any) -> Any:
        whole = arrays[-1]
        if any(type(x) is not np.ndarray for x in arrays) or whole.size <= BLOCK:
            return function(*arrays, **settings)
        free = [axis for axis in range(min(settings.get("axes") or [whole.ndim])) if whole.shape[axis] > 1]
        if not free:
            return function(*arrays, **settings)
        axis = max(free, key=whole.strides.__getitem__)  # The outermost in memory.
        rows = whole.shape[axis]
        step, result = max(BLOCK * rows // whole.size, 1), None
        for start in range(0, rows, step):
            block = (*[slice(None)] * axis, slice(start, start + step))
            part = function(*(x[block] for x in arrays), **settings)
            if result is None:
                result = np.empty_like(part, shape=(*part.shape[:axis], rows, *part.shape[axis + 1 :]))
            result[block] = part
        return result

    return blockwise
