"""A diagram that has been laid out: outlines and text at their places, the same for every kind of file.

Lengths are in points, from the top left corner.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

from . import lettering
from .diagram import Diagram, Shape
from .dot import PAD, box_fill, to_outlines_dot
from .layout import lay_out
from .style import Style
from .text import Block, Cell, block_size, row_size

Point: TypeAlias = tuple[float, float]
Form: TypeAlias = Literal["polygon", "polyline", "path", "ellipse"]

_FORMS: dict[str, Form] = {"p": "polygon", "l": "polyline", "b": "path", "e": "ellipse"}  # By xdot's letters.
_DASHES = {"dashed": (5.0, 2.0), "dotted": (1.0, 5.0), "solid": ()}
_BASELINE = 0.35  # How far below the middle of its line a text stands, in ems.


class Stroke(NamedTuple):
    """A path has the points of cubic Bézier curves. An ellipse has its centre, and then its radii."""

    form: Form
    points: list[Point]
    fill: str | None = None
    color: str | None = None
    width: float = 1
    dashes: tuple[float, ...] = ()


class Words(NamedTuple):
    cell: Cell
    anchor: Point  # The middle of the baseline.


class SceneGroup(NamedTuple):
    id: str
    role: str
    items: list[Stroke | Words]


class Scene(NamedTuple):
    width: float
    height: float
    page: SceneGroup  # The background and the footer.
    groups: list[SceneGroup]  # From back to front.


def scene_of(diagram: Diagram) -> Scene:
    graph = lay_out(to_outlines_dot(diagram))
    placed = {item["id"]: item for item in (*graph["objects"], *graph.get("edges", ())) if "id" in item}
    left, bottom, right, top = _numbers(graph["bb"])
    width, height = right - left + 2 * PAD, top - bottom + 2 * PAD
    reader = _Reader(left - PAD, top + PAD)

    background = _rectangle(0, 0, width, height, "#ffffff")
    page = SceneGroup(
        "graph0", "graph", [background, *reader.words(graph, "lp", lettering.of_footer(diagram))]
    )
    boxes = [shape for shape in diagram.shapes if shape.is_box]
    groups = [SceneGroup(box.id, f"cluster {box.kind}", [*reader.strokes(placed[box.id])]) for box in boxes]
    for name, edge in diagram.edges_by_id().items():
        words = reader.words(placed[name], "lp", lettering.of_edge(edge))
        groups.append(SceneGroup(name, "edge", [*reader.strokes(placed[name]), *words]))
    for shape in diagram.shapes:
        groups.append((reader.caption if shape.is_box else reader.vertex)(shape, placed[shape.id]))
    return _themed(_titled(Scene(width, height, page, groups), lettering.of_title(diagram)), diagram.style)


def _titled(scene: Scene, title: Block) -> Scene:
    if not title:
        return scene
    room, drop = block_size(title)
    width, height = max(scene.width, room + 2 * PAD), scene.height + drop
    page, *groups = (_moved(group, (width - scene.width) / 2, drop) for group in (scene.page, *scene.groups))
    words = _Reader(0, 0).words({"lp": f"{width / 2},{-PAD - drop / 2}"}, "lp", title)
    items = [_rectangle(0, 0, width, height, "#ffffff"), *words, *page.items[1:]]
    return Scene(width, height, page._replace(items=items), groups)


def _moved(group: SceneGroup, right: float, down: float) -> SceneGroup:
    def moved(item: Stroke | Words) -> Stroke | Words:
        if isinstance(item, Words):
            return item._replace(anchor=(item.anchor[0] + right, item.anchor[1] + down))
        count = 1 if item.form == "ellipse" else len(item.points)
        return item._replace(
            points=[(x + right, y + down) for x, y in item.points[:count]] + item.points[count:]
        )

    return group._replace(items=list(map(moved, group.items)))


def _themed(scene: Scene, style: Style) -> Scene:
    def themed(item: Stroke | Words) -> Stroke | Words:
        if isinstance(item, Words):
            return item._replace(cell=item.cell._replace(color=style.color(item.cell.color)))
        fill, color = (each and style.color(each) for each in (item.fill, item.color))
        return item._replace(fill=fill, color=color)

    page, *groups = (
        each._replace(items=list(map(themed, each.items))) for each in (scene.page, *scene.groups)
    )
    return scene._replace(page=page, groups=groups)


class _Reader(NamedTuple):
    """Reads Graphviz's JSON, in which y runs upwards."""

    left: float
    top: float

    def point(self, x: float, y: float) -> Point:
        return x - self.left, self.top - y

    def vertex(self, shape: Shape, item: dict[str, Any]) -> SceneGroup:
        words = self.words(item, "pos", lettering.of_shape(shape))
        return SceneGroup(shape.id, f"node {shape.kind}", [*self.strokes(item), *words])

    def caption(self, box: Shape, item: dict[str, Any]) -> SceneGroup:
        """It is opaque and in front, since edges would strike through it."""
        block = lettering.of_shape(box)
        (x, y), (width, height) = self.point(*_numbers(item["lp"])), block_size(block)
        backing = _rectangle(x - width / 2, y - height / 2, width, height, box_fill(box))
        return SceneGroup(f"{box.id}_caption", "node caption", [backing, *self.words(item, "lp", block)])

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

    def words(self, item: dict[str, Any], place: str, block: Block) -> Iterator[Stroke | Words]:
        if not block:
            return
        middle, y = self.point(*_numbers(item[place]))
        y -= block_size(block)[1] / 2
        for row in block:
            width, height = row_size(row)
            x = middle - width / 2
            baseline = y + height / 2 + _BASELINE * max(cell.size for cell in row)
            for cell in row:
                if cell.fill is not None:
                    yield _rectangle(x, y, cell.width, height, cell.fill)._replace(color=cell.border)
                if cell.text.strip():
                    yield Words(cell, (x + cell.width / 2, baseline))
                x += cell.width
            y += height


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def _rectangle(x: float, y: float, width: float, height: float, fill: str) -> Stroke:
    return Stroke("polygon", [(x, y), (x + width, y), (x + width, y + height), (x, y + height)], fill)
