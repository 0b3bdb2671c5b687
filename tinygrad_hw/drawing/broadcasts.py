"""Flagging a column of n that meets a vector of n, and so makes n by n where n was probably meant."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..core.graph import Node, topological_order
from ..ops import matmul
from .calls import outermost_call
from .notation import function_of
from .outline import Outline


def flag_broadcasts(outline: Outline) -> None:
    story = outline.recording.story
    nodes = [node for node in outline.producers if node not in story.units and node not in story.derivatives]
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for source in node.inputs:
            readers[source].append(node)
    for node in filter(_is_elementwise, nodes):
        for column, vector in _crossings(node):
            is_given = all(outline.producers.get(x) is not outline.producers[node] for x in (column, vector))
            if is_given and not _is_meant(column, vector, node, readers):
                outline.recording.flags[node] = (
                    f"{column.shape} with {vector.shape} broadcasts to {node.shape}"
                )


def _is_elementwise(node: Node) -> bool:
    return node.primitive is not None and bool(node.primitive.elementwise)


def _crossings(node: Node) -> Iterator[tuple[Node, Node]]:
    """Operands of (n, 1) and (n,), where no other is as large as the result."""
    if node.ndim == 2 and 1 < (n := node.shape[0]) == node.shape[1]:
        by_shape = {source.shape: source for source in node.inputs}
        if (n, 1) in by_shape and (n,) in by_shape and (n, n) not in by_shape:
            yield by_shape[n, 1], by_shape[n,]


def _is_meant(column: Node, vector: Node, result: Node, readers: dict[Node, list[Node]]) -> bool:
    made_from = _rearranged(column)
    if not made_from.isdisjoint(_rearranged(vector)):  # All pairs, as in `x.view(-1, 1) - x`.
        return True
    if any(map(_adds_axis, made_from)):  # As in `a[:, None] * b`.
        return True
    square = set(topological_order([result], lambda x: filter(_keeps_shape, readers[x])))
    # A matrix of its own, as the scores that a mask is for, shows that one was expected.
    return any(
        function_of(node) is matmul or any(x.shape == result.shape and x not in square for x in node.inputs)
        for value in square
        for node in readers[value]
    )


def _keeps_shape(node: Node) -> bool:
    return _is_elementwise(node) or (len(node.inputs) == 1 and node.shape == node.inputs[0].shape)


def _rearranged(node: Node) -> set[Node]:
    """A value, and those that it comes from with the help of no other tensor."""

    def only_input(node: Node) -> list[Node]:
        tensors = {source for source in node.inputs if source.size > 1}
        return list(tensors) if len(tensors) == 1 else []

    return set(topological_order([node], only_input))


def _adds_axis(node: Node) -> bool:
    """As `[:, None]` and `unsqueeze` do. A `reshape(-1, 1)` is as often meant to fit a model's output."""
    call = outermost_call(node.scope)
    is_explicit = call is not None and call.name in ("getitem", "unsqueeze", "expand_dims")
    return is_explicit and bool(node.inputs) and node.shape == (*node.inputs[0].shape, 1)
