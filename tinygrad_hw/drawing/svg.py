"""The last touches to Graphviz's SVG."""

from __future__ import annotations

from xml.etree import ElementTree

from .diagram import Diagram
from .dot import printable

_NAMESPACE = "http://www.w3.org/2000/svg"


def finished(svg: bytes, diagram: Diagram) -> str:
    """Add tooltips, and the graph's structure as `data-` attributes."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.removeprefix(f"{{{_NAMESPACE}}}")
    root.set("xmlns", _NAMESPACE)
    groups = {group.get("id"): group for group in root.iter("g")}
    for group in groups.values():
        for title in group.findall("title"):  # Graphviz's ids, which a browser would show as tooltips.
            group.remove(title)
    for name, edge in diagram.edges_by_id().items():
        tail, head = (edge.target, edge.source) if diagram.is_backward else (edge.source, edge.target)
        groups[name].attrib |= {"data-from": tail.id, "data-to": head.id}
    for shape in diagram.shapes:
        group, title = groups[shape.id], ElementTree.Element("title")
        if shape.parent is not None:
            group.set("data-in", shape.parent.id)
        if shape.is_box:  # Let the pointer through to the box and its tooltip.
            groups[f"{shape.id}_caption"].set("pointer-events", "none")
        title.text = "\n".join(map(printable, shape.label.tooltip))
        group.insert(0, title)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
