"""Taking work out of a scan's backward steps: values kept from the forward steps, and sums put off."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core.graph import Node
from ..core.primitive import pick
from ..core.replay import call_again
from ..core.tensor import Tensor, wrap
from ..ops.contractions.products import matmul_p
from ..ops.movement.indexing import slice_p
from ..ops.movement.shape import transpose_p
from ..ops.pointwise.elementwise import copy_p
from ..ops.reducing.reductions import sum_p
from .subgraph import Subgraph

_MOST_KEPT = 4  # Times the size of a step's carry and items.


def original(node: Node) -> Node:
    """The node that this one is a copy of."""
    while node.primitive is copy_p and node.requires_grad == node.inputs[0].requires_grad:
        node = node.inputs[0]
    return node


def residuals(traced: Subgraph, given: Sequence[Node]) -> list[Node]:
    """The values of a step that its rules read, unless keeping them all would take much memory."""
    varying = set(given)
    at_hand = set(given)  # Given, kept, or only a rearrangement of those.
    kept = []
    for node in traced.graph.nodes:
        if varying.isdisjoint(node.inputs):
            continue
        varying.add(node)
        if node.primitive and (node.primitive.identity or node.primitive.view) and node.inputs[0] in at_hand:
            at_hand.add(node)
        elif node in traced.read_by_rules and not (node.several or node.inputs[0].several or node.weak):
            at_hand.add(node)
            kept.append(node)
    kept = _wholes(kept)
    return kept if sum(x.size for x in kept) <= _MOST_KEPT * sum(x.size for x in given) else []


def _wholes(nodes: Sequence[Node]) -> list[Node]:
    """Slices that make up an array, as an LSTM's gates do, give way to it. That saves copying each."""
    parts: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        parts[node.inputs[0] if node.primitive is slice_p else node].append(node)
    kept = []
    for whole, slices in parts.items():
        is_covered = sum(x.size for x in slices) >= whole.size and whole.primitive is not pick
        kept += [whole] if is_covered else slices
    return kept


@contextmanager
def recalling(known: Mapping[Node, Tensor]) -> Iterator[Callable[..., Any]]:
    """Gives a way to replay nodes. After their rules have run, known ones become copies of their values.

    That cuts them off from their causes, so nothing may be known if the gradient is to be differentiated.
    """
    replayed: dict[Node, Node] = {}

    def call(node: Node, operands: Sequence[Any]) -> Any:
        result = call_again(node, operands)
        if node in known:
            replayed[result.node] = known[node].node
        return result

    yield call
    for node, value in replayed.items():
        node.primitive = copy_p
        node.inputs = (value,)
        node.settings = {}
        node.expansion = None


def deferred_factors(
    gradients: Sequence[Tensor | None], stacked: Sequence[Tensor | None], given: Sequence[Tensor]
) -> list[list[Tensor]]:
    """For each gradient that is better summed after the loop, the matrices to stack for that.

    One large product over all steps beats a small one, and a sum, in each. A sum of rows waits too, if its
    rows are stacked anyway.
    """
    nodes = [None if x is None else original(x.node) for x in gradients]
    room = _MOST_KEPT * sum(x.size for x in given)
    products = [_factors(node, room) if node else [] for node in nodes]
    at_hand = {original(x.node) for x in (*stacked, *(x for pair in products for x in pair)) if x is not None}

    def rows(node: Node | None) -> list[Tensor]:
        is_sum = node and node.primitive is sum_p and node.ndim == 1 and node.settings["axes"] == (0,)
        return [_handle(node.inputs[0])] if node and is_sum and original(node.inputs[0]) in at_hand else []

    return [pair or rows(node) for pair, node in zip(products, nodes, strict=True)]


def summed_over_steps(factors: Sequence[Tensor]) -> Tensor:
    """Over all steps and rows: the sum of one factor, or of the outer products of two."""
    a, *b = (x.flatten(0, 1) for x in factors)
    return a.T @ b[0] if b else a.sum(axis=0)


def _factors(node: Node, room: int) -> list[Tensor]:
    """Matrices `a` and `b` such that a gradient is `a.T @ b`, if it has them."""
    node, flipped = _untransposed(node)
    if node.primitive is not matmul_p or node.ndim != 2 or sum(x.size for x in node.inputs) > room:
        return []
    (a, a_flipped), (b, b_flipped) = map(_untransposed, node.inputs)
    pair = [_handle(a) if a_flipped else _handle(a).T, _handle(b).T if b_flipped else _handle(b)]
    return pair[::-1] if flipped else pair


def _untransposed(node: Node) -> tuple[Node, bool]:
    node, flipped = original(node), False
    while node.primitive is transpose_p and node.settings["axes"] == (1, 0):
        node, flipped = original(node.inputs[0]), not flipped
    return node, flipped


def _handle(node: Node) -> Tensor:
    return wrap(np.zeros(node.shape, node.dtype), node)  # In a trace, values are only examples.
