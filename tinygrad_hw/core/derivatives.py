"""Which nodes a backward pass has made, so that a picture can group them.

Only the results of a pass that builds a graph are tagged. The rest of it is what lies behind them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .graph import Node


@dataclass(eq=False)
class Derivative:
    """One pass. It knows nodes by their serials, and so keeps no graph alive."""

    order: int
    of: list[int]
    by: list[int]
    is_for_grad: bool = False  # Whether all that it does is fill `.grad`, which is then no graph.


class Tag(NamedTuple):
    """The mark on a result of a pass."""

    derivative: Derivative
    start: int  # What the tagged node depends on belongs to the pass, if its serial is greater.


def next_serial() -> int:
    """A serial that is greater than that of every node so far, and less than that of any later one."""
    return Node(np.empty(0)).serial


def order_after(differentiated: Iterable[Node]) -> int:
    """The order of a pass through these nodes."""
    return 1 + max((node.tag.derivative.order for node in differentiated if node.tag), default=0)


def tag(results: Iterable[Node], derivative: Derivative, start: int) -> None:
    """Mark those results that the pass made, which began at the serial `start`."""
    for node in results:
        if node.serial > start:
            node.tag = Tag(derivative, start)


def derivatives_in(nodes: Sequence[Node]) -> dict[Node, Derivative]:
    """For nodes in topological order, the outermost pass that made each."""
    tags: dict[Node, Tag] = {}
    for node in reversed(nodes):
        if found := tags.get(node) or node.tag:
            tags[node] = found
            for source in node.inputs:
                if found.start < (tags[source].start if source in tags else source.serial):
                    tags[source] = found
    return {node: found.derivative for node, found in tags.items()}
