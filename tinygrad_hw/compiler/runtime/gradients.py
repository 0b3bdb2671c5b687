"""The `.grad` that a compiled step leaves in its own memory, until it is read."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from ...core.graph import Node, enable_grad, no_grad, topological_order, untraced
from ...core.internals import (
    leaf,
    value_of,
)
from ...core.primitive import Primitive
from ...core.replay import replay
from ...core.tensor import Tensor, wrap
from ...ops.contractions.products import matmul_p
from ...ops.movement.shape import reshape_p, transpose_p
from .alignment import aligned_empty

_SMALLEST_FACTORED = 512  # Elements of a gradient that is kept as its factors.
_FACTOR_RATIO = 8  # How many times smaller each factor must be.
_MAX_NODES = 16  # In the graph from the factors to the gradient.


def _refuse_backward(g: object, out: object, x: object) -> NoReturn:
    raise RuntimeError(
        "backward cannot go through a .grad that a compiled step made with create_graph=True, since its "
        "graph ended with the step. Use it inside the step, return tg.gradients(...), or take its .detach()."
    )


_ended_graph = Primitive(lambda x: x, _refuse_backward, name="ended_graph", scalar=lambda x: x)
_ended_graph.builtin = True


class Gradient:
    """A `.grad` that waits in a step's own memory. `Tensor.grad` calls it to fetch a copy.

    A gradient that is an outer product is not stored at all, only its factors: `parts`.
    """

    def __init__(self, node: Node, deferred: bool) -> None:
        self.node = node
        self.parts = (deferred and _small_factors(node)) or [node]
        self.arrays = [aligned_empty(part.shape, part.dtype) for part in self.parts]

    def __call__(self) -> Tensor:
        given = {part: wrap(array.copy()) for part, array in zip(self.parts, self.arrays, strict=True)}
        with untraced(), no_grad(), np.errstate(all="ignore"):
            value = value_of(replay([self.node], given)[0])
        if not self.node.requires_grad:
            return wrap(value)
        with untraced(), enable_grad():
            return _ended_graph(leaf(value, requires_grad=True))

    def load(self, tensor: Tensor) -> None:
        """Put in a gradient that came from elsewhere, for the step to read."""
        assert tensor.grad is not None
        self.arrays[0][...] = value_of(tensor.grad)


def _small_factors(gradient: Node) -> list[Node] | None:
    """Nodes far smaller than a gradient, from which a few cheap ops give it."""

    def is_small(node: Node) -> bool:
        return node.size * _FACTOR_RATIO <= gradient.size

    def is_cheap(node: Node) -> bool:
        if node.primitive is None or not node.primitive.builtin:
            return False
        is_outer = node.primitive is matmul_p and node.inputs[0].shape[-1] == 1
        return is_outer or node.primitive.elementwise or node.primitive in (transpose_p, reshape_p)

    order = topological_order(
        [gradient], lambda node: node.inputs if is_cheap(node) and not is_small(node) else ()
    )
    if gradient.size < _SMALLEST_FACTORED or len(order) > _MAX_NODES:
        return None
    if not all(is_small(node) or is_cheap(node) for node in order):
        return None
    return [node for node in order if is_small(node)]
