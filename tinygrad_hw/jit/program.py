"""A compiled graph: the stages of the compiler in order, and running what comes out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..graph import Array, Node
from ..transforms.loops import Scan
from . import fuse, ir, native, threads
from .errors import TraceError
from .fuse import Access, Fallback
from .layout import Layout
from .link import FIRST_STRIDE, Check, Linker
from .lower import Lowering
from .memory import plan_arena
from .nests import Buffer, Nest, address
from .scan import NativeScan
from .schedule import schedule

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
        written = [(old, new) for old, new in state if new is not None]
        outputs = [*results, *(new for _, new in written)]
        graph = Lowering([*arguments, *(old for old, _ in state if old)], [*outputs, *effects])
        values = _storable(graph, [graph[node] for node in outputs])
        new_state = {
            value: graph[old] if old else None
            for value, (old, _) in zip(values[len(results) :], written, strict=True)
        }
        steps, committed = schedule(
            fuse.inline(graph.values, values + graph.calls), values[: len(results)], new_state
        )

        slots = [[value] for value in (*values[: len(results)], *(graph[node] for node in arguments))]
        self.moving = len(slots)
        slots += [([graph[old]] if old else []) + ([committed.pop(0)] if new else []) for old, new in state]
        constants = list(dict.fromkeys(v for step in steps for v in step.reads if isinstance(v, ir.Constant)))
        slots += [[constant] for constant in constants]
        external: dict[ir.Value, Buffer] = {}
        for slot, sharing in enumerate(slots, 1):
            external.update(dict.fromkeys(sharing, Buffer.row_major(sharing[0], slot)))

        target = native.host()
        layout = Layout(steps, external, target.vector_bytes)
        self.steps, self._buffers = layout.steps, layout.buffers
        touched = [step.kernel if isinstance(step, Nest) else step for step in self.steps]
        arena = plan_arena(
            [[self._buffers[value].memory for value in step.reads + step.writes] for step in touched]
        )
        self.once = self.control([0] * self.moving)
        self._scans = {
            step: NativeScan(scan.loop, [value.position or 0 for value in step.results], Program)
            for step in self.steps
            if isinstance(step, Fallback) and isinstance(scan := step.call.node.primitive, Scan)
        }
        self._link(linker := Linker(target.registers, self.moving, arena=len(slots) + 2), target)
        pool = threads.pool() if linker.uses_threads else arena  # Small steps start no threads.
        self.own: Slots = (*(constant.array for constant in constants), pool, arena)

    def _link(self, linker: Linker, target: native.Target) -> None:
        self._checks: list[Fallback] = []
        parts: list[str | Fallback] = []

        def natively(step: Nest | Fallback) -> Nest | Check:
            if isinstance(step, Nest):
                return step
            self._checks.append(step)
            flag = step.operands[-1]
            return Check(address(flag, self._buffers[flag.value], 0), len(self._checks))

        for fallback, run in itertools.groupby(self.steps, _in_python):
            parts.append(fallback or linker.add_segment(list(map(natively, run))))
        self.llvm_ir = linker.text
        self._library = native.load(self.llvm_ir, target)
        self._parts = [self._library.function(part) if isinstance(part, str) else part for part in parts]
        # Runs the steps that the control array asks for, and returns 0 or the number of a failed check.
        self.run: Callable[[Slots], int] = self._run_in_turn
        if len(self._parts) == 1 and callable(self._parts[0]):
            self.run = self._parts[0]

    @staticmethod
    def control(strides: Sequence[int]) -> Array:
        """A control array for step 0 alone."""
        return np.array([0, 1, *strides], np.int64)

    def _run_in_turn(self, slots: Slots) -> int:
        control = slots[0]
        first, stop = control[:2]
        try:
            for step in range(first, stop):
                control[:2] = step, step + 1
                for part in self._parts:
                    if isinstance(part, Fallback):
                        self._call(part, slots)
                    elif status := part(slots):
                        return status
        finally:
            control[1] = stop
        return 0

    def fail(self, status: int, slots: Slots) -> None:
        """Raise the error that eager code would, by running the failed check in NumPy."""
        self._call(self._checks[status - 1], slots)
        raise RuntimeError("an argument changed while the compiled step was reading it")

    def _call(self, step: Fallback, slots: Slots) -> None:
        node = step.call.node
        assert node.primitive is not None
        arrays = [
            self._array(access, x.shape, slots) for access, x in zip(step.operands, node.inputs, strict=False)
        ]
        places = [self._array(Access(v, ir.identity(v.shape, v.shape)), v.shape, slots) for v in step.writes]
        if node.primitive.key == "matmul":
            np.matmul(arrays[0], arrays[1], out=places[0])
            return
        if step in self._scans:
            self._scans[step](arrays, places)
            return
        operands = [array.item() if x.weak else array for array, x in zip(arrays, node.inputs, strict=True)]
        result = node.primitive.evaluate(operands, node.settings)
        for value, place in zip(step.results, places, strict=True):
            part = result if value.position is None else result[value.position]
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
        buffer, strides, offset, _ = address(access, self._buffers[access.value], len(shape))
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


def _in_python(step: Nest | Fallback) -> Fallback | None:
    return step if isinstance(step, Fallback) and not step.call.only_if else None


def _storable(graph: Lowering, values: list[ir.Value]) -> list[ir.Value]:
    """Outputs that each have a kernel to store them: an input, a view or a repeat gets a copy."""
    chosen: dict[ir.Value, None] = {}
    for value in values:
        if value in chosen or not isinstance(value, ir.Map | ir.Reduce | ir.Gather | ir.Assemble | ir.Result):
            value = graph.add(ir.Map(value.shape, value.dtype, (value,), ir.COPY))
        chosen[value] = None
    return list(chosen)


def _describe(step: Nest | Fallback) -> str:
    if isinstance(step, Fallback):
        assert step.call.node.primitive is not None
        return f"{'check' if step.call.only_if else 'numpy':7}{step.call.node.primitive.name}"
    kernel = step.kernel
    loops = " x ".join(f"{loop.size}{f'/{step.lanes}' * (loop is step.vector)}" for loop in step.loops) or "1"
    names = [term.form.name for term in kernel.terms if term.form and term.form is not ir.COPY]
    names += [f"{kernel.combine.__name__}.reduce"] if kernel.combine else []
    return f"{'reduce' if kernel.reduced else 'map':7}{loops:21} {' '.join(names) or 'copy'}"
