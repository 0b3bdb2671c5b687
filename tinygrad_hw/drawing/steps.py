"""`backward_steps`: the backward pass, one op at a time."""

from __future__ import annotations

import copy
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ..graph import Array, Node
from ..tensor import Tensor, TensorLike, wrap
from . import labels
from .backward import Contributions, can_walk, recover_values, size_of, walk_backward
from .diagram import Kind, Shape, Slot
from .options import Options
from .outline import Outline, Part, build_outline
from .picture import Picture
from .recording import record_tensors
from .view import View, build_view

Place: TypeAlias = str  # The id of a vertex or an edge.
_CAPTION = "caption"


class Contribution(NamedTuple):
    """What a step adds to the gradient of one operand."""

    node: Node
    name: str
    gradient: Tensor


@dataclass(eq=False, repr=False)
class Step:
    """One op or leaf, when its gradient is complete. For an op with several results, that is a tuple."""

    node: Node
    name: str
    gradient: Tensor | tuple[Tensor, ...]
    contributions: list[Contribution]
    _number: int = field(init=False)
    _storyboard: _Storyboard = field(init=False)

    @property
    def picture(self) -> Picture:
        """The graph as it stands after this step. Every step has the same layout."""
        return self._storyboard.picture(self._number)

    def save(self, path: str | os.PathLike[str]) -> Path:
        return self.picture.save(path)

    def _repr_svg_(self) -> str:
        return self.picture.svg

    def __repr__(self) -> str:
        incoming = self.gradient if isinstance(self.gradient, tuple) else [self.gradient]
        given = [f"{_brief(part.gradient)} to {part.name}" for part in self.contributions]
        gives = f", and passes {', '.join(given)}" * bool(given)
        return f"{self.name} has gradient {' and '.join(map(_brief, incoming))}{gives}"


def _brief(gradient: Tensor) -> str:
    if 0 < gradient.size <= 4:
        return " ".join(
            labels.of_array("", gradient._data.ravel() if gradient.ndim else gradient._data)
        ).strip()
    return f"{gradient.shape} of size {size_of(gradient._data):.2g}"


def backward_steps(
    loss: Tensor,
    gradient: TensorLike | None = None,
    *,
    depth: int | None = None,
    expand: str | Iterable[str] = (),
    fold: bool = True,
) -> list[Step]:
    """The backward pass from `loss`: a step for each op and leaf, in order. No `.grad` changes.

    gradient: that of `loss`, if it has more than one element. The other options are those of `draw`.
    """
    if not isinstance(loss, Tensor):
        raise TypeError(f"backward_steps takes a tensor, such as a loss, not a {type(loss).__name__}")
    if not loss.requires_grad:
        raise ValueError("this tensor depends on nothing with requires_grad=True, so it has no backward pass")
    options = Options.checked(depth, expand, fold)
    recording, seeds = record_tensors(loss), [(loss.node, gradient)]
    values = recover_values([loss.node], recording.values)
    if not can_walk(seeds, values):
        raise RuntimeError(
            "backward() has already freed this graph. Call backward_steps first, or pass retain_graph=True."
        )
    outline = build_outline(recording, options.patterns)
    incoming: dict[Node, Array] = {}
    given: dict[Part | Node, Contributions] = defaultdict(list)

    def visit(node: Node, g: Array, contributions: Contributions) -> None:
        part = outline.producers.get(node)
        given[part or node] += [(x, c) for x, c in contributions if outline.producers.get(x) is not part]
        if part is None or node in outline.exports[part]:
            incoming[node] = g

    walk_backward(seeds, values, visit)
    steps = [_step(subject, incoming, parts, outline) for subject, parts in given.items()]
    steps.sort(key=lambda step: -step.node.serial)
    storyboard = _Storyboard(outline, options, [(s.node, s.name, s.gradient, s.contributions) for s in steps])
    for number, step in enumerate(steps):
        step._number, step._storyboard = number, storyboard
    return steps


