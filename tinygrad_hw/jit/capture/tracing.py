"""Tracing a step: one call, watched and then undone, that yields a graph and the guards for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import tree
from ...graph import Node, topological_order
from ...live import Number, as_number
from ...ops import logits
from ...tensor import Tensor
from ..errors import Line, TraceError
from ..locks import compiling
from ..lowering.lower import must_run
from .arguments import Arguments, is_batch
from .changes import Touched, dead_ends, find_changes, views_with_gradients
from .guards import IMMUTABLE
from .objects import cached_results
from .placeholders import NeedsValues
from .reach import Reach
from .recording import Condition, StepTrace
from .watch import Watcher


@dataclass(eq=False)
class Output:
    """Stands in the returned structure for a tensor or a float."""

    node: Node
    position: int  # Among the outputs.
    kind: str  # "tensor"; "leaf" for a new one that requires a gradient; "number"; "array"; or "marked".
    tracked: bool
    logits: tuple[Output, bool] | None = None  # What a sigmoid (True) or a softmax remembers.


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


@compiling()
def trace_step(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    pinned: set[Tensor] = set()
    followed: set[Tensor] = set()
    on_shapes = True
    while True:
        try:
            traced = _trace(function, Arguments(args, kwargs, pinned), on_shapes, followed)
        except _MustFollow as error:
            followed |= error.views
            continue
        except (NeedsValues, Exception) as error:  # The step's own error must hold true values, not blanks.
            if not on_shapes or isinstance(error, TraceError):
                raise
            on_shapes = False
            continue
        # An argument that the function also finds by itself must be one tensor to the trace, not two.
        passed = {x.value for x in traced.arguments.arrays if isinstance(x.value, Tensor)}
        shared = passed.intersection(touched.capture.tensor for touched in traced.touched)
        if not shared:
            return traced
        pinned |= shared


class _MustFollow(Exception):
    """The step has to be traced again, taking these outside views from their bases."""

    def __init__(self, views: set[Tensor]) -> None:
        self.views = views


def _trace(
    function: Callable[..., Any], arguments: Arguments, on_shapes: bool, followed: set[Tensor]
) -> Traced:
    watcher = Watcher()
    code = getattr(function, "__code__", None)
    definition = code and (code.co_filename, code.co_firstlineno)
    for path, value in [(getattr(function, "__name__", "self"), function), *arguments.others]:
        watcher.reach.visit(value, path, definition)

    with watcher.reach.exposed, StepTrace(watcher, on_shapes) as trace:
        trace.followed = followed
        for argument in arguments.arrays:
            trace.add_argument(argument.stand_in, argument.is_scalar)
        args, kwargs = arguments.substitute(
            {x: as_number(x.stand_in) if x.is_float else x.stand_in for x in arguments.arrays}
        )
        passed = _layout((args, kwargs))
        trace.arrays = {x.stand_in for x in arguments.arrays if not isinstance(x.value, Tensor)}
        trace.arrays |= set(tree.select((args, kwargs), Number))
        try:
            with watcher.watching():
                returned = function(*args, **kwargs)
        finally:
            filled = _clear_filled_caches(watcher.reach, trace)
            if trace.placeholders and trace.placeholders.failed:
                raise NeedsValues
        if refusal := trace.caught or filled:
            raise refusal
        if _layout((args, kwargs)) != passed:
            raise TraceError(
                "it changes a list, dict or dataclass that was passed to it",
                "Return the new values.",
                definition,
            )

        outputs: list[Output] = []
        returned = _describe(returned, outputs, trace, definition)
        if views := trace.views_to_follow() | views_with_gradients(trace):
            raise _MustFollow(views)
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
    return Traced(
        arguments, watcher.reach, touched, returned, outputs, effects, trace.conditions, watcher.modes
    )


def _layout(value: Any) -> Any:
    items = tree.children(value, records=is_batch(value))
    return id(value) if items is None else [(key, _layout(item)) for key, item in items]


def _clear_filled_caches(reach: Reach, trace: StepTrace) -> TraceError | None:
    """Eager code would compute a cached tensor once, and the compiled step on every call."""
    refusal = None
    for cache, path, line in reach.caches:
        new = [
            x._node for x in tree.select(cached_results(cache), Tensor) if x._node and x not in trace.captures
        ]
        if not trace.inputs.isdisjoint(topological_order(node for node in new if node.trace_id == trace.id)):
            cache.cache_clear()
            cause = f"it fills the cache of {path} with a computed tensor"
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
