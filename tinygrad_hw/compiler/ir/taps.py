"""Which of a convolution's taps meet which of its input's elements, and which meet only padding."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ...core.graph import Shape
from ...ops.contractions.convolution import Geometry
from .integers import ceil_div


def trimmed(geometry: Geometry, sides: Shape) -> tuple[Geometry, tuple[Any, ...]]:
    """The geometry without the outer taps that only ever meet padding, and the index of the other taps."""
    window, sizes, padding, taps = geometry.window, [], [], []
    places = window.places(geometry.padded(sides))
    axes = zip(sides, places, geometry.padding, *window, strict=True)
    for side, count, (before, after), size, step, gap in axes:
        first = max(ceil_div(before - (count - 1) * step, gap), 0)  # Of the last window, to reach the input.
        last = (before + side - 1) // gap  # Of the first window.
        # No more is cut than padding, and one tap stays.
        first = min(first, before // gap, size - 1)
        last = min(max(last, size - 1 - after // gap, first), size - 1)
        sizes.append(last + 1 - first)
        padding.append((before - first * gap, after - (size - 1 - last) * gap))
        taps.append(slice(first, last + 1))
    return Geometry(window._replace(size=tuple(sizes)), tuple(padding), geometry.groups), (..., *taps)


def sees_everything(geometry: Geometry, sides: Shape) -> bool:
    """Whether each window holds the whole input. It is then less work to sum over that than over the taps."""
    window = geometry.window
    places = window.places(geometry.padded(sides))
    return all(
        (gap == 1 or size == 1) and (count - 1) * step <= before and before + side <= size
        for side, count, (before, _), size, step, gap in zip(
            sides, places, geometry.padding, *window, strict=True
        )
    )


def overlaps(geometry: Geometry, sides: Shape) -> list[list[tuple[slice, slice]]]:
    """For each axis and tap: the places at which it meets the input, and the elements that it meets."""
    window, axes = geometry.window, []
    places = window.places(geometry.padded(sides))
    for side, count, (before, _), size, step, gap in zip(
        sides, places, geometry.padding, *window, strict=True
    ):
        taps = []
        for offset in range(-before, size * gap - before, gap):
            start = max(ceil_div(-offset, step), 0)
            stop = max(min(ceil_div(side - offset, step), count), start)
            taps.append((slice(start, stop), slice(start * step + offset, stop * step + offset, step)))
        axes.append(taps)
    return axes


def mostly_meets_padding(geometry: Geometry, sides: Shape) -> bool:
    """Whether more than half of a convolution's products would be with padding."""
    window = geometry.window
    met = math.prod(
        sum(places.stop - places.start for places, _ in axis) for axis in overlaps(geometry, sides)
    )
    return 2 * met < math.prod((*window.size, *window.places(geometry.padded(sides))))


class Phase(NamedTuple):
    """Along one axis of a transposed convolution."""

    places: slice  # Of the result.
    taps: slice  # Those that meet them, last first.
    reach: range  # The places of the operand that they read, which may lie beyond its ends.


def phases_along(side: int, before: int, size: int, step: int, gap: int) -> list[Phase]:
    """One for each remainder that the places of the result leave, divided by the stride."""
    phases = []
    for start in range(min(step, side)):
        places = slice(start, side, step)
        taps = [tap for tap in range(size) if (start + before - tap * gap) % step == 0]
        if not taps:
            phases.append(Phase(places, slice(0), range(0)))
            continue
        low, high = ((start + before - tap * gap) // step for tap in (taps[-1], taps[0]))
        reach = range(low, high + len(range(side)[places]))
        phases.append(Phase(places, slice(taps[-1], None, -step // math.gcd(gap, step)), reach))
    return phases
