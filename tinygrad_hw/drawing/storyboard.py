"""The pictures of a backward pass, which all share one layout."""

from __future__ import annotations

import copy
from collections import defaultdict
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.graph import Array, Node
from ..core.internals import value_of
from ..core.tensor import Tensor
from .depicting import labels
from .depicting.depiction import Depiction, depict
from .depicting.styling import styled
from .diagram import Kind, Shape, Slot
from .explorer import Explorer
from .explorer.contents import Frame
from .explorer.survey import Surveyor
from .layout.text import ems, printable
from .options import Options
from .outlining.outline import Outline
from .picture import Picture
from .tracing.backward import size_of
from .tracing.samples import sample_of

Place: TypeAlias = str  # The id of a vertex or an edge.
_CAPTION = "caption"


class Contribution(NamedTuple):
    """What a step adds to the gradient of one operand."""

    node: Node
    name: str
    gradient: Tensor


class _Writing(NamedTuple):
    """The words of one step."""

    node: Node
    caption: str
    gradient: list[str]
    passed: list[tuple[Node, list[str], list[str]]]  # Each operand, what it is given, and its total so far.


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
        depiction = depict(self.outline, self.options)
        styled(depiction.diagram, self.options.style)
        return depiction

    def _lines(self, caption: str, gradient: Array) -> list[str]:
        if 0 < gradient.size <= max(1, self.depiction.largest_value):
            return labels.of_array(caption, gradient)
        return [f"{caption} size {size_of(gradient):.2g}"]

    @cached_property
    def writings(self) -> list[_Writing]:
        totals: dict[Node, Array] = {}
        writings = []
        for number, (node, name, gradient, contributions) in enumerate(self.steps, 1):
            own = self._lines("grad", value_of(gradient)) if isinstance(gradient, Tensor) else []
            writings.append(_Writing(node, f"Step {number:,} of {len(self.steps):,}: {name}", own, []))
            for part in contributions:
                totals[part.node] = totals.get(part.node, 0) + (added := value_of(part.gradient))
                total = self._lines("grad", np.asarray(totals[part.node]))
                writings[-1].passed.append((part.node, self._lines("adds", added), total))
            totals.pop(node, None)
        return writings

    @cached_property
    def changes(self) -> list[dict[Place, list[str]]]:
        """The texts that each step writes."""
        depiction = self.depiction
        edges: dict[tuple[Shape, Shape], list[Place]] = defaultdict(list)
        for place, edge in depiction.diagram.edges_by_id().items():
            edges[edge.source, edge.target].append(place)
        changes: list[dict[Place, list[str]]] = []
        for node, caption, own, passed in self.writings:
            shape, texts = depiction.shape_of(node), {_CAPTION: [caption]}
            if own and (shape.kind is Kind.OP or shape in depiction.leaves):
                texts[shape.id] = own
                if not changes:
                    texts |= {output.id: own for output in depiction.outputs}
            sources = [depiction.shape_of(operand) for operand, _, _ in passed]
            for index, (source, (_, added, total)) in enumerate(zip(sources, passed, strict=True)):
                if source is not shape:
                    texts[source.id] = total
                for place in edges[source, shape][sources[:index].count(source) :][:1]:
                    texts[place] = added
            changes.append(texts)
        return changes

    @cached_property
    def explorer(self) -> partial[Explorer]:
        """Makes the page with the slider. It does not keep the storyboard alive."""
        surveyor, frames = Surveyor(self.depiction), []
        for (node, caption, own, passed), (_, _, gradient, _) in zip(self.writings, self.steps, strict=True):
            arrays = map(value_of, gradient if isinstance(gradient, tuple) else [gradient])
            samples = [(sample_of(array), array.size) for array in arrays]
            texts = {surveyor.entry_of(operand): total for operand, _, total in passed}
            texts |= {surveyor.entry_of(node): own} if own else {}
            added = [(surveyor.entry_of(operand), " ".join(lines)) for operand, lines, _ in passed]
            frames.append(Frame(surveyor.entry_of(node), caption, samples, texts, added))
        return partial(Explorer, surveyor.survey, steps=frames)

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
        return Picture(diagram, partial(self.explorer, step=number))
