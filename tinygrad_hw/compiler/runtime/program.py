"""A compiled graph: its machine code, and running that, with NumPy for the ops that have none."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ...core.dtypes import with_numbers
from ...core.graph import Array, Node, state
from ..cache import cached
from ..codegen import native, threads
from ..errors import TraceError
from ..executable import ENTRY, FIRST_STRIDE, RESUME, Executable, Region
from ..ir.lower import TracedGraph
from ..observers import observers
from .alignment import PAGE, aligned_empty

if TYPE_CHECKING:
    from ..codegen.link import LinkedModule
    from ..codegen.nests import Nest
    from ..passes.statements import Fallback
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
        self._traced, self._target = TracedGraph(results, arguments, state, effects), native.host()
        self._clocks = clocks
        is_watched = clocks or observers
        executable = self._compile() if is_watched else cached(self._traced, self._target, self._compile)
        self._library, self._exits, self.moving = executable.library, executable.exits, executable.moving
        self._native = self._library.function(ENTRY)
        if clocks:
            self._native = clocks.around_native(self._native)
            self._call = clocks.around_numpy(self._call)  # type: ignore[assignment, method-assign]
        arena = aligned_empty((executable.arena_bytes,), np.dtype(np.uint8), PAGE)
        self._header = arena[:8].view(np.int64)
        self._header[RESUME] = 0
        pool = threads.pool() if executable.uses_threads else arena  # Small steps start no threads.
        self.own: Slots = (*executable.own, pool, arena)
        self.once = self.control([0] * self.moving)

    def _compile(self) -> Executable:
        from ..codegen.assemble import assemble

        return assemble(self._module(), self._target)

    def _module(self) -> LinkedModule:
        from .. import pipeline  # A step that is found on disk needs none of the passes.

        passes = pipeline.passes(self._target) | ({"link": self._clocks.link} if self._clocks else {})
        module: LinkedModule = pipeline.run(passes, self._traced)
        self.statements = module.plan.everything
        return module

    @cached_property
    def statements(self) -> list[Nest | Fallback]:
        """The plan, for people to read. A step that was found on disk is planned again for it."""
        return self._module().plan.everything

    @cached_property
    def _calls_users(self) -> bool:
        """Whether it stops for Python that is not the engine's: a callback, or a primitive from outside."""
        called = [taken.node.primitive for taken in self._exits if not taken.is_check]
        return any(op is not None and not op.builtin for op in called)

    @staticmethod
    def control(strides: Sequence[int]) -> Array:
        """A control array for step 0 alone."""
        return np.array([0, 1, *strides], np.int64)

    def run(self, slots: Slots) -> None:
        """Run the steps that the control array asks for."""
        if state.on_native is not None and not self._calls_users:
            state.on_native()
        if number := self._native(slots):
            self._run_with_numpy(number, slots)

    def _run_with_numpy(self, number: int, slots: Slots) -> None:
        try:
            while number:
                if number > 0:  # Otherwise it is a pause, in which Python handles its signals.
                    self._call(number, slots)  # A check that has failed raises eager code's error.
                    if self._exits[number - 1].is_check:
                        raise RuntimeError("an argument changed while the compiled step was reading it")
                self._header[RESUME] = number
                number = self._native(slots)
        finally:
            self._header[RESUME] = 0

    def _call(self, number: int, slots: Slots) -> None:
        taken = self._exits[number - 1]
        node = taken.node
        assert node.primitive is not None
        arrays = [self._array(region, slots) for region in taken.operands]
        result = node.primitive.evaluate(with_numbers(arrays, node.inputs), node.settings)
        for position, region in taken.results:
            part = result[position] if node.several else result
            if (part.shape, part.dtype) != (region.shape, region.dtype):
                raise TraceError(
                    f"{node.primitive.name} returned {part.dtype}{list(part.shape)}, but "
                    f"{region.dtype}{list(region.shape)} when the step was traced",
                    "Give its result a shape that does not depend on the data, or call it outside the step.",
                    node.source,
                )
            self._array(region, slots)[...] = part

    def _array(self, region: Region, slots: Slots) -> Array:
        """A NumPy view of memory that the kernels use."""
        start = region.offset
        if 0 < region.slot <= self.moving:
            start += slots[0][0] * slots[0][FIRST_STRIDE + region.slot]
        return np.ndarray(region.shape, region.dtype, slots[region.slot], start, region.strides)
