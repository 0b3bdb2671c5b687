"""Flagging a column of n that meets a vector of n, and so makes n by n where n was probably meant."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ...core.graph import Node, topological_order
from ...ops import equal, matmul, subtract
from ..tracing.calls import outermost_call
from ..tracing.notation import function_of
from .outline import Outline


def flag_broadcasts(outline: Outline) -> None:
    story = outline.recording.story
    nodes = [node for node in outline.producers if node not in story.units and node not in story.derivatives]
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for source in node.inputs:
            readers[source].append(node)
    crossings = {  # Without those that a function of the library makes for itself.
        node: pair
        for node in nodes
        if (pair := _crossing(node)) and outline.producers[node] not in map(outline.producers.get, pair)
    }

    def spread(starts: Iterable[Node]) -> set[Node]:
        return set(topological_order(starts, lambda node: filter(_keeps_shape, readers[node])))

    squares = spread(crossings)

    for node, (column, vector) in crossings.items():
        values = spread([node])
        uses = {reader for value in values for reader in readers[value]}
        # A matrix of another origin, as the scores that a mask is for, shows that one was expected.
        meets_matrix = any(
            function_of(use) is matmul or any(x.shape == node.shape and x not in squares for x in use.inputs)
            for use in uses
        )
        if not (meets_matrix or _is_written_as_pairs(node, column, vector, uses - values)):
            outline.recording.flags[node] = f"{column.shape} with {vector.shape} broadcasts to {node.shape}"


def _is_elementwise(node: Node) -> bool:
    return node.primitive is not None and bool(node.primitive.elementwise)


def _crossing(node: Node) -> tuple[Node, Node] | None:
    """Its operands of (n, 1) and (n,), if no other is as large as the result."""
    if _is_elementwise(node) and node.ndim == 2 and 1 < (n := node.shape[0]) == node.shape[1]:
        by_shape = {source.shape: source for source in node.inputs}
        if (n, 1) in by_shape and (n,) in by_shape and (n, n) not in by_shape:
            return by_shape[n, 1], by_shape[n,]
    return None


def _is_written_as_pairs(node: Node, column: Node, vector: Node, ends: set[Node]) -> bool:
    """As `x.view(-1, 1) - x` and `a[:, None] * b` are, but not `(a - b.unsqueeze(1)).square().mean()`.

    ends: the first ops after it that do not work element by element.
    """
    of_column, of_vector = _rearranged(column), _rearranged(vector)
    if not of_column.isdisjoint(of_vector):
        return True
    was_column = any(x.shape == column.shape for x in of_vector)
    if was_column or not any(map(_adds_axis, of_column)):
        return False
    # An axis is also added to targets, to suit a model. They are then compared, and summed up in a loss.
    return any(end.size > 1 for end in ends) if ends else function_of(node) not in (subtract, equal)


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
