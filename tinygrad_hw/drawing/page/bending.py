"""Finding a U: a long path, with skips that are nested one inside another."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from ..diagram import Diagram, Edge, Kind, Shape, common_box
from ..layout.course import Course
from ..layout.geometry import Sheet, along, bounds_of, within

_MOST_ON_A_SKIP = 2  # Vertices, such as a feature pyramid's lateral layer, or a crop.
_MOST_SKIPS_EACH = 2  # What goes to more places, as a time embedding does, belongs to no level.
_ENDS = 2  # A U spans about half of the longest path or more. A short one is excused its input and output.


class _Skip(NamedTuple):
    start: int  # Places along the longest path.
    end: int
    vertices: list[Shape]


def bent_course(diagram: Diagram) -> Course | None:
    """Down the encoder and up the decoder, if the graph has them."""
    edges = [edge for edge in diagram.edges if not edge.loops_back]
    spine = diagram.spine()
    skips = _skips(spine, edges)
    nest = _deepest_nest(skips)
    is_deep = len(nest) > 2 or (len(nest) == 2 and _are_levels(nest[0], nest[1], skips))
    if not is_deep or nest[0].end - nest[0].start < len(spine) / 2 - _ENDS:
        return None
    inner = nest[-1]
    box = common_box([inner.vertices[0], inner.vertices[-1]])
    if box is not None and any(each and each.kind is Kind.REPEAT for each in (box, *box.boxes())):
        return None
    middle = (inner.start + inner.end + 1) / 2
    # The turn is where it cuts the fewest boxes, and then nearest the middle.
    places = sorted(range(inner.end - 1, inner.start, -1), key=lambda at: abs(at - middle))
    turn = min(places, key=lambda at: _depth(common_box(spine[at - 1 : at + 1])))
    levels = [skip.vertices for skip in nest]
    if turn > inner.start + 1:
        levels.append(spine[turn - 1 : turn + 1])
    returning = _after({spine[turn]}, edges)
    falling = _after({levels[0][0]}, edges) - returning
    returning |= _before(returning, edges) - _before({*spine[:turn], *falling}, edges)
    descent = _before({spine[turn - 1], *(level[-2] for level in levels)}, edges)
    arms = [_with_boxes(arm, diagram) for arm in (descent, returning)]
    return Course(across=False, returning=returning, falling=falling, arms=arms, levels=levels)


def _depth(box: Shape | None) -> int:
    return 0 if box is None else len(box.boxes())


def _skips(spine: list[Shape], edges: list[Edge]) -> list[_Skip]:
    places = {vertex: place for place, vertex in enumerate(spine)}
    ways = {vertex: [vertex] for vertex in spine}  # To each vertex, from where it leaves the spine.
    skips: dict[int, dict[int, _Skip]] = defaultdict(dict)
    for source, target, *_ in edges:
        if source not in ways:
            continue
        way, start = [*ways[source], target], places[ways[source][0]]
        if target not in places and len(way) <= _MOST_ON_A_SKIP + 1:
            ways.setdefault(target, way)
        elif target in places and places[target] - start >= len(way):
            skips[start][places[target]] = _Skip(start, places[target], way)
    return [skip for ends in skips.values() if len(ends) <= _MOST_SKIPS_EACH for skip in ends.values()]


def _deepest_nest(skips: list[_Skip]) -> list[_Skip]:
    """From the outermost skip to the innermost."""
    nests: list[list[_Skip]] = []
    for skip in sorted(skips, key=lambda skip: skip.start - skip.end):
        around = [nest for nest in nests if nest[-1].start < skip.start and skip.end < nest[-1].end]
        nests.append([*max(around, key=_worth, default=[]), skip])
    nest = max(nests, key=_worth, default=[])
    depths = [_depth(common_box(skip.vertices)) for skip in nest[-3:]]
    is_residual = len(depths) == 3 and depths[0] == depths[1] < depths[2]  # In a block at the bottom.
    return nest[:-1] if is_residual else nest


def _are_levels(outer: _Skip, inner: _Skip, skips: list[_Skip]) -> bool:
    """Two skips may nest by chance. Levels end alike, and the inner one is not one of a row of residuals."""
    box = common_box(outer.vertices)
    between = [skip for skip in skips if outer.start < skip.start and skip.end < outer.end]
    beside = [skip for skip in between if common_box(skip.vertices) is box]
    joins = [skip.vertices[-1] for skip in (outer, inner)]
    kinds = {join.label.title if join.kind is Kind.OP and join.parent is box else None for join in joins}
    return outer.start > 0 and beside == [inner] and len(kinds) == 1


def _worth(nest: list[_Skip]) -> tuple[int, int]:
    """A skip between blocks is a level sooner than one inside a block."""
    return len(nest), -sum(_depth(common_box(skip.vertices)) for skip in nest)


def _after(starts: set[Shape], edges: list[Edge]) -> set[Shape]:
    reached = set(starts)
    for source, target, *_ in edges:
        if source in reached:
            reached.add(target)
    return reached


def _before(ends: set[Shape], edges: list[Edge]) -> set[Shape]:
    return _after(ends, [Edge(edge.target, edge.source) for edge in reversed(edges)])


def _with_boxes(vertices: set[Shape], diagram: Diagram) -> set[Shape]:
    """And the boxes that hold no others."""
    others = {shape for shape in diagram.shapes if not shape.is_box} - vertices
    return set(diagram.shapes) - others - {box for vertex in others for box in vertex.boxes()}


def is_tidy(sheet: Sheet, diagram: Diagram, course: Course) -> bool:
    """Graphviz may cross the arms over, or run an edge between them through a vertex."""
    bounds = {shape: bounds_of(sheet.outline(shape.id)) for shape in diagram.shapes if not shape.is_box}
    if any(bounds[one] > bounds[other] for level in course.levels for one, other in pairwise(level)):
        return False
    lines = {
        edge[:2]: along(sheet.outline(name).points)
        for name, edge in diagram.edges_by_id().items()
        if edge.target in course.returning and edge.source not in course.returning
    }
    return not any(
        len(within(line, room)) for ends, line in lines.items() for x, room in bounds.items() if x not in ends
    )
