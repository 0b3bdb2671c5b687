"""Tracing a step: one real call, watched and then undone, that yields a graph and the guards for it."""

from __future__ import annotations

import dataclasses
import threading
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import tree
from ..graph import Node, state, topological_order
from ..live import Number, as_number
from ..primitive import Primitive, pick
from ..tensor import Tensor
from ..trace import Capture, Trace, users_line
from .arguments import Argument, Arguments
from .errors import TraceError
from .guards import Guards
from .lower import IDENTITIES, may_raise
from .watch import Watcher, profiler

_lock = threading.RLock()  # A trace changes tensors for a while, and two steps may share them.


@dataclass(eq=False)
class Touched:
    """What a step does with one tensor from outside."""

    capture: Capture
    argument: Argument | None  # Otherwise the step found the tensor by itself.
    new_value: Node | None
    requires_grad: bool  # Afterwards.
    old_grad: Node | None
    new_grad: Node | None
    sets_grad: bool  # To `new_grad`, or to None.


@dataclass(eq=False)
class Output:
    """Stands in the returned structure for a tensor or a float."""

    node: Node
    is_number: bool
    tracked: bool


@dataclass(eq=False)
class Traced:
    arguments: Arguments
    guards: Guards
    touched: list[Touched]
    returned: Any
    outputs: list[Output]
    effects: list[Node]
    conditions: list[
        tuple[Node, bytes, tuple[str, int] | None]
    ]  # What Python read that float arguments decide.
    modes: dict[Any, bool] = field(default_factory=dict)


class StepTrace(Trace):
    expands = True

    def __init__(self, guards: Guards) -> None:
        super().__init__()
        self.guards = guards
        self.floats: set[Node] = set()
        self.conditions: list[tuple[Node, bytes, tuple[str, int] | None]] = []

    def read_value(self, tensor: Tensor, action: str) -> None:
        """Python may read constants, and what float arguments alone decide: that is checked on every call."""
        node = tensor.node
        inputs = {capture.node for capture in self.captures.values()}.intersection(topological_order([node]))
        if inputs <= self.floats:
            self.conditions += [(node, tensor._data.tobytes(), users_line())] if inputs else []
            return
        error = TraceError(
            f"{action} needs values that are known only when the step runs",
            "Choose with tg.where in place of `if` or a mask, or return the tensor and look at it outside the step.",
            users_line(),
        )
        if not state.sealed:  # In a gradient rule, this only means that the rule must be called from NumPy.
            self.guards.refusal = self.guards.refusal or error  # In case the function catches it.
        raise error

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        if not primitive.builtin:
            return super().apply(primitive, operands, settings)
        with profiler(None):  # Built-in ops read nothing from outside.
            return super().apply(primitive, operands, settings)

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if primitive.builtin or primitive.scalar is not None:  # What is compiled in is watched.
            return super().evaluate(primitive, values, settings)
        with profiler(None):  # The compiled step calls it again each time, so it may do as it likes.
            return super().evaluate(primitive, values, settings)


