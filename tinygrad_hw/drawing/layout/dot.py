"""A diagram's looks, in Graphviz's DOT language."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from ..diagram import Diagram, Edge, Kind, Shape
from . import lettering, scale
from .course import Course, is_tangled, plain_course
from .lettering import ALARM, GRADIENT_INK, INK, SOFT_INK
from .steering import Steering
from .text import FONTS, POINTS_PER_INCH, Block, Cell, block_size

Attributes: TypeAlias = dict[str, str]

PAD = 9.0  # Round the picture, in points.
_LINE = "#6e7781"
_LEAST_WIDTH, _LEAST_HEIGHT, _MARGIN = 0.42, 0.27, "0.08,0.04"  # Of a vertex, in inches.
_FILLER = {"fontname": "Courier", "fontsize": "2"}
_FILLER_WIDTH, _FILLER_HEIGHT = 1.2, 2.4  # Of one of its characters, in points.
_HURRIED = {"nslimit": "2", "splines": "line"}

# The hues are Okabe and Ito's, for colour-blind readers, and each kind also has an outline of its own.
VERTICES = {
    Kind.INPUT: {"shape": "box", "style": "filled", "fillcolor": "#dcedf9", "color": "#0072b2"},
    Kind.PARAMETER: {"shape": "note", "style": "filled", "fillcolor": "#fdf0d0", "color": "#b87f00"},
    Kind.CONSTANT: {"shape": "box", "style": "filled,dashed", "fillcolor": "#ffffff", "color": _LINE},
    Kind.OP: {"shape": "box", "style": "filled,rounded", "fillcolor": "#ffffff", "color": SOFT_INK},
    Kind.CHAIN: {"style": "filled,rounded", "fillcolor": "#ffffff", "color": SOFT_INK},
    Kind.OUTPUT: {"style": "filled", "peripheries": "2", "fillcolor": "#d6f2e8", "color": "#007a59"},
    Kind.MODULE: {"shape": "tab", "style": "filled", "fillcolor": "#e6e9ee", "color": SOFT_INK},
    Kind.REPEAT: {
        "shape": "box3d",
        "margin": "0.16,0.1",
        "style": "filled",
        "fillcolor": "#f7e6f0",
        "color": "#a8527f",
    },
    Kind.OMITTED: {"style": "filled,rounded,dotted", "fillcolor": "#ffffff", "color": SOFT_INK},
    Kind.BACKWARD: {
        "shape": "octagon",
        "margin": "0.28,0.1",
        "style": "filled",
        "fillcolor": "#fde3d3",
        "color": "#b84f00",
    },
    Kind.UPDATE: {
        "shape": "component",
        "margin": "0.16,0.05",
        "style": "filled",
        "fillcolor": "#e8e2f7",
        "color": "#5f4aa0",
    },
    Kind.JUNCTION: {"shape": "point", "width": "0.1", "height": "0.1", "color": "#a8527f"},
}
_PORT = {"width": "0.01", "height": "0.01"}
_CURRENT = "#ffd56b"
_BOX_FILLS = ("#f6f8fa", "#ebeff3")  # Nested boxes alternate.


def to_dot(diagram: Diagram) -> str:
    """The whole picture in one piece, for any Graphviz that reads HTML labels."""
    words = lettering.of_title(diagram) + lettering.of_footer(diagram)
    page = _as_table(words) | {"labelloc": "t" if diagram.style.title else "b"} if words else {}
    source = _source(diagram, plain_course(diagram), page, _as_table, lambda block, _: _as_table(block))
    # A quotation mark in a user's text has been escaped, so only our own colours match.
    return re.sub(r'(?<=color=")#\w{6}', lambda color: diagram.style.color(color[0]), source)


def to_outlines_dot(diagram: Diagram, course: Course) -> str:
    """The graph with blank room in place of its text. Our Graphviz has neither fonts nor HTML labels."""
    return _source(diagram, course, {"newrank": "true"} if course.levels else {}, _as_filler, _as_size)


def _source(
    diagram: Diagram,
    course: Course,
    page: Attributes,
    label: Callable[[Block], Attributes],
    vertex_label: Callable[[Block, Attributes], Attributes],
) -> str:
    import graphviz

    font = {"fontname": ",".join(FONTS)}
    page = page | {"rankdir": "LR" if course.across else "TB", "ranksep": "0.18", "nodesep": "0.18", **font}
    # An opaque background keeps the picture legible on a dark page.
    page |= {"bgcolor": "#ffffff", "pad": f"{PAD / POINTS_PER_INCH:g}"}
    least = {"width": str(_LEAST_WIDTH), "height": str(_LEAST_HEIGHT), "margin": _MARGIN}
    top = graphviz.Digraph(
        graph_attr=page | (_HURRIED if is_tangled(diagram) else {}),
        node_attr={"shape": "box", **least, **font},
        edge_attr={"color": _LINE, "arrowsize": "0.6", **font},
    )
    graphs: dict[str, Any] = {}
    unseen = {"style": "invis", "margin": "6"}  # A cluster for each arm of a U keeps them from crossing over.
    arms = [graphviz.Digraph(f"cluster_arm{side}", graph_attr=unseen) for side in range(len(course.arms))]

    def around(shape: Shape) -> Any:
        if shape.parent is not None and shape.parent.id in graphs:
            return graphs[shape.parent.id]
        return next((graph for graph, arm in zip(arms, course.arms, strict=True) if shape in arm), top)

    ports = {*course.entries, *course.exits}
    for shape in diagram.shapes:
        common, block = {"id": shape.id, "class": shape.kind}, lettering.of_shape(shape)
        if shape.is_box:
            looks = box_looks(shape) | label(block if course.across else lettering.with_gap(block))
            graphs[shape.id] = graphviz.Digraph(f"cluster_{shape.id}", graph_attr=common | looks)
        else:
            looks = _vertex_looks(shape, diagram.has_scale)
            looks |= {} if shape.kind is Kind.JUNCTION else vertex_label(block, looks)
            looks |= _PORT if shape in ports else {}
            around(shape).node(shape.id, **common, **looks)
    for shape in reversed(diagram.shapes):  # A subgraph is copied into its parent, so it must be complete.
        if shape.is_box:
            around(shape).subgraph(graphs[shape.id])
    for arm in arms:
        top.subgraph(arm)
    ranks = [("source", course.entries), ("sink", course.exits), *(("same", each) for each in course.levels)]
    for rank, vertices in ranks:
        if vertices:
            top.subgraph(graphviz.Digraph(graph_attr={"rank": rank}, body=[f"{x.id}\n" for x in vertices]))
    steering = Steering(diagram, course)
    for name, edge in diagram.edges_by_id().items():
        tail, head, attributes = steering.tie(edge)
        words = label(block) if (block := lettering.of_edge(edge)) else {}
        top.edge(tail.id, head.id, id=name, **_edge_looks(edge), **words, **attributes)
    for tail, head, attributes in steering.unseen_ties():
        top.edge(tail.id, head.id, **attributes)
    return str(top.source)


def _vertex_looks(shape: Shape, has_scale: bool) -> Attributes:
    label, looks = shape.label, dict(VERTICES[shape.kind])
    if has_scale and shape.kind is not Kind.JUNCTION:
        looks["fillcolor"] = scale.color_of(scale.most_extreme(label.shades)) if label.shades else "#ffffff"
    if label.is_current:  # A wider pen would move the edges.
        looks |= {"fillcolor": _CURRENT, "color": INK}
    return looks | ({"color": ALARM, "penwidth": "2.5", "margin": "0.13,0.08"} if label.marks else {})


def _edge_looks(edge: Edge) -> Attributes:
    looks = {"style": "dashed", "color": VERTICES[Kind.REPEAT]["color"]} if edge.is_carried else {}
    return looks | ({"color": GRADIENT_INK} if edge.slot is not None and edge.slot.is_new else {})


def box_fill(box: Shape) -> str:
    return "#fcf4f9" if box.kind is Kind.REPEAT else _BOX_FILLS[(len(box.boxes()) - 1) % 2]


def box_looks(box: Shape) -> Attributes:
    looks = {"style": "filled,rounded", "fillcolor": box_fill(box), "margin": "8"}
    looks |= {"labelloc": "t", "labeljust": "l"}
    if box.kind is Kind.REPEAT:
        return looks | {"color": VERTICES[Kind.REPEAT]["color"], "penwidth": "1.6"}
    return looks | {"color": "#afb8c1", "penwidth": "1"}


def _as_size(block: Block, looks: Attributes) -> Attributes:
    width, height = (length / POINTS_PER_INCH for length in block_size(block))
    across, down = map(float, looks.get("margin", _MARGIN).split(","))
    width, height = max(width + 2 * across, _LEAST_WIDTH), max(height + 2 * down, _LEAST_HEIGHT)
    return {"label": "", "fixedsize": "true", "width": f"{width:.3f}", "height": f"{height:.3f}"}


def _as_filler(block: Block) -> Attributes:
    """Only vertices can be given a size. Elsewhere, tiny letters of a known width take up the room."""
    width, height = block_size(block)
    lines = ["x" * math.ceil(width / _FILLER_WIDTH)] + ["x"] * (round(height / _FILLER_HEIGHT) - 1)
    return {"label": "\\n".join(lines), **_FILLER}


def _as_table(block: Block) -> Attributes:
    rows = [_table([f"<tr>{''.join(map(_table_cell, row))}</tr>"]) for row in block]
    return {"label": f"<{_table([f'<tr><td>{row}</td></tr>' for row in rows])}>"}


def _table(rows: list[str]) -> str:
    return f'<table border="0" cellspacing="0" cellpadding="0">{"".join(rows)}</table>'


def _table_cell(cell: Cell) -> str:
    # Graphviz gives a backslash a meaning even here, and its parser trips over a closing bracket.
    escaped = html.escape(cell.text).replace("\\", "\\\\").replace("]", "&#93;")
    text = f'<font point-size="{cell.size}" color="{cell.color}">{escaped or " "}</font>'
    looks = f'width="{math.ceil(cell.width)}" height="{math.ceil(cell.height)}"'
    if cell.fill is not None:
        looks += f' bgcolor="{cell.fill}"'
    if cell.border is not None:
        looks += f' border="1" color="{cell.border}"'
    return f"<td {looks}><b>{text}</b></td>" if cell.is_bold else f"<td {looks}>{text}</td>"
