"""Ordering the steps so that a call is all or nothing, and state is overwritten only when that is safe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import ir
from .fuse import Access, Fallback, Kernel, Step, copy_kernel, drop_unread_stores, merge
from .ir import Value


class Schedule(NamedTuple):
    steps: list[Step]
    state: list[Value]  # For each piece of state, the value that is stored straight into its memory.


def schedule(
    steps: Sequence[Step], results: Sequence[Value], state: Mapping[Value, Value | None]
) -> Schedule:
    """`state` maps each new value to the input, if any, whose memory it takes over."""
    risky, safe = map(merge, _split_at_last_failure(steps))
    ordered = risky + _writers_last(safe, state)
    drop_unread_stores(ordered, [*results, *state])

    writers: dict[Value, list[int]] = defaultdict(list)
    last_reader: dict[Value | None, int] = {}
    for position, step in enumerate(ordered):
        last_reader.update(dict.fromkeys(step.reads, position))
        for value in step.writes:
            writers[value].append(position)

    def in_place(new: Value, old: Value | None) -> bool:
        if not new.size:
            return True
        first, last_read = writers[new][0], last_reader.get(old, -1)
        step = ordered[first]
        if first < len(risky) or last_read > first or not isinstance(step, Kernel):
            return False
        return all(step.walks(access) for access in step.loads if access.value is old)

    committed = []
    for new, old in state.items():
        committed.append(new if in_place(new, old) else Value(new.shape, new.dtype, ()))
        if committed[-1] is not new:
            ordered.append(copy_kernel(Access(new, ir.identity(new.shape)), committed[-1]))
    return Schedule(ordered, committed)


def _split_at_last_failure(steps: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """The steps that can fail, with those that they need; and the rest."""
    needed: set[Value] = set()
    risky: set[Step] = set()
    for step in reversed(steps):
        if isinstance(step, Fallback) or not needed.isdisjoint(step.writes):
            risky.add(step)
            needed.update(step.reads)
    return [step for step in steps if step in risky], [step for step in steps if step not in risky]


def _writers_last(steps: Sequence[Step], state: Mapping[Value, Value | None]) -> list[Step]:
    """Delay overwriting state, so that the steps that read its old value come first."""
    delayed = {new for new, old in state.items() if old is not None}
    early: list[Step] = []
    late: list[Step] = []
    for step in steps:
        if delayed.isdisjoint(step.writes + step.reads):
            early.append(step)
        else:
            late.append(step)
            delayed.update(step.writes)
    return early + late