def trace_step(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    with _lock:
        pinned: set[Tensor] = set()
        while True:
            traced = _trace(function, Arguments(args, kwargs, pinned))
            # An argument that the function also finds by itself must be one tensor to the trace, not two.
            found = {touched.capture.tensor for touched in traced.touched}
            shared = {
                x.value for x in traced.arguments.arrays if isinstance(x.value, Tensor) and x.value in found
            }
            if not shared:
                return traced
            pinned |= shared


def _trace(function: Callable[..., Any], arguments: Arguments) -> Traced:
    watcher = Watcher()
    guards = watcher.guards
    guards.visit(function, getattr(function, "__name__", "the function"))
    for path, value in arguments.others:
        guards.visit(value, path)
    with StepTrace(guards) as trace:
        stand_ins: dict[Argument, Tensor] = {}
        for argument in arguments.arrays:
            stand_ins[argument] = argument.stand_in
            trace.capture(argument.stand_in)
            if argument.is_float:
                trace.floats.add(argument.stand_in.node)
                stand_ins[argument] = as_number(argument.stand_in)
        args, kwargs = arguments.substitute(stand_ins)
        passed = tree.leaves((args, kwargs))
        try:
            with watcher.watching():
                returned = function(*args, **kwargs)
        except Exception as error:
            if guards.refusal is None or guards.refusal is error:
                raise
            raise guards.refusal from error
        if guards.refusal is not None:
            raise guards.refusal
        if [*map(id, tree.leaves((args, kwargs)))] != [*map(id, passed)]:
            raise TraceError(
                "it changes a list or dict that was passed to it",
                "Return the new values instead.",
                _first_line(function),
            )

        outputs: list[Output] = []
        returned = _describe_result(returned, outputs, guards, function)
        touched = _touched(trace, arguments, _first_line(function))
        effects = [node for node in trace.nodes if may_raise(node)]
        trains = any(entry.new_grad or (entry.new_value and entry.requires_grad) for entry in touched)
        for output in outputs:
            output.tracked = output.tracked and not trains
        for node in trace.nodes:
            node.saved = None
            node.value = node.value if node.primitive is None or node.several else None
        for capture in trace.captures.values():
            capture.node.value = None
    return Traced(arguments, guards, touched, returned, outputs, effects, trace.conditions, watcher.modes)


def _first_line(function: Any) -> tuple[str, int] | None:
    code = getattr(function, "__code__", None)
    return code and (code.co_filename, code.co_firstlineno)


def _describe_result(value: Any, outputs: list[Output], guards: Guards, function: Any) -> Any:
    if isinstance(value, Tensor):
        outputs.append(Output(value.node, isinstance(value, Number), value.requires_grad))
        return outputs[-1]
    if (items := tree.children(value)) is not None:
        return tree.rebuild(value, [_describe_result(item, outputs, guards, function) for _, item in items])
    if guards.reaches(value) or guards.is_immutable(value) or isinstance(value, np.ndarray):
        return value
    if dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace):
        names = (
            [x.name for x in dataclasses.fields(value)]
            if dataclasses.is_dataclass(value)
            else list(vars(value))
        )
        return Record(
            type(value), {x: _describe_result(getattr(value, x), outputs, guards, function) for x in names}
        )
    raise TraceError(
        f"it returns a new {type(value).__name__}, which a compiled step cannot build",
        "Return tensors and numbers, in tuples, lists, dicts or dataclasses.",
        _first_line(function),
    )


@dataclass
class Record:
    """Stands in the returned structure for a dataclass or a namespace."""

    kind: type
    fields: dict[str, Any]

    def build(self, fields: dict[str, Any]) -> Any:
        record: Any = self.kind.__new__(self.kind)  # type: ignore[call-overload]
        for name, value in fields.items():
            object.__setattr__(record, name, value)
        return record


def _touched(trace: Trace, arguments: Arguments, line: tuple[str, int] | None) -> list[Touched]:
    by_stand_in = {argument.stand_in: argument for argument in arguments.arrays}
    grads = {capture.grad_before for capture in trace.captures.values()} - {None}
    touched = []
    for tensor, capture in list(trace.captures.items()):
        if tensor in grads:
            continue
        old_grad = new_grad = None
        if capture.grad_before is not None:
            trace.capture(capture.grad_before)
            old_grad = trace.captures[capture.grad_before].node
        if (capture.grad_read or capture.grad_written) and isinstance(tensor._grad, Tensor):
            new_grad = tensor._grad.node
        sets_grad = new_grad is not old_grad or (capture.grad_written and not capture.grad_read)
        new_value = tensor.node if _is_written(tensor.node, capture.node) else None
        requires_grad = tensor.requires_grad and (tensor.is_leaf or not (new_value or capture.was_leaf))
        entry = Touched(
            capture,
            by_stand_in.get(tensor),
            new_value,
            requires_grad,
            old_grad,
            new_grad if sets_grad else None,
            sets_grad,
        )
        if problem := _problem(entry):
            raise TraceError(*problem, (new_value and new_value.source) or capture.node.source or line)
        touched.append(entry)
    return touched


def _is_written(node: Node, before: Node) -> bool:
    while (
        node is not before and node.primitive and node.primitive.builtin and node.primitive.name in IDENTITIES
    ):
        node = node.inputs[0]
    return node is not before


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
            "Take the view inside the step, or use a .copy().",
        )
    if new.requires_grad and not capture.tensor.is_leaf and _is_alive(new):
        return (
            "it stores a value that needs a gradient in a tensor from outside, and the graph would be lost",
            "Store its .detach(), or return it.",
        )
    return None


def _is_alive(node: Node) -> bool:
    """Whether a backward pass could still run from a node: none has freed a part of its graph."""
    order = topological_order(
        [node], lambda node: [x for x in node.inputs if x.requires_grad and not node.owner]
    )
    return all(
        x.saved is not None or not x.primitive or not x.primitive.differentiable or x.primitive is pick
        for x in order
    )
