"""Boxes that no module makes: one round each derivative, and one round the ops of each loss."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from ...core.derivatives import Derivative
from ...core.graph import Node
from ...core.wording import counted
from ..diagram import Kind
from .formulas import formula_of
from .outline import Outline, Part

MOST_DERIVED_OPS = 30  # If a model's derivatives have more, their boxes are closed.
_ORDINALS = {1: "1st", 2: "2nd", 3: "3rd"}


def group(outline: Outline) -> None:
    story = outline.recording.story
    for box in [part for part in outline.root.walk() if part.children] if story.derivatives else ():
        box.children = _with_derivatives(box, outline)
    boxes = [part for part in outline.root.walk() if part.is_derivative]
    modules = [part for part in outline.root.children if part.module is not None]
    is_crowded = bool(modules) and sum(len(box.children) for box in boxes) > MOST_DERIVED_OPS
    for box in boxes:
        box.opens = not is_crowded
    is_overview = story.units or (is_crowded and set(boxes) <= set(outline.root.children))
    if not is_overview or outline.recording.gradient_sizes is not None or outline.recording.is_backward:
        return  # A picture of gradients is about the layers.
    for part in modules:
        part.opens = False
    for loss in story.losses:
        _box_loss(loss, outline)


def _with_derivatives(box: Part, outline: Outline) -> list[Part]:
    story = outline.recording.story

    def derivative_of(part: Part) -> Derivative | None:
        return story.derivatives.get(part.result) if part.result else None

    children: list[Part] = []
    for derivative, stretch in itertools.groupby(box.children, derivative_of):
        if derivative is None:
            children += stretch
        else:
            title = f"{_ORDINALS.get(derivative.order, f'{derivative.order}th')} derivative"
            title += story.captions[derivative]
            seed = [children.pop()] if children and story.shown.is_constant(children[-1].result) else []
            children.append(made := _box(title, [*seed, *stretch], "the ops of one backward pass"))
            made.is_derivative, made.contents = True, counted(len(made.children), "op")
    return children


def _box(title: str, parts: list[Part], remark: str) -> Part:
    box = Part(Kind.MODULE, title, parts, module_type=title, remark=remark)
    box.expanded = any(part.expanded for part in parts)
    return box


def _box_loss(loss: Node, outline: Outline) -> None:
    """A loss is made of the ops that lie between the last modules and the value that is differentiated."""
    parts = list(outline.root.children)
    holders = {op: part for part in parts for op in part.ops()}
    readers: dict[Part, set[Part]] = defaultdict(set)
    for op, part in holders.items():
        for producer in filter(None, map(outline.producers.get, op.operands)):
            readers[holders[producer]] |= {part} - {holders[producer]}
    if (last := outline.producers.get(loss)) is None:
        return
    after_modules = _reached([part for part in parts if part.kind is Kind.MODULE], parts, readers)
    given = outline.recording.inputs or {}
    after_inputs = _reached([x for x in parts if any(node in given for node in x.operands)], parts, readers)
    preparing = after_inputs - after_modules  # Such as the slicing of a batch.
    behind = {holders[last]}  # All that the loss depends on.
    members: set[Part] = set()
    for part in reversed(parts):
        if part in behind or not behind.isdisjoint(readers[part]):
            behind.add(part)
            is_op = part.kind is Kind.OP and part.unit is None and part not in preparing
            if is_op and _only_feeds(readers[part], members, behind):
                members.add(part)
    ops = [part for part in parts if part in members]
    if len(ops) < 2 or after_modules.isdisjoint(ops):
        return
    has_derivative = any(part.is_derivative for part in behind if not members.isdisjoint(readers[part]))
    name = outline.recording.story.variables.get(loss, "")
    box = _box("loss", ops, "what is differentiated")
    box.opens, box.path = has_derivative, name if name != "loss" else ""
    if formula := formula_of(ops, outline):
        box.contents, box.letters = formula
    else:
        counts = Counter(op.module_type or op.name for op in ops if op in after_modules)
        box.contents = ", ".join(f"{count} {name}" if count > 1 else name for name, count in counts.items())
    end = parts.index(ops[-1])
    later = _reached(ops, parts, readers)  # What reads a part of the loss has to come after all of it.
    before = [part for part in parts[:end] if part not in later]
    moved = [part for part in parts[:end] if part in later and part not in members]
    outline.root.children = [*before, box, *moved, *parts[end + 1 :]]


def _reached(starts: list[Part], parts: list[Part], readers: dict[Part, set[Part]]) -> set[Part]:
    reached = set(starts)
    for part in parts:
        if part in reached:
            reached |= readers[part]
    return reached


def _only_feeds(readers: set[Part], members: set[Part], behind: set[Part]) -> bool:
    """Whether an op leads to the loss through its members alone, and to no other module."""
    return all(part in members or (part not in behind and part.kind is Kind.OP) for part in readers)
