"""Giving every buffer a layout. Each kernel suits itself to its operands, and its results follow it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from . import ir
from .fuse import Access, Fallback, Kernel, Step, Term, copy_kernel
from .ir import Value
from .nests import Buffer, Nest, address
from .vectorize import Vectorizer, is_better_copied, only_axis, transposable_axis


class Layout:
    def __init__(self, steps: Sequence[Step], external: Mapping[Value, Buffer], vector_bytes: int) -> None:
        self.buffers = dict(external)
        for value in _row_major_values(steps):
            self.buffers.setdefault(value, Buffer.row_major(value))
        self._vectorize = Vectorizer(self.buffers, vector_bytes)
        self._last_piece = {
            step.writes[0]: step for step in steps if isinstance(step, Kernel) and step.partial
        }
        self._last_reader = {value: step for step in steps for value in step.reads}
        self._transposed: dict[tuple[Value, int], Value] = {}
        self.steps: list[Nest | Fallback] = []
        for step in steps:
            self._add(step)

    def _add(self, step: Step) -> None:
        if isinstance(step, Fallback):
            self.steps.append(step)
            return
        if step.partial and step.writes[0] not in self.buffers:
            self.buffers[step.writes[0]] = self._assembled_buffer(step.writes[0])
        nest, afterwards = self._vectorize(step), []
        for term in step.terms:
            if term.load and is_better_copied(nest, term.load):
                term.load = self._swap(nest, term.load, self._copied_operand(nest, term.load))
        for i, (store, term) in enumerate(step.stores):
            if store.value not in self.buffers:
                self.buffers[store.value] = self._new_buffer(nest, store)
                self._swap(nest, store, store)
            elif is_better_copied(nest, store):
                staged, place = self._staging(nest, store)
                step.stores[i] = self._swap(nest, store, staged), term
                read = Term(term.dtype, load=Access(staged.value, ir.identity(staged.value.shape)))
                afterwards.append(Kernel(staged.value.shape, terms=[read], stores=[(place, read)]))
        if not any(store.rows for store, _ in step.stores):  # Those keep their order: the last one wins.
            nest.loops.sort(key=lambda loop: -sum(abs(nest.stride(x, loop)) for x in nest.addresses))
        nest.loops.sort(key=lambda loop: (loop.reduced, loop is nest.vector))
        self.steps.append(nest)
        for kernel in afterwards:
            self._add(kernel)

    def _swap(self, nest: Nest, old: Access, new: Access) -> Access:
        nest.addresses.pop(old, None)
        nest.addresses[new] = address(new, self.buffers[new.value], len(nest.kernel.loops))
        return new

    def _new_buffer(self, nest: Nest, store: Access) -> Buffer:
        inner = self._vectorize.innermost(nest, nest.vector)
        if inner is None:
            return Buffer.row_major(store.value)
        axis_of = {row.index(1): axis for axis, row in enumerate(store.index) if 1 in row}
        loops = [loop for loop in nest.loops if not loop.reduced and loop is not inner] + [inner]
        axes = [axis_of[original] for loop in loops for original in loop.merged]
        buffer = Buffer.ordered(
            store.value, axes, len(inner.merged), self._vectorize.lanes(nest.kernel, inner)
        )
        buffer.padded, buffer.host = True, self._dying_operand(nest, store, buffer)
        return buffer

    def _dying_operand(self, nest: Nest, store: Access, buffer: Buffer) -> Buffer | None:
        """The memory of an operand that has this very layout and is read for the last time."""
        kernel, strides = nest.kernel, address(store, buffer, len(nest.kernel.loops)).strides
        taken = [self.buffers[value].memory for value in kernel.writes if value in self.buffers]
        for load in kernel.loads:
            old = nest.addresses[load].buffer
            alike = old.padded and (old.size, old.itemsize) == (buffer.size, buffer.itemsize)
            if alike and self._last_reader.get(load.value) is kernel and old not in taken:
                loads = [x for x in kernel.loads if x.value is load.value]
                if all(kernel.walks(x) and nest.addresses[x].strides == strides for x in loads):
                    return old
        return None

    def _assembled_buffer(self, value: Value) -> Buffer:
        """An array that is written in pieces takes the layout that suits its last piece."""
        kernel = self._last_piece[value]
        store = kernel.stores[0][0]
        if store.rows is None and all(load.value in self.buffers for load in kernel.loads):
            vector = self._vectorize(kernel).vector
            if vector and (axis := only_axis(store, vector)) is not None:
                return Buffer.with_innermost(value, axis)
        return Buffer.row_major(value)

    def _copied_operand(self, nest: Nest, load: Access) -> Access:
        """Copy an operand so that it is contiguous along the lanes. Later kernels may share a whole copy."""
        assert nest.vector is not None
        if (axis := transposable_axis(nest, load, nest.vector)) is None:
            staged, source = self._staging(nest, load)
            self._add(copy_kernel(source, staged.value))
            return staged
        if (load.value, axis) not in self._transposed:
            self._transposed[load.value, axis] = new = Value(load.value.shape, load.value.dtype, ())
            self.buffers[new] = Buffer.with_innermost(new, axis, nest.lanes)
            self._add(copy_kernel(Access(load.value, ir.identity(new.shape)), new))
        return Access(self._transposed[load.value, axis], load.index)

    def _staging(self, nest: Nest, access: Access) -> tuple[Access, Access]:
        """A new buffer for the elements that an access visits. It returns the kernel's access to that, and
        the old access in terms of the buffer's axes."""
        assert nest.vector is not None
        loops = [loop for loop in nest.loops_of(access) if loop is not nest.vector] + [nest.vector]
        used, count = [original for loop in loops for original in loop.merged], len(nest.kernel.loops)
        staged = Value(tuple(nest.kernel.loops[original] for original in used), access.value.dtype, ())
        self.buffers[staged] = Buffer.ordered(staged, range(len(used)), len(nest.vector.merged), nest.lanes)
        return (
            Access(staged, tuple(tuple(int(i == original) for i in range(count + 1)) for original in used)),
            Access(
                access.value, tuple((*[row[i] for i in used], row[-1]) for row in access.index), access.flat
            ),
        )


def _row_major_values(steps: Sequence[Step]) -> Iterator[Value]:
    for step in steps:
        if isinstance(step, Fallback):
            yield from step.writes
        accesses = step.operands if isinstance(step, Fallback) else step.loads
        yield from (access.value for access in accesses if access.flat)
