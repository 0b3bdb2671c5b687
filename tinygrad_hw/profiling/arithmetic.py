"""Counting the multiplications and additions in matrix products and convolutions.

The count is that of the textbook method, whatever way the work is really done.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..core import tree
from ..core.graph import Node, Shape, switched, topological_order
from ..core.primitive import Primitive
from ..core.replay import call_again
from ..core.tensor import Tensor, wrap
from ..core.trace import Trace
from ..ops.contractions.convolution import convolution_p, convolution_transposed_p, convolution_weight_p
from ..ops.contractions.products import matmul_p
from ..transforms.loops import Scan


def _convolution(output: Shape, weight: Shape) -> int:
    """Each of its two gradients costs the same."""
    return 2 * math.prod(output) * math.prod(weight[1:])


# From the shapes of the result and of the operands.
_FORMULAS: dict[Primitive | None, Callable[[Shape, Shape, Shape], int]] = {
    matmul_p: lambda result, a, b: 2 * math.prod(result) * a[-1],
    convolution_p: lambda y, x, w: _convolution(y, w),
    convolution_transposed_p: lambda x, y, w: _convolution(y, w),
    convolution_weight_p: lambda w, y, x: _convolution(y, w),
}


class _Expanding(Trace):
    def expands(self, primitive: Primitive) -> bool:
        return not primitive.elementwise and primitive not in _FORMULAS


def operations_in(function: Callable[[], Any]) -> int:
    """The arithmetic of what a function computes on tensors and returns."""
    with switched("inspector", None), np.errstate(all="ignore"), _Expanding():
        roots = [x.node for x in tree.select(function(), Tensor)]
    return sum(count for _, count in operations(roots))


def operations(roots: Iterable[Node], inputs: Iterable[Node] = ()) -> Iterator[tuple[Node, int]]:
    """Each op between the inputs and the roots of a trace, with its arithmetic. It looks inside scans."""
    given = set(inputs)
    for node in topological_order(roots, lambda node: () if node in given else node.inputs):
        if node in given or node.primitive is None:
            continue
        if isinstance(node.primitive, Scan):
            loop = node.primitive.loop
            for part, count in operations(loop.body.outputs, loop.body.inputs):
                yield part, count * loop.length
        elif count := _operations_of(node, node.primitive):
            yield node, count


def _operations_of(node: Node, primitive: Primitive) -> int:
    if primitive in _FORMULAS:
        return _FORMULAS[primitive](node.shape, *(x.shape for x in node.inputs))
    if node.expansion is not None:
        return sum(count for _, count in operations([node.expansion], node.inputs))
    if primitive.expand and primitive.is_registered and not primitive.elementwise:
        # An eager scan has traced its body without expansions.
        zeros = [wrap(np.zeros(x.shape, x.dtype)) for x in node.inputs]
        return operations_in(lambda: call_again(node, zeros))
    return 0
