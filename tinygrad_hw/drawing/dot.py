"""A diagram's looks, in Graphviz's DOT language."""

from __future__ import annotations

import html
from collections import Counter, defaultdict
from typing import Any

from . import scale
from .diagram import Diagram, Edge, Kind, Label, Shape, Slot

_FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # The three have equal widths, so labels fit anywhere.
_INK, _SOFT_INK, _LINE, _GRADIENT_INK = "#1f2328", "#4b535d", "#6e7781", "#9a3f00"
_LONGEST_TEXT = 200
_MOST_ROWS_ACROSS = 9  # A longer graph runs down the page.
_TANGLED = 1000  # Rows crossed by edges. Beyond this, a careful layout can take half a minute.
_HURRIED = {"nslimit": "2", "splines": "line"}

# The hues are Okabe and Ito's, for colour-blind readers, and each kind also has an outline of its own.
_VERTICES = {
    Kind.INPUT: {"shape": "box", "style": "filled", "fillcolor": "#dcedf9", "color": "#0072b2"},
    Kind.PARAMETER: {"shape": "note", "style": "filled", "fillcolor": "#fdf0d0", "color": "#b87f00"},
    Kind.CONSTANT: {"shape": "box", "style": "filled,dashed", "fillcolor": "#ffffff", "color": _LINE},
    Kind.OP: {"shape": "box", "style": "filled,rounded", "fillcolor": "#ffffff", "color": _SOFT_INK},
    Kind.OUTPUT: {"style": "filled", "peripheries": "2", "fillcolor": "#d6f2e8", "color": "#007a59"},
    Kind.MODULE: {"shape": "tab", "style": "filled", "fillcolor": "#e6e9ee", "color": _SOFT_INK},
    Kind.REPEAT: {
        "shape": "box3d",
        "margin": "0.16,0.1",
        "style": "filled",
        "fillcolor": "#f7e6f0",
        "color": "#a8527f",
    },
    Kind.OMITTED: {"style": "filled,rounded,dotted", "fillcolor": "#ffffff", "color": _SOFT_INK},
    Kind.JUNCTION: {"shape": "point", "width": "0.1", "height": "0.1", "color": "#a8527f"},
}
_ALARM, _CURRENT = "#b3101c", "#ffd56b"
_STRIP_CELLS = 12
_BOX_FILLS = ("#f6f8fa", "#ebeff3")  # Nested boxes alternate.


