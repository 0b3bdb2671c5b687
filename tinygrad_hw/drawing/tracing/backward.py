"""A backward pass that is only watched: it frees nothing, and fills no `.grad`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...core.autodiff import Seeds, propagate
from ...core.dtypes import to_number
from ...core.graph import Array, Node, switched, topological_order
from ...core.inspector import Inspector
from ...core.primitive import pick
from ...core.rules import Contributions
from .recording import kept_value


class Bystander(Inspector):
    """Keeps what each gradient rule gives."""

    def __init__(self) -> None:
        self.contributions: Contributions = []  # Those of the latest rule.

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        self.contributions = super().backward(node, g, rule)
        return self.contributions


def recover_values(roots: Iterable[Node], known: dict[Node, Any]) -> dict[Node, Any]:
    """The values that the graph has kept, and those that can be computed again from them."""
    nodes, values = topological_order(roots), dict(known)
    for node in nodes:
        for source, value in zip((node, *node.inputs), node.saved or (), strict=False):
            if value is not None:
                values.setdefault(source, value)
    with switched("inspector", None), np.errstate(all="ignore"):
        for node in nodes:
            if (value := kept_value(node)) is not None:
                values[node] = to_number(value) if node.weak else value
            elif node not in values and _can_run_again(node) and all(x in values for x in node.inputs):
                assert node.primitive is not None
                values[node] = node.primitive.evaluate([values[x] for x in node.inputs], node.settings)
    return values


def _can_run_again(node: Node) -> bool:
    """Not a user's op, which may have effects."""
    return node.primitive is not None and (node.primitive.builtin or node.primitive is pick)


def values_read(node: Node) -> list[int]:
    """Which of (result, *operands) the node's gradient rule reads."""
    if node.primitive is None or not node.primitive.differentiable:  # As for a leaf made under a trace.
        return []
    unread = node.primitive._find_unread(tuple(source.requires_grad for source in node.inputs))
    return [i for i in range(1 + len(node.inputs)) if i not in unread or (node.several and not i)]


def _freed(roots: Iterable[Node]) -> list[Node]:
    nodes = topological_order(roots, lambda node: node.inputs if node.requires_grad else ())
    return [n for n in nodes if n.requires_grad and n.saved is None and n.primitive not in (None, pick)]


def can_walk(seeds: Seeds, values: dict[Node, Any]) -> bool:
    """Whether all that the rules read is at hand, even if `backward` has freed the graph."""
    return all(
        all(source in values for source in (node, *node.inputs))
        or all((node, *node.inputs)[i] in values for i in values_read(node))
        for node in _freed(root for root, _ in seeds)
    )


def walk_backward(
    seeds: Seeds, values: dict[Node, Any], visit: Callable[[Node, Array, Contributions], None]
) -> None:
    """Call `visit(node, gradient, contributions)` for each node, from the outputs back to the leaves.

    For a call with several results, the gradient is a dict by position.
    """
    bystander, last = Bystander(), None
    with (
        _refilled(_freed(root for root, _ in seeds), values),
        switched("inspector", bystander),
        switched("grad_enabled", False),
        np.errstate(all="ignore"),
    ):
        for current in propagate(seeds, on_tensors=False, retain_graph=True):
            if last is not None:  # A node's rule runs after the node has been yielded.
                visit(*last, bystander.contributions)
            last, bystander.contributions = current, []
        if last is not None:
            visit(*last, bystander.contributions)


@contextmanager
def _refilled(freed: list[Node], values: dict[Node, Any]) -> Iterator[None]:
    try:
        for node in freed:
            node.saved = [values.get(source) for source in (node, *node.inputs)]
        yield
    finally:
        for node in freed:
            node.saved = None


def size_of(gradient: Array) -> float:
    """The root mean square, which does not grow with the number of elements."""
    if gradient.size == 1:
        return float(abs(gradient.item()))
    largest = float(np.abs(gradient).max(initial=0))
    if not 0 < largest < np.inf:
        return largest
    return largest * float(np.sqrt(np.mean(np.square(np.abs(gradient) / largest, dtype=np.float64))))
