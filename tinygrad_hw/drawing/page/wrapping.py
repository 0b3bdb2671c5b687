"""A graph in several lanes. Graphviz lays out each, with its cut edges ending at ports, which we join."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from ..diagram import Diagram, Edge, Kind, Label, Shape
from ..layout.course import Course
from ..layout.geometry import Item, Point, Sheet, rounded
from ..layout.sheet import sheet_of
from .gutters import Bundle, Link, side_by_side, stacked
from .lanes import Lane


def wrapped_sheet(diagram: Diagram, lanes: list[Lane], across: bool, by_breadth: bool) -> Sheet:
    parts = [_Part(diagram, lane, earlier=lanes[:number]) for number, lane in enumerate(lanes)]
    numbers = {vertex: number for number, lane in enumerate(lanes) for vertex in lane}
    edges = diagram.edges_by_id()
    cut = {name: edge for name, edge in edges.items() if numbers[edge.source] != numbers[edge.target]}
    bundles = _bundles(cut)
    for name, edge in edges.items():
        first, second = parts[numbers[edge.source]], parts[numbers[edge.target]]
        if name in cut:
            first.add_exit(name, edge, bundles[name])
            second.add_entry(name, edge, bundles[name])
        else:
            first.add_edge(name, edge)
    sheets = [part.sheet(across) for part in parts]

    def turned(point: Point) -> Point:
        """Between the page, and the frame of reference in which lanes run downwards."""
        return (point[1], point[0]) if across else point

    links = {}
    for name, edge in cut.items():
        first_lane, second_lane = numbers[edge.source], numbers[edge.target]
        start, end = sheets[first_lane].outline(name), sheets[second_lane].outline(name)
        links[name] = Link(
            bundles[name], first_lane, turned(start.points[-1]), second_lane, turned(end.points[0])
        )
    sizes = [turned((sheet.width, sheet.height)) for sheet in sheets]
    plan = (stacked if by_breadth else side_by_side)(sizes, links)
    sheets = [sheet.moved(*turned(corner)) for sheet, corner in zip(sheets, plan.corners, strict=True)]
    items: dict[str, list[Item]] = defaultdict(list)
    for sheet in sheets:
        for name, its_items in sheet.items.items():
            items[name] += its_items
    for name, link in links.items():
        before, after = sheets[link.source], sheets[link.target]
        start, end = before.outline(name), after.outline(name)
        way = rounded([start.points[-1], *map(turned, plan.ways[name]), end.points[0]])
        line = (start if link.bundle.gathers else end)._replace(
            points=start.points + way[1:] + end.points[1:]
        )
        items[name] = [line, *before.items[name][1:], *after.items[name][1:]]
    return Sheet(*turned(plan.size), dict(items))


def _bundles(cut: dict[str, Edge]) -> dict[str, Bundle]:
    """Edges run together if they share an end. A line shared at both would join the wrong vertices."""
    leaving = Counter(edge.source for edge in cut.values())
    arriving = Counter(edge.target for edge in cut.values())
    bundles = {}
    for name, edge in cut.items():
        gathers = arriving[edge.target] > max(2, leaving[edge.source])  # Two operands keep their own arrows.
        bundles[name] = Bundle((edge.target if gathers else edge.source).id, gathers, edge.is_carried)
    return bundles


class _Part:
    """The diagram of one lane, with a piece of each box that reaches into it."""

    def __init__(self, whole: Diagram, lane: Lane, earlier: list[Lane]) -> None:
        self.whole = whole
        shown = {shape for vertex in lane for shape in (vertex, *vertex.boxes())}
        begun = {box for before in earlier for vertex in before for box in vertex.boxes()}
        self.shapes = [_continued(x) if x in begun else x for x in whole.shapes if x in shown]
        self.entries: dict[Bundle, Shape] = {}
        self.exits: dict[Bundle, Shape] = {}
        self.edges: dict[str, Edge] = {}
        self.stubs: dict[Bundle, str] = {}  # The edge that is drawn for all of a bundle, at its shared end.
        self.drawn_as: dict[str, str] = {}

    def add_edge(self, name: str, edge: Edge) -> None:
        self.edges[name] = edge
        self.drawn_as[name] = name

    def add_exit(self, name: str, edge: Edge, bundle: Bundle) -> None:
        port = self.exits.setdefault(bundle, _port(f"exit{len(self.exits)}"))
        stub = edge._replace(target=port)
        self._add_stub(name, stub, bundle, is_shared=not bundle.gathers)

    def add_entry(self, name: str, edge: Edge, bundle: Bundle) -> None:
        port = self.entries.setdefault(bundle, _port(f"entry{len(self.entries)}"))
        stub = edge._replace(source=port)
        self._add_stub(name, stub, bundle, is_shared=bundle.gathers)

    def _add_stub(self, name: str, stub: Edge, bundle: Bundle, is_shared: bool) -> None:
        self.drawn_as[name] = self.stubs.setdefault(bundle, name) if is_shared else name
        if self.drawn_as[name] == name:
            bare = Edge(stub.source, stub.target, is_carried=stub.is_carried)
            self.edges[name] = bare if is_shared else stub._replace(loops_back=False)

    def sheet(self, across: bool) -> Sheet:
        """Its edges have the ids that they have in the whole diagram."""
        entries, exits = list(self.entries.values()), list(self.exits.values())
        shapes = [*entries, *self.shapes, *exits]
        diagram = replace(self.whole, shapes=shapes, edges=list(self.edges.values()))
        sheet = sheet_of(diagram, Course(across, entries, exits))
        lines = {
            name: sheet.items.pop(own) for name, own in zip(self.edges, diagram.edges_by_id(), strict=True)
        }
        return sheet._replace(items=sheet.items | {name: lines[each] for name, each in self.drawn_as.items()})


def _continued(box: Shape) -> Shape:
    return replace(box, label=replace(box.label, details=["continued"]))


def _port(name: str) -> Shape:
    return Shape(name, Kind.JUNCTION, Label(""), None)
