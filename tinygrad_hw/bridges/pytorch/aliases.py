"""Making a write reach the tensors that it reaches in PyTorch.

There, `detach()` and `x[0, 0]` see later writes. Ours are snapshots, so they are taken again. A result there
keeps the layout of its operands, which decides whether `reshape` copies it. Ours are row-major.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import optimization_hint

from . import aten


class Aliases:
    """Follows the writes of one graph, node by node."""

    def __init__(self, graph: Graph) -> None:
        self._written: set[int | None] = set()  # With the storages that a written tensor might have shared.
        for node in reversed(graph.nodes):
            self._written.update(_written_by(node))
            if _may_be_view(node) and _storage(node) in self._written:
                self._written.add(_storage(node.all_input_nodes[0]))
        self.records: dict[Node, bool | None] = {}  # For each snapshot, as `Op.records`.
        self._writes: Counter[int | None] = Counter()  # By storage.
        self._seen: dict[Node, int] = {}  # For each snapshot, how many of those writes it has seen.

    def note(self, node: Node, records: bool | None) -> None:
        """Take account of a node that has just been translated."""
        op: Any = node.target
        if torch.Tag.inplace_view in getattr(op, "tags", ()):
            return
        self._writes.update(_written_by(node))
        if _storage(node) is None or not node.all_input_nodes:
            return
        base = node.all_input_nodes[0]
        if _storage(base) == _storage(node):
            is_element = not node.meta["val"].ndim and base.meta["val"].ndim
            if op is torch.ops.aten.detach.default or is_element or base in self._seen:
                self.note_taken(node, records)

    def note_taken(self, node: Node, records: bool | None) -> None:
        self._seen[node] = self._writes[_storage(node)]
        self.records[node] = records

    def is_behind(self, node: Node) -> bool:
        """Whether this is a snapshot, or a part of one, whose base has since been written to."""
        return node in self._seen and self._seen[node] != self._writes[_storage(node)]

    def layout(self, node: Node) -> list[int] | None:
        """The axes in the order of memory, for a new tensor that is written to and is not row-major."""
        storage = _storage(node)
        if storage is None or storage not in self._written or storage in map(_storage, node.all_input_nodes):
            return None
        strides = [optimization_hint(stride) for stride in node.meta["val"].stride()]
        order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
        return None if order == sorted(order) else order


def laid_out(x: Any, order: list[int]) -> Any:
    """A copy whose axes lie in memory in this order."""
    return x.permute(order).contiguous().permute([order.index(axis) for axis in range(x.ndim)])


def _may_be_view(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target.is_view


def _written_by(node: Node) -> list[int | None]:
    return [_storage(x) for x in aten.written(node) if isinstance(x, Node)]


def _storage(node: Node) -> int | None:
    value = node.meta.get("val")
    is_dense = isinstance(value, torch.Tensor) and value.layout is torch.strided
    return value.untyped_storage()._cdata if is_dense else None
