"""From a traced graph to a list of steps. A scan's body goes through the same stages as the whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...core.graph import Node
from ...transforms.loops import Scan
from ..ir import values as ir
from ..ir.lower import Lowering, must_run
from ..ir.values import Value
from . import fuse
from .scan import repeat_body
from .schedule import schedule
from .steps import Fallback, Plan, Step


def plan_graph(
    results: Sequence[Node],
    arguments: Sequence[Node],
    state: Sequence[tuple[Node | None, Node | None]],
    effects: Sequence[Node],
) -> Plan:
    after = [new for _, new in state if new]
    graph = Lowering([*arguments, *(old for old, _ in state if old)], [*results, *after, *effects])
    state = [(old, None if old and new and graph[old] is graph[new] else new) for old, new in state]
    written = [(old, new) for old, new in state if new is not None]
    outputs = [*results, *(new for _, new in written)]
    values = _storable(graph, [graph[node] for node in outputs])
    returned, renewed = values[: len(results)], values[len(results) :]
    replaced = {new: graph[old] if old else None for new, (old, _) in zip(renewed, written, strict=True)}
    steps, committed = schedule(fuse.inline(graph.values, values + graph.calls), returned, replaced)
    steps = [part for step in steps for part in _opened(step)]
    return Plan(
        steps,
        returned,
        [graph[node] for node in arguments],
        [([graph[old]] if old else []) + ([committed.pop(0)] if new else []) for old, new in state],
        {x: x.array for step in steps for x in step.reads if isinstance(x, ir.Constant)},
    )


def _storable(graph: Lowering, values: list[Value]) -> list[Value]:
    """Outputs that each have a kernel to store them: an input, a view or a repeat gets a copy."""
    chosen: dict[Value, None] = {}
    for value in values:
        if value in chosen or not isinstance(value, ir.Map | ir.Reduce | ir.Gather | ir.Assemble | ir.Result):
            value = graph.add(ir.Map(value.shape, value.dtype, (value,), ir.COPY))
        chosen[value] = None
    return list(chosen)


def _opened(step: Step) -> Iterator[Step]:
    """A scan becomes the steps of its body, repeated. The carry is the body's state."""
    scan = step.call.node.primitive if isinstance(step, Fallback) else None
    if not (isinstance(step, Fallback) and isinstance(scan, Scan) and scan.loop.length):
        yield step
        return
    loop, body = scan.loop, scan.loop.body
    carry, sequences, shared = loop.split(body.inputs)
    items = [body.outputs[x.position] for x in step.results if x.position >= loop.carried]
    state = list(zip(carry, body.outputs, strict=False))
    effects = [node for node in body.nodes if must_run(node)]
    yield from repeat_body(step, loop, plan_graph(items, sequences + shared, state, effects))
