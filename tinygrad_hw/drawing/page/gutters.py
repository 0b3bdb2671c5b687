"""Where lanes stand, and the ways between them. Here lanes run downwards; rows are the same, transposed.

Each bundle of edges has a track of its own wherever it goes, so two bundles may cross but never merge.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from ..layout.geometry import Point

_PITCH = 7  # From one track to the next, in points.


class Bundle(NamedTuple):
    vertex: str  # The end that its edges share.
    gathers: bool  # Whether that is their target.
    is_carried: bool


class Link(NamedTuple):
    """From a point at the foot of one lane to a point at the head of another."""

    bundle: Bundle
    source: int
    start: Point
    target: int
    end: Point


class Plan(NamedTuple):
    size: Point
    corners: list[Point]  # The top left one of each lane.
    ways: dict[str, list[Point]]  # The corners that each link turns at.


class _Tracks:
    def __init__(self) -> None:
        self.channels: dict[Hashable, dict[Bundle, int]] = defaultdict(dict)

    def offset(self, channel: Hashable, link: Link) -> float:
        """From the side of a channel to a link's track, which is added if it is new."""
        tracks = self.channels[channel]
        return _PITCH * tracks.setdefault(link.bundle, len(tracks) + 1)

    def room(self, channel: Hashable) -> float:
        return _PITCH * (len(self.channels[channel]) + 1)


def side_by_side(sizes: list[Point], links: dict[str, Link]) -> Plan:
    """A link runs up the gutter before its target. To reach any lane but the next, it passes under all."""
    tracks, offsets = _Tracks(), {}
    for name, link in sorted(links.items(), key=lambda item: (-item[1].source, -item[1].start[0])):
        under = ("under", link.source) if link.target == link.source + 1 else "under all"
        offsets[name] = tracks.offset(under, link), tracks.offset(link.target, link)
    top = max(map(tracks.room, range(len(sizes))))
    floor = top + max(
        height + tracks.room(("under", lane)) - _PITCH for lane, (_, height) in enumerate(sizes)
    )
    corners, right = list[Point](), -float(_PITCH)
    for lane, (width, _) in enumerate(sizes):
        corners.append((right + tracks.room(lane) + _PITCH * (lane > 0), top))
        right = corners[-1][0] + width
    ways = {}
    for name, (down, aside) in offsets.items():
        _, source, start, target, end = links[name]
        low = down + (top + sizes[source][1] if target == source + 1 else floor)
        back = tracks.room(target) - aside
        x, high = corners[target][0] - back - _PITCH / 2 * (target > 0), top - back
        ways[name] = [
            (corners[source][0] + start[0], low),
            (x, low),
            (x, high),
            (corners[target][0] + end[0], high),
        ]
    return Plan((right, floor + tracks.room("under all") - _PITCH), corners, ways)


def stacked(sizes: list[Point], links: dict[str, Link]) -> Plan:
    """What fans out runs down the left side, and what is gathered down the right."""
    tracks, offsets = _Tracks(), {}
    for name, link in links.items():
        channels = ("under", link.source), "right" if link.bundle.gathers else "left", ("over", link.target)
        offsets[name] = [tracks.offset(channel, link) for channel in channels]
    left, breadth = tracks.room("left"), max(width for width, _ in sizes)
    corners, bottom = list[Point](), 0.0
    for lane, (width, height) in enumerate(sizes):
        corners.append((left + (breadth - width) / 2, bottom + tracks.room(("over", lane))))
        bottom = corners[-1][1] + height + tracks.room(("under", lane))
    ways = {}
    for name, (down, aside, up) in offsets.items():
        bundle, source, start, target, end = links[name]
        x = left + breadth + aside if bundle.gathers else left - aside
        low, high = corners[source][1] + sizes[source][1] + down, corners[target][1] - up
        ways[name] = [
            (corners[source][0] + start[0], low),
            (x, low),
            (x, high),
            (corners[target][0] + end[0], high),
        ]
    return Plan((left + breadth + tracks.room("right"), bottom), corners, ways)
