"""Leaving out of a derivative's graph what is no mathematics: copies, and products with the seed of 1."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

import numpy as np

from ...core.graph import Node
from ...core.writes import stop_gradient
from ...ops import multiply, power
from ...ops.pointwise.elementwise import copy_p
from ...transforms.custom import barrier_p
from .calls import outermost_call
from .notation import function_of

_COPIES = (copy_p, barrier_p)


def behind_copies(node: Node) -> Node:
    """A transform differentiates by a copy of its argument."""
    while node.primitive in _COPIES or (
        node.primitive is stop_gradient and node.requires_grad and not node.owner
    ):
        node = node.inputs[0]
    return node


def _is_one(node: Node) -> bool:
    return node.weak and not node.inputs and bool(node.value == 1)


def _filled(like: Node, number: Node) -> Node:
    assert number.value is not None
    leaf, value = Node(np.broadcast_to(number.value.astype(like.dtype), like.shape)), number.value.item()
    leaf.name = {0: "zeros", 1: "ones"}.get(value, f"all {value:.4g}")
    return leaf


class Shortcuts:
    """What stands in the picture for each node that it leaves out."""

    def __init__(self) -> None:
        self._sources: dict[Node, Node] = {}
        self._numbers: dict[Node, Node] = {}  # For constants whose elements are all equal.
        self._derived: Container[Node] = ()

    def __call__(self, node: Node) -> Node:
        return self._sources.get(node, node)

    def is_constant(self, node: Node | None) -> bool:
        return node in self._numbers

    def inputs_of(self, node: Node) -> Sequence[Node]:
        if not (self._sources or self._derived):
            return node.inputs
        inputs = [self(source) for source in node.inputs]
        others = [source for source in inputs if source not in self._numbers]
        is_plain = node.primitive and node.primitive.elementwise and outermost_call(node.scope) is None
        return (
            [self._numbers.get(x, x) for x in inputs]
            if is_plain and others and node in self._derived
            else inputs
        )

    def find(
        self,
        nodes: Sequence[Node],
        derived: Container[Node],
        internal: Container[Node],
        ranges: Mapping[Node, tuple[float, float]],
    ) -> None:
        """derived: the nodes of backward passes. internal: each `detach` that a transform has made."""
        self._derived = derived
        for node in nodes:
            if (number := self._number(node, ranges)) is not None:
                self._numbers[node] = number
                if node in derived and node.primitive is not None:  # The steps that spread a seed out.
                    self._sources[node] = filled = _filled(node, number)
                    self._numbers[filled] = number
                    continue
            if outermost_call(node.scope) is not None and node.primitive not in _COPIES:
                continue
            if node.primitive in _COPIES or (
                node.primitive is stop_gradient
                and (node in derived or node in internal or node.requires_grad or node.owner or node.weak)
            ):
                self._sources[node] = self(node.inputs[0])
            elif node in derived and function_of(node) in (multiply, power):
                first, second = self.inputs_of(node)
                factors = [first] if _is_one(second) else []
                factors += [second] if _is_one(first) and function_of(node) is multiply else []
                if factors and factors[0].shape == node.shape and not factors[0].weak:
                    self._sources[node] = factors[0]

    def _number(self, node: Node, ranges: Mapping[Node, tuple[float, float]]) -> Node | None:
        is_constant = all(x in self._numbers or (x.weak and not x.inputs) for x in node.inputs)
        is_users = node.name or (node.owner and node.owner() is not None)
        if not is_constant or is_users or node.requires_grad or node.dtype.kind != "f" or not node.size:
            return None
        if node.value is None:
            low, high = ranges.get(node, (0, 1))
        else:
            low, high = node.value.min(), node.value.max()
        if low != high:
            return None
        number = Node(np.array(low))
        number.weak = True
        return number
