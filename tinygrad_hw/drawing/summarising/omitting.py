"""Ops that are left out of a large picture: the making of masks, and the middle of what is too long."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence

from ...core.dtypes import is_inexact
from ...core.graph import Node
from ..diagram import Kind
from ..outlining.outline import Outline, Part, is_parameter
from .folding import FEW_OPS
from .likeness import units_of

LONGEST_BOX = 80
KEPT_AT_EACH_END = 8
FEWEST_PREPARATIONS = 6


def omit_preparations(outline: Outline) -> None:
    """Ops that only prepare masks, positions or indices for the layers beside them become one part."""
    if len(set(outline.producers.values())) <= FEW_OPS:
        return
    on_signal = _ops_on_signal(outline)
    for box in [part for part in outline.root.walk() if part.kind is Kind.MODULE and not part.expanded]:
        bare = {x for x in box.children if x.kind is Kind.OP and not (x.module_type or x.unit)}
        preparing = {op for op in bare if on_signal.isdisjoint(op.instances)}
        has_layers = any(part.kind is Kind.MODULE for part in units_of(box))
        if has_layers and len(preparing) >= FEWEST_PREPARATIONS:
            box.children = _with_groups(box.children, preparing, outline)


def _with_groups(parts: Sequence[Part], preparing: set[Part], outline: Outline) -> Sequence[Part]:
    """Connected ops join if they are of one stage, so that no path leaves a group and comes back to it."""
    holders = {op: part for part in parts for op in part.walk()}
    stages: dict[Part, int] = {}  # How often the way to a part passes from other parts to preparing ones.
    groups: dict[Part, list[Part]] = {}
    for part in parts:
        producers = (outline.producers.get(node) for op in part.ops() for node in op.operands)
        read = dict.fromkeys(holders.get(producer.drawn) for producer in producers if producer)
        sources = [source for source in read if source is not None and source in stages]
        stages[part] = max(
            (stages[x] + (part in preparing and x not in preparing) for x in sources), default=0
        )
        if part in preparing:
            joined = {groups[x][0]: groups[x] for x in sources if x in groups and stages[x] == stages[part]}
            group, *others = sorted(joined.values(), key=len, reverse=True) or [[]]
            for member in (*itertools.chain(*others), part):
                group.append(member)
                groups[member] = group
    large = {group[0]: group for group in groups.values() if len(group) >= FEWEST_PREPARATIONS}
    if not large:
        return parts
    omitted = [Part(Kind.OMITTED, "", group, contents=_purpose(group)) for group in large.values()]
    stages |= {part: stages[part.children[0]] for part in omitted}
    rest = [part for part in parts if len(groups.get(part, ())) < FEWEST_PREPARATIONS]
    return sorted([*omitted, *rest], key=stages.__getitem__)


def _purpose(ops: list[Part]) -> str:
    is_exact = not any(is_inexact(node.dtype) for op in ops for node in op.operands)
    return "on indices and masks" if is_exact else "without weights"


def _ops_on_signal(outline: Outline) -> set[Part]:
    """Those that read a weight or an input, or real numbers that come from one."""
    inputs, ops = outline.recording.inputs, set[Part]()

    def is_signal(node: Node) -> bool:
        if node in outline.producers:
            return is_inexact(node.dtype) and outline.producers[node] in ops
        is_input = not node.weak if inputs is None else node in inputs
        return node.requires_grad or is_parameter(node) or (is_input and is_inexact(node.dtype))

    for op in outline.producers.values():
        if any(map(is_signal, op.operands)):
            ops.add(op)
    return ops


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
