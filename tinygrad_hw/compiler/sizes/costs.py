"""A model of what a step costs to run and to compile. It reads no clock, so its choices repeat."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...core.graph import Node, topological_order
from ...ops.contractions.convolution import convolution_p, convolution_transposed_p, convolution_weight_p
from ...ops.contractions.products import matmul_p
from ...transforms.loops import Scan
from ..capture.tracing import Traced

# In seconds, roughly as on a small transformer. Only their ratios matter.
EAGER_OP = 3e-6
EAGER_ELEMENT = 5e-10
MULTIPLY_ADD = 2e-11
COMPILE_STEP = 0.02
COMPILE_OP = 5e-4
NATIVE_SHARE = 0.3  # Of eager code's time on the elements.

_PRODUCTS = (matmul_p, convolution_p, convolution_transposed_p, convolution_weight_p)


class Costs(NamedTuple):
    """Modelled seconds."""

    compiling: float
    overhead: float  # Of an eager call, at any size.
    per_element: float  # Of an eager call, for each element of its arguments.

    @classmethod
    def of(cls, traced: Traced) -> Costs:
        nodes, ops, seconds = _work(topological_order(traced.roots()))
        elements = sum(x.stand_in.size for x in traced.arguments.arrays if not x.is_scalar)
        return cls(COMPILE_STEP + COMPILE_OP * nodes, EAGER_OP * ops, seconds / max(elements, 1))

    def eager(self, elements: int) -> float:
        return self.overhead + self.per_element * elements

    def native(self, elements: int) -> float:
        return NATIVE_SHARE * self.per_element * elements


def _work(graph: Iterable[Node]) -> tuple[int, int, float]:
    """How many nodes there are, how many ops run, and the seconds that their elements take."""
    nodes, ops, seconds = 0, 0, 0.0
    for node in graph:
        nodes += 1
        ops += 1
        seconds += EAGER_ELEMENT * node.size
        if node.primitive in _PRODUCTS:  # For matrices, the three sizes multiply to the square of the work.
            seconds += MULTIPLY_ADD * (node.size * node.inputs[0].size * node.inputs[1].size) ** 0.5
        elif node.primitive is not None:
            times = node.primitive.loop.length if isinstance(node.primitive, Scan) else 1
            for subgraph in node.primitive.subgraphs:
                inner_nodes, inner_ops, inner_seconds = _work(subgraph.nodes)
                nodes += inner_nodes
                ops += times * inner_ops
                seconds += times * inner_seconds
    return nodes, ops, seconds
