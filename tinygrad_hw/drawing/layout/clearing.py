"""Keeping words clear of lines. Graphviz runs edges through every box's caption, and through some labels."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..diagram import Shape
from . import lettering
from .dot import box_fill
from .geometry import Bounds, Item, Point, Points, rectangle, within, written
from .text import Block, Row, block_size, row_size

_INSET, _CLEARANCE = 5, 1  # From a box's outline, and from an edge.
_ENDS, _STRIDE = 4, 2  # Among the points along an edge: those left to its ends, and from one try to the next.
_MOST_TRIES = 120


def caption_of(box: Shape, left: float, right: float, y: float, lines: Points) -> list[Item]:
    """The words step aside for edges. If there is no room for that, they are opaque, and hide the edges."""
    block, items = lettering.of_shape(box), list[Item]()
    left, right, top = left + _INSET, right - _CLEARANCE, y - block_size(block)[1] / 2
    for row in block:
        width, height = row_size(row)
        starts = _starts(row, left, sorted(within(lines, (left, top, right, top + height))[:, 0].tolist()))
        if starts[-1] + row[-1].width > right:
            items.append(rectangle(left, top, width, height, box_fill(box)))
            starts = _starts(row, left, [])
        for cell, x in zip(row, starts, strict=True):
            items += written([[cell]], (x + cell.width / 2, top + height / 2))
        top += height
    return items


def _starts(row: Row, x: float, crossings: list[float]) -> list[float]:
    starts = []
    for cell in row:
        for crossing in crossings:
            if x - _CLEARANCE < crossing < x + cell.width + _CLEARANCE:
                x = crossing + _CLEARANCE
        starts.append(x)
        x += cell.width
    return starts


class Clearing:
    """What is on a sheet, and so where a label can go."""

    def __init__(self, size: Point, lines: Points, taken: Iterable[Bounds]) -> None:
        self.size, self.lines = size, lines
        self.taken = np.array(list(taken)).reshape(-1, 4)

    def place(self, block: Block, middle: Point, line: Points) -> Point:
        """Where Graphviz put a label, or if a line strikes that, the nearest free place beside its edge."""
        if not len(within(self.lines, room_of(block, middle, margin=-1.5))):
            return middle
        width, height = block_size(block)
        sides = [(width / 2 + 1, 0), (-width / 2 - 1, 0), (0, height / 2 + 2), (0, -height / 2 - 2)]
        places = (line[_ENDS:-_ENDS:_STRIDE, None] + sides).reshape(-1, 2)
        others = self.taken[(self.taken != room_of(block, middle)).any(axis=1)]
        for x, y in places[np.argsort(np.hypot(*(places - middle).T), kind="stable")][:_MOST_TRIES].tolist():
            if self._is_free(room := room_of(block, (x, y)), others):
                self.taken = np.vstack([others, room])
                return x, y
        return middle

    def _is_free(self, room: Bounds, taken: Points) -> bool:
        is_on_sheet = min(room[:2]) >= 0 and room[2] <= self.size[0] and room[3] <= self.size[1]
        overlaps = ((taken[:, :2] < room[2:]) & (taken[:, 2:] > room[:2])).all(axis=1)
        return is_on_sheet and not overlaps.any() and not len(within(self.lines, room))


def room_of(block: Block, middle: Point, margin: float = 0) -> Bounds:
    across, down = (length / 2 + margin for length in block_size(block))
    return middle[0] - across, middle[1] - down, middle[0] + across, middle[1] + down
