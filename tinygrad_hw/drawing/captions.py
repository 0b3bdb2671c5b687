"""Where the words at the top of an open box go. Graphviz runs edges straight through them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from . import lettering
from .diagram import Shape
from .dot import box_fill
from .geometry import Item, Point, along, rectangle, written
from .text import Row, block_size, row_size

_INSET, _CLEARANCE = 6, 2  # From the box's outline, and from an edge.


def caption_of(box: Shape, left: float, right: float, y: float, paths: Sequence[list[Point]]) -> list[Item]:
    """The words step aside for edges. If there is no room for that, they are opaque, and hide the edges."""
    block, items = lettering.of_shape(box), list[Item]()
    left, right, top = left + _INSET, right - _INSET, y - block_size(block)[1] / 2
    for row in block:
        width, height = row_size(row)
        starts = _starts(row, left, _crossings(paths, top, top + height))
        if starts[-1] + row[-1].width > right:
            items.append(rectangle(left, top, width, height, box_fill(box)))
            starts = _starts(row, left, [])
        for cell, x in zip(row, starts, strict=True):
            items += written([[cell]], (x + cell.width / 2, top + height / 2))
        top += height
    return items


def _starts(row: Row, x: float, crossings: list[tuple[float, float]]) -> list[float]:
    starts = []
    for cell in row:
        for first, last in crossings:
            if first - _CLEARANCE < x + cell.width and x < last + _CLEARANCE:
                x = last + _CLEARANCE
        starts.append(x)
        x += cell.width
    return starts


def _crossings(paths: Sequence[list[Point]], top: float, bottom: float) -> list[tuple[float, float]]:
    """The stretches of a level band that paths take up, from left to right."""
    stretches = []
    for path in paths:
        if all(y < top for _, y in path) or all(y > bottom for _, y in path):
            continue
        for one, other in pairwise(along(path)):
            (x0, y0), (x1, y1) = (one, other) if one[1] < other[1] else (other, one)
            if y0 < bottom and y1 > top and y0 < y1:
                xs = [x0 + (x1 - x0) * (y - y0) / (y1 - y0) for y in (max(y0, top), min(y1, bottom))]
                stretches.append((min(xs), max(xs)))
    return sorted(stretches)
