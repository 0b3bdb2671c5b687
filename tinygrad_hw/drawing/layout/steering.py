"""How edges are given to Graphviz, so that it puts the vertices where we want them."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from ..diagram import Diagram, Edge, Kind, Shape
from . import lettering
from .course import Course

_SKIP_GAPS = 6  # How far a skip holds the arms of a U apart, in gaps between vertices.
_CHAIN = 0.75  # The least share of the computed vertices that lie on the spine of a chain.
# The weights of edges on and off the spine. A heavy edge is kept straight, at the cost of a wider box.
_CHAIN_WEIGHTS, _OTHER_WEIGHTS = ("400", "70"), ("8", "1")


class Tie(NamedTuple):
    """Graphviz puts the tail above the head, or in one row to the left of it."""

    tail: Shape
    head: Shape
    attributes: dict[str, str]


class Steering:
    def __init__(self, diagram: Diagram, course: Course) -> None:
        self.diagram, self.course = diagram, course
        self.spine = set(pairwise(diagram.spine()))
        is_chain = len(self.spine) >= _CHAIN * len({edge.target for edge in diagram.edges})
        self.weights = _CHAIN_WEIGHTS if is_chain and not course.levels else _OTHER_WEIGHTS
        self.left, self.right = ([], []) if course.across else _flanking_edges(diagram, course)
        ends = Counter(vertex for edge in diagram.edges for vertex in edge[:2])
        self.fans = {port: ends[port] for port in (*course.entries, *course.exits)}

    def tie(self, edge: Edge) -> Tie:
        if edge in self.left or edge in self.right:
            attributes, is_turned = {"minlen": "0"}, edge in self.right
        else:
            attributes, is_turned = (
                self._pull(edge),
                edge.loops_back != (edge.source in self.course.returning),
            )
        tail, head = (edge.target, edge.source) if is_turned else (edge.source, edge.target)
        if is_turned != self.diagram.is_backward:
            attributes["dir"] = "back"
        return Tie(
            tail, head, attributes | self._at_port(tail, "tail", "se") | self._at_port(head, "head", "nw")
        )

    def unseen_ties(self) -> list[Tie]:
        pairs = [pair for pair in _stacked(self.diagram) if pair[1] not in self.course.returning]
        return [Tie(above, below, {"style": "invis", "weight": self.weights[1]}) for above, below in pairs]

    def _pull(self, edge: Edge) -> dict[str, str]:
        """The skips hold the arms of a U apart. Other edges between them must not pull on their rows."""
        course = self.course
        if level := next((level for level in course.levels if {edge.source, edge.target} <= {*level}), None):
            return {"minlen": str(_SKIP_GAPS // (len(level) - 1) ** 2)}
        if edge[:2] in self.spine:
            return {"weight": self.weights[0]}
        joins_arms = edge.target in course.returning and edge.source in course.falling
        return {"constraint": "false"} if joins_arms else {"weight": self.weights[1]}

    def _at_port(self, vertex: Shape, end: str, sides: str) -> dict[str, str]:
        """One or two edges meet a port head on, and a fan needs room to spread."""
        if (fan := self.fans.get(vertex)) is None:
            return {}
        approach = {f"{end}port": sides[self.course.across]} if fan < 3 else {"minlen": str(2 + fan // 8)}
        return approach | {f"arrow{end}": "none"}


def _stacked(diagram: Diagram) -> list[tuple[Shape, Shape]]:
    """An op on weights alone would rise, and lift its box up beside the one before. These pairs stop that."""
    fed, entries = set(), dict[Shape | None, Shape]()
    for source, target, *_ in (edge for edge in diagram.edges if not edge.loops_back):
        if source.kind is not Kind.PARAMETER:
            fed.add(target)
            if target.parent is not None and target.parent not in source.boxes():
                entries.setdefault(target.parent, source)
    weighted = dict.fromkeys(edge.target for edge in diagram.edges if edge.source.kind is Kind.PARAMETER)
    return [(entries[op.parent], op) for op in weighted if op not in fed and op.parent in entries]


def _flanking_edges(diagram: Diagram, course: Course) -> tuple[list[Edge], list[Edge]]:
    """Edges from the weights that sit left and right of their op, so that the data runs straight down."""
    readers = Counter(edge.source for edge in diagram.edges)
    weights: dict[Shape, list[Edge]] = defaultdict(list)
    for edge in diagram.edges:
        is_private = readers[edge.source] == 1 and edge.source.parent is edge.target.parent
        if edge.source.kind is Kind.PARAMETER and is_private and not lettering.of_edge(edge):
            weights[edge.target].append(edge)
    # Edges within a row arch over whatever gets between their ends.
    for vertex in (vertex for level in course.levels for vertex in level):
        weights.pop(vertex, None)
    rows, crowded = diagram.rows(), {shape.parent for shape in diagram.shapes if shape.is_box}
    places = {op: {(op.parent, rows[op])} for op in weights}
    for edge in diagram.edges:
        if edge.source in places:  # The layout draws an op down to just above its reader.
            places[edge.source].add((edge.source.parent, rows[edge.target] - 1))
    sharing = Counter(place for its_places in places.values() for place in its_places)
    pairs = [
        edges
        for op, edges in weights.items()
        if len(edges) <= (1 if op.parent in crowded else 2) and all(sharing[x] == 1 for x in places[op])
    ]
    return [edges[0] for edges in pairs], [edge for edges in pairs for edge in edges[1:]]
