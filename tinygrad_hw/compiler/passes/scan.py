"""Running a `scan` in native code: its body is repeated, and works on the outer arrays in place."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from ...transforms.loops import Loop, Scan
from ..ir import indices
from ..ir.lower import TracedGraph, must_run
from ..ir.values import Value
from .statements import (
    Access,
    Fallback,
    Kernel,
    Plan,
    Repeat,
    Statement,
    Term,
    all_of,
    copy_kernel,
    rename_values,
)


def expand_scans(plan: Plan, plan_body: Callable[[TracedGraph], Plan]) -> Plan:
    """Replace each call of a scan by the kernels of its body, inside a loop."""
    statements: list[Statement] = []
    for statement in plan.statements:
        if isinstance(statement, Fallback) and (loop := _loop_of(statement)):
            body = plan_body(traced_body(statement, loop))
            statements += repeat_body(statement, loop, body, Repeat(loop.length))
        else:
            statements.append(statement)
    return replace(plan, statements=statements)


def _loop_of(call: Fallback) -> Loop | None:
    """None for any other op, and for a scan over nothing, which is left to NumPy."""
    primitive = call.call.node.primitive
    return primitive.loop if isinstance(primitive, Scan) and primitive.loop.length else None


def traced_body(call: Fallback, loop: Loop) -> TracedGraph:
    """The body as a program of its own. Its state is the carry, and its results are the items in use."""
    body = loop.body
    carry, sequences, shared = loop.split(body.inputs)
    items = [body.outputs[x.position] for x in call.results if x.position >= loop.carried]
    state = list(zip(carry, body.outputs, strict=False))
    effects = [node for node in body.nodes if must_run(node)]
    return TracedGraph(items, sequences + shared, state, effects)


def repeat_body(call: Fallback, loop: Loop, body: Plan, repeat: Repeat) -> list[Statement]:
    """The statements that do a scan's work."""
    first, sequences, shared = loop.split(call.operands)
    starts = {values[0]: start for values, start in zip(body.state, first, strict=True)}
    renewed = {new: old for old, *changed in body.state for new in changed}
    carry = {old: starts[old] for old in renewed.values()}
    stacked = [all_of(x) for x in call.results if x.position >= loop.carried]
    items = [_item(x, repeat, loop.reverse) for x in sequences + stacked]
    given = dict(zip(body.arguments, items[: len(sequences)] + shared, strict=True))
    given |= {old: start for old, start in starts.items() if old not in carry}
    returned = dict(zip(body.results, items[len(sequences) :], strict=True))

    rename_values(body.statements, renewed)  # The new carry takes the old one's memory.
    statements = bind_in_caller(call, body.statements, given, returned)
    varying = _varying(statements, repeat, carry)
    for statement in varying:
        statement.within = (repeat, *statement.within)
    before = [_copy(x, start, all_of(x)) for x, start in carry.items()]
    last = [all_of(old) if old in carry else start for old, start in starts.items()]
    after = [_copy(x, last[x.position], all_of(x)) for x in call.results if x.position < loop.carried]
    hoisted = [statement for statement in statements if repeat not in statement.within]
    return [*filter(_has_work, before), *hoisted, *varying, *filter(_has_work, after)]


def bind_in_caller(
    call: Fallback, body: Sequence[Statement], given: dict[Value, Access], returned: dict[Value, Access]
) -> list[Statement]:
    """A subgraph's statements, working on the places where its arguments and results lie in the caller."""
    # NumPy and flat accesses need a value to have memory of its own.
    apart = {
        x.value for statement in body for x in statement.accesses if x.flat or isinstance(statement, Fallback)
    }
    places = given | returned
    for kernel in (statement for statement in body if isinstance(statement, Kernel)):
        for access in kernel.accesses:
            if access.value in places and access.value not in apart:
                _redirect(access, places[access.value], len(kernel.loops))
    statements = [
        *(_copy(x, place, all_of(x)) for x, place in given.items() if x in apart),
        *body,
        *(_copy(x, all_of(x), place) for x, place in places.items() if x in apart and x not in given),
    ]
    statements = [statement for statement in statements if _has_work(statement)]
    _set_origin(call, statements)
    return statements


def _set_origin(call: Fallback, statements: Sequence[Statement]) -> None:
    """In a drawing, the body's work is the scan's."""
    for statement in statements:
        parts: list[Term | Value] = [*statement.terms] if isinstance(statement, Kernel) else [statement.call]
        for part in (*parts, *statement.writes):
            part.origin = call.call.origin
    for result in call.results:
        result.origin = call.call.origin


def _copy(like: Value, source: Access, target: Access) -> Kernel:
    return copy_kernel(like.shape, source, target)


def _has_work(statement: Statement) -> bool:
    return isinstance(statement, Fallback) or 0 not in statement.loops


def _item(sequence: Access, repeat: Repeat, reverse: bool) -> Access:
    """The part of a sequence that the current iteration is at."""
    start, direction = (repeat.count - 1, -1) if reverse else (0, 1)
    index = tuple((*rest, offset + start * stride) for stride, *rest, offset in sequence.index)
    move = tuple(direction * row[0] for row in sequence.index)
    return Access(sequence.value, index, sequence.flat, moves={repeat: move} if any(move) else {})


def _redirect(access: Access, place: Access, loops: int) -> None:
    """Point an access at the place where its value really lies."""
    access.value, access.flat = place.value, place.flat
    access.index = indices.compose(place.index, access.index, loops)
    access.row_step = indices.moved(place.index, access.row_step) if access.rows else ()
    access.moves = place.moves | {repeat: indices.moved(place.index, x) for repeat, x in access.moves.items()}


def _varying(statements: Sequence[Statement], repeat: Repeat, carry: Container[Value]) -> list[Statement]:
    """The statements that depend on the iteration. The others run once, before the loop."""
    changing: set[Value] = set()

    def varies(statement: Statement) -> bool:
        if isinstance(statement, Fallback) or statement.within:
            return True
        return any(repeat in x.moves or x.value in carry or x.value in changing for x in statement.accesses)

    while True:  # A later piece can show that an array's earlier pieces must stay too.
        known, found = len(changing), []
        read: set[Value] = set()
        for statement in statements:
            # A piece that overwrites what the loop has read cannot go before that read.
            if varies(statement) or not read.isdisjoint(statement.writes):
                found.append(statement)
                changing.update(statement.writes)
                read.update(statement.reads)
        if len(changing) == known:
            return found
