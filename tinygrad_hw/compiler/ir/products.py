"""Matrix products and distances, each as one reduction over views of its operands."""

from __future__ import annotations

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Node
from .reshapes import unmerged
from .values import Builder, Value

_ALL = slice(None)


def _sum_of_products(build: Builder, node: Node, a: Value, b: Value, count: int) -> Value | None:
    if not a.size or not b.size:
        return build.constant(np.zeros(node.shape, node.dtype))
    return build.reshape(build.reduce(np.add, build.ufunc(np.multiply, a, b), count), node.shape)


def matmul(build: Builder, node: Node, a: Value, b: Value) -> Value | None:
    """The rows of `a` and the columns of `b`, broadcast against each other, multiplied and summed."""
    rank = len(b.shape)
    rows = build.slice(build.cast(a, node.dtype), (..., None, _ALL))
    columns = build.permute(build.cast(b, node.dtype), (*range(rank - 2), rank - 1, rank - 2))
    columns = build.slice(columns, (..., None, _ALL, _ALL))
    shape = np.broadcast_shapes(rows.shape, columns.shape)
    operands, count = unmerged(build, [build.broadcast(x, shape) for x in (rows, columns)], 1)
    return _sum_of_products(build, node, operands[0], operands[1], count)


def squared_distances(build: Builder, node: Node, x: Value, y: Value) -> Value | None:
    """The squared distance from each row of `x` to each row of `y`, or None for integers."""
    if not is_floating(node.dtype):
        return None
    differences = build.ufunc(np.subtract, build.slice(x, (_ALL, None)), y)
    return _sum_of_products(build, node, differences, differences, 1)
