"""Operators that onnxruntime lacks for float64, or rounds for int64, from those that it computes in full."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from ...core.graph import Node
from .wires import Wire, constant


def whole_reduction(x: Wire, axes: tuple[int, ...], reduction: str) -> Wire:
    """A sum ("add") or product ("mul") with its axes kept. Reduce operators go by way of float64."""
    for axis in axes:
        shape = x.then("ReduceSum", [axis]).sides()
        start = constant(x.draft, int(reduction == "mul")).then("Expand", shape)
        places = constant(x.draft, 0).then("Expand", x.sides())
        x = start.then("ScatterElements", places, x, axis=axis, reduction=reduction)
    return x


def whole_power(node: Node, base: Any, exponent: Any) -> Any:
    """By repeated squaring."""
    known = node.inputs[1].value if node.inputs[1].weak and node.inputs[1].primitive is None else None
    base, exponent = base.widened(), exponent.widened()
    result: Any = 1
    for bit in range(63 if known is None else max(int(known).bit_length(), 1)):
        result = np.where(exponent & (1 << bit) == 0, result, result * base)
        base = base * base
    return result


def contract(node: Node, pattern: str, groups: int, x: Wire, x_shape: Any, w: Wire) -> Wire:
    """The products of a convolution. In `pattern`, P and K stand for all axes of places and of offsets."""
    rank, (outputs, *rest) = node.ndim - 2, node.inputs[1].shape
    places, offsets = string.ascii_uppercase[:rank], string.ascii_uppercase[-rank:]
    equation = pattern.replace("P", places).replace("K", offsets)
    grouped = x.reshape([x_shape[0], groups, x_shape[1] // groups, *x_shape[2:]])
    return grouped.then("Einsum", w.reshape([groups, outputs // groups, *rest]), equation=equation)
