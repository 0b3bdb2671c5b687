"""A compiled graph: its machine code, and running that, with NumPy for the ops that have none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.graph import Array, Node
from .. import pipeline
from ..codegen import native, threads
from ..codegen.link import ENTRY, FIRST_STRIDE, RESUME, LinkedModule
from ..codegen.nests import address
from ..errors import TraceError
from ..ir.lower import TracedGraph
from ..passes.statements import Access, Fallback, all_of
from .clocks import Clocks

Slots: TypeAlias = tuple[Array, ...]


class Program:
    """Runs on a tuple of C-contiguous arrays: `(control, *results, *arguments, *state, *self.own)`.

    Each piece of state is a pair of nodes, before and after; either may be None. Its array is overwritten
    only if the whole step succeeds. `effects` are nodes that must run because they may raise.
    """

    def __init__(
        self,
        results: Sequence[Node],
        arguments: Sequence[Node],
        state: Sequence[tuple[Node | None, Node | None]],
        effects: Sequence[Node] = (),
        clocks: Clocks | None = None,
    ) -> None:
        target = native.host()
        traced = TracedGraph(results, arguments, state, effects)
        passes = pipeline.passes(target) | ({"link": clocks.link} if clocks else {})
        module: LinkedModule = pipeline.run(passes, traced)
        plan, arena = module.plan, module.plan.arena
        assert arena is not None
        self.statements, self.moving = plan.everything, plan.moving
        self._buffers, self._fallbacks = plan.buffers, module.fallbacks
        self._library = native.load(module.text, target)
        self._native = self._library.function(ENTRY)
        if clocks:
            self._native = clocks.around_native(self._native)
            self._call = clocks.around_numpy(self._call)  # type: ignore[assignment, method-assign]
        self._header = arena[:8].view(np.int64)
        pool = threads.pool() if module.uses_threads else arena  # Small steps start no threads.
        self.own: Slots = (*plan.own, pool, arena)
        self.once = self.control([0] * self.moving)

    @staticmethod
    def control(strides: Sequence[int]) -> Array:
        """A control array for step 0 alone."""
        return np.array([0, 1, *strides], np.int64)

    def run(self, slots: Slots) -> None:
        """Run the steps that the control array asks for."""
        if number := self._native(slots):
            self._run_with_numpy(number, slots)

    def _run_with_numpy(self, number: int, slots: Slots) -> None:
        try:
            while number:
                statement = self._fallbacks[number - 1]
                self._call(
                    statement, slots
                )  # A check that has failed raises the error that eager code would.
                if statement.call.only_if:
                    raise RuntimeError("an argument changed while the compiled step was reading it")
                self._header[RESUME] = number
                number = self._native(slots)
        finally:
            self._header[RESUME] = 0

    def _call(self, statement: Fallback, slots: Slots) -> None:
        node = statement.call.node
        assert node.primitive is not None
        arrays = [
            self._array(access, x.shape, slots)
            for access, x in zip(statement.operands, node.inputs, strict=False)
        ]
        places = [self._array(all_of(v), v.shape, slots) for v in statement.writes]
        operands = [array.item() if x.weak else array for array, x in zip(arrays, node.inputs, strict=True)]
        result = node.primitive.evaluate(operands, node.settings)
        for value, place in zip(statement.results, places, strict=True):
            part = result[value.position] if node.several else result
            if (part.shape, part.dtype) != (value.shape, value.dtype):
                raise TraceError(
                    f"{node.primitive.name} returned {part.dtype}{list(part.shape)}, but "
                    f"{value.dtype}{list(value.shape)} when the step was traced",
                    "Give its result a shape that does not depend on the data, or call it outside the step.",
                    node.source,
                )
            place[...] = part

    def _array(self, access: Access, shape: tuple[int, ...], slots: Slots) -> Array:
        """A NumPy view of memory that the kernels use."""
        dtype = access.value.dtype
        if 0 in shape:
            return np.empty(shape, dtype)
        buffer, strides, offset, *_ = address(access, self._buffers[access.value], len(shape))
        start: Any = buffer.offset + offset * dtype.itemsize
        if buffer.slot is not None and buffer.slot <= self.moving:
            start += slots[0][0] * slots[0][FIRST_STRIDE + buffer.slot]
        memory = slots[-1 if buffer.slot is None else buffer.slot]
        return np.ndarray(shape, dtype, memory, start, [stride * dtype.itemsize for stride in strides])
