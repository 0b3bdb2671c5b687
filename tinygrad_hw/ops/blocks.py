"""Running NumPy code of many steps on a few rows at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

_BLOCK = 2**16  # Elements.


def in_blocks(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that treats the rows of its arrays independently, unless axis 0 is among its `axes`.

    On large arrays, its intermediate results then stay in cache, and out of the peak memory.
    """

    @functools.wraps(function)
    def blockwise(*arrays: Any, **settings: Any) -> Any:
        if not all(type(x) is np.ndarray for x in arrays) or 0 in settings.get("axes", ()):
            return function(*arrays, **settings)
        size = max(x.size for x in arrays)
        if size <= _BLOCK:
            return function(*arrays, **settings)
        rows = len(arrays[0])
        step, result = max(_BLOCK * rows // size, 1), None
        for start in range(0, rows, step):
            part = function(*(x[start : start + step] for x in arrays), **settings)
            result = np.empty_like(part, shape=(rows, *part.shape[1:])) if result is None else result
            result[start : start + step] = part
        return result

    return blockwise
