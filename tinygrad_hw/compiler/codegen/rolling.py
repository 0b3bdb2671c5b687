"""Rolling up the calls that an unrolled loop repeats, so that LLVM compiles one iteration of them.

The iterations call the same kernels, but on memory wherever `allocate` found room. So the loop reads each
pointer's place from a table.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from .. import tuning


class Roll(NamedTuple):
    """From `start` on, `period` calls that come so many `times`."""

    start: int
    period: int
    times: int


def rolls(calls: Sequence[Hashable]) -> Iterator[Roll]:
    """All the calls in order: each loop, and each stretch between two as a loop of one iteration."""
    numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
    kinds = [numbers[call] for call in calls]
    done = position = 0
    while position < len(kinds):
        best = max(_rolls_from(kinds, position), key=lambda x: x.period * (x.times - 1), default=None)
        if best is None or best.period * best.times < tuning.FEWEST_ROLLED:
            position += 1
            continue
        if position > done:
            yield Roll(done, position - done, 1)
        yield best
        done = position = position + best.period * best.times
    if position > done:
        yield Roll(done, position - done, 1)


def _rolls_from(kinds: list[int], start: int) -> Iterator[Roll]:
    for period, kind in enumerate(kinds[start + 1 : start + 1 + tuning.LONGEST_PERIOD], 1):
        if kind == kinds[start]:
            body, count = kinds[start : start + period], 1
            while kinds[start + count * period : start + (count + 1) * period] == body:
                count += 1
            if count > 1:
                yield Roll(start, period, count)
