"""Working out what a traced step did to the tensors from outside it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from ...core.autodiff import lost_graph
from ...core.graph import Node, topological_order
from ...core.internals import stored_grad, stored_link, stored_node
from ...core.marks import LOST_GRAPH
from ...core.optional_gradients import check_updates, gradient_exists
from ...core.primitive import pick
from ...core.tensor import Tensor
from ...core.trace import Capture, Trace
from ...core.user_hooks import hooks_of
from ...core.views import View, base_of, bases
from ..errors import Line, TraceError
from .arguments import Argument, Arguments


@dataclass(eq=False)
class Touched:
    """What a step does with one tensor from outside."""

    capture: Capture
    argument: Argument | None  # Otherwise the step found the tensor by itself.
    new_value: Node | None = None
    requires_grad: bool = False  # Afterwards.
    old_grad: Node | None = None
    sets_grad: bool = False  # To `new_grad`, or to None.
    new_grad: Node | None = None
    rewritten_grad: Node | None = None  # What the step wrote in place to the `.grad` that it found.
    is_followed: bool = False  # It is a view, which the step takes from its base.
    grad_exists: Node | None = None  # If `new_grad` stands for None on some calls: whether it does not.


def views_with_gradients(trace: Trace) -> set[Tensor]:
    """Outside views that the backward pass has reached. Once followed, they pass it on to their bases."""
    return {
        tensor
        for tensor, capture in trace.captures.items()
        if isinstance(stored_link(capture.before), View) and tensor not in trace.followed
        if capture.grad_written and not capture.was_leaf
        if (node := stored_node(capture.before)) and not node.owner  # Or else it wants a `.grad` of its own.
    }


def find_changes(trace: Trace, arguments: Arguments, definition: Line) -> list[Touched]:
    """Call this while the trace is still active."""
    check_updates()
    by_stand_in = {argument.stand_in: argument for argument in arguments.arrays}
    grads = {capture.grad_before for capture in trace.captures.values()}
    touched = [
        _touched(trace, capture, by_stand_in.get(tensor))
        for tensor, capture in list(trace.captures.items())
        if tensor not in grads
    ]
    passed = {id(entry.argument.value): entry for entry in touched if entry.argument}
    with trace.outside():
        used = {base for tensor in trace.captures for base in (tensor, *bases(tensor, live=True))}
    for entry in touched:
        handle = stored_grad(entry.capture.before)
        twin = passed.get(id(handle))
        if entry.old_grad and (handle in used or (twin and (twin.new_value or entry.rewritten_grad))):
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
    handle = stored_grad(capture.shadow)
    if (capture.grad_read or capture.grad_written) and isinstance(handle, Tensor):
        grad = handle.node
    sets_grad = grad is not old_grad or (capture.grad_written and not capture.grad_read)
    value = _written(capture)
    requires_grad = tensor.requires_grad and (tensor.is_leaf or not (value or capture.was_leaf))
    if isinstance(link := stored_link(capture.shadow), View) and link.recorded:  # It is as its base makes it.
        requires_grad = capture.node.requires_grad
    new_grad = grad if sets_grad else None
    is_followed = tensor in trace.followed
    entry = Touched(
        capture, argument, value, requires_grad, old_grad, sets_grad, new_grad, rewritten, is_followed
    )
    if (exists := gradient_exists(tensor)) is not None:
        entry.grad_exists = exists.node
    return entry


def _written(capture: Capture) -> Node | None:
    """A tensor's new value, unless that is the old one."""
    if isinstance(stored_link(capture.shadow), View):  # What is written to a view goes to its base.
        return None
    node = origin = capture.tensor.node
    while origin.primitive is not None and origin.primitive.identity:
        origin = origin.inputs[0]
    return None if origin is capture.node else node


def _problem(entry: Touched) -> tuple[str, str] | None:
    capture, new = entry.capture, entry.new_value
    if entry.new_grad and (old := stored_node(capture.before)) and old.primitive is lost_graph:
        raise RuntimeError(LOST_GRAPH)
    if entry.new_grad and not capture.was_leaf:
        return (
            "its backward pass reaches a tensor that was computed outside the step",
            "Compute that tensor inside the step, or pass its .detach().",
        )
    if entry.argument is None and hooks_of(capture.node.hooks):
        return "it adds a hook to a tensor from outside on every call", "Register it once, before the step."
    if new is None:
        return None
    if (new.shape, new.dtype) != (capture.node.shape, capture.node.dtype):
        return "it changes the shape or dtype of a tensor from outside", "Do that before the step."
    if entry.argument is not None and not isinstance(entry.argument.value, Tensor):
        return (
            f"it writes to {entry.argument.path}, an ndarray",
            "Write `x = x + 1` for `x += 1`, or pass a tensor.",
        )
    if base_of(capture.before) is not None:
        return (
            "it writes to a tensor that .detach(), .data, state_dict() or indexing gave outside the step",
            "Take it inside the step to write to the tensor that it came from, or keep a .clone() of it.",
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
