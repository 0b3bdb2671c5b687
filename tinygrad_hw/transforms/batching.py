"""How each family of primitives takes a batch axis. It is always the first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.graph import Node
from ..core.primitive import Primitive
from ..core.tensor import Tensor
from ..ops import asarray, broadcast_to, matmul, moveaxis

Rule = Callable[..., Any]  # `rule(node, size, *operands, **settings)` gives the batched result.


@dataclass
class Batch:
    """A value for each case, or if not `mapped`, one for all."""

    value: Any
    mapped: bool

    def spread(self, size: int) -> Tensor:
        value = asarray(self.value)
        return value if self.mapped else broadcast_to(value, (size, *value.shape))

    def padded(self, ndim: int) -> Any:
        """Ready to broadcast against cases that have `ndim` axes."""
        missing = ndim + 1 - self.value.ndim if self.mapped else 0
        return self.value[(slice(None), *[None] * missing)] if missing else self.value


def _primitive(node: Node) -> Any:
    return node.primitive


def _broadcasting(node: Node, size: int, *operands: Batch, **settings: Any) -> Any:
    """Elementwise ops, and those that work on trailing axes: the batch is one more leading axis."""
    primitive = _primitive(node)
    cores = (2, 2) if primitive.key == "matmul" else primitive.core or [0] * len(operands)
    leading = max(source.ndim - core for source, core in zip(node.inputs, cores, strict=True))
    padded = [x.padded(leading + core) for x, core in zip(operands, cores, strict=True)]
    return matmul(*padded) if primitive.key == "matmul" else primitive(*padded, **settings)


def _along_axes(node: Node, size: int, *operands: Batch, **settings: Any) -> Any:
    for name in settings.keys() & {"axis", "axes"}:
        settings[name] = tuple(axis + 1 for axis in settings[name]) if name == "axes" else settings[name] + 1
    return _primitive(node)(*(x.spread(size) for x in operands), **settings)


def _sliced(node: Node, size: int, *operands: Batch, index: tuple[Any, ...]) -> Any:
    return _primitive(node)(*(x.spread(size) for x in operands), index=(slice(None), *index))


def _by_rows(node: Node, size: int, x: Batch, rows: Batch, *values: Batch) -> Any:
    """The cases' tables are laid end to end, and each case's row numbers are moved to its own."""
    if not x.mapped and not values:
        return _primitive(node)(x.value, rows.value)
    length, *row_shape = node.inputs[0].shape
    starts = (np.arange(size) * length).reshape(size, *[1] * node.inputs[1].ndim)
    table = x.spread(size).reshape(size * length, *row_shape)
    result = _primitive(node)(table, rows.spread(size) + starts, *(v.spread(size) for v in values))
    return result.reshape(size, *node.shape)


def _convolved(node: Node, size: int, a: Batch, b: Batch, geometry: Any, **settings: Any) -> Any:
    """With one weight for all, the cases are more rows. Otherwise they are more groups of channels."""
    primitive, gives_weight = _primitive(node), _primitive(node).key == "convolution_weight"

    def as_channels(x: Batch) -> Tensor:
        return moveaxis(x.spread(size), 0, 1).flatten(1, 2)

    if not gives_weight and not b.mapped:
        return primitive(a.value.flatten(0, 1), b.value, geometry=geometry, **settings).reshape(
            size, *node.shape
        )
    second = as_channels(b) if gives_weight else b.value.flatten(0, 1)
    result = primitive(
        as_channels(a), second, geometry=geometry._replace(groups=size * geometry.groups), **settings
    )
    if gives_weight:
        return result.reshape(size, *node.shape)
    return moveaxis(result.reshape(node.shape[0], size, *node.shape[1:]), 1, 0)


_RULES: dict[str | None, Rule] = {
    "reshape": lambda node, size, x, shape: x.value.reshape(size, *node.shape),
    "broadcast_to": lambda node, size, x, shape: broadcast_to(x.padded(node.ndim), (size, *node.shape)),
    "transpose": lambda node, size, x, axes: x.value.permute((0, *(axis + 1 for axis in axes))),
    "matmul": _broadcasting,
    "check_range": _broadcasting,
    "slice": _sliced,
    "set_slice": _sliced,
    "take_rows": _by_rows,
    "add_rows": _by_rows,
    "set_rows": _by_rows,
    "convolution": _convolved,
    "convolution_transposed": _convolved,
    "convolution_weight": _convolved,
}


def find_rule(node: Node) -> Rule | None:
    primitive: Primitive = _primitive(node)
    if primitive.key in _RULES:
        return _RULES[primitive.key]
    if primitive.elementwise or primitive.core is not None:
        return _broadcasting
    same_rank = len({source.ndim for source in node.inputs}) == 1
    return _along_axes if primitive.key and same_rank and node.settings.keys() & {"axis", "axes"} else None
