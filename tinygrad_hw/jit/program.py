"""A compiled graph: the stages of the compiler in order, and running what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..graph import Array, Node
from . import ir, native, threads
from .divide import divide
from .errors import TraceError
from .layout import Layout
from .link import ENTRY, FIRST_STRIDE, RESUME, Linker, header_bytes
from .memory import plan_arena
from .nests import Buffer, Nest, address
from .plan import plan
from .steps import Access, Fallback, all_of
from .tiling import cut_up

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
    ) -> None:
        planned = plan(results, arguments, state, effects)
        slots = [[value] for value in planned.results + planned.arguments]
        self.moving = len(slots)
        read = (value for step in planned.steps for value in step.reads)
        constants = list(dict.fromkeys(value for value in read if isinstance(value, ir.Constant)))
        slots += planned.state + [[constant] for constant in constants]
        external: dict[ir.Value, Buffer] = {}
        for slot, sharing in enumerate(slots, 1):
            external.update(dict.fromkeys(sharing, Buffer.row_major(sharing[0], slot)))

        target = native.host()
        memory = {value: sharing[0] for sharing in slots for value in sharing}
        steps = divide(planned.steps, memory, {sharing[0] for sharing in planned.state}, target)
        layout = Layout(steps, external, target.vector_bytes)
        self.steps, self._buffers = layout.steps, layout.buffers
        cut_up([step for step in self.steps if isinstance(step, Nest)], target.registers)
        touching = [step.kernel if isinstance(step, Nest) else step for step in self.steps]
        arena = plan_arena(touching, self._buffers, header_bytes(self.steps))
        linker = Linker(self.steps, self._buffers, self.moving, arena=len(slots) + 2)
        self.llvm_ir, self._fallbacks = linker.text, linker.fallbacks
        self._library = native.load(self.llvm_ir, target)
        self._native, self._header = self._library.function(ENTRY), arena[:8].view(np.int64)
        pool = threads.pool() if linker.uses_threads else arena  # Small steps start no threads.
        self.own: Slots = (*(constant.array for constant in constants), pool, arena)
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
                step = self._fallbacks[number - 1]
                self._call(step, slots)  # A check that has failed raises the error that eager code would.
                if step.call.only_if:
                    raise RuntimeError("an argument changed while the compiled step was reading it")
                self._header[RESUME] = number
                number = self._native(slots)
        finally:
            self._header[RESUME] = 0

    def _call(self, step: Fallback, slots: Slots) -> None:
        node = step.call.node
        assert node.primitive is not None
        arrays = [
            self._array(access, x.shape, slots) for access, x in zip(step.operands, node.inputs, strict=False)
        ]
        places = [self._array(all_of(v), v.shape, slots) for v in step.writes]
        if node.primitive.key == "matmul":
            np.matmul(arrays[0], arrays[1], out=places[0])
            return
        operands = [array.item() if x.weak else array for array, x in zip(arrays, node.inputs, strict=True)]
        result = node.primitive.evaluate(operands, node.settings)
        for value, place in zip(step.results, places, strict=True):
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

    def describe(self) -> str:
        """One line for each step, in the order in which they run."""
        return "\n".join(f"{i:3}  {_describe(step)}" for i, step in enumerate(self.steps))

    def nodes_by_step(self) -> list[tuple[str, list[Node]]]:
        """For each step, its description and the traced ops whose work it does. Views take no work."""

        def nodes(step: Nest | Fallback) -> list[Node]:
            if isinstance(step, Fallback):
                return [step.call.origin or step.call.node]
            origins = [term.origin for term in step.kernel.terms] + [
                value.origin for value in step.kernel.writes
            ]
            return list(dict.fromkeys(filter(None, origins)))

        return [(_describe(step), nodes(step)) for step in self.steps]


def _describe(step: Nest | Fallback) -> str:
    if isinstance(step, Fallback):
        assert step.call.node.primitive is not None
        return f"{'check' if step.call.only_if else 'numpy':7}{step.call.node.primitive.name}"
    kernel = step.kernel
    loops = " x ".join(f"{loop.size}{f'/{step.lanes}' * (loop is step.vector)}" for loop in step.loops) or "1"
    names = [term.form.name for term in kernel.terms if term.form and term.form is not ir.COPY]
    names += [f"{kernel.combine.__name__}.reduce"] if kernel.combine else []
    around = "".join(f" [{x.count} {'threads' if x.parallel else 'turns'}]" for x in step.within)
    return f"{'reduce' if kernel.reduced else 'map':7}{loops:21} {' '.join(names) or 'copy'}{around}"
