"""Making an outline short: each run of like parts is merged into one repeat."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..diagram import Kind
from ..outlining.outline import Outline, Part
from .likeness import Signature, but_for_widths, exactly, find_growing_lists, is_block, signatures_in
from .regularity import Rounds

FEWEST_REPEATS = 4
# Blocks take more room than single layers, and so fold sooner: if they are the same, or but for widths.
FEWEST_BLOCKS, FEWEST_OF_ANY_WIDTHS = 2, 3
LONGEST_PERIOD = 256
MOST_TRIES = 4  # Of periods, for one stretch.
FEW_OPS = 30  # A graph of no more ops keeps them all, for the sake of their values.


class Repetition(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.times


def find_runs(
    sequence: Sequence[int],
    regular: Callable[[Repetition], Iterable[Repetition]] = lambda run: [run],
    fewest: int = FEWEST_REPEATS,
) -> list[Repetition]:
    """Stretches that repeat a pattern back to back, in order. Where two overlap, the longer wins.

    regular: the parts of a run that may fold. What it leaves is tried with longer periods.
    """
    items, candidates = np.array(sequence), []
    for period in range(1, min(LONGEST_PERIOD, len(items) // fewest) + 1):
        same = np.concatenate([[False], items[period:] == items[:-period], [False]])
        spans = np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2)
        spans = spans[spans[:, 1] - spans[:, 0] >= period * (fewest - 1)]
        candidates += [(stop + period - start, period, start) for start, stop in spans.tolist()]
    runs, taken, tries = [], bytearray(len(items)), np.zeros(len(items), int)
    for length, period, first in sorted(candidates, key=lambda candidate: -candidate[0]):
        if taken.find(0, first, first + length) < 0:
            continue
        for gap in re.finditer(b"\0+", taken[first : first + length]):
            times, stop = len(gap[0]) // period, first + gap.end()
            start = stop - times * period  # From the end, since a loop's first step tends to differ.
            if times < fewest or tries[start:stop].min() >= MOST_TRIES:
                continue
            tries[start:stop] += 1
            for run in regular(Repetition(start, period, times)):
                runs.append(run)
                taken[run.start : run.stop] = b"\1" * (run.times * period)
    return sorted(runs)


def fold_repeats(outline: Outline) -> None:
    """Replace each run of like parts by one repeat, which holds the first round merged with the others."""
    _lift_starting_values(outline.root)
    find_growing_lists(outline.root)
    signatures = signatures_in(outline.root)
    few_ops = sum(part.kind is Kind.OP for part in signatures) <= FEW_OPS
    for box in outline.root.walk():  # It reads a box's children only after this body has replaced them.
        if len(box.children) < FEWEST_BLOCKS:
            continue
        children = list(box.children)
        for run in reversed(_runs_among(children, [signatures[x] for x in children], outline, few_ops)):
            body = children[run.start : run.start + run.period]
            if not few_ops or any(part.module_type for part in body):
                repeat = Part(Kind.REPEAT, "", body, times=run.times)
                repeat.expanded = any(part.expanded for part in body)
                first_two = _wiring(children, run._replace(times=2), outline)
                parallelism = first_two.parallelism()
                repeat.is_parallel, repeat.is_dense = bool(parallelism), bool(first_two.growing)
                repeat.contents = "each reads all before it" if repeat.is_dense else parallelism
                for place in range(run.start, run.start + run.period):
                    _merge(children[place : run.stop : run.period])
                children[run.start : run.stop] = [repeat]
        box.children = children


def _runs_among(
    parts: list[Part], signatures: list[Signature], outline: Outline, few_ops: bool
) -> list[Repetition]:
    """Each pass takes what the ones before have left."""
    exact, loose = exactly(signatures), but_for_widths(signatures)
    regular = functools.partial(_regular_runs, parts, outline)

    def of_layers(run: Repetition) -> list[Repetition]:
        runs = filter(hides_nothing, regular(run))
        return [x for x in runs if not few_ops or _holds_block(parts, x) or is_parallel(x)]

    def is_parallel(run: Repetition) -> bool:
        return bool(_wiring(parts, run._replace(times=2), outline).parallelism())

    def of_blocks(run: Repetition) -> list[Repetition]:
        runs = regular(run, FEWEST_BLOCKS) if _holds_block(parts, run) else []
        return [x for x in runs if (x.times >= FEWEST_OF_ANY_WIDTHS or is_exact(x)) and hides_nothing(x)]

    def is_exact(run: Repetition) -> bool:
        return signatures[run.start : run.stop - run.period] == signatures[run.start + run.period : run.stop]

    def hides_nothing(run: Repetition) -> bool:
        """The levels of a U-Net are alike but for their widths, yet its skips are what there is to see."""
        rounds = _wiring(parts, run, outline)
        if rounds.parallelism():
            return not rounds.read_levels()
        return bool(rounds.growing) or not rounds.have_skips()

    passes: list[tuple[list[int], Callable[[Repetition], list[Repetition]], int]] = []
    if loose != exact:
        passes.append((loose, of_layers, FEWEST_REPEATS))
    passes.append((exact, regular, FEWEST_REPEATS))
    if not few_ops and any(part.kind is Kind.MODULE for part in parts):
        passes.append((loose, of_blocks, FEWEST_BLOCKS))
    runs: list[Repetition] = []
    for sequence, foldable, fewest in passes:
        for run in runs:
            sequence[run.start : run.stop] = range(-run.stop, -run.start)  # Like nothing else.
        runs += find_runs(sequence, foldable, fewest)
    return sorted(runs)


def _holds_block(parts: list[Part], run: Repetition) -> bool:
    """Whether a round has a module that is built of others, or is itself long enough to be one."""
    body = parts[run.start : run.start + run.period]
    is_long = len(body) >= FEWEST_REPEATS and sum(part.kind is Kind.MODULE for part in body) > 1
    return is_long or any(map(is_block, body))


def _wiring(parts: list[Part], run: Repetition, outline: Outline) -> Rounds:
    ops = []
    for part in parts[run.start : run.stop]:
        ops += part.ops()
    return Rounds(ops, run.times, outline)


def _regular_runs(
    parts: list[Part], outline: Outline, run: Repetition, fewest: int = FEWEST_REPEATS
) -> list[Repetition]:
    stretches = _wiring(parts, run, outline).regular_stretches(fewest)
    runs = [Repetition(run.start + each.start * run.period, run.period, len(each)) for each in stretches]
    spacings = {after.start - before.start for before, after in itertools.pairwise(runs[1:])}
    if len(runs) >= FEWEST_REPEATS and len(spacings) == 1:  # They may be the rounds of an outer loop.
        period = spacings.pop()
        times = min(len(runs), (runs[-1].stop - run.start) // period)
        if outer := _regular_runs(parts, outline, Repetition(runs[-1].stop - times * period, period, times)):
            return outer
    return runs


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


def _merge(rounds: Sequence[Part]) -> None:
    """Make the first round's part, and all inside it, stand for its twins in the others."""
    pending = [rounds]
    while pending:
        first, *_ = twins = pending.pop()
        instances: list[Part] = []
        for outer in zip(*[twin.instances for twin in twins], strict=True) if first.copies else [twins]:
            for number, instance in enumerate(outer):
                instance.round += (number,)
                instance.folded_into = first
            instances += outer
        first.copies, first.folded_into = instances[1:], None
        pending += [[twin.children[i] for twin in twins] for i in range(len(first.children))]
