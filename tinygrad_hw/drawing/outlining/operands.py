"""What an op reads, as its author would see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...core.dtypes import is_inexact
from ...core.graph import Node, Scope, topological_order
from ...ops.rng.random import counter
from ..tracing.notation import ORDERED_CALLS
from ..tracing.recording import Recording, owner_of

if TYPE_CHECKING:
    from .outline import Outline, Part


def data_inputs(node: Node, recording: Recording) -> Sequence[Node]:
    """Without the generator's counter, which would chain each dropout to the one before."""
    inputs = recording.story.shown.inputs_of(node)
    for source in node.inputs:
        if source.owner is not None and source.owner() is counter:
            return [x for x, given in zip(inputs, node.inputs, strict=True) if owner_of(given) is not counter]
    return inputs


def bypassed_in(scope: Scope | None) -> Node | None:
    found = None
    while scope is not None and scope.module is None:
        found, scope = scope.bypassed or found, scope.parent
    return found


def operands_of_call(call: Part, members: list[Node], outline: Outline) -> list[Node]:
    """What a composed call read from outside, left to right, without its own helper constants."""
    producers = outline.producers
    operands, seen, pending = [], set(), [*(call.call.read if call.call else ()), *members]
    while pending:
        node = pending.pop()
        if producers.get(node) is not call:
            if not _is_helper(node, call):
                operands.append(node)
        elif node not in seen:
            seen.add(node)
            pending += reversed(data_inputs(node, outline.recording))
    if (given := call.bypassed) is not None:  # It read the logits, but it was given the probabilities.

        def on_the_way(node: Node) -> Sequence[Node]:
            op = producers.get(node)
            return node.inputs if node.bypassed or (op and op.result and op.result.bypassed) else ()

        behind = set(topological_order([given], on_the_way))
        operands = [given, *(node for node in operands if node not in behind)]
    if call.call is not None:
        read, passed = {*operands, *call.call.arrays}, set(call.call.tensors)
        inner = dict.fromkeys(node for node in operands if node not in passed)
        return [node for node in call.call.tensors if node in read] + list(inner)
    return operands if call.function in ORDERED_CALLS else list(dict.fromkeys(operands))


def _is_helper(node: Node, call: Part) -> bool:
    """Whether a node is a constant that a composed call made for itself."""
    if node.primitive or node.requires_grad or node.name or owner_of(node) is not None:
        return False
    if call.call is not None:
        return node not in call.call.tensors
    return not node.ndim or not (node.owner or is_inexact(node.dtype))
