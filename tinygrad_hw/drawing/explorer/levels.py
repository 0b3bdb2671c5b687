"""The layout of each box on its own, with all the boxes in it closed. The browser makes room as they open.

A level is rows of slots. A slot holds a child, or is a point that edges pass: a port on the box's border,
or a place in a row that they cross. `x` runs along the rows, whichever way the page turns them.
"""

from __future__ import annotations

import functools
import graphlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from ..diagram import Kind
from ..layout.graphviz import lay_out
from ..layout.text import POINTS_PER_INCH
from .grouping import Tree, is_tensor
from .survey import Entry

MOST_PORTS = 12  # On one side of a box. More values than this all go through one port.
_GAP = 0.22  # Between the slots of a row, in inches.


class Link(NamedTuple):
    """An edge of the whole graph."""

    source: Entry
    target: Entry
    place: str


class Port(NamedTuple):
    is_exit: bool
    number: int


Slot: TypeAlias = Hashable  # A child, a port, or a start and the row that its edges cross.


class End(NamedTuple):
    """Where a route starts or stops in one level."""

    slot: Entry | Port
    port: int = 0  # Which of a child's own ports, if it is open.


def links_of(tree: Tree) -> list[Link]:
    flows = ((flow, entry) for entry in tree.entries for flow in entry.reads)
    shown = (
        (flow, entry) for flow, entry in flows if flow.source in tree.numbers and flow.source is not entry
    )
    return [Link(flow.source, entry, flow.place) for flow, entry in shown]


def levels_of(tree: Tree, links: list[Link], widths: dict[Entry, float]) -> dict[Entry, dict[str, Any]]:
    """For each box, its `rows`, `slots`, `entrances`, `exits` and `routes`, as geometry.js reads them."""
    routes, places = _routes(tree, links), functools.cache(_places)  # Like blocks are laid out once.
    return {box: _level(box, routes[box], tree, widths, places) for box in tree.entries if box.children}


