"""What a picture shows, before it has looks or a layout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from .style import Style


class Kind(StrEnum):
    INPUT = "input"
    PARAMETER = "parameter"
    CONSTANT = "constant"
    OP = "op"
    CHAIN = "chain"  # A few ops in a row.
    OUTPUT = "output"
    MODULE = "module"
    REPEAT = "repeat"
    OMITTED = "omitted"
    BACKWARD = "backward"  # A whole backward pass of a training step.
    UPDATE = "update"  # An optimiser, or anything else that changes weights or gradients.
    JUNCTION = "junction"  # Where a loop's first value and its later ones meet.


class Slot(NamedTuple):
    """Text that changes from one step's picture to the next, in room that does not."""

    lines: list[str]
    ems: float  # The width of the room.
    rows: int
    is_new: bool


@dataclass
class Label:
    title: str
    details: list[str] = field(default_factory=list)
    tooltip: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    gradients: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    shades: list[float] = field(default_factory=list)  # The gradient's size, in each round of a repeat.
    times: int = 1
    slot: Slot | None = None
    is_current: bool = False  # The vertex that a step of the backward pass is at.


@dataclass(eq=False)
class Shape:
    """A vertex, or an open box that holds others."""

    id: str
    kind: Kind
    label: Label
    parent: Shape | None
    is_box: bool = False

    def boxes(self) -> list[Shape | None]:
        """Those around it, from the inside out, and lastly None for the whole picture."""
        boxes = [self.parent]
        while (box := boxes[-1]) is not None:
            boxes.append(box.parent)
        return boxes


def common_box(shapes: Iterable[Shape]) -> Shape | None:
    chains = [shape.boxes() for shape in shapes]
    return next(box for box in chains[0] if all(box in chain for chain in chains))


class Edge(NamedTuple):
    source: Shape
    target: Shape
    text: str = ""
    notes: tuple[str, ...] = ()  # Which results and rounds it joins.
    is_carried: bool = False  # From one round of a repeat to the next.
    loops_back: bool = False  # To a vertex that comes no later than its source.
    slot: Slot | None = None


@dataclass
class Diagram:
    shapes: list[Shape] = field(default_factory=list)  # A box comes before what it holds.
    edges: list[Edge] = field(default_factory=list)  # Those into a vertex come before those out of it.
    notes: list[str] = field(default_factory=list)  # Written under the picture.
    caption: Slot | None = None
    has_scale: bool = False  # Whether colours stand for gradient sizes, and not for kinds.
    is_backward: bool = False  # Whether arrows point from target to source.
    style: Style = field(default_factory=Style)

    def add(self, kind: Kind, label: Label, parent: Shape | None = None, is_box: bool = False) -> Shape:
        self.shapes.append(Shape(f"n{len(self.shapes)}", kind, label, parent, is_box))
        return self.shapes[-1]

    def edges_by_id(self) -> dict[str, Edge]:
        return {f"e{index}": edge for index, edge in enumerate(self.edges)}

    def rows(self) -> dict[Shape, int]:
        """Roughly where the layout will put each vertex: one row after its last source."""
        rows: dict[Shape, int] = defaultdict(int)
        forward = [edge for edge in self.edges if not edge.loops_back]
        for edge in forward:
            rows[edge.target] = max(rows[edge.target], rows[edge.source] + 1)
        targets = {edge.target for edge in forward}
        for edge in reversed(forward):  # A vertex without sources goes just before its first use.
            if edge.source not in targets:
                rows[edge.source] = rows[edge.target] - 1
        return rows

    def spine(self) -> list[Shape]:
        """The longest path that the data takes."""
        paths: dict[Shape, list[Shape]] = {}
        for source, target, *_ in (edge for edge in self.edges if not edge.loops_back):
            if source.kind not in (Kind.PARAMETER, Kind.CONSTANT):
                paths[target] = max(paths.get(target, []), [*paths.get(source, [source]), target], key=len)
        return max(paths.values(), key=len, default=[])

    def rows_crossed(self) -> int:
        """By all edges together. The time for a layout grows fastest with this."""
        rows = self.rows()
        return sum(abs(rows[edge.target] - rows[edge.source]) for edge in self.edges)
