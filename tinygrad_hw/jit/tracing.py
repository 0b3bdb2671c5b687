"""Tracing a step: one real call, watched and then undone, that yields a graph and the guards for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from ..graph import Node, state, topological_order
from ..live import Number, as_number
from ..ops import logits
from ..primitive import Primitive
from ..tensor import Tensor
from ..trace import Trace, users_line
from .arguments import Arguments, is_batch
from .changes import Touched, find_changes, is_alive
from .errors import TraceError
from .guards import IMMUTABLE, Line
from .lower import has_rule, may_raise
from .reach import Reach, cached_results
from .watch import Watcher, profiler

_lock = threading.RLock()  # A trace changes tensors for a while, and two steps may share them.


@dataclass(eq=False)
class Output:
    """Stands in the returned structure for a tensor or a float."""

    node: Node
    kind: str  # "tensor"; "leaf" for a new one that requires a gradient; "number"; or "array".
    tracked: bool
    logits: tuple[Output, bool] | None = None  # What a sigmoid (True) or a softmax remembers.


@dataclass
class Outside:
    """Stands in the returned structure for an object that the function did not make."""

    value: Any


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
    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self.watcher = watcher
        self.floats: set[Node] = set()  # The arguments that are single numbers.
        self.conditions: list[Condition] = []
        self.caught: TraceError | None = None  # Raised if the function goes on after an op has failed.

    def expands(self, primitive: Primitive) -> bool:
        return not has_rule(primitive)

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
        # The compiled step calls an opaque primitive again each time, so that may do as it likes.
        opaque = not primitive.builtin and primitive.scalar is None
        try:
            with profiler(None) if opaque else nullcontext():
                return super().evaluate(primitive, values, settings)
        except Exception:
            if (opaque or primitive.key == "check_range") and not state.sealed:
                cause = "it catches an error that depends on the data"
                self.caught = TraceError(cause, "Catch the error outside the step.", users_line())
            raise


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
        watcher.reach.visit(value, path, definition)

    with StepTrace(watcher) as trace:
        for argument in arguments.arrays:
            trace.capture(argument.stand_in)
        trace.floats = {argument.stand_in.node for argument in arguments.arrays if argument.is_scalar}
        args, kwargs = arguments.substitute(
            {x: as_number(x.stand_in) if x.is_float else x.stand_in for x in arguments.arrays}
        )
        passed = _layout((args, kwargs))
        trace.arrays = {x.stand_in for x in arguments.arrays if not isinstance(x.value, Tensor)}
        trace.arrays |= set(tree.select((args, kwargs), Number))
        with watcher.watching():
            returned = function(*args, **kwargs)
        if trace.caught is not None:
            raise trace.caught
        if _layout((args, kwargs)) != passed:
            raise TraceError(
                "it changes a list, dict or dataclass that was passed to it",
                "Return the new values.",
                definition,
            )

        _refuse_cached_tensors(watcher.reach, trace)
        outputs: list[Output] = []
        returned = _describe(returned, outputs, trace, definition)
        touched = find_changes(trace, arguments, definition)

    training = [
        x for entry in touched for x in (entry.new_grad, entry.requires_grad and entry.new_value) if x
    ]
    spent = set(topological_order(training))
    for output in outputs:
        output.tracked = output.tracked and is_alive(output.node, spent)
    for node in trace.nodes:  # Only constants need their values from here on.
        node.saved = None
        node.value = node.value if node.several or not (node.primitive or node.owner) else None
    effects = [node for node in trace.nodes if may_raise(node)]
    return Traced(
        arguments, watcher.reach, touched, returned, outputs, effects, trace.conditions, watcher.modes
    )


def _layout(value: Any) -> Any:
    items = tree.children(value, records=is_batch(value))
    return id(value) if items is None else [(key, _layout(item)) for key, item in items]


def _refuse_cached_tensors(reach: Reach, trace: StepTrace) -> None:
    """Eager code would compute a cached tensor once, and the compiled step on every call."""
    inputs = {capture.node for capture in trace.captures.values()}
    for cache, path, line in reach.caches:
        new = [
            x._node for x in tree.select(cached_results(cache), Tensor) if x._node and x not in trace.captures
        ]
        if not inputs.isdisjoint(topological_order(node for node in new if node.trace_id == trace.id)):
            cache.cache_clear()
            raise TraceError(
                f"it fills the cache of {path} with a computed tensor",
                "Call that once before the step.",
                line,
            )


def _describe(value: Any, outputs: list[Output], trace: StepTrace, line: Line) -> Any:
    """The returned structure, with an `Output` in place of each tensor."""
    if isinstance(value, Tensor):
        is_new_leaf = (
            value.requires_grad
            and value.node.owner is not None
            and value.is_leaf
            and value not in trace.captures
        )
        kind = (
            "number"
            if isinstance(value, Number)
            else "leaf"
            if is_new_leaf
            else "array"
            if value in trace.results_as_arrays
            else "tensor"
        )
        outputs.append(output := Output(value.node, kind, kind == "tensor" and value.requires_grad))
        if kind == "tensor" and (known := logits.recall(value)) is not None:
            output.logits = _describe(known.compute().copy(), outputs, trace, line), known.binary
        return output
    if value in trace.watcher.reach:
        return Outside(value)
    if (items := tree.children(value, records=True)) is not None:
        return tree.rebuild(value, [_describe(item, outputs, trace, line) for _, item in items])
    if isinstance(value, (*IMMUTABLE, np.ndarray)):
        return value
    raise TraceError(
        f"it returns a new {type(value).__name__}, which a compiled step cannot build",
        "Return tensors and numbers, in tuples, lists, dicts or dataclasses.",
        line,
    )
