"""One layout by Graphviz, read into outlines and text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..diagram import Diagram
from . import lettering
from .clearing import Clearing, caption_of, room_of
from .course import Course, is_tangled
from .dot import to_outlines_dot
from .geometry import Form, Point, Sheet, Stroke, along, bounds_of, written
from .graphviz import lay_out
from .text import block_size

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
    edges, is_crowded = diagram.edges_by_id(), is_tangled(diagram)
    sheet = Sheet(right - left, top - bottom, {name: [*reader.strokes(placed[name])] for name in edges})
    lines = {name: along(sheet.outline(name).points) for name in edges}
    all_lines, outlines, taken = np.vstack([np.empty((0, 2)), *lines.values()]), [], []
    for shape in diagram.shapes:
        item, block = placed[shape.id], lettering.of_shape(shape)
        if shape.is_box:
            sheet.items[shape.id] = [outline := next(reader.strokes(item))]
            (start, above, end, _), (_, y) = bounds_of(outline), reader.place(item, "lp")
            sheet.items[f"{shape.id}_caption"] = caption_of(shape, start, end, y, all_lines)
            outlines.append(along(outline.points))
            taken.append((start, above, end, y + block_size(block)[1] / 2))
        else:
            middle = reader.place(item, "pos")
            unmirrored = _Reader(_numbers(item["pos"])[0] - middle[0], top)
            sheet.items[shape.id] = [*unmirrored.strokes(item), *written(block, middle)]
            taken.append(bounds_of(sheet.outline(shape.id)))
    blocks = {name: block for name, edge in edges.items() if (block := lettering.of_edge(edge))}
    middles = {name: reader.place(placed[name], "lp") for name in blocks}
    taken += map(room_of, blocks.values(), middles.values())
    clearing = Clearing(sheet[:2], np.vstack([all_lines, *outlines]), taken)
    for name, block in blocks.items():
        middle = middles[name] if is_crowded else clearing.place(block, middles[name], lines[name])
        sheet.items[name] += written(block, middle)
    return sheet


class _Reader(NamedTuple):
    """Reads Graphviz's JSON, in which y runs upwards."""

    left: float
    top: float
    sign: int = 1  # Negative to read a mirror image.

    def point(self, x: float, y: float) -> Point:
        return self.sign * (x - self.left), self.top - y

    def place(self, item: dict[str, Any], name: str) -> Point:
        return self.point(*_numbers(item[name]))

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
