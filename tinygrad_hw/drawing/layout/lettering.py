"""How the words of a diagram are set: their sizes, weights and colours."""

from __future__ import annotations

import textwrap

from ..diagram import Diagram, Edge, Kind, Label, Shape, Slot
from . import scale
from .text import Block, Cell, printable, row_size

INK, SOFT_INK, GRADIENT_INK, ALARM = "#1f2328", "#4b535d", "#9a3f00", "#b3101c"
_NOTE_INK = "#8a3a64"
_OPERATOR, _TITLE, _VALUE, _DETAIL = 14, 11, 10, 10
_HEADING, _TITLE_LINE = 14, 56  # The title over a picture, and the characters in a line of it.
_CAPTION_GAP, _WIDEST_CAPTION = 12, 250  # In points.
_STRIP_CELLS = 12


def of_shape(shape: Shape) -> Block:
    label = shape.label
    if shape.is_box:
        return _caption(label)
    is_operator = label.title and not label.title.strip("+-*/%@<>=!&|^")
    soft_ink, gradient_ink = (INK, INK) if label.shades else (SOFT_INK, GRADIENT_INK)
    block = [[_title(label, _OPERATOR if is_operator else _TITLE)]]
    if shape.kind is Kind.CHAIN:  # Each line is an op.
        block += [[_cell(line, _TITLE, INK)._replace(is_bold=True)] for line in label.details]
    else:
        block += _lines(label.details, _DETAIL, soft_ink)
    block += _lines(label.values, _VALUE, INK)
    block += _lines(label.gradients, _VALUE, gradient_ink)
    if len(label.shades) > 1:
        colors = scale.strip(label.shades, _STRIP_CELLS)
        block.append([Cell("", 6, INK, fill=color, border=SOFT_INK, least_width=9) for color in colors])
    return block + _slot(label.slot, _VALUE) + _marks(label.marks)


def _caption(label: Label) -> Block:
    """On one line, or on two if that would widen the box."""
    title = _title(label, _TITLE)
    details = [_cell(detail, _DETAIL, SOFT_INK)._replace(padding=3) for detail in label.details]
    is_short = not details or row_size([title, *details])[0] < _WIDEST_CAPTION
    return [[title, *details]] if is_short else [[title], details]


def with_gap(caption: Block) -> Block:
    """Room for an edge to pass down the middle of a box, beside its title, unless that makes it too wide."""
    needed = 2 * max(cell.width for row in caption for cell in row) + _CAPTION_GAP
    room = needed if needed < _WIDEST_CAPTION + 4 * _CAPTION_GAP else 0
    first, *others = caption
    return [
        [*first, Cell("", _DETAIL, INK, least_width=max(_CAPTION_GAP, room - row_size(first)[0]))],
        *others,
    ]


def of_edge(edge: Edge) -> Block:
    cells = [_cell(edge.text, _DETAIL, SOFT_INK)] if edge.text else []
    cells += [_cell(note, _DETAIL, _NOTE_INK) for note in edge.notes]
    return [[cell._replace(least_width=cell.width + 4)] for cell in cells] + _slot(edge.slot, _DETAIL)


def of_title(diagram: Diagram) -> Block:
    lines = textwrap.wrap(diagram.style.title, _TITLE_LINE, max_lines=3, placeholder=" …")
    block = [[_cell(line, _HEADING, INK)._replace(is_bold=True)] for line in lines]
    return [*block, [Cell("", 6, INK)]] if block else []


def of_footer(diagram: Diagram) -> Block:
    block = _slot(diagram.caption, _TITLE)
    if diagram.has_scale:
        block += _lines(["Gradient size (root mean square), from vanishing to exploding"], _VALUE, INK)
        block.append([Cell(name, _DETAIL, INK, fill=color, padding=4) for name, color in scale.LEGEND])
    block += _lines(diagram.notes, _DETAIL, SOFT_INK)
    gap = [Cell("", 6, INK)]
    return [gap, *block] if block else []


def _title(label: Label, size: int) -> Cell:
    text = f"{label.title}  x{label.times:,}".lstrip() if label.times > 1 else label.title
    return _cell(text, size, INK)._replace(is_bold=True)


def _slot(slot: Slot | None, size: int) -> Block:
    if slot is None:
        return []
    color = GRADIENT_INK if slot.is_new else SOFT_INK
    lines = slot.lines + [""] * (slot.rows - len(slot.lines))
    room = size * slot.ems + 6
    return [[Cell(printable(line), size, color, slot.is_new, least_width=room)] for line in lines]


def _marks(lines: list[str]) -> Block:
    """White on one red tag."""
    cells = [_cell(line, _VALUE, "#ffffff")._replace(fill=ALARM, border=ALARM, padding=2) for line in lines]
    width = max((cell.width for cell in cells), default=0)
    return [[cell._replace(least_width=width + 4)] for cell in cells]


def _lines(lines: list[str], size: int, color: str) -> Block:
    return [[_cell(line, size, color)] for line in lines]


def _cell(text: str, size: int, color: str) -> Cell:
    return Cell(printable(text), size, color)
