"""Making an outline short: repeats are merged, and the middle of what is still too long is omitted."""

from __future__ import annotations

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from .diagram import Kind
from .outline import Outline, Part

FEWEST_REPEATS = 4
LONGEST_PERIOD = 256
FEW_OPS = 30  # A graph of no more ops keeps them all, for the sake of their values.
LONGEST_BOX = 80
KEPT_AT_EACH_END = 8


class Run(NamedTuple):
    start: int
    period: int
    times: int


def find_runs(sequence: Sequence[int]) -> list[Run]:
    """Stretches that repeat a pattern back to back, in order. Where two overlap, the longer wins."""
    items, candidates = np.array(sequence), []
    for period in range(1, min(LONGEST_PERIOD, len(items) // FEWEST_REPEATS) + 1):
        same = np.concatenate([[False], items[period:] == items[:-period], [False]])
        spans = np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2)
        spans = spans[spans[:, 1] - spans[:, 0] >= period * (FEWEST_REPEATS - 1)]
        candidates += [(stop + period - start, period, start) for start, stop in spans.tolist()]
    runs, taken = [], bytearray(len(items))
    for length, period, first in sorted(candidates, key=lambda candidate: -candidate[0]):
        if (start := taken.find(0, first, first + length)) < 0:
            continue
        blocked = taken.find(1, start, first + length)
        stop = first + length if blocked < 0 else blocked
        if (times := (stop - start) // period) >= FEWEST_REPEATS:
            # Counted from the end, since it is the first step of a loop that tends to differ.
            runs.append(Run(stop - times * period, period, times))
            taken[stop - times * period : stop] = b"\1" * (times * period)
    return sorted(runs)


def fold_repeats(outline: Outline) -> None:
    """Replace each run of like parts by one repeat, which holds the first round merged with the others."""
    _lift_starting_values(outline.root)
    signatures = _signatures(outline.root)
    few_ops = sum(part.kind is Kind.OP for part in signatures) <= FEW_OPS
    for box in outline.root.walk():  # It reads a box's children only after this body has replaced them.
        if len(box.children) < FEWEST_REPEATS:
            continue
        children = list(box.children)
        for start, period, times in reversed(find_runs([signatures[child] for child in children])):
            stop, body = start + period * times, children[start : start + period]
            if not few_ops or any(part.module_type for part in body):
                for offset, part in enumerate(body):
                    _merge(part, children[start + period + offset : stop : period])
                expanded = any(part.expanded for part in body)
                children[start:stop] = [Part(Kind.REPEAT, "", body, times=times, expanded=expanded)]
        box.children = children


def _lift_starting_values(root: Part) -> None:
    """A cell makes its first state, such as `zeros`, in its first call. Outside it, all calls are alike."""
    for box in [part for part in root.walk() if part.kind is Kind.MODULE]:
        calls = defaultdict(list)
        for child in box.children:
            if child.module is not None:
                calls[id(child.module)].append(child)
        for first, second, *_ in (each for each in calls.values() if len(each) >= FEWEST_REPEATS):
            starts = [part for part in first.children if part.kind is Kind.OP and not part.operands]
            if starts and len(first.children) - len(starts) == len(second.children):
                first.children = [part for part in first.children if part not in starts]
                box.children = [*starts, *box.children]


def _signatures(root: Part) -> dict[Part, int]:
    """Equal numbers for parts that run the same ops on the same shapes, under paths alike but for digits."""
    numbers: dict[Hashable, int] = {}
    signatures: dict[Part, int] = {}
    for part in reversed(list(root.walk())):
        if part.result is None:
            contents: Hashable = tuple([signatures[child] for child in part.children])
        else:
            contents = part.result.shape, *[(node.shape, node.weak) for node in part.operands]
        path = part.path and re.sub(r"\d+", "", part.path)
        key = part.name, part.module_type, path, part.expanded, part.contents, contents
        signatures[part] = numbers.setdefault(key, len(numbers))
    return signatures


def _merge(first: Part, others: Sequence[Part]) -> None:
    pending = [(first, others)]
    while pending:
        part, twins = pending.pop()
        part.copies = [*part.copies, *(instance for twin in twins for instance in twin.instances)]
        pending += [(child, [twin.children[i] for twin in twins]) for i, child in enumerate(part.children)]


def shorten(root: Part) -> None:
    """Keep the two ends of each overlong box, and put the rest in one closed part."""
    lengths: dict[Part, int] = {}  # Repeats are always open, so they are as long as what they hold.

    def fitting(parts: Sequence[Part]) -> int:
        totals = list(itertools.accumulate(lengths.get(part, 1) for part in parts))
        return bisect.bisect_right(totals, KEPT_AT_EACH_END)

    for box in reversed([part for part in root.walk() if part.children]):
        parts = box.children
        if sum(lengths.get(part, 1) for part in parts) > LONGEST_BOX:
            start, stop = fitting(parts), len(parts) - fitting(parts[::-1])
            box.children = list(parts[:start])
            for expanded, group in itertools.groupby(parts[start:stop], lambda part: part.expanded):
                stretch = list(group)
                box.children += stretch if expanded else [Part(Kind.OMITTED, "", stretch)]
            box.children += parts[stop:]
        if box.kind is Kind.REPEAT:
            lengths[box] = sum(lengths.get(part, 1) for part in box.children)
