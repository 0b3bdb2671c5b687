"""Testing before each call that Python would read from some numbers what it read in the trace."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from ...core.graph import Node, topological_order
from ...core.internals import value_of
from ...core.replay import Replay
from ...core.tensor import wrap
from ..capture.step_trace import Condition


class Recheck:
    """Two of one `form` give the same answer for the same numbers."""

    def __init__(self, condition: Condition, inputs: Container[Node]) -> None:
        nodes = topological_order([condition.node])
        position = {node: i for i, node in enumerate(nodes)}
        self.sources = [node for node in nodes if node in inputs]
        self.form = (
            condition.expected,
            *((_own_form(x, inputs), x.dtype, x.weak, *map(position.get, x.inputs)) for x in nodes),
        )
        self._graph, self._expected = Replay(self.sources, [condition.node]), condition.expected
        self._last: tuple[list[bytes], bool] | None = None  # Most numbers seldom change.

    def holds(self, *numbers: Any) -> bool:
        """Whether it reads the same, given the values of the `sources`."""
        arrays = [np.array(x) for x in numbers]
        key = [x.tobytes() for x in arrays]
        if self._last is None or self._last[0] != key:
            (result,) = self._graph(*map(wrap, arrays))
            self._last = key, value_of(result).tobytes() == self._expected
        return self._last[1]


def _own_form(node: Node, inputs: Container[Node]) -> Any:
    if node.primitive is not None:
        return node if node.settings.keys() - {"dtype"} else node.primitive
    return None if node in inputs else (node.shape, np.asarray(node.value).tobytes())
