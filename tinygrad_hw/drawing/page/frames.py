"""A module that holds all but the inputs and outputs is drawn last, as one frame round a whole sheet."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..diagram import Diagram, Kind, Shape
from ..layout import lettering
from ..layout.clearing import caption_of
from ..layout.dot import box_looks
from ..layout.geometry import Sheet, Stroke, rounded
from ..layout.text import block_size

_MARGIN = 8


def unframed(diagram: Diagram) -> tuple[Diagram, list[Shape]]:
    """The diagram without such modules, and those, from the outermost inwards."""
    frames: list[Shape] = []
    inner = [shape for shape in diagram.shapes if shape.kind not in (Kind.INPUT, Kind.OUTPUT)]
    while True:
        match [shape for shape in inner if shape.parent is (frames[-1] if frames else None)]:
            case [Shape(kind=Kind.MODULE, is_box=True) as box]:
                frames.append(box)
            case _:
                return replace(diagram, shapes=[x for x in diagram.shapes if x not in frames]), frames


def framed(sheet: Sheet, frames: list[Shape]) -> Sheet:
    for box in reversed(frames):
        sheet = _framed(sheet, box)
    return sheet


def _framed(sheet: Sheet, box: Shape) -> Sheet:
    caption, looks = lettering.of_shape(box), box_looks(box)
    room, drop = block_size(caption)
    width, height = max(sheet.width, room) + 2 * _MARGIN, sheet.height + drop + 2 * _MARGIN
    corners = [(width / 2, 0), (width, 0), (width, height), (0, height), (0, 0), (width / 2, 0)]
    outline = Stroke("path", rounded(corners), looks["fillcolor"], looks["color"])
    words = caption_of(box, 0, width, (_MARGIN + drop) / 2, lines=np.empty((0, 2)))
    inside = sheet.moved((width - sheet.width) / 2, drop + _MARGIN)
    return Sheet(width, height, inside.items | {box.id: [outline], f"{box.id}_caption": words})
