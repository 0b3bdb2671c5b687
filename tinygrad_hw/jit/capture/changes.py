"""Working out what a traced step did to the tensors from outside it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from ...graph import Node, topological_order
from ...primitive import pick
from ...replay import IDENTITIES
from ...tensor import Tensor
from ...trace import Capture, Trace
from ..errors import Line, TraceError
from .arguments import Argument, Arguments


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
    rewritten_grad: Node | None  # What the step wrote in place to the `.grad` that it found.


def find_changes(trace: Trace, arguments: Arguments, definition: Line) -> list[Touched]:
    """Call this while the trace is still active."""
    by_stand_in = {argument.stand_in: argument for argument in arguments.arrays}
    grads = {capture.grad_before for capture in trace.captures.values()}
    touched = [
        _touched(trace, capture, by_stand_in.get(tensor))
        for tensor, capture in list(trace.captures.items())
        if tensor not in grads
    ]
    passed = {id(entry.argument.value): entry for entry in touched if entry.argument}
    for entry in touched:
        handle = entry.capture.fields["_grad"]
        twin = passed.get(id(handle))
        if entry.old_grad and (
            handle in trace.captures or (twin and (twin.new_value or entry.rewritten_grad))
        ):
            cause = "it uses a `.grad` under a second name too"
            raise TraceError(cause, "Reach it as `.grad` only, or keep a .copy().", definition)
        if problem := _problem(entry):
            line = entry.new_value and entry.new_value.source
            raise TraceError(*problem, line or entry.capture.node.source or definition)
    return touched


def _touched(trace: Trace, capture: Capture, argument: Argument | None) -> Touched:
    tensor = capture.tensor
    old_grad = grad = rewritten = None
    if capture.grad_before is not None:
        trace.capture(capture.grad_before)
        old_grad = trace.captures[capture.grad_before].node
        rewritten = _written(trace.captures[capture.grad_before])
    if (capture.grad_read or capture.grad_written) and isinstance(tensor._grad, Tensor):
        grad = tensor._grad.node
    sets_grad = grad is not old_grad or (capture.grad_written and not capture.grad_read)
    value = _written(capture)
    requires_grad = tensor.requires_grad and (tensor.is_leaf or not (value or capture.was_leaf))
    new_grad = grad if sets_grad else None
    return Touched(capture, argument, value, requires_grad, old_grad, sets_grad, new_grad, rewritten)


def _written(capture: Capture) -> Node | None:
    """A tensor's new value, unless that is the old one."""
    node = origin = capture.tensor.node
    while origin.key in IDENTITIES:
        origin = origin.inputs[0]
    return None if origin is capture.node else node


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
    if not capture.tensor.is_leaf and new not in dead_ends([new]):
        return (
            "it stores a value that needs a gradient in a tensor from outside, and the graph would be lost",
            "Store its .detach(), or return it.",
        )
    return None


def dead_ends(roots: list[Node], spent: Container[Node] = ()) -> set[Node]:
    """The nodes from which backward can no longer run: a part of their graph is freed, or is `spent`."""

    def edges(node: Node) -> list[Node]:
        return [x for x in node.inputs if x.requires_grad and not node.owner]

    dead: set[Node] = set()
    for node in topological_order(roots, edges):
        has_rule = node.primitive and node.primitive.differentiable and node.primitive is not pick
        if (has_rule and (node.saved is None or node in spent)) or not dead.isdisjoint(edges(node)):
            dead.add(node)
    return dead
