"""Tracing a step: one call, watched and then undone, that yields a graph and the guards for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...core import tree
from ...core.dtypes import is_boolean
from ...core.effects import is_callback, is_switch
from ...core.graph import Node, topological_order
from ...core.internals import stored_node
from ...core.tensor import Tensor
from ...core.user_hooks import registered_in
from ..errors import Line, TraceError
from ..ir.lower import must_run
from ..locks import compiling
from .arguments import Argument, Arguments
from .batches import is_batch, leaves_of, parts_of
from .changes import Touched, dead_ends, find_changes, views_with_gradients
from .guards import Guard, same_items, snapshot
from .objects import IMMUTABLE, MISSING, tensors_in
from .placeholders import NeedsValues
from .places import Place, Whole
from .reach import Reach
from .results import Describer, Output, Outside
from .shared_closures import watch_callback, watch_hooks
from .step_trace import Condition, StepTrace
from .step_watcher import PASSED, StepWatcher
from .stores import Store, carried_out, is_count

_GROWTH = "Return what is to be collected, or pass it to tg.callback."
_COUNTING = "Use a counter only in arithmetic, comparisons and NumPy's functions, or count in a tensor."


@dataclass(eq=False)
class Traced:
    """All that one trace of a step has found: its graph, its guards and its effects."""

    arguments: Arguments
    reach: Reach
    touched: list[Touched]
    returned: Any
    outputs: list[Output]
    effects: list[Node]  # These run even if nothing uses them, since they may raise.
    conditions: list[Condition]
    modes: dict[Any, bool]
    stores: list[tuple[Place, str, Any]]  # Each with its path, and a description of its new value.
    carried: dict[Argument, Output | None]  # What the step finds in those places, and what replaces it.
    needs_python: bool  # Between the steps of a loop.
    read_later: dict[Node | None, set[Node]]  # The inputs read after each callback, and under None any one.
    read_after_effect: list[Guard]  # Those of the Python values that are read after the first one.

    def roots(self) -> list[Node]:
        """All that the step computes for its caller."""
        changed = [node for x in self.touched for node in (x.new_value, x.new_grad, x.rewritten_grad) if node]
        return [output.node for output in self.outputs] + changed + self.effects


@dataclass
class _Attempt:
    """How to trace a step. A trace may find that it has to be made again, in another way."""

    begin: Callable[..., Any] | None = None  # Given the trace and the arguments, it gives those to pass.
    on_shapes: bool = True
    pinned: set[Tensor] = field(default_factory=set)  # Arguments that the step also finds by itself.
    followed: set[Tensor] = field(default_factory=set)  # Outside views to take from their bases.
    earlier: StepWatcher | None = None  # It saw the step fill a cache.
    outline: list[Any] | None = None  # That of its trace, which the next must repeat.
    stores: list[Store] = field(default_factory=list)
    untried: list[Store] = field(default_factory=list)  # Those that may never settle.


class _Again(Exception):
    """The attempt has been changed."""


@compiling()
def trace_step(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    begin: Callable[..., Any] | None = None,
) -> Traced:
    """Trace one call, and again for as long as a trace shows that it must be made in another way."""
    attempt = _Attempt(begin)
    while True:
        try:
            if attempt.untried:
                _try_next_call(function, Arguments(args, kwargs), attempt)
            traced = _trace(function, Arguments(args, kwargs, attempt.pinned), attempt)
        except _Again:
            continue
        except (NeedsValues, Exception) as error:  # The step's own error must not show abstract values.
            if not attempt.on_shapes or isinstance(error, TraceError):
                raise
            attempt.on_shapes, attempt.earlier, attempt.outline = False, None, None
            attempt.stores, attempt.untried = [], []
            continue
        # An argument that the function also finds by itself must be one tensor to the trace, not two.
        passed = {x.value for x in traced.arguments.arrays if isinstance(x.value, Tensor)}
        shared = passed.intersection(touched.capture.tensor for touched in traced.touched)
        if not shared:
            return traced
        attempt.pinned |= shared
        attempt.outline = None


def _try_next_call(function: Callable[..., Any], arguments: Arguments, attempt: _Attempt) -> None:
    """Find the stores that never settle. An int among them becomes data, and anything else is refused."""
    untried = {key: store for store in attempt.untried for key in (store.identity, store.place.identity)}
    attempt.untried = []
    with carried_out(attempt.stores), StepTrace(arguments, attempt.on_shapes, None, ()) as trace:
        try:
            _run(function, arguments, trace, attempt.begin)
        except Exception:  # If the next call really does this, it will say so.
            return
        watcher = trace.watcher
        watcher.undo()
    for store in watcher.stores.made:
        if (first := untried.get(store.identity)) and store.needs_another_version():
            if not (is_count(store.before) and is_count(store.after)):
                raise TraceError(f"it changes {first.path} differently on each call", _GROWTH, first.line)
            attempt.stores.append(first._replace(counts=True))


def _refuse_reading_counters(trace: StepTrace, attempt: _Attempt) -> None:
    """A test of a counter has two outcomes. Any other use by Python would compile again and again."""
    paths = {store.place.identity: store.path for store in attempt.stores if store.counts}
    counters = {
        trace.captures[template.stand_in].node: paths[place.identity]
        for place, template in trace.watcher.stores.carried
        if place.identity in paths and isinstance(template, Argument) and type(template.value) is int
    }
    if not counters:
        return
    for condition in trace.conditions:
        if is_boolean(condition.node.dtype):
            continue
        for node in topological_order([condition.node]):
            if node in counters:
                cause = f"it changes {counters[node]} on each call, and Python needs its value"
                raise TraceError(cause, _COUNTING, condition.line)


def _call(function: Callable[..., Any], arguments: Arguments, trace: StepTrace, attempt: _Attempt) -> Any:
    """Run the function. If that shows that it must be traced in another way, change the attempt."""
    returned, watcher = _run(function, arguments, trace, attempt.begin), trace.watcher
    if not watcher.stores.are_known:
        watcher.undo()
        found = [store for store in watcher.stores.made if not watcher.stores.passed(store.place)]
        attempt.stores = [*attempt.stores, *found]
        attempt.untried = [store for store in found if store.needs_another_version()]
        attempt.earlier = attempt.outline = None
        raise _Again
    if not watcher.is_settled:
        attempt.earlier = watcher
        attempt.outline = None if watcher.calls.filled else _outline(trace, returned)
        raise _Again
    if attempt.outline is not None and not same_items(attempt.outline, _outline(trace, returned)):
        raise watcher.refuse_unsettled()
    return returned


def _run(
    function: Callable[..., Any],
    arguments: Arguments,
    trace: StepTrace,
    begin: Callable[..., Any] | None = None,
) -> Any:
    """Call the function on stand-ins for its arguments, under the trace's watcher."""
    watcher, definition = trace.watcher, _definition(function)
    given = {x: trace.add_argument(x) for x in arguments.arrays}
    args, kwargs = arguments.substitute(given)
    watcher.add_call(function, definition, given)
    if begin:
        args, kwargs = begin(trace, args, kwargs)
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
    return returned