def printable(text: str) -> str:
    """Text that XML can hold and a reader can see: control characters are spelled as Python spells them."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    joiners = "\u200c\u200d"  # Invisible, but part of the spelling in Persian and Indic scripts.
    return "".join(c if c.isprintable() or c in joiners else ascii(c)[1:-1] for c in text)


def to_dot(diagram: Diagram) -> str:
    import graphviz

    is_flat = not any(shape.is_box or shape.kind is Kind.MODULE for shape in diagram.shapes)
    across = is_flat and max(diagram.rows().values(), default=0) < _MOST_ROWS_ACROSS
    font = {"fontname": _FONT, "fontcolor": _INK}
    top = graphviz.Digraph(
        # An opaque background keeps the picture legible on a dark page.
        graph_attr={"rankdir": "LR" if across else "TB", "bgcolor": "#ffffff", "pad": "0.2", **font}
        | {"ranksep": "0.3", "nodesep": "0.25", "labeljust": "l"}
        | _footer(diagram)
        | (_HURRIED if diagram.rows_crossed() > _TANGLED else {}),
        node_attr={"shape": "box", "width": "0.5", "height": "0.3", "margin": "0.1,0.05", **font},
        edge_attr={"color": _LINE, "arrowsize": "0.6", **font},
    )
    graphs: dict[Shape | None, Any] = {None: top}
    levels: dict[Shape | None, int] = defaultdict(int)
    for shape in diagram.shapes:
        common = {"id": shape.id, "class": shape.kind}
        if shape.is_box:
            levels[shape] = levels[shape.parent] + 1
            looks = _box_looks(shape, levels[shape.parent])
            graphs[shape] = graphviz.Digraph(f"cluster_{shape.id}", graph_attr=common | looks)
        else:
            looks = _vertex_looks(shape, diagram.has_scale)
            graphs[shape.parent].node(shape.id, _vertex_label(shape.label), **common, **looks)
    for shape in reversed(diagram.shapes):  # A subgraph is copied into its parent, so it must be complete.
        if shape.is_box:
            graphs[shape.parent].subgraph(graphs[shape])
    left, right = ([], []) if across else _flanking_edges(diagram)
    for name, edge in diagram.edges_by_id().items():
        looks = {"id": name} | _edge_looks(edge) | ({"minlen": "0"} if edge in left or edge in right else {})
        # Graphviz puts an edge's tail above its head, or in one row to the left of it.
        is_turned = edge.loops_back or edge in right
        tail, head = (edge.target, edge.source) if is_turned else (edge.source, edge.target)
        top.edge(tail.id, head.id, **looks, **({"dir": "back"} if is_turned != diagram.is_backward else {}))
    for above, below in _stacked(diagram):
        top.edge(above.id, below.id, style="invis")
    return str(top.source)


def _stacked(diagram: Diagram) -> list[tuple[Shape, Shape]]:
    """An op on weights alone would rise, and lift its box up beside the one before. These pairs stop that."""
    fed, entries = set(), dict[Shape | None, Shape]()
    for source, target, *_ in (edge for edge in diagram.edges if not edge.loops_back):
        if source.kind is not Kind.PARAMETER:
            fed.add(target)
            if target.parent is not None and target.parent not in source.boxes():
                entries.setdefault(target.parent, source)
    weighted = dict.fromkeys(edge.target for edge in diagram.edges if edge.source.kind is Kind.PARAMETER)
    return [(entries[op.parent], op) for op in weighted if op not in fed and op.parent in entries]


def _flanking_edges(diagram: Diagram) -> tuple[list[Edge], list[Edge]]:
    """Edges from the weights that sit left and right of their op, so that the data runs straight down."""
    readers = Counter(edge.source for edge in diagram.edges)
    weights: dict[Shape, list[Edge]] = defaultdict(list)
    for edge in diagram.edges:
        is_private = readers[edge.source] == 1 and edge.source.parent is edge.target.parent
        if edge.source.kind is Kind.PARAMETER and is_private and not (edge.text or edge.slot):
            weights[edge.target].append(edge)
    # Edges within a row arch over whatever gets between their ends.
    rows, crowded = diagram.rows(), {shape.parent for shape in diagram.shapes if shape.is_box}
    places = {op: {(op.parent, rows[op])} for op in weights}
    for edge in diagram.edges:
        if edge.source in places:  # The layout draws an op down to just above its reader.
            places[edge.source].add((edge.source.parent, rows[edge.target] - 1))
    sharing = Counter(place for its_places in places.values() for place in its_places)
    pairs = [
        edges
        for op, edges in weights.items()
        if len(edges) <= (1 if op.parent in crowded else 2) and all(sharing[x] == 1 for x in places[op])
    ]
    return [edges[0] for edges in pairs], [edge for edges in pairs for edge in edges[1:]]


def _footer(diagram: Diagram) -> dict[str, str]:
    rows = [] if diagram.caption is None else _slot_rows(diagram.caption, 13)
    if diagram.has_scale:
        cells = (
            f'<td bgcolor="{color}" width="43" cellpadding="3">{_span(name, 10, _INK)}</td>'
            for name, color in scale.LEGEND
        )
        heading = "Gradient size (root mean square), from vanishing to exploding"
        rows += [_row(_span(heading, 11, _INK)), _row(_table([f"<tr>{''.join(cells)}</tr>"]))]
    rows += [_row(_span(note, 10, _SOFT_INK)) for note in diagram.notes]
    gap = '<tr><td height="8"></td></tr>'
    return {"label": f"<{_table([gap, *rows])}>", "labelloc": "b", "labeljust": "c"} if rows else {}


def _vertex_looks(shape: Shape, has_scale: bool) -> dict[str, str]:
    label, looks = shape.label, dict(_VERTICES[shape.kind])
    if has_scale and shape.kind is not Kind.JUNCTION:
        looks["fillcolor"] = scale.color_of(scale.most_extreme(label.shades)) if label.shades else "#ffffff"
    if label.is_current:  # A wider pen would move the edges.
        looks |= {"fillcolor": _CURRENT, "color": _INK}
    return looks | ({"color": _ALARM, "penwidth": "2.5"} if label.marks else {})


def _edge_looks(edge: Edge) -> dict[str, str]:
    text = _span(f" {edge.text} ", 10, _SOFT_INK)
    looks = {"label": f"<{text}>"} if edge.text else {}
    if edge.loops_back:
        looks |= {"style": "dashed", "color": _VERTICES[Kind.REPEAT]["color"]}
    if edge.slot is not None:
        looks["label"] = f"<{_table([_row(text)] * bool(edge.text) + _slot_rows(edge.slot, 10))}>"
        looks |= {"color": _GRADIENT_INK} if edge.slot.is_new else {}
    return looks


def _box_looks(box: Shape, level: int) -> dict[str, str]:
    label = box.label
    slack = " " * (1 + len(label.title) // 8)  # Graphviz measures bold text a little short.
    spans = [_title(label, 12), *(_span(f"  {detail}{slack}", 10, _SOFT_INK) for detail in label.details)]
    looks = {"label": f"<{''.join(spans)}>", "style": "filled,rounded", "margin": "10"}
    looks |= {"labelloc": "t", "labeljust": "l"}
    if box.kind is Kind.REPEAT:
        return looks | {"fillcolor": "#fcf4f9", "color": _VERTICES[Kind.REPEAT]["color"], "penwidth": "1.6"}
    return looks | {"fillcolor": _BOX_FILLS[level % 2], "color": "#afb8c1", "penwidth": "1"}


def _vertex_label(label: Label) -> str:
    soft_ink, gradient_ink = (_INK, _INK) if label.shades else (_SOFT_INK, _GRADIENT_INK)
    lines = [
        _title(label, 17 if label.title and not label.title.strip("+-*/%@<>=!&|^") else 12),
        *(_span(line, 10, soft_ink) for line in label.details),
        *(_span(line, 11, _INK) for line in label.values),
        *(_span(line, 11, gradient_ink) for line in label.gradients),
    ]
    if len(label.shades) > 1:
        colors = scale.strip(label.shades, _STRIP_CELLS)
        cell = '<td bgcolor="{}" width="9" height="9" border="1" color="#4b535d"></td>'
        lines.append(_table([f"<tr>{''.join(map(cell.format, colors))}</tr>"]))
    rows = [*map(_row, lines), *([] if label.slot is None else _slot_rows(label.slot, 11))]
    if label.marks:
        marks = [_row(_span(line, 11, "#ffffff")) for line in label.marks]
        rows.append(_row(_table(marks), f' bgcolor="{_ALARM}" cellpadding="3"'))
    return f"<{_table(rows)}>"


def _slot_rows(slot: Slot, size: int) -> list[str]:
    room = f' width="{round(0.6 * size * slot.columns) + 4}" height="{size + 5}" fixedsize="true"'
    spans = [_span(line, size, _GRADIENT_INK if slot.is_new else _SOFT_INK) for line in slot.lines]
    spans = [f"<b>{span}</b>" if slot.is_new else span for span in spans]
    return [_row(span, room) for span in spans + [""] * (slot.rows - len(spans))]


def _row(contents: str, attributes: str = "") -> str:
    return f"<tr><td{attributes}>{contents}</td></tr>"


def _table(rows: list[str]) -> str:
    return f'<table border="0" cellspacing="0" cellpadding="1">{"".join(rows)}</table>'


def _title(label: Label, size: int) -> str:
    text = f"{label.title}  x{label.times:,}".lstrip() if label.times > 1 else label.title
    return f"<b>{_span(text, size, _INK)}</b>"


def _span(text: str, size: int, color: str) -> str:
    # Graphviz gives a backslash a meaning even here, and its parser trips over a closing bracket.
    escaped = html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")
    return f'<font point-size="{size}" color="{color}">{escaped or " "}</font>'
