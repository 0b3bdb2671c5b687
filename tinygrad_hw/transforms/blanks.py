"""Arrays that have a shape but no contents, so that tracing a huge batch costs no more than a small one.

Python may not read what comes from a model's inputs, so those values cannot affect the graph.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.graph import Array, Shape
from ..core.primitive import Primitive
from .loops import Scan

_CELL = np.zeros(1)


def blank(shape: Shape, dtype: DTypeLike) -> Array:
    return np.broadcast_to(_CELL.view(dtype)[:1].reshape(()), shape)


def is_blank(value: Any) -> bool:
    return np.may_share_memory(value, _CELL)


def blank_result(primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
    """What a call gives if an operand is blank. None where it is a view, or else has to be computed."""
    if isinstance(primitive, Scan):
        loop = primitive.loop
        return tuple(
            blank(node.shape if i < loop.carried else (loop.length, *node.shape), node.dtype)
            for i, node in enumerate(loop.body.outputs)
        )
    if primitive.key in _LIKE_THE_FIRST:
        return blank(np.shape(values[0]), np.result_type(values[0]))
    if primitive.key in _SHAPES:
        shape, dtype = _SHAPES[primitive.key](*values, **settings)
        return blank(shape, dtype)
    if primitive.elementwise and primitive.key != "broadcast_to":
        corners = [np.ones((), x.dtype) if isinstance(x, np.ndarray) else x for x in values]
        return blank(np.broadcast_shapes(*map(np.shape, values)), primitive.evaluate(corners, settings).dtype)
    return None


def _reduced(x: Array, axes: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes)


def _summed(x: Array) -> Any:
    return np.zeros(1, x.dtype).sum().dtype


def _joined(*parts: Array, axis: int, sizes: tuple[int, ...]) -> Any:
    empty = np.concatenate([x[(slice(None),) * axis + (slice(0),)] for x in parts], axis)
    return (*empty.shape[:axis], sum(sizes), *empty.shape[axis + 1 :]), empty.dtype


_LIKE_THE_FIRST = ("set_slice", "add_rows", "set_rows", "scatter_extreme", "check_range")

# Each gives the result's shape and dtype.
_SHAPES: dict[str, Callable[..., Any]] = {
    "sum": lambda x, axes, keepdims: (_reduced(x, axes, keepdims), _summed(x)),
    **dict.fromkeys(("max", "min"), lambda x, axes, keepdims: (_reduced(x, axes, keepdims), x.dtype)),
    "arg_extreme": lambda x, axis, keepdims, largest: (_reduced(x, (axis,), keepdims), np.intp),
    "cumsum": lambda x, axis: (x.shape, _summed(x)),
    "argsort": lambda x, axis=-1: (x.shape, np.intp),
    "concatenate": _joined,
    "take_rows": lambda x, rows: (np.shape(rows) + x.shape[1:], x.dtype),
    "matmul": lambda a, b: (
        (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]),
        np.result_type(a, b),
    ),
    "overlap_add": lambda parts, window, sides: ((*parts.shape[: -2 * len(sides)], *sides), parts.dtype),
    "convolution": lambda x, w, geometry: (
        (len(x), len(w), *geometry.window.places(geometry.padded(x.shape[2:]))),
        np.result_type(x, w),
    ),
    "convolution_weight": lambda y, x, geometry: (
        (y.shape[1], x.shape[1] // geometry.groups, *geometry.window.size),
        np.result_type(y, x),
    ),
    "convolution_transposed": lambda y, w, geometry, sides: (
        (len(y), geometry.groups * w.shape[1], *sides),
        np.result_type(y, w),
    ),
}
