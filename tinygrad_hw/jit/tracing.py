"""Tracing a step: one real call, watched and then undone, that yields a graph and the guards for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from ..graph import Node, state, topological_order
from ..live import Number, as_number
from ..primitive import Primitive
from ..tensor import Tensor
from ..trace import Trace, users_line
from .arguments import Arguments
from .changes import Touched, find_changes
from .errors import TraceError
from .guards import IMMUTABLE, Line
from .lower import may_raise
from .reach import Reach
from .watch import Watcher, profiler

_lock = threading.RLock()  # A trace changes tensors for a while, and two steps may share them.


@dataclass(eq=False)
class Output:
    """Stands in the returned structure for a tensor or a float."""

    node: Node
    is_number: bool
    tracked: bool


class Condition(NamedTuple):
    """A value that Python read, and that float arguments alone decide."""

    node: Node
    expected: bytes
    line: Line


@dataclass(eq=False)
class Traced:
    arguments: Arguments
    reach: Reach
    touched: list[Touched]
    returned: Any
    outputs: list[Output]
    effects: list[Node]  # These run even if nothing uses them, since they may raise.
    conditions: list[Condition]
    modes: dict[Any, bool]


class StepTrace(Trace):
    expands = True

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self.watcher = watcher
        self.floats: set[Node] = set()
        self.conditions: list[Condition] = []

    def read_value(self, tensor: Tensor, action: str) -> None:
        """Python may read constants, and what float arguments alone decide: every call checks that."""
        ancestors = topological_order([tensor.node])
        inputs = {capture.node for capture in self.captures.values()}.intersection(ancestors)
        if inputs <= self.floats and all(
            node.primitive is None or node.primitive.builtin for node in ancestors
        ):
            self.conditions += (
                [Condition(tensor.node, tensor._data.tobytes(), users_line())] if inputs else []
            )
            return
        if state.sealed:  # In a gradient rule, this only means that the rule must be called from NumPy.
            raise TypeError(f"{action} cannot be traced")
        raise self.watcher.refuse(
            f"{action} needs values that are known only when the step runs",
            "Choose with tg.where in place of `if` or a mask, or return the tensor and look at it outside.",
            users_line(),
        )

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
            passed = {x.value for x in traced.arguments.arrays if isinstance(x.value, Tensor)}
            shared = passed.intersection(touched.capture.tensor for touched in traced.touched)
            if not shared:
                return traced
            pinned |= shared


def _trace(function: Callable[..., Any], arguments: Arguments) -> Traced:
    watcher = Watcher()
    code = getattr(function, "__code__", None)
    definition = code and (code.co_filename, code.co_firstlineno)
    for path, value in [(getattr(function, "__name__", "self"), function), *arguments.others]:
        watcher.reach.visit(value, path)

    with StepTrace(watcher) as trace:
        for argument in arguments.arrays:
            trace.capture(argument.stand_in)
        trace.floats = {argument.stand_in.node for argument in arguments.arrays if argument.is_float}
        args, kwargs = arguments.substitute(
            {x: as_number(x.stand_in) if x.is_float else x.stand_in for x in arguments.arrays}
        )
        passed = tree.leaves((args, kwargs))
        with watcher.watching():
            returned = function(*args, **kwargs)
        if [*map(id, tree.leaves((args, kwargs)))] != [*map(id, passed)]:
            raise TraceError(
                "it changes a list or dict that was passed to it", "Return the new values.", definition
            )

        outputs: list[Output] = []
        returned = _describe(returned, outputs, watcher.reach, definition)
        touched = find_changes(trace, arguments, definition)

    if any(entry.new_grad or (entry.new_value and entry.requires_grad) for entry in touched):
        for output in outputs:  # A step that trains has used its graph up.
            output.tracked = False
    for node in trace.nodes:  # Only constants need their values from here on.
        node.saved = None
        node.value = node.value if node.several or not (node.primitive or node.owner) else None
    effects = [node for node in trace.nodes if may_raise(node)]
    return Traced(
        arguments, watcher.reach, touched, returned, outputs, effects, trace.conditions, watcher.modes
    )


def _describe(value: Any, outputs: list[Output], reach: Reach, line: Line) -> Any:
    """The returned structure, with an `Output` in place of each tensor."""
    if isinstance(value, Tensor):
        outputs.append(Output(value.node, isinstance(value, Number), value.requires_grad))
        return outputs[-1]
    if (items := tree.children(value, records=True)) is not None:
        return tree.rebuild(value, [_describe(item, outputs, reach, line) for _, item in items])
    if value in reach or isinstance(value, (*IMMUTABLE, np.ndarray)):
        return value
    raise TraceError(
        f"it returns a new {type(value).__name__}, which a compiled step cannot build",
        "Return tensors and numbers, in tuples, lists, dicts or dataclasses.",
        line,
    )
