"""All that the page's scripts are told, as plain lists and dicts."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...core.graph import Array
from ...profiling import Profile
from ...profiling.report import written_time
from ..depicting import labels
from ..diagram import Kind, Label, Shape
from ..layout import lettering, scale
from ..layout.dot import VERTICES
from ..layout.text import FONTS, Block, block_size, ems, printable, row_size
from ..style import Style
from .captions import Captions
from .grouping import Tree
from .levels import levels_of, links_of
from .panels import described, histogram, panel_of
from .survey import Entry, Survey
from .totals import Totals, totals_of

_PADDING, _LEAST = (18, 9), (36, 22)  # Of a vertex, across and down, in points.
_STEP_TEXT, _STEP_LINE = 10, 14  # The size of what a step writes on a vertex, and the height of a line.
_MOST_SHAPES = 2  # Written under one vertex.
_COLORS = {
    "paper": "#ffffff",
    "ink": lettering.INK,
    "softInk": lettering.SOFT_INK,
    "gradientInk": lettering.GRADIENT_INK,
    "alarm": lettering.ALARM,
    "line": "#6e7781",
    "frame": "#afb8c1",
    "evenFrame": "#f6f8fa",
    "oddFrame": "#ebeff3",
    "repeatFrame": "#fcf4f9",
    "before": "#0072b2",
    "after": "#c25400",
    "current": "#ffd56b",
}
_SHARES = (0.03, 0.3, 1, 3, 10, 30)  # Of the whole graph, in per cent. They part these colours:
_HEAT = ("#fffdf2", "#fff8d6", "#ffefad", "#fedd85", "#fdc46b", "#fba35c", "#f2843a")


class Frame(NamedTuple):
    """One step of a backward pass."""

    entry: Entry
    caption: str
    gradients: list[tuple[Array, int]]  # A sample of that of each result, and its size.
    texts: dict[Entry, list[str]]  # What it writes on vertices.
    passed: list[tuple[Entry, str]]  # What it adds to the gradient of each operand.


def contents_of(survey: Survey, profile: Profile | None, steps: Sequence[Frame]) -> dict[str, Any]:
    tree, style = Tree(survey), survey.style
    totals, links = totals_of(tree, profile), links_of(tree)
    captions, rooms = Captions(survey, tree, totals), _rooms(steps)
    values = {id(value): value for entry in tree.entries for value in totals[entry].outputs.values()}
    value_numbers = {key: number for number, key in enumerate(values)}
    items: dict[Entry, dict[str, Any]] = {}
    for entry in tree.entries:
        label = captions.closed(entry)
        if steps:
            label.gradients = []
        items[entry] = {
            "kind": entry.kind,
            "parent": None if entry is tree.root else tree.numbers[tree.chains[entry][-2]],
            "name": printable(captions.name(entry)),
            "key": printable(f"{captions.name(entry)} {entry.name} {entry.path} {entry.module_type}").lower(),
            "op": printable(entry.name) if entry.kind is Kind.OP else "",
            "open": entry.is_open,
            "isMarked": bool(label.marks),
            "shapes": _shapes(entry, totals[entry]),
            "panel": panel_of(entry, totals[entry], tree, value_numbers),
        } | _vertex(entry, label, rooms[entry], style)
        if entry.children:
            items[entry]["caption"] = _words(Shape("", entry.kind, captions.opened(entry), None, True), style)
    widths = {entry: item["size"][survey.is_across] for entry, item in items.items()}
    for box, level in levels_of(tree, links, widths).items():
        items[box]["level"] = level
    return {
        "items": list(items.values()),
        "links": [[tree.numbers[link.source], tree.numbers[link.target]] for link in links],
        "values": list(map(described, values.values())),
        "colorings": _colorings(tree, totals, style),
        "coloring": "time" if profile is not None else "gradient" if survey.has_scale else "kind",
        "steps": [_step(step, tree) for step in steps],
        "title": printable(style.title),
        "notes": list(map(printable, survey.notes)),
        "hasScale": survey.has_scale,
        "isAcross": survey.is_across,
        "isBackward": survey.is_backward,
    } | _looks(style)


def _looks(style: Style) -> dict[str, Any]:
    kinds = {
        kind: {"fill": style.color(looks["fillcolor"]), "stroke": style.color(looks["color"])}
        for kind, looks in VERTICES.items()
        if "fillcolor" in looks
    }
    colors = {name: style.color(color) for name, color in _COLORS.items()}
    return {"kinds": kinds, "colors": colors, "font": ",".join(FONTS)}


def _rooms(steps: Sequence[Frame]) -> dict[Entry, tuple[float, float]]:
    """For the largest text that any step writes on each vertex, so that nothing moves."""
    rooms: dict[Entry, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for entry, lines in (item for step in steps for item in step.texts.items()):
        width = _STEP_TEXT * max(ems(line, is_bold=True) for line in lines)
        rooms[entry] = max(rooms[entry][0], width), max(rooms[entry][1], _STEP_LINE * len(lines))
    return rooms


def _vertex(entry: Entry, label: Label, room: tuple[float, float], style: Style) -> dict[str, Any]:
    words = _words(Shape("", entry.kind, label, None), style)
    extra = 8 if entry.kind in (Kind.REPEAT, Kind.OUTPUT) else 0  # For its second outline.
    width = max(max(words["width"], room[0]) + _PADDING[0], _LEAST[0]) + extra + 12 * bool(entry.children)
    height = max(words["height"] + room[1] + _PADDING[1], _LEAST[1]) + extra
    return {"words": words, "room": room[1], "size": [math.ceil(width), math.ceil(height)]}


def _words(shape: Shape, style: Style) -> dict[str, Any]:
    block: Block = lettering.of_shape(shape)
    width, height = block_size(block)
    cells, y = [], -height / 2
    for row in block:
        row_width, row_height = row_size(row)
        x = -row_width / 2
        for cell in row:  # The middle of each, from that of the whole.
            box = [x + cell.width / 2, y + row_height / 2, cell.width, row_height, cell.text_width]
            looks = [cell.size, cell.is_bold, style.color(cell.color), cell.fill and style.color(cell.fill)]
            cells.append([cell.text, *(round(length, 1) for length in box), *looks])
            x += cell.width
        y += row_height
    return {"cells": cells, "width": math.ceil(width), "height": math.ceil(height)}


def _shapes(entry: Entry, total: Totals) -> str:
    """Those of the values that leave it. A parameter has its own on itself."""
    shapes = dict.fromkeys(str(value.shape) for value in total.outputs.values() if value.shape)
    is_said = entry.kind in (Kind.PARAMETER, Kind.OUTPUT) or len(shapes) > _MOST_SHAPES
    return "" if is_said else " ".join(shapes)


def _colorings(tree: Tree, totals: dict[Entry, Totals], style: Style) -> dict[str, Any]:
    """For each item its colour and its figure. Colourings that would colour nothing are left out."""

    def coloring(
        amounts: Sequence[Any], color: Callable[[Any], str], text: Callable[[Any], str], legend: Any
    ) -> dict[str, Any]:
        return {
            "of": [None if x is None else [style.color(color(x)), text(x)] for x in amounts],
            "legend": [[name, style.color(fill)] for name, fill in legend],
        }

    def by_share(amounts: Sequence[float], text: Callable[[float], str]) -> dict[str, Any]:
        """The first amount is that of the whole graph."""
        names = [f"< {_SHARES[0]}%", *(f"≥ {share}%" for share in _SHARES)]
        return coloring(
            [amount or None for amount in amounts],
            lambda amount: _HEAT[bisect.bisect_right(_SHARES, 100 * amount / amounts[0])],
            text,
            zip(names, _HEAT, strict=True),
        )

    ordered = [totals[entry] for entry in tree.entries]
    sizes = [total.gradient_size for total in ordered]
    colorings = {
        "gradient": coloring(sizes, scale.color_of, lambda size: labels.of_sizes([size]), scale.LEGEND),
        "parameters": by_share([total.parameters for total in ordered], "{:,}".format),
        "time": by_share([sum(total.seconds.values()) for total in ordered], written_time),
    }
    return {name: each for name, each in colorings.items() if any(each["of"])}


def _step(step: Frame, tree: Tree) -> dict[str, Any]:
    """A parameter that is hidden has no item."""
    number = tree.numbers.get
    return {
        "item": number(step.entry),
        "caption": printable(step.caption),
        "gradients": [histogram(*gradient) for gradient in step.gradients],
        "texts": [[number(entry), lines] for entry, lines in step.texts.items() if entry in tree.numbers],
        "passed": [[number(entry), printable(entry.name), text] for entry, text in step.passed],
    }
