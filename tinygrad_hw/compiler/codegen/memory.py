"""Placing the intermediate buffers in one arena, so that a call allocates nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ..ir.integers import round_up
from ..ir.values import Value
from ..passes.statements import Fallback, Repeat, Statement
from ..runtime.alignment import ALIGNMENT, PAGE
from .link import header_bytes
from .nests import Buffer, Nest, NestedPlan

_SLACK = 256  # Kernels load whole vectors from the arena, also where a row ends within one.

Lives = dict[Buffer, tuple[int, int]]  # The first and last statement that needs each one's contents.


def allocate(plan: NestedPlan) -> NestedPlan:
    """Set the arena's size, and each buffer's offset. Two share memory if their lives do not overlap."""
    statements, buffers = plan.everything, plan.buffers
    reserved = header_bytes(statements)
    spans: dict[Repeat, tuple[int, int]] = {}
    for number, statement in enumerate(statements):
        for repeat in statement.within:
            first = spans[repeat][0] if repeat in spans else number
            spans[repeat] = first, number
    lives = _lives(plan.unnested, buffers, spans)
    for number, statement in enumerate(statements):
        if isinstance(statement, Nest) and statement.blocks:
            threads = next((repeat for repeat in statement.within if repeat.parallel), None)
            lives[threads][statement.blocks.scratch] = number, number
    shared = _through_teams(lives.pop(None, {}), statements)
    end = _place(shared, round_up(reserved, ALIGNMENT))
    for threads, private in lives.items():
        assert threads is not None
        first, last = spans[threads]
        alive = [buffer for buffer, (birth, death) in shared.items() if birth <= last and death >= first]
        start = round_up(max([reserved, *(x.offset + x.nbytes for x in alive)]), PAGE)
        length = round_up(_place(private, start) + _SLACK - start, PAGE)
        end = max(end, start + threads.count * length)
        for buffer in private:
            buffer.private = length
    plan.arena_bytes = end + _SLACK
    return plan


def _lives(
    statements: Sequence[Statement], buffers: Mapping[Value, Buffer], spans: Mapping[Repeat, tuple[int, int]]
) -> dict[Repeat | None, Lives]:
    """Grouped by the parallel repeat, if any, each of whose iterations needs a copy of its own."""
    uses: dict[Buffer, list[int]] = defaultdict(list)
    moves: dict[Buffer, set[Repeat]] = defaultdict(set)
    for number, statement in enumerate(statements):
        for access in statement.accesses:
            if access.value.size and (buffer := buffers[access.value].memory).slot is None:
                uses[buffer].append(number)
                moves[buffer].update(access.moves)
    lives: dict[Repeat | None, Lives] = defaultdict(dict)
    for buffer, (birth, *others) in uses.items():
        death = max(others, default=birth)
        first, last = statements[birth].within, statements[death].within
        # It is made anew in each iteration of these repeats, and lives through the whole of any other.
        local = [x for x in first if x in last and not any(x in (y, y.among) for y in moves[buffer])]
        birth = min([birth, *(spans[x][0] for x in first if x not in local)])
        death = max([death, *(spans[x][1] for x in last if x not in local)])
        lives[next((x for x in local if x.parallel), None)][buffer] = birth, death
    return lives


def _through_teams(lives: Lives, statements: Sequence[Nest | Fallback]) -> Lives:
    """A team's kernels run at once, so what one of them needs lives through them all."""
    groups = [x.team if isinstance(x, Nest) and x.team else x for x in statements]
    last = {group: number for number, group in enumerate(groups)}
    first = {group: number for number, group in reversed(list(enumerate(groups)))}
    return {buffer: (first[groups[birth]], last[groups[death]]) for buffer, (birth, death) in lives.items()}


def _place(lives: Lives, start: int) -> int:
    """The largest go first, each in the lowest gap that is free for all its life. It returns the end."""
    placed = np.zeros((len(lives), 4), np.int64)  # Birth, death, first byte, and the byte after.
    for count, buffer in enumerate(sorted(lives, key=lambda x: -x.nbytes)):
        (birth, death), length = lives[buffer], round_up(buffer.nbytes, ALIGNMENT)
        others = placed[:count]
        lows, highs = others[(others[:, 0] <= death) & (others[:, 1] >= birth), 2:].T
        # Sorted apart, the starts and the ends still give the gaps between all that is taken.
        gaps, stops = np.append(start, np.sort(highs)), np.sort(lows)
        buffer.offset = int(gaps[np.append(stops - gaps[:-1] >= length, True).argmax()])
        placed[count] = birth, death, buffer.offset, buffer.offset + length
    return int(placed[:, 3].max(initial=start))