def _trace(function: Callable[..., Any], arguments: Arguments, attempt: _Attempt) -> Traced:
    definition = _definition(function)
    with StepTrace(arguments, attempt.on_shapes, attempt.earlier, attempt.stores) as trace:
        trace.followed, watcher = attempt.followed, trace.watcher
        returned = _call(function, arguments, trace, attempt)
        _refuse_reading_counters(trace, attempt)
        describer = Describer(trace)
        returned = describer.returned(returned, watcher.reach.line)  # That of the `return`.
        stores = _describe_stores(watcher, describer)
        outputs, carried = describer.outputs, _carried(watcher, describer)
        if views := trace.views_to_follow() | views_with_gradients(trace):
            attempt.followed |= views
            attempt.outline = None
            raise _Again
        for argument in arguments.arrays:
            argument.strides_matter = trace.captures[argument.stand_in].node in trace.write_origins
        touched = find_changes(trace, arguments, definition)
        callbacks = trace.callbacks()
        later = _guards_after_callbacks(trace) if callbacks else []

    for pinned in callbacks:
        watch_callback(pinned, trace)
    for hooks in registered_in.pop(trace, ()):
        watch_hooks(hooks, trace)
    _untrack_dead_ends(describer, touched)
    _drop_values(trace.nodes)
    effects = [node for node in trace.nodes if must_run(node)]
    reach, modes = watcher.reach, watcher.modes
    watcher.close()
    return Traced(
        arguments,
        reach,
        touched,
        returned,
        outputs,
        effects,
        trace.conditions,
        modes,
        stores,
        carried,
        describer.needs_python or bool(callbacks),  # A callback may change what the next step reads.
        _read_after_callbacks(trace) if callbacks else {},
        later,
    )


