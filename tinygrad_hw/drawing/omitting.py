"""Ops that are left out of a large picture: the making of masks, and the middle of what is too long."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence

from ..core.dtypes import is_inexact
from ..core.graph import Node
from .diagram import Kind
from .folding import FEW_OPS
from .likeness import units_of
from .outline import Outline, Part, is_parameter

LONGEST_BOX = 80
KEPT_AT_EACH_END = 8
FEWEST_PREPARATIONS = 6


def omit_preparations(outline: Outline) -> None:
    """Ops that only prepare masks, positions or tables for the layers beside them become one part."""
    if len(set(outline.producers.values())) <= FEW_OPS:
        return
    signal = _signal(outline)
    for box in [part for part in outline.root.walk() if part.kind is Kind.MODULE and not part.expanded]:
        if not any(part.kind is Kind.MODULE for part in units_of(box)):
            continue
        inside = {op for part in box.children for op in part.walk()}
        groups: dict[Part, list[Part]] = {}  # For each such op, those that it is connected to.
        for op in box.children:
            if op.kind is not Kind.OP or op.module_type or any(x.result in signal for x in op.instances):
                continue
            producers = [outline.producers[x].drawn for x in op.operands if x in outline.producers]
            sources = [source for source in producers if source in inside]
            if all(source in groups for source in sources):
                joined = {groups[source][0]: groups[source] for source in sources}.values()
                group, *others = sorted(joined, key=len, reverse=True) or [[]]
                for member in (*itertools.chain(*others), op):
                    group.append(member)
                    groups[member] = group
        large = {group[0]: group for group in groups.values() if len(group) >= FEWEST_PREPARATIONS}
        rest = [part for part in box.children if len(groups.get(part, ())) < FEWEST_PREPARATIONS]
        omitted = [Part(Kind.OMITTED, "", group, contents="without weights") for group in large.values()]
        box.children = [*omitted, *rest]


def _signal(outline: Outline) -> set[Node]:
    """The results that depend on a weight, or on an input that holds more than indices or flags."""
    inputs, signal = outline.recording.inputs, set[Node]()

    def carries(node: Node) -> bool:
        if node in outline.producers:
            return node in signal
        is_input = not node.weak if inputs is None else node in inputs
        return node.requires_grad or is_parameter(node) or (is_input and is_inexact(node.dtype))

    for node, op in outline.producers.items():
        if any(map(carries, op.operands)):
            signal.add(node)
    return signal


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
