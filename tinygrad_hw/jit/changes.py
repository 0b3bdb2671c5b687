"""Working out what a traced step did to the tensors from outside it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from ..graph import Node, topological_order
from ..primitive import pick
from ..tensor import Tensor
from ..trace import Capture, Trace
from .arguments import Argument, Arguments
from .errors import TraceError
from .guards import Line
from .lower import IDENTITIES


@dataclass(eq=False)
class Touched:
    """What a step does with one tensor from outside."""

    capture: Capture
    argument: Argument | None  # Otherwise the step found the tensor by itself.
    new_value: Node | None
    requires_grad: bool  # Afterwards.
    old_grad: Node | None
    sets_grad: bool  # To `new_grad`, or to None.
    new_grad: Node | None


def find_changes(trace: Trace, arguments: Arguments, definition: Line) -> list[Touched]:
    """Call this while the trace is still active."""
    by_stand_in = {argument.stand_in: argument for argument in arguments.arrays}
    grads = {capture.grad_before for capture in trace.captures.values()}
    touched = []
    for tensor, capture in list(trace.captures.items()):
        if tensor in grads:
            continue
        old_grad = grad = None
        if capture.grad_before is not None:
            trace.capture(capture.grad_before)
            old_grad = trace.captures[capture.grad_before].node
        if (capture.grad_read or capture.grad_written) and isinstance(tensor._grad, Tensor):
            grad = tensor._grad.node
        sets_grad = grad is not old_grad or (capture.grad_written and not capture.grad_read)
        value = None if _origin(tensor.node) is capture.node else tensor.node
        requires_grad = tensor.requires_grad and (tensor.is_leaf or not (value or capture.was_leaf))
        touched.append(
            Touched(
                capture,
                by_stand_in.get(tensor),
                value,
                requires_grad,
                old_grad,
                sets_grad,
                grad if sets_grad else None,
            )
        )
        if capture.grad_before is not None and capture.fields["_grad"] in trace.captures:
            raise TraceError(
                "it uses a `.grad` under a second name too",
                "Reach it as `.grad` only, or keep a .copy().",
                definition,
            )
        if problem := _problem(touched[-1]):
            raise TraceError(*problem, (value and value.source) or capture.node.source or definition)
    return touched


def _origin(node: Node) -> Node:
    while node.primitive and node.primitive.key in IDENTITIES:
        node = node.inputs[0]
    return node


def _problem(entry: Touched) -> tuple[str, str] | None:
    capture, new = entry.capture, entry.new_value
    if entry.new_grad and not capture.was_leaf:
        return (
            "its backward pass reaches a tensor that was computed outside the step",
            "Compute that tensor inside the step, or pass its .detach().",
        )
    if new is None:
        return None
    if (new.shape, new.dtype) != (capture.node.shape, capture.node.dtype):
        return "it changes the shape or dtype of a tensor from outside", "Do that before the step."
    if entry.argument is not None and not isinstance(entry.argument.value, Tensor):
        return (
            f"it writes to {entry.argument.path}, an ndarray",
            "Write `x = x + 1` for `x += 1`, or pass a tensor.",
        )
    if capture.fields["_view"] is not None:
        return (
            "it writes to a view that was taken outside the step",
            "Take the view inside, or use a .copy().",
        )
    if not capture.tensor.is_leaf and is_alive(new):
        return (
            "it stores a value that needs a gradient in a tensor from outside, and the graph would be lost",
            "Store its .detach(), or return it.",
        )
    return None


def is_alive(node: Node, spent: Container[Node] = ()) -> bool:
    """Whether backward could still run from a node: no part of its graph is freed, or among the `spent`."""
    order = topological_order(
        [node], lambda node: [x for x in node.inputs if x.requires_grad and not node.owner]
    )
    ops = [x for x in order if x.primitive and x.primitive.differentiable and x.primitive is not pick]
    return not any(x.saved is None or x in spent for x in ops)