def _step(subject: Part | Node, incoming: dict[Node, Array], given: Contributions, outline: Outline) -> Step:
    nodes = [subject] if isinstance(subject, Node) else [n for n in outline.exports[subject] if n in incoming]
    if isinstance(subject, Part) and subject.composed:  # Its inner routes to one operand are one to a reader.
        totals: dict[Node, Array] = {}
        for node, part in given:
            totals[node] = totals.get(node, 0) + part
        places = {node: place for place, node in enumerate(subject.operands)}
        given = sorted(totals.items(), key=lambda item: places.get(item[0], 0))
    gradients = tuple(wrap(np.asarray(incoming[node])) for node in nodes)
    contributions = [Contribution(x, labels.name_of(x, outline), wrap(np.asarray(g))) for x, g in given]
    name = labels.name_of(nodes[-1], outline)
    return Step(nodes[-1], name, gradients[0] if len(nodes) == 1 else gradients, contributions)


class _Storyboard:
    """One diagram for all steps. Each text that changes has room for its largest form, so nothing moves."""

    def __init__(
        self,
        outline: Outline,
        options: Options,
        steps: list[tuple[Node, str, Tensor | tuple[Tensor, ...], list[Contribution]]],
    ) -> None:
        self.outline, self.options, self.steps = outline, options, steps

    @cached_property
    def view(self) -> View:
        return build_view(self.outline, self.options)

    def _lines(self, caption: str, gradient: Array) -> list[str]:
        if 0 < gradient.size <= max(1, self.view.largest_value):
            return labels.of_array(caption, gradient)
        return [f"{caption} size {size_of(gradient):.2g}"]

    @cached_property
    def changes(self) -> list[dict[Place, list[str]]]:
        """The texts that each step writes."""
        view = self.view
        edges: dict[tuple[Shape, Shape], list[Place]] = defaultdict(list)
        for place, edge in view.diagram.edges_by_id().items():
            edges[edge.source, edge.target].append(place)
        totals: dict[Node, Array] = {}
        changes = []
        for number, (node, name, gradient, contributions) in enumerate(self.steps, 1):
            shape = view.shape_of(node)
            texts = {_CAPTION: [f"Step {number:,} of {len(self.steps):,}: {name}"]}
            if isinstance(gradient, Tensor) and (shape.kind is Kind.OP or shape in view.leaves):
                texts[shape.id] = self._lines("grad", gradient._data)
                if number == 1:
                    texts |= {output.id: texts[shape.id] for output in view.outputs}
            sources = [view.shape_of(part.node) for part in contributions]
            for index, (source, part) in enumerate(zip(sources, contributions, strict=True)):
                totals[part.node] = totals.get(part.node, 0) + part.gradient._data
                if source is not shape:
                    texts[source.id] = self._lines("grad", np.asarray(totals[part.node]))
                for place in edges[source, shape][sources[:index].count(source) :][:1]:
                    texts[place] = self._lines("adds", part.gradient._data)
            totals.pop(node, None)
            changes.append(texts)
        return changes

    @cached_property
    def rooms(self) -> dict[Place, tuple[int, int]]:
        rooms: dict[Place, tuple[int, int]] = {}
        for texts in self.changes:
            for place, lines in texts.items():
                columns, rows = rooms.get(place, (0, 0))
                rooms[place] = max(columns, *map(Slot.columns_of, lines)), max(rows, len(lines))
        return rooms

    def picture(self, number: int) -> Picture:
        texts = {place: lines for change in self.changes[: number + 1] for place, lines in change.items()}
        slots = {
            place: Slot(texts.get(place, []), *room, is_new=place in self.changes[number])
            for place, room in self.rooms.items()
        }
        diagram = copy.deepcopy(self.view.diagram)
        current = self.view.shape_of(self.steps[number][0]).id
        for shape in diagram.shapes:
            shape.label.gradients, shape.label.slot = [], slots.get(shape.id)
            shape.label.is_current = shape.id == current
        diagram.edges = [edge._replace(slot=slots.get(name)) for name, edge in diagram.edges_by_id().items()]
        diagram.caption = slots[_CAPTION]
        return Picture(diagram)
