"""Placing the intermediate buffers in one arena, so that a call allocates nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ..ir.values import Value
from ..passes.steps import Repeat, Step
from ..runtime.alignment import ALIGNMENT, aligned_empty
from .link import header_bytes
from .nests import Buffer, Nest, NestedPlan

_PAGE = 4096  # Processors prefetch within a page, so threads keep to pages of their own.
_SLACK = 256  # Kernels load whole vectors from the arena, also where a row ends within one.

Lives = dict[Buffer, tuple[int, int]]  # The first and last step for which each must keep its contents.


def allocate(plan: NestedPlan) -> NestedPlan:
    """Make the arena, and set each buffer's offset in it. Two share memory if their lives do not overlap."""
    steps, buffers = plan.everything, plan.buffers
    reserved = header_bytes(steps)
    spans: dict[Repeat, tuple[int, int]] = {}
    for number, step in enumerate(steps):
        spans.update({repeat: (spans.get(repeat, (number,))[0], number) for repeat in step.within})
    lives = _lives([step.kernel if isinstance(step, Nest) else step for step in steps], buffers, spans)
    shared = lives.pop(None, {})
    end = _place(shared, _rounded(reserved, ALIGNMENT))
    for repeat, private in lives.items():
        assert repeat is not None
        first, last = spans[repeat]
        alive = [buffer for buffer, (birth, death) in shared.items() if birth <= last and death >= first]
        start = _rounded(max([reserved, *(x.offset + x.size * x.itemsize for x in alive)]), _PAGE)
        length = _rounded(_place(private, start) + _SLACK - start, _PAGE)
        end = max(end, start + repeat.count * length)
        for buffer in private:
            buffer.private = length
    arena = aligned_empty((end + _SLACK,), np.dtype(np.uint8), _PAGE if lives else ALIGNMENT)
    arena[:reserved] = 0
    plan.arena = arena
    return plan


def _lives(
    steps: Sequence[Step], buffers: Mapping[Value, Buffer], spans: Mapping[Repeat, tuple[int, int]]
) -> dict[Repeat | None, Lives]:
    """Grouped by the parallel repeat, if any, each of whose turns needs a copy of its own."""
    uses: dict[Buffer, list[int]] = defaultdict(list)
    moves: dict[Buffer, set[Repeat]] = defaultdict(set)
    for number, step in enumerate(steps):
        for access in step.accesses:
            if access.value.size and (buffer := buffers[access.value].memory).slot is None:
                uses[buffer].append(number)
                moves[buffer].update(access.moves)
    lives: dict[Repeat | None, Lives] = defaultdict(dict)
    for buffer, (birth, *others) in uses.items():
        death = max(others, default=birth)
        first, last = steps[birth].within, steps[death].within
        # It is made anew in each turn of these repeats, and lives through all the turns of any other.
        local = [x for x in first if x in last and not any(x in (y, y.among) for y in moves[buffer])]
        birth = min([birth, *(spans[x][0] for x in first if x not in local)])
        death = max([death, *(spans[x][1] for x in last if x not in local)])
        lives[next((x for x in local if x.parallel), None)][buffer] = birth, death
    return lives


def _place(lives: Lives, start: int) -> int:
    """The largest go first, each in the lowest gap that is free for all its life. It returns the end."""
    placed = np.zeros((len(lives), 4), np.int64)  # First step, last step, first byte, and the byte after.
    for count, buffer in enumerate(sorted(lives, key=lambda x: -x.size * x.itemsize)):
        (birth, death), length = lives[buffer], _rounded(buffer.size * buffer.itemsize, ALIGNMENT)
        others = placed[:count]
        lows, highs = others[(others[:, 0] <= death) & (others[:, 1] >= birth), 2:].T
        # Sorted apart, the starts and the ends still give the gaps between all that is taken.
        gaps, stops = np.append(start, np.sort(highs)), np.sort(lows)
        buffer.offset = int(gaps[np.append(stops - gaps[:-1] >= length, True).argmax()])
        placed[count] = birth, death, buffer.offset, buffer.offset + length
    return int(placed[:, 3].max(initial=start))


def _rounded(count: int, unit: int) -> int:
    return -(-count // unit) * unit
