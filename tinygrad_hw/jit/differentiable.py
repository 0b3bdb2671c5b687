"""Putting a compiled call into the eager graph, so that backward can pass through it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..autodiff import gradients
from ..graph import Array, Node, enable_grad, state
from ..ops import asarray
from ..primitive import Primitive, results
from ..tensor import Tensor
from .replay import replay


class Differentiable:
    """The call is one node. Its rule computes the traced graph again, eagerly, and differentiates that."""

    def __init__(self, name: str, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._primitive = Primitive(self._forward, self._rule, name=name)

    def _forward(self, *operands: Any) -> tuple[Array, ...]:
        given = dict(zip(self._inputs, map(asarray, operands), strict=True))
        return tuple(output._data for output in replay(self._outputs, given))

    def _rule(self, g: tuple[Any, ...], out: Any, *operands: Any) -> Any:
        create_graph = state.grad_enabled
        with enable_grad():
            given = {
                node: asarray(operand).copy() for node, operand in zip(self._inputs, operands, strict=True)
            }
            tracked = [given[node].requires_grad_() for node in self._inputs if node.requires_grad]
            outputs = replay(self._outputs, given)
        totals = [
            gradients(output, tracked, seed, create_graph) for output, seed in zip(outputs, g, strict=True)
        ]
        sums = (sum(parts[1:], parts[0]) for parts in zip(*totals, strict=True))
        parts = [next(sums) if node.requires_grad else None for node in self._inputs]
        return parts if len(parts) > 1 else parts[0]

    def attach(self, operands: Sequence[Tensor], arrays: Sequence[Array]) -> Sequence[Tensor]:
        """Tensors for results that were computed from `operands`."""
        nodes, values = [operand.node for operand in operands], [operand._data for operand in operands]
        attached: Sequence[Tensor] = results(
            self._primitive.record(tuple(arrays), nodes, values, {}), tuple(arrays)
        )
        return attached
