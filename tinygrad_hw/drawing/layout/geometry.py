"""Outlines and text at their places, the same for every kind of file.

Lengths are in points, from the top left corner.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from .text import Block, Cell, block_size, row_size

Point: TypeAlias = tuple[float, float]
Points: TypeAlias = npt.NDArray[np.float64]  # One in each row.
Bounds: TypeAlias = tuple[float, float, float, float]  # Left, top, right and bottom.
Form: TypeAlias = Literal["polygon", "polyline", "path", "ellipse"]

_BASELINE = 0.35  # How far below the middle of its line a text stands, in ems.
_SPACING = 3
_CORNER = 10  # The radius of a rounded corner.


class Stroke(NamedTuple):
    """A path has the points of cubic Bézier curves. An ellipse has its centre, and then its radii."""

    form: Form
    points: list[Point]
    fill: str | None = None
    color: str | None = None
    width: float = 1
    dashes: tuple[float, ...] = ()

    def moved(self, right: float, down: float) -> Stroke:
        count = 1 if self.form == "ellipse" else len(self.points)
        return self._replace(
            points=[(x + right, y + down) for x, y in self.points[:count]] + self.points[count:]
        )


class Words(NamedTuple):
    cell: Cell
    anchor: Point  # The middle of the baseline.

    def moved(self, right: float, down: float) -> Words:
        return self._replace(anchor=(self.anchor[0] + right, self.anchor[1] + down))


Item: TypeAlias = Stroke | Words


class SceneGroup(NamedTuple):
    id: str
    role: str
    items: list[Item]


class Scene(NamedTuple):
    width: float
    height: float
    page: SceneGroup  # The background, the title and the footer.
    groups: list[SceneGroup]  # From back to front.


class Sheet(NamedTuple):
    """A graph or a part of one, without margins."""

    width: float
    height: float
    items: dict[str, list[Item]]  # By the id of a vertex, a box, a box's caption or an edge.

    def outline(self, name: str) -> Stroke:
        """Or an edge's line."""
        match self.items[name]:
            case [Stroke() as first, *_]:
                return first
        raise ValueError("Graphviz found no way for an edge. Show less of the graph, with depth= or expand=.")

    def moved(self, right: float, down: float) -> Sheet:
        items = {name: [item.moved(right, down) for item in items] for name, items in self.items.items()}
        return self._replace(items=items)


def rectangle(x: float, y: float, width: float, height: float, fill: str) -> Stroke:
    return Stroke("polygon", [(x, y), (x + width, y), (x + width, y + height), (x, y + height)], fill)


def bounds_of(stroke: Stroke) -> Bounds:
    """An ellipse counts as its centre."""
    xs, ys = zip(*stroke.points[: 1 if stroke.form == "ellipse" else None], strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def written(block: Block, middle: Point) -> Iterator[Item]:
    if not block:
        return
    y = middle[1] - block_size(block)[1] / 2
    for row in block:
        width, height = row_size(row)
        x = middle[0] - width / 2
        baseline = y + height / 2 + _BASELINE * max(cell.size for cell in row)
        for cell in row:
            if cell.fill is not None:
                yield rectangle(x, y, cell.width, height, cell.fill)._replace(color=cell.border)
            if cell.text.strip():
                yield Words(cell, (x + cell.width / 2, baseline))
            x += cell.width
        y += height


def rounded(corners: list[Point]) -> list[Point]:
    """The path of straight lines through some points, with a curve at each corner."""
    path = corners[:1]
    for start, end in pairwise(corners):
        share = _CORNER / max(math.dist(start, end), 2 * _CORNER)
        first, last = _between(start, end, share), _between(end, start, share)
        path += [start, start, first, first, last, last]
    return [*path, corners[-1], corners[-1], corners[-1]]


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])


def along(path: list[Point]) -> Points:
    """Points on a path, a few points apart."""
    curves = []
    for start in range(0, len(path) - 3, 3):
        controls = path[start : start + 4]
        length = sum(math.dist(*pair) for pair in pairwise(controls))
        t = np.linspace(0, 1, 2 + int(length / _SPACING))[:, None]
        curves.append(np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ controls)
    return np.vstack([path[:1], *curves]).round(3)  # So that no machine's last bits decide a layout.


def within(points: Points, bounds: Bounds) -> Points:
    (xs, ys), (left, top, right, bottom) = points.T, bounds
    return points.compress((left < xs) & (xs < right) & (top < ys) & (ys < bottom), axis=0)
