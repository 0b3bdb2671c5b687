"""A scene as SVG, with tooltips, and with the graph's structure as `data-` attributes."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..diagram import Diagram
from ..layout.geometry import Scene, SceneGroup, Stroke, Words
from ..layout.text import FONTS, printable


def to_svg(scene: Scene, diagram: Diagram) -> str:
    width, height = _number(scene.width), _number(scene.height)
    root = Element("svg", width=f"{width}pt", height=f"{height}pt", viewBox=f"0 0 {width} {height}")
    root.set("xmlns", "http://www.w3.org/2000/svg")
    page = _add_group(root, scene.page)
    page.attrib |= {"font-family": ",".join(FONTS), "text-anchor": "middle"}
    groups = {group.id: _add_group(page, group) for group in scene.groups}
    for name, edge in diagram.edges_by_id().items():
        tail, head = (edge.target, edge.source) if diagram.is_backward else (edge.source, edge.target)
        groups[name].attrib |= {"data-from": tail.id, "data-to": head.id}
    for shape in diagram.shapes:
        group, title = groups[shape.id], Element("title")
        if shape.parent is not None:
            group.set("data-in", shape.parent.id)
        if shape.is_box:  # Let the pointer through to the box and its tooltip.
            groups[f"{shape.id}_caption"].set("pointer-events", "none")
        title.text = "\n".join(map(printable, shape.label.tooltip))
        group.insert(0, title)
    indent(root, space="")
    return tostring(root, encoding="unicode") + "\n"


def _add_group(parent: Element, group: SceneGroup) -> Element:
    element = SubElement(parent, "g", {"id": group.id, "class": group.role})
    element.extend([_stroke(item) if isinstance(item, Stroke) else _words(item) for item in group.items])
    return element


def _stroke(stroke: Stroke) -> Element:
    element = Element(str(stroke.form), fill=stroke.fill or "none", stroke=stroke.color or "none")
    if stroke.width != 1:
        element.set("stroke-width", _number(stroke.width))
    if stroke.dashes:
        element.set("stroke-dasharray", ",".join(map(_number, stroke.dashes)))
    points = [f"{_number(x)},{_number(y)}" for x, y in stroke.points]
    if stroke.form == "ellipse":
        numbers = [*stroke.points[0], *stroke.points[1]]
        element.attrib.update(zip(("cx", "cy", "rx", "ry"), map(_number, numbers), strict=True))
    elif stroke.form == "path":
        element.set("d", f"M{points[0]}C{' '.join(points[1:])}")
    else:
        element.set("points", " ".join(points))
    return element


def _words(words: Words) -> Element:
    cell, (x, y) = words
    element = Element("text", {"font-size": str(cell.size)}, x=_number(x), y=_number(y), fill=cell.color)
    if cell.is_bold:
        element.set("font-weight", "bold")
    if len(cell.text) > 1:  # Whatever font the viewer has, it takes just the room that was left for it.
        element.attrib |= {"textLength": _number(cell.text_width), "lengthAdjust": "spacingAndGlyphs"}
    element.set("xml:space", "preserve")
    element.text = cell.text
    return element


def _number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")
