"""`x[mask]`: an axis whose length is a count that the step itself computes.

The step is traced as if the mask chose this or that number of elements, and is padded to the mask's size.
When it runs, it calls Python once, with the counts, for its tables.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ...core.graph import SEVERAL, Array, Node, no_grad, state, topological_order
from ...core.primitive import Primitive, pick
from ...core.tensor import Tensor
from ...ops import arange, where, zeros
from ...ops.indexing import BY_MASK, set_rows_p, slice_p
from ..capture.step_trace import StepTrace
from ..capture.tracing import Traced, trace_step
from ..errors import Overlap, TraceError
from .costs import roots
from .formulas import Formulas, Unsupported, Values
from .general import filled, generalise
from .padding import Table, renumber
from .probes import Probe, probe_of
from .tape import Tape

# For each probe, the count of the i-th mask, which has this size. No two masks get the same counts.
_COUNTS: list[Callable[[int, int], int]] = [
    lambda i, size: max(size, 8 + 2 * i),
    lambda i, size: 4 + 2 * i,
    lambda i, size: 3 + 2 * i,
    lambda i, size: 2,
]
REMEMBERED = 256  # Counts whose tables are kept.


class Uncounted(Overlap):
    """A mask chose too few elements, or Python decides otherwise at that count. The call runs eagerly."""


class _Selector:
    """Gives one trace the positions that masks choose."""

    def __init__(self, count: Callable[[int, int], int], tape: Tape) -> None:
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
        assert state.trace is not None
        sources = topological_order([mask.node])
        if self._inputs.isdisjoint(sources):
            return None
        with no_grad():
            if (key := self._number(sources)) not in self._positions:
                if any(x.node in sources for x in self._positions.values()):
                    return None
                self._positions[key] = self._chosen(mask.flatten())
            flat, shape = self._positions[key], mask.shape or (1,)
            return (
                [flat // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)] if shape[1:] else [flat]
            )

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
        self.lengths.append(self._count(i, size))
        room = _COUNTS[0](i, size)  # Those not chosen are all written to one more place.
        places = where(mask, mask.cumsum(0) - 1, room)
        positions = set_rows_p(zeros(room + 1, dtype=np.int64), places, arange(size))
        return slice_p(positions, index=(slice(self.lengths[-1]),))


def trace_with_selections(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], refusal: TraceError
) -> Traced:
    """Trace a step that was refused for selecting by a mask."""
    probes, selectors = [], []
    try:
        for i, count in enumerate(_COUNTS):
            tape = Tape(symbolic=i == 1)
            selectors.append(selector := _Selector(count, tape))
            with tape:
                traced = trace_step(function, args, kwargs, selector.start)
            probes.append(probe_of(tuple(selector.lengths), traced, tape))
        return _with_counts(probes, selectors[0].counts)
    except TraceError:
        raise
    except Exception as error:
        _, way_out, *rest = refusal.args
        raise TraceError(f"{BY_MASK} cannot be compiled here: {error}", way_out, *rest) from error


def _with_counts(probes: Sequence[Probe], counts: Sequence[Node]) -> Traced:
    if any(probe.outline != probes[0].outline for probe in probes):
        raise Unsupported("the step runs other ops for other numbers of elements")
    traced, formulas = probes[0].traced, Formulas([probe.point for probe in probes])
    values: Values = {}
    pad = generalise(probes, formulas, values)
    if any(pad.varying(output.node) for output in traced.outputs):
        raise Unsupported("the step returns or stores a tensor of that shape")
    tables = list(pad.tables.values())
    if not {x.node for x in tables}.isdisjoint(topological_order(counts)):
        raise Unsupported("one mask depends on what another chooses")
    call = Node(SEVERAL, False, Primitive(_filler(formulas, tables, values), name="sizes"), tuple(counts))
    for i, table in enumerate(tables):
        table.node.primitive, table.node.inputs, table.node.settings = pick, (call,), {"index": i}
    traced.effects.insert(0, call)
    traced.needs_python = True  # A step that must run eagerly ends a native loop.
    _restore_order(roots(traced))
    return traced


def _filler(formulas: Formulas, tables: Sequence[Table], values: Values) -> Callable[..., tuple[Array, ...]]:
    @functools.lru_cache(REMEMBERED)
    def set_up(*counts: int) -> tuple[Values, tuple[Array, ...]]:
        if (found := formulas.evaluate(counts)) is None:
            raise Uncounted
        return found, tuple(filled(tables, found))

    def fill(*counts: Array) -> tuple[Array, ...]:
        found, arrays = set_up(*map(int, counts))
        values.update(found)
        return arrays

    return fill


def _restore_order(ends: Sequence[Node]) -> None:
    """The tables now come after the counts, so some of their readers must move."""
    done: set[Node] = set()
    stack = topological_order(ends)[::-1]
    while stack:
        if waiting := [x for x in stack[-1].inputs if x not in done]:
            stack += waiting
        elif (node := stack.pop()) not in done:
            done.add(node)
            renumber(node)
