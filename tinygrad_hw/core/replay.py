"""Running part of a traced graph again, on other values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .dtypes import with_numbers
from .effects import is_switch
from .graph import Array, Node, state, topological_order
from .live import as_number
from .primitive import pick
from .tensor import Tensor, wrap

_OFF = Node(np.array(False))


class Replay:
    """The nodes that lead from some inputs to some outputs. Any other leaf among them is a constant."""

    def __init__(
        self, inputs: Sequence[Node], outputs: Sequence[Node], effects: Collection[Node] = ()
    ) -> None:
        self.inputs, self.outputs, self.effects = inputs, outputs, effects
        given = set(inputs)
        order = topological_order([*outputs, *effects], lambda node: () if node in given else node.inputs)
        self.nodes = [node for node in order if node not in given]
        last_use = {source: node for node in self.nodes for source in node.inputs if source not in outputs}
        self._dying = {node: {x for x in node.inputs if last_use.get(x) is node} for node in self.nodes}

    def without_effects(self) -> Replay:
        """Only what the outputs need, for when the graph has been run before."""
        return Replay(self.inputs, self.outputs) if self.effects else self

    @np.errstate(all="ignore")  # The traced call has given any warning that is due.
    def run(
        self, arguments: Sequence[Any], constant: Callable[[Node], Any], call: Callable[..., Any]
    ) -> list[Any]:
        """Walk the graph with any kind of value: `call(node, operands)` gives a node's."""
        values = dict(zip(self.inputs, arguments, strict=True))
        for node in self.nodes:
            if node.primitive is None:
                values[node] = constant(node)
            elif node.primitive is pick:
                values[node] = values[node.inputs[0]][node.settings["index"]]
            else:
                operands = [values[source] for source in node.inputs]
                if node.expansion is not None:  # The graph also holds its parts, and they have its effects.
                    operands = [constant(_OFF) if is_switch(x) else values[x] for x in node.inputs]
                values[node] = call(node, operands)
            if node.hooks is not None:
                node.hooks.follow(values[node])
            for source in self._dying[node]:
                del values[source]
        return [values[node] for node in self.outputs]

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        """On tensors. It records for backward where the original did."""
        return self.run(tensors, constant_tensor, call_again)

    def on_arrays(self, *arrays: Any) -> list[Array]:
        return self.run(arrays, lambda node: node.value, _evaluate)


def constant_tensor(node: Node) -> Any:
    """The operand that a constant's node stands for: a Python number if it is weak, or else a tensor."""
    assert node.value is not None
    if node.weak:
        return node.value.item()
    return wrap(node.value) if state.trace is None else state.trace.constant(node.value)


def call_again(node: Node, operands: Sequence[Any], function: Callable[..., Any] | None = None) -> Any:
    """Apply a node's primitive, or a function in its place, to other tensors."""
    operands = [_number(x) if source.weak else x for x, source in zip(operands, node.inputs, strict=True)]
    function = function or node.primitive
    assert function is not None
    before = state.grad_enabled, state.scope, state.source
    state.grad_enabled, state.scope, state.source = before[0] and node.requires_grad, node.scope, node.source
    try:
        return function(*operands, **node.settings)
    finally:
        state.grad_enabled, state.scope, state.source = before


def _number(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value._data.item() if state.trace is None else as_number(value)


def _evaluate(node: Node, operands: list[Any]) -> Any:
    assert node.primitive is not None
    return node.primitive.evaluate(with_numbers(operands, node.inputs), node.settings)


def replay(outputs: Sequence[Node], given: Mapping[Node, Tensor]) -> list[Tensor]:
    """Compute the outputs again, with the given tensors in place of their nodes."""
    return Replay(list(given), outputs)(*given.values())
