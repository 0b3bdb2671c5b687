"""The way that a graph runs over a sheet."""

from __future__ import annotations

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from ..diagram import Diagram, Kind, Shape

_MOST_ROWS_ACROSS = 9  # A longer graph runs down the page.
_TANGLED = 1000  # Rows crossed by edges. Beyond this, a careful layout can take half a minute.


class Course(NamedTuple):
    across: bool  # From left to right, and not downwards.
    entries: Sequence[Shape] = ()  # Points before everything else, where edges come from another sheet.
    exits: Sequence[Shape] = ()
    returning: AbstractSet[Shape] = frozenset()  # The arm of a U that runs back up.
    falling: AbstractSet[Shape] = frozenset()  # Its other arm, from the first skip down.
    arms: Sequence[AbstractSet[Shape]] = ()  # The vertices and boxes that lie wholly in each.
    levels: Sequence[Sequence[Shape]] = ()  # The vertices along each skip from one arm to the other.


def plain_course(diagram: Diagram) -> Course:
    """The user's direction. Without one, only a short expression runs across."""
    if diagram.style.direction is not None:
        return Course(diagram.style.direction == "LR")
    is_flat = not any(shape.is_box or shape.kind is Kind.MODULE for shape in diagram.shapes)
    return Course(is_flat and max(diagram.rows().values(), default=0) < _MOST_ROWS_ACROSS)


def is_tangled(diagram: Diagram) -> bool:
    return diagram.rows_crossed() > _TANGLED
