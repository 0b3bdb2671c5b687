"""Running part of a traced graph again, eagerly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..graph import Node, state, switched, topological_order
from ..primitive import pick
from ..tensor import Tensor, wrap


def replay(outputs: Sequence[Node], given: Mapping[Node, Tensor]) -> list[Tensor]:
    """The outputs' values, with other tensors in place of the given nodes. It records as the original did."""
    values: dict[Node, Any] = dict(given)
    recording = state.grad_enabled
    for node in topological_order(outputs, lambda node: () if node in given else node.inputs):
        if node in given:
            continue
        if node.primitive is None:
            assert node.value is not None
            values[node] = wrap(node.value) if state.trace is None else state.trace.constant(node.value)
        elif node.primitive is pick:
            values[node] = values[node.inputs[0]][node.settings["index"]]
        else:
            operands = [values[x]._data.item() if x.weak else values[x] for x in node.inputs]
            with switched("grad_enabled", recording and node.requires_grad):
                values[node] = node.primitive(*operands, **node.settings)
    return [values[node] for node in outputs]
