"""Putting a compiled call into the eager graph, so that backward can pass through it."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.graph import Array, Node
from ...core.internals import value_of
from ...core.primitive import results
from ...core.replay import Replay
from ...core.tensor import Tensor
from ...transforms.composite import Composite
from ...transforms.pullback import replay_vjp


class Differentiable:
    """The call is one node. Its rule computes the traced graph again, eagerly, and differentiates that."""

    def __init__(self, name: str, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        graph = Replay(inputs, outputs)
        self._primitive = Composite(graph.on_arrays, lambda g, out, *xs: replay_vjp(graph, xs, g), name=name)

    def attach(self, operands: Sequence[Tensor], arrays: Sequence[Array]) -> Sequence[Tensor]:
        """Tensors for results that were computed from `operands`."""
        nodes, values = [operand.node for operand in operands], [value_of(operand) for operand in operands]
        node = self._primitive.record(tuple(arrays), nodes, values, {})
        attached: Sequence[Tensor] = results(node, tuple(arrays))
        return attached
