"""Choosing the layout that suits a page: straight, bent into a U, or wrapped."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeAlias

from ..diagram import Diagram
from ..layout.course import Course, is_tangled, plain_course
from ..layout.dot import PAD
from ..layout.geometry import Point, Sheet
from ..layout.sheet import sheet_of
from .bending import bent_course, is_tidy
from .frames import framed, unframed
from .lanes import Cutter
from .wrapping import wrapped_sheet

Choice: TypeAlias = tuple[Sheet, float]  # And its handicap.

_MOST_OBLONG = 3
_PAGE = 539, 785  # A4 within margins of 1 cm, in points.
_READABLE = 0.75  # The scale at which the smallest text has 7.5 points.
_LEGIBLE, _SQUINT = 0.6, 0.75  # That for 6 points, and what a layout is worth if it has less.
# How much larger a layout's text must be than that of a straight one, for it to be chosen.
_BENT, _TURNED, _WRAPPED, _AGAINST = 0.6, 1.05, 1.04, 1.2
_DAMAGE = 0.07  # And how much more, for each unit that its cuts cost.


def fitted_sheet(diagram: Diagram) -> Sheet:
    choices = []
    for batch in _batches(diagram):
        choices += [(_merit(sheet, diagram) / handicap, sheet) for sheet, handicap in batch]
        merit, best = max(choices, key=lambda choice: choice[0])
        if merit >= _READABLE:
            break
    return best


def _batches(diagram: Diagram) -> Iterator[list[Choice]]:
    """Layouts to choose from, the plainest first."""
    across, (inside, frames) = plain_course(diagram).across, unframed(diagram)
    is_free = diagram.style.direction is None and not is_tangled(diagram)
    straight = {across: sheet_of(diagram, Course(across))}
    bent = _bent(inside) if is_free else []
    yield [(straight[across], 1), *((framed(each, frames), _BENT) for each in bent)]
    if frames and not is_legible(straight[across].width, straight[across].height):
        # Inputs and outputs that stand beside a model's frame make it wider than they do inside it.
        yield [(framed(sheet_of(inside, Course(across)), frames), 1)]
    # Words run across, so a chain is shorter downwards, and a fan is narrower across.
    if is_free and straight[across].width > straight[across].height:
        straight[not across] = sheet_of(diagram, Course(not across))
        yield [(straight[not across], 1 if across else _TURNED)]
    for across, sheet in straight.items():
        with suppress(ValueError):  # Should Graphviz fail on a lane, the other layouts remain.
            yield [(framed(each, frames), cost) for each, cost in _wrappings(inside, sheet, across)]


def _bent(diagram: Diagram) -> list[Sheet]:
    """Holding each arm together usually keeps them from crossing, but not always."""
    if course := bent_course(diagram):
        for each in (course, course._replace(arms=())):
            with suppress(ValueError):  # Graphviz is less sure with rows that run across boxes.
                if is_tidy(sheet := sheet_of(diagram, each), diagram, course):
                    return [sheet]
    return []


def with_margins(width: float, height: float, diagram: Diagram) -> Point:
    """The size that brings a sliver within the proportions. A small one in the user's direction may stay."""
    if diagram.style.direction is not None and max(width, height) <= _PAGE[1]:
        return width, height
    return max(width, height // _MOST_OBLONG + 1), max(height, width // _MOST_OBLONG + 1)


def is_legible(width: float, height: float) -> bool:
    return page_scale(width, height) >= _LEGIBLE


def page_scale(width: float, height: float) -> float:
    """That at which it fills a page, upright or on its side."""
    return min(_PAGE[0] / min(width, height), _PAGE[1] / max(width, height))


def _merit(sheet: Sheet, diagram: Diagram) -> float:
    """Its scale on a page, up to one that is readable, and less if it has the wrong proportions."""
    width, height = sheet.width + 2 * PAD, sheet.height + 2 * PAD
    short, long = sorted((width, height))
    excess = math.prod(with_margins(width, height, diagram)) / (width * height)
    merit = min(page_scale(width, height), _READABLE) / math.sqrt(excess)
    merit *= 1 if is_legible(width, height) else _SQUINT
    is_as_asked = diagram.style.direction in (None, "LR" if width >= height else "TB")
    return merit if is_as_asked or long <= _PAGE[0] else merit * short / long / _AGAINST


def _wrappings(diagram: Diagram, straight: Sheet, across: bool) -> Iterator[Choice]:
    """The one that should be square, and from its true shape, those that should suit a page either way up."""
    by_breadth = (straight.width > straight.height) != across
    cutter = Cutter(diagram, across, by_breadth)

    def wrapped(count: int) -> Choice:
        lanes = cutter.lanes(count)
        handicap = (_WRAPPED + _DAMAGE * cutter.damage(lanes)) * (_TURNED if across else 1)
        return wrapped_sheet(diagram, lanes, across, by_breadth), handicap

    def counts_for_a_square(sheet: Sheet) -> float:
        """As a multiple of the sheet's own count. Each new lane both shortens it and widens it."""
        ratio = max(1, sheet.width) / max(1, sheet.height)
        return math.sqrt(ratio if straight.width > straight.height else 1 / ratio)

    first = max(2, round(counts_for_a_square(straight)))
    yield (square := wrapped(first))
    count, stretch = first * counts_for_a_square(square[0]), math.sqrt(_PAGE[1] / _PAGE[0])
    fewest = max(2, math.ceil(max(straight[:2]) * _READABLE / _PAGE[1]))  # If each is as long as a page.
    counts = {round(count / stretch), round(count * stretch), math.ceil(count * stretch), min(fewest, first)}
    counts = {round(count)} if is_tangled(diagram) else counts
    yield from map(wrapped, sorted(counts - {0, 1, first}))