def _routes(tree: Tree, links: list[Link]) -> dict[Entry, dict[tuple[End, End, str], list[int]]]:
    """Each link is cut at the borders that it crosses. Pieces with the same ends are one route."""
    ports: dict[tuple[Entry, bool], dict[Entry, int]] = defaultdict(dict)
    spans = []
    for source, target, _ in links:
        depth = tree.shared_depth(source, target)
        up, down = tree.chains[source][depth:], tree.chains[target][depth:]
        spans.append((tree.chains[source][depth - 1], up, down))
        for side in (*((box, True) for box in up[:-1]), *((box, False) for box in down[:-1])):
            ports[side].setdefault(source, len(ports[side]))

    def port(box: Entry, is_exit: bool, source: Entry) -> int:
        numbers = ports.get((box, is_exit), {})
        return numbers.get(source, 0) if len(numbers) <= MOST_PORTS else 0

    routes: dict[Entry, dict[tuple[End, End, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, ((source, target, place), (common, up, down)) in enumerate(zip(links, spans, strict=True)):
        starts = [End(child, port(child, True, source)) for child in up]
        stops = [End(child, port(child, False, source)) for child in down]
        pieces = [(common, starts[0], stops[0])]
        pieces += [(up[i], b, End(Port(True, starts[i].port))) for i, b in enumerate(starts[1:])]
        pieces += [(down[i], End(Port(False, stops[i].port)), b) for i, b in enumerate(stops[1:])]
        for box, start, stop in pieces:
            routes[box][start, stop, place if stop.slot is target else ""].append(number)
    return routes


def _level(
    box: Entry,
    routes: dict[tuple[End, End, str], list[int]],
    tree: Tree,
    widths: dict[Entry, float],
    places: Callable[[str], list[float]],
) -> dict[str, Any]:
    pairs = list(dict.fromkeys((start.slot, stop.slot) for start, stop, _ in routes))
    rows = _rows(box, pairs)
    ways = []
    for start, stop, _ in routes:  # All the edges from one start share their way down.
        crossed = {(start, row): row for row in range(rows[start.slot] + 1, rows[stop.slot])}
        rows.update(crossed)
        ways.append([start.slot, *crossed, stop.slot])
    numbers = {slot: number for number, slot in enumerate(rows)}
    steps = dict.fromkeys((a, b) for way in ways for a, b in itertools.pairwise(way) if rows[a] < rows[b])
    xs = places(_dot(rows, [(numbers[a], numbers[b], _weight(a, b)) for a, b in steps], widths))
    ports = sorted(slot for slot in rows if isinstance(slot, Port))
    return {
        "slots": [
            {"row": row, "x": x, "item": tree.numbers[slot] if isinstance(slot, Entry) else None}
            for (slot, row), x in zip(rows.items(), xs, strict=True)
        ],
        "entrances": [numbers[port] for port in ports if not port.is_exit],
        "exits": [numbers[port] for port in ports if port.is_exit],
        "routes": [
            {"way": [numbers[x] for x in way], "exit": start.port, "entrance": stop.port}
            | {"place": place, "links": carried}
            for way, ((start, stop, place), carried) in zip(ways, routes.items(), strict=True)
        ],
    }


def _rows(box: Entry, pairs: list[tuple[Entry | Port, Entry | Port]]) -> dict[Slot, int]:
    """The first and the last row are the borders. Data moves as early as it can, and weights as late."""
    sources, targets = defaultdict(list), defaultdict(list)
    for source, target in pairs:
        sources[target].append(source)
        targets[source].append(target)
    rows: dict[Slot, int] = {slot: 0 for slot in targets if isinstance(slot, Port)}
    has_data = set(rows)
    children = _in_order(list(box.children), sources)
    for child in children:
        rows[child] = 1 + max((rows.get(source, 0) for source in sources[child]), default=0)
        if child.kind is Kind.INPUT or not has_data.isdisjoint(sources[child]):
            has_data.add(child)
    loose = [child for child in children if not (sources[child] or targets[child] or is_tensor(child))]
    rows.update(
        {child: row for row, child in enumerate(loose, 1)}
    )  # No edge orders them, so they are listed.
    rows |= dict.fromkeys((slot for slot in sources if isinstance(slot, Port)), max(rows.values()) + 1)
    for child in reversed(children):
        if targets[child] and not (child in has_data and sources[child]):
            rows[child] = max(rows[child], min(rows[target] for target in targets[child]) - 1)
    return rows


def _in_order(children: list[Entry], sources: dict[Entry | Port, list[Entry | Port]]) -> list[Entry]:
    """Each after its sources. Boxes whose ops ran in turns can feed each other, and stay as they began."""
    graph = {child: [x for x in sources[child] if isinstance(x, Entry)] for child in children}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError:
        return children


def _weight(source: Slot, target: Slot) -> int:
    """How much an edge wants to be straight."""
    if isinstance(source, Entry) and is_tensor(source) and source.kind is not Kind.INPUT:
        return 1
    crossings = sum(not isinstance(slot, Entry | Port) for slot in (source, target))
    return (6, 2, 12)[crossings]


def _dot(rows: dict[Slot, int], edges: list[tuple[int, int, int]], widths: dict[Entry, float]) -> str:
    """It holds only numbers. A chain of blank nodes keeps the rows in step where no edge does."""
    members = defaultdict(list)
    for number, (slot, row) in enumerate(rows.items()):
        width = widths[slot] / POINTS_PER_INCH if isinstance(slot, Entry) else 0
        members[row].append(f"{number} [width={width:.1f}]")
    every_row = range(max(members) + 1)
    lines = [f'digraph {{ splines=none; nodesep={_GAP}; nslimit=8; node [label="" shape=box fixedsize=true]']
    lines += [f"{{ rank=same; r{row} [width=0]; {'; '.join(members[row])} }}" for row in every_row]
    lines += [f"{source} -> {target} [weight={weight}]" for source, target, weight in edges]
    return "\n".join([*lines, " -> ".join(f"r{row}" for row in every_row), "}"])


def _places(dot: str) -> list[float]:
    nodes = (node for node in lay_out(dot)["objects"] if node["name"].isdigit() and "pos" in node)
    xs = {int(node["name"]): round(float(node["pos"].split(",")[0])) for node in nodes}
    return [xs[number] for number in range(len(xs))]
