"""Running `cond` and `while_loop` in native code. A subgraph becomes a repeat that starts with a `Break`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from ...core.replay import Replay
from ...transforms.branches import Cond
from ...transforms.loops import Loop
from ...transforms.while_loops import While
from ..ir import values as ir
from ..ir.lower import TracedGraph, lower, must_run
from ..ir.values import Value
from .scan import bind_in_caller, repeat_body, traced_body
from .statements import Access, Break, Fallback, Plan, Repeat, Statement, all_of, copy_kernel, rename_values


class Planner(Protocol):
    """The pipeline's first passes, which a branch or a loop's body goes through by itself."""

    def __call__(self, body: TracedGraph, atomic: bool = True) -> Plan:
        """Take a subgraph through the passes so far. See `schedule` for `atomic`."""


def expand_branches(plan: Plan, plan_body: Planner) -> Plan:
    """Replace each call of a `cond` or a `while_loop` by the kernels of its subgraphs."""
    statements: list[Statement] = []
    memory = plan.memory
    for statement in plan.statements:
        if isinstance(statement, Fallback) and is_cond(statement):
            statements += _branches(statement, memory, plan_body)
        elif type(statement) is Fallback and isinstance(statement.call.node.primitive, While):
            statements += _loop(statement, plan_body)
        else:
            statements.append(statement)
    return replace(plan, statements=statements)


def is_cond(statement: Statement) -> bool:
    """Whether a statement is a `cond` that has not been expanded yet."""
    return type(statement) is Fallback and isinstance(statement.call.node.primitive, Cond)


def is_safe_cond(call: Fallback) -> bool:
    """Whether it is a `cond` that neither fails nor calls NumPy, and so can wait among the updates."""
    if not is_cond(call):
        return False
    graphs = (lower(_branch(call, graph, {})) for graph in _subgraphs(call))
    return not any(isinstance(x, ir.Call) for graph in graphs for x in graph.values)


def can_overwrite(call: Fallback, value: Value) -> bool:
    """Whether the branches of a `cond` know all their reads of a value, and so when they may overwrite it."""
    reads = [x for x in call.operands[1:] if x.value is value]
    return len(reads) == 1 and _is_whole(reads[0], call.call.operands[call.operands.index(reads[0])])


def _is_whole(access: Access, like: Value) -> bool:
    is_plain = not access.flat and access.index == all_of(access.value).index
    return is_plain and access.value.shape == like.shape


def _subgraphs(call: Fallback) -> tuple[Replay, ...]:
    assert call.call.node.primitive is not None
    return call.call.node.primitive.subgraphs


def _loop(call: Fallback, plan_body: Planner) -> list[Statement]:
    """A scan without an end, which is left when the first value of its carry is false."""
    (graph,) = _subgraphs(call)
    loop = Loop(graph, carried=len(graph.outputs), scanned=0, length=1, reverse=False, kept=0)
    body = plan_body(traced_body(call, loop), atomic=False)
    flag = body.state[0][0]
    body.statements.insert(0, Break(call.call, [all_of(flag)], []))
    return repeat_body(call, loop, body, Repeat(1, kind="while"))


def _branch(call: Fallback, graph: Replay, overwritten: Mapping[ir.Result, int]) -> TracedGraph:
    """A branch as a program of its own. Its state is the operands that results overwrite, by position."""
    results = [graph.outputs[x.position] for x in call.results if x not in overwritten]
    arguments = [node for i, node in enumerate(graph.inputs) if i not in overwritten.values()]
    state = [(graph.inputs[i], graph.outputs[x.position]) for x, i in overwritten.items()]
    return TracedGraph(results, arguments, state, list(filter(must_run, graph.nodes)))


def _branches(call: Fallback, memory: Mapping[Value, Value], plan_body: Planner) -> list[Statement]:
    predicate, *operands = call.operands
    positions = {x.value: i for i, x in enumerate(operands)}
    overwritten = {x: positions[memory[x]] for x in call.results if x.size and memory.get(x) in positions}
    places = [x for i, x in enumerate(operands) if i not in overwritten.values()]
    results = [all_of(x) for x in call.results if x not in overwritten]

    flag = Value((), predicate.value.dtype, ())  # A copy, since the first branch may overwrite the predicate.
    statements: list[Statement] = [copy_kernel((), predicate, all_of(flag))]
    for graph, is_else in zip(_subgraphs(call), (False, True), strict=True):
        body = plan_body(_branch(call, graph, overwritten))
        given = dict(zip(body.arguments, places, strict=True))
        same = {x: given.pop(x).value for x in body.arguments if _is_whole(given[x], x)}
        for (old, *changed), result in zip(body.state, overwritten, strict=True):
            same |= {old: memory[result]} | dict.fromkeys(changed, result)
        rename_values(body.statements, same)
        if work := bind_in_caller(
            call, body.statements, given, dict(zip(body.results, results, strict=True))
        ):
            repeat = Repeat(1, kind="branch")
            for statement in (Break(call.call, [all_of(flag)], [], leaves_if=is_else), *work):
                statement.within = (repeat, *statement.within)
                statements.append(statement)
    written = {value for statement in statements for value in statement.writes}
    unchanged = [x for x in overwritten if x not in written]
    return statements + [copy_kernel(x.shape, all_of(memory[x]), all_of(x)) for x in unchanged]
