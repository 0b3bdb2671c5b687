"""PyTorch's `detach()` and `x[0, 0]` see later writes. Ours are snapshots, so they are taken again."""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch
from torch.fx import Node

from . import aten


class Aliases:
    """Follows the writes of one graph, node by node."""

    def __init__(self) -> None:
        self.records: dict[Node, bool] = {}  # For each snapshot, whether gradients were being recorded.
        self._writes: Counter[int | None] = Counter()  # By storage.
        self._seen: dict[Node, int] = {}  # For each snapshot, how many of those writes it has seen.

    def note(self, node: Node, records: bool) -> None:
        """Take account of a node that has just been translated."""
        op: Any = node.target
        if torch.Tag.inplace_view in getattr(op, "tags", ()):
            return
        self._writes.update(_storage(x) for x in aten.written(node) if isinstance(x, Node))
        if _storage(node) is None or not node.all_input_nodes:
            return
        base = node.all_input_nodes[0]
        if _storage(base) == _storage(node):
            is_element = not node.meta["val"].ndim and base.meta["val"].ndim
            if op is torch.ops.aten.detach.default or is_element or base in self._seen:
                self.note_taken(node, records)

    def note_taken(self, node: Node, records: bool) -> None:
        self._seen[node] = self._writes[_storage(node)]
        self.records[node] = records

    def is_behind(self, node: Node) -> bool:
        """Whether this is a snapshot, or a part of one, whose base has since been written to."""
        return node in self._seen and self._seen[node] != self._writes[_storage(node)]


def _storage(node: Node) -> int | None:
    value = node.meta.get("val")
    is_dense = isinstance(value, torch.Tensor) and value.layout is torch.strided
    return value.untyped_storage()._cdata if is_dense else None
