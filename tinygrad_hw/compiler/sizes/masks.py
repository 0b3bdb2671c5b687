"""Tracing `x[mask]` as if the mask chose some given number of elements."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...core.graph import Node, no_grad, topological_order
from ...core.tensor import Tensor
from ...ops import arange, where, zeros
from ...ops.movement.indexing import set_rows_p, slice_p
from ..capture.step_trace import StepTrace
from .tape import Tape

# How many elements the first mask chooses in each probe. Later masks get more, so that none are confused.
ALL, FEWEST, SOME, OTHERS = 8, 2, 4, (3, 5, 7)


class Selector:
    """Gives one trace the positions that masks choose."""

    def __init__(self, count: int, tape: Tape) -> None:
        self._count, self._tape = count, tape

    def start(self, trace: StepTrace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        self.counts: list[Node] = []  # The true ones.
        self.lengths: list[int] = []  # Those of this trace.
        self._positions: dict[int, Tensor] = {}
        self._numbers: dict[Hashable, int] = {}
        self._inputs, trace.select = trace.inputs, self._select
        return self._tape.start(trace, args, kwargs)

    def _select(self, mask: Tensor) -> list[Tensor] | None:
        """For each axis of the mask, the chosen positions. None if the mask is a constant."""
        sources = topological_order([mask.node])
        if self._inputs.isdisjoint(sources):
            return None
        with no_grad():
            if (key := self._number(sources)) not in self._positions:
                if any(x.node in sources for x in self._positions.values()):
                    return None
                self._positions[key] = self._chosen(mask.flatten())
            flat, shape = self._positions[key], mask.shape or (1,)
            if len(shape) == 1:
                return [flat]
            return [flat // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)]

    def _number(self, sources: Sequence[Node]) -> int:
        """Equal computations get one number, so `a[y > 0] - b[y > 0]` has one length."""
        numbers: dict[Node, int] = {}
        for node in sources:
            key: Hashable = node
            if node.primitive is not None and node.primitive.identity:
                numbers[node] = numbers[node.inputs[0]]
                continue
            if node.primitive is not None and node.primitive.is_registered:
                key = node.primitive, repr(node.settings), *map(numbers.get, node.inputs)
            elif node.primitive is None and node.value is not None and node not in self._inputs:
                key = node.shape, node.dtype, node.weak, node.value.tobytes()
            numbers[node] = self._numbers.setdefault(key, len(self._numbers))
        return numbers[sources[-1]]

    def _chosen(self, mask: Tensor) -> Tensor:
        size, i = len(mask), len(self.counts)
        self.counts.append(mask.sum().node)
        spread = 0 if self._count == FEWEST else 2 * i
        length = self._count + spread
        self.lengths.append(max(size, length) if self._count == ALL else length)
        room = size + ALL + 2 * i  # Those not chosen are all written to one more place.
        places = where(mask, mask.cumsum(0) - 1, room)
        positions = set_rows_p(zeros(room + 1, dtype=np.int64), places, arange(size))
        return slice_p(positions, index=(slice(self.lengths[-1]),))
