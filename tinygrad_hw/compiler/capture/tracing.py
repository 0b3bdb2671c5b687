"""Tracing a step: one call, watched and then undone, that yields a graph and the guards for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import logits, tree
from ...core.graph import Node, topological_order
from ...core.internals import stored_node
from ...core.live import Number
from ...core.tensor import Tensor
from ..errors import Line, TraceError
from ..ir.lower import must_run
from ..locks import compiling
from .arguments import Arguments
from .batches import is_batch, parts_of, with_parts
from .changes import Touched, dead_ends, find_changes, views_with_gradients
from .guards import same_items, snapshot
from .objects import IMMUTABLE, tensors_in
from .placeholders import NeedsValues
from .reach import Reach
from .step_trace import Condition, StepTrace
from .step_watcher import PASSED, StepWatcher


@dataclass(eq=False)
class Output:
    """Stands in the returned structure for a tensor or a float."""

    node: Node
    position: int  # Among the outputs.
    kind: str  # "tensor"; "leaf" for a new one that requires a gradient; "number"; "array"; or "marked".
    tracked: bool


@dataclass
class Assembled:
    """Stands in the returned structure for what a function makes of several parts after each call."""

    function: Callable[..., Any]
    parts: tuple[Any, ...]


@dataclass
class Outside:
    """Stands in the returned structure for an object that the function did not make."""

    value: Any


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


@dataclass
class _Attempt:
    """How to trace a step. A trace may find that it has to be made again, in another way."""

    begin: Callable[..., Any] | None = None  # Given the trace and the arguments, it gives those to pass.
    on_shapes: bool = True
    pinned: set[Tensor] = field(default_factory=set)  # Arguments that the step also finds by itself.
    followed: set[Tensor] = field(default_factory=set)  # Outside views to take from their bases.
    earlier: StepWatcher | None = None  # It saw the step fill a cache.
    outline: list[Any] | None = None  # That of its trace, which the next must repeat.


class _Again(Exception):
    """The attempt has been changed."""


@compiling()
def trace_step(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    begin: Callable[..., Any] | None = None,
) -> Traced:
    attempt = _Attempt(begin)
    while True:
        try:
            traced = _trace(function, Arguments(args, kwargs, attempt.pinned), attempt)
        except _Again:
            continue
        except (NeedsValues, Exception) as error:  # The step's own error must hold true values, not blanks.
            if not attempt.on_shapes or isinstance(error, TraceError):
                raise
            attempt.on_shapes, attempt.earlier, attempt.outline = False, None, None
            continue
        # An argument that the function also finds by itself must be one tensor to the trace, not two.
        passed = {x.value for x in traced.arguments.arrays if isinstance(x.value, Tensor)}
        shared = passed.intersection(touched.capture.tensor for touched in traced.touched)
        if not shared:
            return traced
        attempt.pinned |= shared
        attempt.outline = None


def _call(function: Callable[..., Any], arguments: Arguments, trace: StepTrace, attempt: _Attempt) -> Any:
    """Call the function on stand-ins for its arguments, under the trace's watcher."""
    watcher, definition = trace.watcher, _definition(function)
    given = {x: trace.add_argument(x) for x in arguments.arrays}
    args, kwargs = arguments.substitute(given)
    watcher.add_call(function, definition, given)
    if attempt.begin:
        args, kwargs = attempt.begin(trace, args, kwargs)
    passed = _layout((args, kwargs))
    try:
        returned = watcher.run(lambda: watcher.start(function, args, kwargs))
    finally:
        filled = _clear_filled_caches(trace)
        if trace.placeholders and trace.placeholders.failed:
            watcher.undo()
            raise NeedsValues
    if refusal := trace.caught or filled:
        watcher.undo()
        raise refusal
    if _layout((args, kwargs)) != passed:
        raise TraceError(f"it changes {PASSED}", "Return the new values.", definition)
    if not watcher.is_settled:
        attempt.earlier, attempt.outline = (
            watcher,
            None if watcher.calls.filled else _outline(trace, returned),
        )
        raise _Again
    if attempt.outline is not None and not same_items(attempt.outline, _outline(trace, returned)):
        raise watcher.refuse_unsettled()
    return returned


