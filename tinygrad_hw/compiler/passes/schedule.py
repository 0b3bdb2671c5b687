"""Ordering the statements so that a call is all or nothing, and state is overwritten only when it is safe."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from ...core.dtypes import is_complex
from ..ir import values as ir
from ..ir.values import Value
from .branches import can_overwrite, is_cond, is_safe_cond
from .hoist import hoist_pieces
from .merge import drop_unread_stores, merge
from .overwrite import copied_whole, overwrite_dead_arrays
from .patches import patch_in_place
from .sequential import is_sequential
from .statements import Fallback, Kernel, Plan, Statement, all_of, copy_kernel


def schedule(plan: Plan, atomic: bool = True) -> Plan:
    """Put the updates of state last, merge neighbouring kernels, and give the new state its memory.

    Unless the plan is `atomic`, its state is of no use after a failure, and may be overwritten before one.
    """
    calls = {x for x in plan.statements if isinstance(x, Fallback) and not is_safe_cond(x)}
    failing = {x for x in calls if atomic and not is_sequential(x)}
    # Each new value, and the input, if any, whose memory it takes over.
    state = {new: next(iter(plan.state[piece]), None) for piece, new in plan.uncommitted.items()}
    early, late = map(merge, _updates_last(hoist_pieces(plan.statements), state, calls))
    outputs = {*plan.results, *state}
    drop_unread_stores(early + late, outputs)
    ordered = overwrite_dead_arrays(early + late, outputs)
    ordered, patched = patch_in_place(ordered, state, _failures(ordered, failing))

    first_writer: dict[Value, int] = {}
    last_reader: dict[Value | None, int] = defaultdict(lambda: -1)
    for position, statement in enumerate(ordered):
        last_reader.update(dict.fromkeys(statement.reads, position))
        first_writer.update({value: position for value in statement.writes if value not in first_writer})
    last_failure, updates = max(_failures(ordered, failing), default=-1), set(late)

    def in_place(new: Value, old: Value | None) -> bool:
        if not new.size or new in patched:
            return True
        position = first_writer[new]
        if old is None:  # A gradient, say, which the step does not read.
            return position > last_failure
        statement = ordered[position]
        if last_reader[old] > position:
            return False
        if isinstance(statement, Fallback):  # A branch puts its own updates after its own failures.
            return is_cond(statement) and position >= last_failure and can_overwrite(statement, old)
        if atomic and statement not in updates:
            return False
        return all(statement.walks(access) for access in statement.loads if access.value is old)

    slots = [list(slot) for slot in plan.state]
    for piece, new in plan.uncommitted.items():
        if in_place(new, state[new]):
            slots[piece].append(new)
        else:
            copy = Value(new.shape, new.dtype, ())
            ordered.append(copy_kernel(new.shape, all_of(new), all_of(copy)))
            slots[piece].append(copy)
    return replace(plan, statements=ordered, state=slots, uncommitted={})


def _failures(statements: Sequence[Statement], failing: Container[Statement]) -> list[int]:
    """The positions at which an error, or Ctrl-C, can strike."""
    return [i for i, x in enumerate(statements) if x in failing]


def _updates_last(
    statements: Sequence[Statement], state: Mapping[Value, Value | None], calls: Container[Statement]
) -> tuple[list[Statement], list[Statement]]:
    """Put off the updates, and what depends on them, until no error or Ctrl-C can strike.

    The other statements keep the traced order, in which values die as early as they do in eager code.
    """
    needed: set[Value] = set()
    for statement in reversed(statements):
        if statement in calls or not needed.isdisjoint(statement.writes):
            needed.update(statement.reads + statement.writes)
    replaced = set(state.values()) - {None}
    patched = {statement.writes[0] for statement in statements if copied_whole(statement) in replaced}
    delayed = ({new for new, old in state.items() if old is not None} | patched) - needed
    late: set[Statement] = set()
    for statement in statements:
        if not delayed.isdisjoint(statement.writes + statement.reads):
            late.add(statement)
            delayed.update(statement.writes)
    read_early: set[Value] = set()
    # What only the updates use joins them, so that it can be fused into them.
    for statement in reversed(statements):
        if (
            statement not in late
            and (_holds_little(statement, state) or _updates_a_part(statement, replaced))
            and read_early.isdisjoint(statement.writes)
        ):
            late.add(statement)
        if statement not in late:
            read_early.update(statement.reads)
    return [x for x in statements if x not in late], [x for x in statements if x in late]


def _updates_a_part(statement: Statement, replaced: Container[Value | None]) -> bool:
    """Whether it works on the real or imaginary part of state, element by element."""
    return isinstance(statement, Kernel) and any(
        x.value in replaced and is_complex(x.value.dtype) and statement.walks(x) for x in statement.loads
    )


def _holds_little(statement: Statement, state: Container[Value]) -> bool:
    """Whether an elementwise kernel can wait at no cost in memory."""
    if not isinstance(statement, Kernel) or statement.reduced or statement.partial:
        return False
    return all(
        isinstance(value, ir.Input) or value in state or value.size < max(math.prod(statement.loops), 2)
        for value in statement.reads
    )