def _describe_stores(watcher: StepWatcher, describer: Describer) -> list[tuple[Place, str, Any]]:
    """As `Traced.stores`. An entry that moves to the end of its dict is first removed."""
    made, removed = watcher.stores.made, Outside(MISSING)
    stores: list[tuple[Place, str, Any]] = [(x.place, x.path, removed) for x in made if x.moves]
    for store in made:
        value = removed if store.after is MISSING else describer.stored(store.after, store.line)
        stores.append((store.place, store.path, value))
    describer.link_snapshots()
    for store in made:
        if path := watcher.stores.passed(store.place):
            describer.needs_python = True
            if not watcher.arguments.is_apart(path, set(watcher.reach.paths), watcher.reach.guards):
                cause = f"it changes {store.path}, which it also reaches in another way"
                raise TraceError(cause, "Use one name for it.", store.line)
    return stores


def _untrack_dead_ends(describer: Describer, touched: list[Touched]) -> None:
    """A result needs no gradient if the step's own backward pass has used its graph up."""
    outputs = describer.outputs
    training = [x.new_grad for x in touched if x.new_grad]
    training += [x.new_value for x in touched if x.new_value and x.requires_grad]
    dead = dead_ends([output.node for output in outputs if output.tracked], set(topological_order(training)))
    for output in outputs:
        output.tracked = output.tracked and output.node not in dead
    if describer.new_leaves and any(output.tracked for output in outputs):
        cause = "it stores a new tensor that requires a gradient, which its results could not reach"
        raise TraceError(cause, "Create it before the step, as by one eager call.", describer.new_leaves[0])


def _drop_values(nodes: list[Node]) -> None:
    """Once a trace has ended, only its constants need their values."""
    for node in nodes:
        if node.saved is not None:  # Setting a new attribute would give every node a dict of its own.
            node.saved = None
        if not node.several and (node.primitive or node.owner):
            node.value = None


def _guards_after_callbacks(trace: StepTrace) -> list[Guard]:
    """A value that is read again gets no second guard, so all count unless the callbacks come last."""
    guards = trace.watcher.reach.guards
    ops = [node for node in trace.nodes if node.primitive is not None]
    first = next((i for i, node in enumerate(ops) if any(map(is_switch, node.inputs))), 0)
    come_last = all(map(is_callback, ops[first:]))
    return list(((guards.after_effect or {}) if come_last else guards.all).values())


def _read_after_callbacks(trace: StepTrace) -> dict[Node | None, set[Node]]:
    """Callbacks inside a scan or a branch have no node of their own here, and come under None."""
    found: dict[Node | None, set[Node]] = {None: set()}
    read: set[Node] = set()
    for node in reversed(trace.nodes):
        read |= trace.inputs.intersection(node.inputs)
        if is_callback(node):
            found[node] = set(read)
        elif any(map(is_switch, node.inputs)):
            found[None] = set(read)
    return found


def _carried(watcher: StepWatcher, describer: Describer) -> dict[Argument, Output | None]:
    """For each tensor or float that the step finds where it stores one, the output that takes its place."""
    carried: dict[Argument, Output | None] = dict.fromkeys(watcher.stores.arguments)
    seen = set()
    for place, template in watcher.stores.carried:
        after: Any = MISSING
        for store in watcher.stores.made:
            if store.place.identity == place.identity:
                after = store.after
            elif isinstance(store.place, Whole) and store.place.holder is place.container:
                after = dict(tree.children(store.after) or ()).get(place.key, MISSING)
        news = iter(leaves_of(after))
        for old in leaves_of(template, closed=Argument):
            new: Any = next(news, None)
            if isinstance(old, Argument) and old in carried:
                is_single = old not in seen and isinstance(new, Tensor)
                carried[old] = describer.by_tensor.get(new) if is_single else None
                seen.add(old)
    return carried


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
    outline: list[Any] = []
    for result in results:
        if isinstance(result, Node):
            outline.append(position.get(result))
        else:
            outline.append(snapshot(result) if isinstance(result, IMMUTABLE) else None)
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