def _trace(function: Callable[..., Any], arguments: Arguments, attempt: _Attempt) -> Traced:
    definition = _definition(function)
    with StepTrace(arguments, attempt.on_shapes, attempt.earlier) as trace:
        trace.followed, watcher = attempt.followed, trace.watcher
        outputs: list[Output] = []
        returned = _call(function, arguments, trace, attempt)
        returned = _describe(returned, outputs, trace, watcher.reach.line)  # That of the `return`.
        if views := trace.views_to_follow() | views_with_gradients(trace):
            attempt.followed |= views
            attempt.outline = None
            raise _Again
        for argument in arguments.arrays:
            argument.strides_matter = trace.captures[argument.stand_in].node in trace.write_origins
        touched = find_changes(trace, arguments, definition)

    training = [
        x for entry in touched for x in (entry.new_grad, entry.requires_grad and entry.new_value) if x
    ]
    dead = dead_ends([output.node for output in outputs if output.tracked], set(topological_order(training)))
    for output in outputs:
        output.tracked = output.tracked and output.node not in dead
    for node in trace.nodes:  # Only constants need their values from here on.
        if node.saved is not None:  # Setting a new attribute would give every node a dict of its own.
            node.saved = None
        if not node.several and (node.primitive or node.owner):
            node.value = None
    effects = [node for node in trace.nodes if must_run(node)]
    reach, modes = watcher.reach, watcher.modes
    watcher.close()
    return Traced(arguments, reach, touched, returned, outputs, effects, trace.conditions, modes)


def _layout(value: Any) -> Any:
    items = parts_of(value) if is_batch(value) else tree.children(value)
    return id(value) if items is None else [(key, _layout(item)) for key, item in items]


def _definition(function: Callable[..., Any]) -> Line:
    code = getattr(function, "__code__", None)
    return code and (code.co_filename, code.co_firstlineno)


def _outline(trace: StepTrace, returned: Any) -> list[Any]:
    """What a second trace must repeat: the ops, the values that Python gave them, and the result."""
    results = [x.node if isinstance(x, Tensor) else x for x in tree.leaves(returned)]
    position = {node: i for i, node in enumerate(trace.nodes)}
    outline: list[Any] = [
        position.get(x) if isinstance(x, Node) else snapshot(x) if isinstance(x, IMMUTABLE) else None
        for x in results
    ]
    for node in trace.nodes:
        if node.primitive:
            outline.append((node.primitive.name, node.shape, *map(position.get, node.inputs)))
        elif node not in trace.inputs:
            outline.append(snapshot(node.value))
    return outline


def _clear_filled_caches(trace: StepTrace) -> TraceError | None:
    """Eager code would compute a cached tensor once, and the compiled step on every call."""
    refusal = None
    for cache, result, line in trace.watcher.calls.filled:
        nodes = [stored_node(x) for x in tensors_in(result) if x not in trace.captures]
        if not trace.inputs.isdisjoint(topological_order(x for x in nodes if x and x.trace_id == trace.id)):
            cache.cache_clear()
            cause = f"it fills the cache of {trace.watcher.reach.path(cache)} with a computed tensor"
            refusal = TraceError(cause, "Call that once before the step.", line)
    return refusal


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
            else ("marked" if value.requires_grad else "array")
            if value in trace.results_as_arrays
            else "tensor"
        )
        outputs.append(
            output := Output(value.node, len(outputs), kind, kind == "tensor" and value.requires_grad)
        )
        if kind == "tensor" and (known := logits.recall(value)) is not None:
            source = _describe(known.compute().copy(), outputs, trace, line)
            return Assembled(logits.with_logits, (output, source, known.binary))
        return output
    if value in trace.watcher.reach:
        return Outside(value)
    is_passed = id(value) in trace.watcher.arguments.copies
    if (items := parts_of(value) if is_passed else tree.children(value, records=True)) is not None:
        trace.watcher.read_new(value, "__dict__")
        return with_parts(value, [_describe(item, outputs, trace, line) for _, item in items])
    if isinstance(value, (*IMMUTABLE, np.ndarray)):
        return value
    raise TraceError(
        f"it returns a new {type(value).__name__}, which a compiled step cannot build",
        "Return tensors and numbers, in tuples, lists, dicts or dataclasses.",
        line,
    )
