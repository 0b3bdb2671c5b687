"""Saving room in a large picture: ops that only follow one another share a vertex."""

from __future__ import annotations

from ...core.graph import TINY
from ...core.primitive import pick
from ..diagram import Kind
from ..outlining.outline import Outline, Part, is_parameter
from ..tracing.drawing_trace import READ

LONGEST_CHAIN = 4


def find_chains(outline: Outline) -> None:
    """Set `chain` on the ops of each. They stay in their box, whose label may have to list them."""
    for box in outline.root.walk():
        ends: dict[Part | None, list[Part]] = {}  # Each chain, by its last op so far.
        for op in box.children:
            if all(_is_link(each, outline) for each in op.instances):
                before = _only_source(op, outline)
                has_room = 0 < len(ends.get(before, ())) < LONGEST_CHAIN
                ends[op] = [*ends.pop(before), op] if has_room else [op]
        for ops in ends.values():
            if len(ops) > 1:
                chain = Part(Kind.CHAIN, "", ops)
                for op in ops:
                    op.chain = chain


def _is_link(op: Part, outline: Outline) -> bool:
    """Whether it is a bare op on one tensor, with no name, value or remark of its own to show."""
    if op.result is None or op.module_type or op.unit or op.inside or op.expanded:
        return False
    if len(outline.exports[op]) > 1 or (op.call is not None and len(op.call.results) > 1):
        return False  # Its edges have to say which result they carry.
    has_value = outline.recording.shows_values and op.result.size <= TINY
    if has_value or op.result.name or op.result.primitive in (READ, pick):
        return False
    tensors = [node for node in op.operands if not node.weak]
    return len(tensors) == 1 and not is_parameter(tensors[0])


def _only_source(op: Part, outline: Outline) -> Part | None:
    """The op that it reads, if in every round it reads that, and nothing else does."""
    sources = set()
    for each in op.instances:
        (operand,) = (node for node in each.operands if not node.weak)
        source = outline.producers.get(operand)
        if source is None or source.round != each.round or outline.read_counts[source] != 1:
            return None
        sources.add(source.drawn)
    return sources.pop() if len(sources) == 1 else None
