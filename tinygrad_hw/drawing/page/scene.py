"""A whole picture: the graph on its page, with a title and a footer, in the colours of a theme."""

from __future__ import annotations

from collections.abc import Iterator

from ..diagram import Diagram
from ..layout import lettering
from ..layout.dot import PAD
from ..layout.geometry import Item, Scene, SceneGroup, Sheet, Words, rectangle, written
from ..layout.text import block_size
from ..style import Style
from .fitting import fitted_sheet, with_margins


def scene_of(diagram: Diagram) -> Scene:
    sheet = fitted_sheet(diagram)
    title, footer = lettering.of_title(diagram), lettering.of_footer(diagram)
    (title_width, above), (footer_width, below) = block_size(title), block_size(footer)
    filled = above + sheet.height + below
    width, height = max(title_width, sheet.width, footer_width) + 2 * PAD, filled + 2 * PAD
    width, height = with_margins(width, height, diagram)
    top = (height - filled) / 2
    page: list[Item] = [rectangle(0, 0, width, height, "#ffffff")]
    page += written(title, (width / 2, top + above / 2))
    page += written(footer, (width / 2, top + filled - below / 2))
    groups = _groups(diagram, sheet.moved((width - sheet.width) / 2, top + above))
    back, *front = (_themed(group, diagram.style) for group in (SceneGroup("graph0", "graph", page), *groups))
    return Scene(width, height, back, front)


def _groups(diagram: Diagram, sheet: Sheet) -> Iterator[SceneGroup]:
    roles = {box.id: f"cluster {box.kind}" for box in diagram.shapes if box.is_box}
    roles |= dict.fromkeys(diagram.edges_by_id(), "edge")
    for shape in diagram.shapes:
        roles |= {f"{shape.id}_caption": "node caption"} if shape.is_box else {shape.id: f"node {shape.kind}"}
    return (SceneGroup(name, role, sheet.items[name]) for name, role in roles.items())


def _themed(group: SceneGroup, style: Style) -> SceneGroup:
    def themed(item: Item) -> Item:
        if isinstance(item, Words):
            return item._replace(cell=item.cell._replace(color=style.color(item.cell.color)))
        fill, color = (each and style.color(each) for each in (item.fill, item.color))
        return item._replace(fill=fill, color=color)

    return group._replace(items=list(map(themed, group.items)))
