"""One layout by Graphviz, read into outlines and text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from . import lettering
from .captions import caption_of
from .course import Course
from .diagram import Diagram
from .dot import to_outlines_dot
from .geometry import Form, Item, Point, Sheet, Stroke, bounds_of, written
from .layout import lay_out
from .text import Block

_FORMS: dict[str, Form] = {"p": "polygon", "l": "polyline", "b": "path", "e": "ellipse"}  # By xdot's letters.
_DASHES = {"dashed": (5.0, 2.0), "dotted": (1.0, 5.0), "solid": ()}


def sheet_of(diagram: Diagram, course: Course) -> Sheet:
    graph = lay_out(to_outlines_dot(diagram, course))
    placed = {
        item["id"]: item for item in (*graph.get("objects", ()), *graph.get("edges", ())) if "id" in item
    }
    left, bottom, right, top = _numbers(graph["bb"])
    # Graphviz may as well put the first arm of a U on the right.
    xs = [_numbers(placed[vertex.id]["pos"])[0] for level in course.levels[:1] for vertex in level]
    reader = _Reader(right, top, sign=-1) if xs and xs[0] > xs[-1] else _Reader(left, top)
    items: dict[str, list[Item]] = {}
    for name, edge in diagram.edges_by_id().items():
        words = reader.words(placed[name], "lp", lettering.of_edge(edge))
        items[name] = [*reader.strokes(placed[name]), *words]
    paths = [item.points for first in items.values() for item in first[:1] if isinstance(item, Stroke)]
    for shape in diagram.shapes:
        item = placed[shape.id]
        if shape.is_box:
            items[shape.id] = [outline := next(reader.strokes(item))]
            (start, _, end, _), (_, y) = bounds_of(outline), reader.point(*_numbers(item["lp"]))
            items[f"{shape.id}_caption"] = caption_of(shape, start, end, y, paths)
        else:
            x, y = _numbers(item["pos"])
            unmirrored = _Reader(x - reader.point(x, y)[0], top)
            items[shape.id] = [
                *unmirrored.strokes(item),
                *reader.words(item, "pos", lettering.of_shape(shape)),
            ]
    return Sheet(right - left, top - bottom, items)


class _Reader(NamedTuple):
    """Reads Graphviz's JSON, in which y runs upwards."""

    left: float
    top: float
    sign: int = 1  # Negative to read a mirror image.

    def point(self, x: float, y: float) -> Point:
        return self.sign * (x - self.left), self.top - y

    def words(self, item: dict[str, Any], place: str, block: Block) -> list[Item]:
        return list(written(block, self.point(*_numbers(item[place])))) if block else []

    def strokes(self, item: dict[str, Any]) -> Iterator[Stroke]:
        for name in ("_draw_", "_hdraw_", "_tdraw_"):  # The body, and the arrowheads at its two ends.
            pen = Stroke("path", [], width=float(item.get("penwidth", 1)))
            for step in item.get(name, ()):
                match step["op"]:
                    case "c":
                        pen = pen._replace(color=step["color"])
                    case "C":
                        pen = pen._replace(fill=step["color"])
                    case "S":
                        pen = pen._replace(dashes=_DASHES.get(step["style"], pen.dashes))
                    case letter:
                        fill = pen.fill if letter in ("P", "B", "E") else None
                        yield pen._replace(form=_FORMS[letter.lower()], points=self._points(step), fill=fill)

    def _points(self, step: dict[str, Any]) -> list[Point]:
        if "rect" in step:
            x, y, across, down = step["rect"]
            return [self.point(x, y), (across, down)]
        return [self.point(x, y) for x, y in step["points"]]


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
