"""The pictures of a backward pass, which all share one layout."""

from __future__ import annotations

import copy
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.graph import Array, Node
from ..core.internals import value_of
from ..core.tensor import Tensor
from . import labels
from .backward import size_of
from .depiction import Depiction, depict
from .diagram import Kind, Shape, Slot
from .options import Options
from .outline import Outline
from .picture import Picture
from .styling import styled
from .text import ems, printable

Place: TypeAlias = str  # The id of a vertex or an edge.
_CAPTION = "caption"


class Contribution(NamedTuple):
    """What a step adds to the gradient of one operand."""

    node: Node
    name: str
    gradient: Tensor


class Storyboard:
    """One diagram for all steps. Each text that changes has room for its largest form, so nothing moves."""

    def __init__(
        self,
        outline: Outline,
        options: Options,
        steps: list[tuple[Node, str, Tensor | tuple[Tensor, ...], list[Contribution]]],
    ) -> None:
        self.outline, self.options, self.steps = outline, options, steps

    @cached_property
    def depiction(self) -> Depiction:
        return depict(self.outline, self.options)

    def _lines(self, caption: str, gradient: Array) -> list[str]:
        if 0 < gradient.size <= max(1, self.depiction.largest_value):
            return labels.of_array(caption, gradient)
        return [f"{caption} size {size_of(gradient):.2g}"]

    @cached_property
    def changes(self) -> list[dict[Place, list[str]]]:
        """The texts that each step writes."""
        depiction = self.depiction
        edges: dict[tuple[Shape, Shape], list[Place]] = defaultdict(list)
        for place, edge in depiction.diagram.edges_by_id().items():
            edges[edge.source, edge.target].append(place)
        totals: dict[Node, Array] = {}
        changes = []
        for number, (node, name, gradient, contributions) in enumerate(self.steps, 1):
            shape = depiction.shape_of(node)
            texts = {_CAPTION: [f"Step {number:,} of {len(self.steps):,}: {name}"]}
            if isinstance(gradient, Tensor) and (shape.kind is Kind.OP or shape in depiction.leaves):
                texts[shape.id] = self._lines("grad", value_of(gradient))
                if number == 1:
                    texts |= {output.id: texts[shape.id] for output in depiction.outputs}
            sources = [depiction.shape_of(part.node) for part in contributions]
            for index, (source, part) in enumerate(zip(sources, contributions, strict=True)):
                totals[part.node] = totals.get(part.node, 0) + value_of(part.gradient)
                if source is not shape:
                    texts[source.id] = self._lines("grad", np.asarray(totals[part.node]))
                for place in edges[source, shape][sources[:index].count(source) :][:1]:
                    texts[place] = self._lines("adds", value_of(part.gradient))
            totals.pop(node, None)
            changes.append(texts)
        return changes

    @cached_property
    def rooms(self) -> dict[Place, tuple[float, int]]:
        rooms: dict[Place, tuple[float, int]] = {}
        for texts in self.changes:
            for place, lines in texts.items():
                width, rows = rooms.get(place, (0, 0))
                widths = [ems(printable(line), is_bold=True) for line in lines]
                rooms[place] = max(width, *widths), max(rows, len(lines))
        return rooms

    def picture(self, number: int) -> Picture:
        texts = {place: lines for change in self.changes[: number + 1] for place, lines in change.items()}
        slots = {
            place: Slot(texts.get(place, []), *room, is_new=place in self.changes[number])
            for place, room in self.rooms.items()
        }
        diagram = copy.deepcopy(self.depiction.diagram)
        current = self.depiction.shape_of(self.steps[number][0]).id
        for shape in diagram.shapes:
            shape.label.gradients, shape.label.slot = [], slots.get(shape.id)
            shape.label.is_current = shape.id == current
        diagram.edges = [edge._replace(slot=slots.get(name)) for name, edge in diagram.edges_by_id().items()]
        diagram.caption = slots[_CAPTION]
        return Picture(styled(diagram, self.options.style))
