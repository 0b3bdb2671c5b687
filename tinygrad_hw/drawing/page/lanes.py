"""Cutting a graph into lanes, which hold its vertices in the order in which they run."""

from __future__ import annotations

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import TypeAlias

from ..diagram import Diagram, Kind, Shape
from ..layout import lettering
from ..layout.text import block_size

Lane: TypeAlias = list[Shape]

_GAPS = 32, 75  # About what a layout leaves after a vertex, downwards and across, in points.
_CAPTION = 30  # And what an open box adds.
_MOST_OPERANDS = 4  # Of a vertex that is not where a fan ends.
_SLACK = 1.35  # How much longer than planned a lane may grow, to end at a better place.
# What it costs to cut something, as a share of a lane's length.
_EDGE_COST, _BOX_COST, _REPEAT_COST = 0.16, 0.2, 0.3


class Cutter:
    """It limits either the length of each lane, or its breadth, which parallel branches add to."""

    def __init__(self, diagram: Diagram, across: bool, by_breadth: bool) -> None:
        self.across, self.by_breadth = across, by_breadth
        self.sources: dict[Shape, list[Shape]] = defaultdict(list)
        for edge in diagram.edges:
            if not edge.loops_back:
                self.sources[edge.target].append(edge.source)
        self.units = self._units(diagram)
        self.sizes = {unit[0]: self._size(unit[0]) for unit in self.units}
        self.costs = self._costs(diagram)

    def lanes(self, count: int) -> list[Lane]:
        """At most so many, of about one size."""
        lanes, start = list[Lane](), 0
        while start < len(self.units):
            extents = list(self._extents(start))
            goal = extents[-1] / (count - len(lanes))
            near = extents[: max(1, bisect(extents, _SLACK * goal))]
            costs = [abs(extent / goal - 1) + self.costs[start + at] for at, extent in enumerate(near)]
            is_last = len(lanes) == count - 1
            end = len(self.units) if is_last else start + len(costs) - costs[::-1].index(min(costs))
            lanes.append([vertex for unit in self.units[start:end] for vertex in unit])
            start = end
        return lanes

    def damage(self, lanes: list[Lane]) -> float:
        """What the cuts between some lanes cost."""
        lasts = {lane[-1] for lane in lanes[:-1]}
        return sum(cost for unit, cost in zip(self.units, self.costs, strict=True) if unit[-1] in lasts)

    def _units(self, diagram: Diagram) -> list[Lane]:
        """A leaf or a junction stays with its first reader, and an output with its source."""
        vertices = [shape for shape in diagram.shapes if not shape.is_box]
        hosts = {vertex: self.sources[vertex][0] for vertex in vertices if _is_output(vertex, self.sources)}
        for vertex in vertices:
            for source in self.sources[vertex] if vertex.kind is not Kind.OUTPUT else ():
                if source.kind is Kind.JUNCTION or not self.sources[source]:
                    hosts.setdefault(source, vertex)
        units = {vertex: [vertex] for vertex in vertices if vertex not in hosts}
        for guest, host in hosts.items():
            while host in hosts:
                host = hosts[host]
            units[host].append(guest)
        return list(units.values())

    def _size(self, vertex: Shape) -> tuple[float, float]:
        """Its length and its breadth."""
        width, height = block_size(lettering.of_shape(vertex))
        return (width + _GAPS[1], height + _GAPS[0]) if self.across else (height + _GAPS[0], width + _GAPS[0])

    def _extents(self, start: int) -> Iterator[float]:
        """The size of a lane that starts at some unit, as each further unit joins it."""
        ends, rows, breadths = dict[Shape, float](), dict[Shape, int](), defaultdict[int, float](float)
        extent = 0.0
        for unit in self.units[start:]:
            length, breadth = self.sizes[unit[0]]
            before = [source for vertex in unit for source in self.sources[vertex] if source in ends]
            last = max(before, key=ends.__getitem__, default=None)
            entered = set(unit[0].boxes()) - set(last.boxes() if last else [None])
            end = (ends[last] if last else 0) + length + _CAPTION * len(entered)
            row = rows[last] + 1 if last else 0
            ends |= dict.fromkeys(unit, end)
            rows |= dict.fromkeys(unit, row)
            breadths[row] += breadth
            extent = max(extent, breadths[row] if self.by_breadth else end)
            yield extent

    def _costs(self, diagram: Diagram) -> list[float]:
        """Of a cut after each unit. The edges of a fan count once, as they run together."""
        places = {vertex: place for place, unit in enumerate(self.units) for vertex in unit}
        spans: dict[Shape, list[int]] = defaultdict(list)
        degrees = Counter(vertex for edge in diagram.edges for vertex in edge[:2])
        for source, target, *_ in diagram.edges:
            hub = target if degrees[target] > max(_MOST_OPERANDS, degrees[source]) else source
            spans[hub] += places[source], places[target]
        for vertex, place in places.items():
            for box in filter(None, vertex.boxes()):
                spans[box].append(place)
        changes = [0.0] * len(self.units)
        for shape, span in spans.items():
            cost = (
                _EDGE_COST if not shape.is_box else _REPEAT_COST if shape.kind is Kind.REPEAT else _BOX_COST
            )
            changes[min(span)] += cost
            changes[max(span)] -= cost
        return list(accumulate(changes))


def _is_output(vertex: Shape, sources: dict[Shape, list[Shape]]) -> bool:
    return vertex.kind is Kind.OUTPUT and bool(sources[vertex])
