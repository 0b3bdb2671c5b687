"""The tree that the user opens and closes: modules, with repeats and stretches so that no box holds much.

Nothing is merged. A repeat is only a box round its rounds, each of which has its own values and edges.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from ..diagram import Kind
from .survey import Entry, Survey

MOST_CHILDREN = 40  # More go into stretches,
STRETCH = 20  # which have at most so many.
MOST_TENSORS = 16  # Beside the ops of one box.
_TENSORS = (Kind.INPUT, Kind.PARAMETER, Kind.CONSTANT, Kind.OUTPUT)


class Tree:
    """Every entry in its box. A box lists its leaves, then its ops as they ran, and then its outputs."""

    def __init__(self, survey: Survey) -> None:
        self.root = _regrouped(survey.root)
        self.root.is_open = True
        self._index()
        self._add_tensors(survey)
        self._index()

    def _index(self) -> None:
        self.entries = list(self.root.walk())
        self.numbers = {entry: number for number, entry in enumerate(self.entries)}
        self.chains: dict[Entry, tuple[Entry, ...]] = {self.root: (self.root,)}  # From the root to each.
        for box in self.entries:
            self.chains |= {child: (*self.chains[box], child) for child in box.children}

    def shared_depth(self, one: Entry, other: Entry) -> int:
        """How many entries the two chains have in common."""
        return sum(a is b for a, b in zip(self.chains[one], self.chains[other], strict=False))

    def _add_tensors(self, survey: Survey) -> None:
        """A weight or a constant goes in the smallest box that holds all its readers."""
        readers = defaultdict(list)
        for entry in (*self.entries, *survey.tensors):
            for flow in entry.reads:
                readers[flow.source].append(entry)
        homes = defaultdict(list)
        for tensor in survey.tensors:
            ops = readers[tensor]
            is_result = any(op.kind is Kind.OUTPUT for op in ops)
            if tensor.kind is Kind.PARAMETER and not (
                survey.style.show_parameters or tensor.marks or is_result
            ):
                continue
            if tensor.kind is Kind.INPUT or is_result or not ops:
                homes[self.root].append(tensor)
            else:  # The ops are in order, so a box that holds the first and the last holds all.
                homes[self.chains[ops[0]][:-1][: self.shared_depth(ops[0], ops[-1])][-1]].append(tensor)
        for box, tensors in homes.items():
            *leaves, outputs = (_bundled([x for x in tensors if x.kind is kind]) for kind in _TENSORS)
            box.children = [*itertools.chain(*leaves), *box.children, *outputs]


def is_tensor(entry: Entry) -> bool:
    """Or a box of tensors."""
    return entry.kind in _TENSORS


def _regrouped(entry: Entry) -> Entry:
    if entry.kind is Kind.OP:
        return entry
    children = _arranged([_regrouped(child) for child in entry.children])
    if (
        entry.module_type
        and len(children) == 1
        and children[0].rounds
        and children[0].is_open == entry.is_open
    ):
        children = list(children[0].children)  # One frame is enough.
    return dataclasses.replace(entry, children=children)


def _arranged(entries: list[Entry]) -> list[Entry]:
    entries = list(_with_repeats(entries))
    if len(entries) > MOST_CHILDREN and any(
        entry.is_shown for entry in entries
    ):  # As the picture omits them.
        runs = [(is_shown, list(run)) for is_shown, run in itertools.groupby(entries, lambda x: x.is_shown)]
        entries = [
            entry
            for is_shown, run in runs
            for entry in (
                run if is_shown or len(run) == 1 else [_box(Kind.OMITTED, _split(run, Kind.OMITTED))]
            )
        ]
    return _split(entries, Kind.OMITTED)


def _with_repeats(entries: list[Entry]) -> Iterator[Entry]:
    """Each stretch that the picture folds becomes a repeat."""
    last = {entry.like: place for place, entry in enumerate(entries)}
    start = stop = 0
    for place, entry in enumerate(entries):
        stop = max(stop, last[entry.like] + 1)
        if place + 1 == stop:
            yield from _repeat(entries[start:stop])
            start = stop


def _repeat(entries: list[Entry]) -> list[Entry]:
    times = math.gcd(*Counter(entry.like for entry in entries).values())
    if times == 1:
        return entries
    period = len(entries) // times
    rounds = [_round(entries[i * period : (i + 1) * period], i + 1) for i in range(times)]
    first, *others = rounds
    if first.is_shown and len(others) > 1:  # The picture shows the first, so the others wait in one box.
        rest = _box(Kind.REPEAT, _split(others, Kind.REPEAT), rounds=len(others))
        return [_box(Kind.REPEAT, [first, rest], rounds=times)]
    return [_box(Kind.REPEAT, _split(rounds, Kind.REPEAT), rounds=times)]


def _round(entries: list[Entry], number: int) -> Entry:
    return entries[0] if len(entries) == 1 else _box(Kind.MODULE, _arranged(entries), f"round {number:,}")


def _split(entries: list[Entry], kind: Kind, most: int = MOST_CHILDREN) -> list[Entry]:
    """Boxes of about equal length, and boxes of those, until they are few."""
    while len(entries) > most:
        count = math.ceil(len(entries) / min(STRETCH, most))
        ends = [len(entries) * i // count for i in range(count + 1)]
        pieces = [entries[start:stop] for start, stop in itertools.pairwise(ends)]
        entries = [_box(kind, piece, rounds=_rounds(piece) * (kind is Kind.REPEAT)) for piece in pieces]
    return entries


def _rounds(entries: list[Entry]) -> int:
    return sum(entry.rounds or 1 for entry in entries)


def _bundled(tensors: list[Entry]) -> list[Entry]:
    if len(tensors) <= MOST_TENSORS:
        return tensors
    return [_box(tensors[0].kind, _split(tensors, tensors[0].kind, MOST_TENSORS))]


def _box(kind: Kind, children: list[Entry], name: str = "", rounds: int = 0) -> Entry:
    is_shown = any(child.is_shown for child in children)
    return Entry(kind, name, children=children, rounds=rounds, is_shown=is_shown, is_open=is_shown)
