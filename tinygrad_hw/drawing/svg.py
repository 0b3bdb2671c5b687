"""The last touches to Graphviz's SVG."""

from __future__ import annotations

from xml.etree import ElementTree

from .diagram import Diagram
from .dot import printable

_NAMESPACE = "http://www.w3.org/2000/svg"


def finished(svg: bytes, diagram: Diagram) -> str:
    """Add tooltips and the ends of each edge, and keep edges from striking through the captions of boxes."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.removeprefix(f"{{{_NAMESPACE}}}")
    root.set("xmlns", _NAMESPACE)
    page = root[0]
    groups = {group.get("id"): group for group in root.iter("g")}
    for group in groups.values():
        for title in group.findall("title"):  # Graphviz's ids, which a browser would show as tooltips.
            group.remove(title)
    for name, edge in diagram.edges_by_id().items():
        groups[name].attrib |= {"data-from": edge.source.id, "data-to": edge.target.id}
    for shape in diagram.shapes:
        group, title = groups[shape.id], ElementTree.Element("title")
        if shape.parent is not None:
            group.set("data-in", shape.parent.id)
        if shape.is_box:
            page.append(_lifted_caption(group))
        title.text = "\n".join(map(printable, shape.label.tooltip))
        group.insert(0, title)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _lifted_caption(box: ElementTree.Element) -> ElementTree.Element:
    """Take a box's text out of it, to be drawn last with a halo of the box's colour."""
    halo = {"stroke": box[0].attrib["fill"], "stroke-width": "5", "stroke-linejoin": "round"}
    behaviour = {"paint-order": "stroke", "pointer-events": "none"}
    caption = ElementTree.Element("g", {"class": "caption", "data-of": box.attrib["id"], **halo, **behaviour})
    for text in box.findall("text"):
        box.remove(text)
        caption.append(text)
    return caption
