"""Ordering the steps so that a call is all or nothing, and state is overwritten only when that is safe."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from ..ir import values as ir
from ..ir.values import Value
from .fuse import drop_unread_stores, merge
from .steps import Fallback, Kernel, Plan, Step, all_of, copy_kernel


def schedule(plan: Plan) -> Plan:
    """Put the updates of state last, merge neighbouring kernels, and give the new state its memory."""
    # Each new value, and the input, if any, whose memory it takes over.
    state = {new: next(iter(plan.state[piece]), None) for piece, new in plan.uncommitted.items()}
    early, late = map(merge, _updates_last(plan.steps, state))
    ordered = early + late
    drop_unread_stores(ordered, [*plan.results, *state])

    first_writer: dict[Value, int] = {}
    last_reader: dict[Value | None, int] = defaultdict(lambda: -1)
    last_failure = -1
    for position, step in enumerate(ordered):
        last_reader.update(dict.fromkeys(step.reads, position))
        first_writer.update({value: position for value in step.writes if value not in first_writer})
        if isinstance(step, Fallback) and step.call.node.key != "matmul":  # NumPy's other ops can raise.
            last_failure = position

    def in_place(new: Value, old: Value | None) -> bool:
        if not new.size:
            return True
        position = first_writer[new]
        if old is None:  # A gradient, say, which the step does not read.
            return position > last_failure
        step = ordered[position]
        if position < len(early) or last_reader[old] > position or not isinstance(step, Kernel):
            return False
        return all(step.walks(access) for access in step.loads if access.value is old)

    slots = [list(slot) for slot in plan.state]
    for piece, new in plan.uncommitted.items():
        if in_place(new, state[new]):
            slots[piece].append(new)
        else:
            copy = Value(new.shape, new.dtype, ())
            ordered.append(copy_kernel(new.shape, all_of(new), all_of(copy)))
            slots[piece].append(copy)
    return replace(plan, steps=ordered, state=slots, uncommitted={})


def _updates_last(
    steps: Sequence[Step], state: Mapping[Value, Value | None]
) -> tuple[list[Step], list[Step]]:
    """Put off the updates, and what depends on them, until no error or Ctrl-C can strike.

    The other steps keep the traced order, in which values die as early as they do in eager code.
    """
    needed: set[Value] = set()
    for step in reversed(steps):
        if isinstance(step, Fallback) or not needed.isdisjoint(step.writes):
            needed.update(step.reads + step.writes)
    delayed = {new for new, old in state.items() if old is not None} - needed
    late: set[Step] = set()
    for step in steps:
        if not delayed.isdisjoint(step.writes + step.reads):
            late.add(step)
            delayed.update(step.writes)
    read_early: set[Value] = set()
    for step in reversed(steps):  # What only the updates use joins them, so that it can be fused into them.
        if step not in late and _holds_little(step, state) and read_early.isdisjoint(step.writes):
            late.add(step)
        if step not in late:
            read_early.update(step.reads)
    return [step for step in steps if step not in late], [step for step in steps if step in late]


def _holds_little(step: Step, state: Container[Value]) -> bool:
    """Whether an elementwise step can wait at no cost in memory."""
    if not isinstance(step, Kernel) or step.reduced or step.partial:
        return False
    return all(
        isinstance(value, ir.Input) or value in state or value.size < max(math.prod(step.loops), 2)
        for value in step.reads
    )
