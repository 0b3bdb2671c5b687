"""Finding a U: a long path, with skips that are nested one inside another."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from .course import Course
from .diagram import Diagram, Edge, Kind, Shape, common_box

_MOST_ON_A_SKIP = 2  # Vertices, such as a feature pyramid's lateral layer, or a crop.
_MOST_SKIPS_EACH = 2  # What goes to more places, as a time embedding does, belongs to no level.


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
    # Two may nest by chance, as a residual block's does in a longer skip.
    is_plain_pair = len(nest) == len(skips) == 2 and all(len(skip.vertices) == 2 for skip in nest)
    if not (len(nest) > 2 or is_plain_pair) or 2 * (nest[0].end - nest[0].start) < len(spine) - 4:
        return None
    inner = nest[-1]
    box = common_box([inner.vertices[0], inner.vertices[-1]])
    if box is not None and any(each and each.kind is Kind.REPEAT for each in (box, *box.boxes())):
        return None
    turn = min(
        range(inner.start + 1, inner.end + 1),
        key=lambda at: (
            _depth(common_box(spine[at - 1 : at + 1])),
            abs(2 * at - inner.start - inner.end - 1.1),
        ),
    )
    levels = [skip.vertices for skip in nest]
    if inner.start + 1 < turn < inner.end:
        levels.append(spine[turn - 1 : turn + 1])
    returning = _returning(spine[:turn], spine[turn], edges, levels)
    return Course(across=False, returning=returning, levels=levels)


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
        nests.append([*max(around, key=len, default=[]), skip])
    return max(nests, key=len, default=[])


def _returning(descent: list[Shape], turn: Shape, edges: list[Edge], levels: list[list[Shape]]) -> set[Shape]:
    """What comes after the turn, and the side inputs that only it reads."""
    returning, falling = {turn}, {*descent, *(vertex for level in levels for vertex in level[:-1])}
    for source, target, *_ in edges:
        if source in returning:
            returning.add(target)
        elif source in falling:
            falling.add(target)
    falling -= returning
    for source, target, *_ in reversed(edges):
        if target in falling:
            falling.add(source)
    return {vertex for edge in edges for vertex in edge[:2]} - falling
