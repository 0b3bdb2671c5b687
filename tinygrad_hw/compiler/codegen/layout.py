"""Giving every buffer a layout. Each kernel suits itself to its operands, and its results follow it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from .. import tuning
from ..ir.values import Value
from ..passes.statements import (
    Access,
    Fallback,
    Kernel,
    Plan,
    Repeat,
    Statement,
    all_of,
    copy_kernel,
    one_iteration,
)
from .nests import Buffer, Nest, NestedPlan, address
from .vectorize import Vectorizer, only_axis, transposable_axis


def lay_out(plan: Plan, vector_bytes: int) -> NestedPlan:
    """Choose each kernel's vector loop and each value's strides, and copy the operands that do not suit."""
    layout = _Layout(plan, vector_bytes)
    prologue = layout.nests(plan.prologue)
    statements = layout.nests(plan.statements)
    moving = len(plan.results + plan.arguments)
    return NestedPlan(prologue, statements, layout.buffers, moving, len(plan.slots), list(plan.own.values()))


def _external_buffers(plan: Plan) -> dict[Value, Buffer]:
    buffers: dict[Value, Buffer] = {}
    for slot, values in enumerate(plan.slots, 1):
        buffers.update(dict.fromkeys(values, Buffer.row_major(values[0], slot)))
    return buffers | {upcoming: replace(buffers[x], ahead=True) for x, upcoming in plan.upcoming.items()}


class _Layout:
    def __init__(self, plan: Plan, vector_bytes: int) -> None:
        statements = [*plan.prologue, *plan.statements]
        self.buffers = _external_buffers(plan)
        for value in _row_major_values(statements):
            self.buffers.setdefault(value, Buffer.row_major(value))
        self._partial_sums = set(_partial_sums(statements))
        for value in _filled_by_repeats(statements):
            if value in self._partial_sums:
                continue
            lanes = vector_bytes // value.dtype.itemsize
            lanes = lanes if value.shape and value.shape[-1] >= tuning.PADDED_ROW * lanes else 1
            self.buffers.setdefault(value, Buffer.ordered(value, range(len(value.shape)), 1, lanes))
        self._vectorize = Vectorizer(self.buffers, vector_bytes, statements)
        self._last_piece = {
            statement.writes[0]: statement
            for statement in statements
            if isinstance(statement, Kernel) and statement.partial
        }
        self._last_reader = {value: statement for statement in statements for value in statement.reads}
        self._last_writer = {value: statement for statement in statements for value in statement.writes}
        self._transposed: dict[Value, dict[Hashable, Value]] = defaultdict(dict)
        self.statements: list[Nest | Statement] = []

    def nests(self, statements: Sequence[Statement]) -> list[Nest | Fallback]:
        self.statements = []
        self._transposed.clear()  # The prologue's copies are stale after the first step.
        for statement in statements:
            self._add(statement)
        return [self._nest_of_fill(x) if isinstance(x, Kernel) else x for x in self.statements]

    def _nest_of_fill(self, kernel: Kernel) -> Nest:
        return _with_loops_sorted(self._vectorize(kernel))

    def _add(self, statement: Statement) -> None:
        if isinstance(statement, Fallback):
            self.statements.append(statement)
            return
        if statement.writes[0] in self._partial_sums:
            if not (statement.reduced or statement.loads):  # It clears them, in the layout to come.
                self.statements.append(statement)
                return
        elif statement.partial and statement.writes[0] not in self.buffers:
            self.buffers[statement.writes[0]] = self._assembled_buffer(statement.writes[0])
        nest, afterwards = self._vectorize(statement), []
        for term in statement.terms:
            if term.load and self._vectorize.is_better_copied(nest, term.load):
                term.load = self._swap(nest, term.load, self._copied_operand(nest, term.load))
        for i, (store, term) in enumerate(statement.stores):
            if store.value not in self.buffers:
                self.buffers[store.value] = self._new_buffer(nest, store)
                self._swap(nest, store, store)
            elif self._vectorize.is_better_copied(nest, store):
                staged, place = self._staging(nest, store)
                statement.stores[i] = self._swap(nest, store, staged), term
                afterwards.append(copy_kernel(staged.value.shape, all_of(staged.value), place))
            self._transposed.pop(store.value, None)
        self.statements.append(_with_loops_sorted(nest))
        for kernel in afterwards:
            self._add(replace(kernel, within=statement.within))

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
        axes = [axis for axis, size in enumerate(store.value.shape) if size > 1 and axis not in axes] + axes
        buffer = Buffer.ordered(
            store.value, axes, len(inner.merged), self._vectorize.lanes(nest.kernel, inner)
        )
        if store.value not in self._partial_sums:  # Those have other writers, whose vectors may be wider.
            buffer.padded, buffer.host = True, self._dying_operand(nest, store, buffer)
        return buffer

    def _dying_operand(self, nest: Nest, store: Access, buffer: Buffer) -> Buffer | None:
        """The memory of an operand that has this very layout and is read for the last time."""
        kernel, strides = nest.kernel, address(store, buffer, len(nest.kernel.loops)).strides
        taken = [self.buffers[value].memory for value in kernel.writes if value in self.buffers]
        for load in kernel.loads:
            old = nest.addresses[load].buffer
            alike = old.padded and (old.size, old.itemsize) == (buffer.size, buffer.itemsize)
            dies = alike and self._last_reader.get(load.value) is kernel
            if dies and self._last_writer[load.value].within == kernel.within and old not in taken:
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
        within = self._vectorize.copied_within(nest.kernel, load)
        if (axis := transposable_axis(nest, load, nest.vector)) is None:
            staged, source = self._staging(nest, load)
            self._add_copy(nest, source, staged.value, within)
            return staged
        part, source = one_iteration(load, nest.kernel.loops)
        copies = self._transposed[load.value]
        key = (axis, within, part.value.shape, source.index, *load.moves.items())
        if key not in copies:
            copies[key] = new = Value(part.value.shape, part.value.dtype, ())
            self.buffers[new] = Buffer.with_innermost(new, axis, nest.lanes)
            self._add_copy(nest, source, new, within)
        return Access(copies[key], part.index)

    def _add_copy(self, reader: Nest, source: Access, target: Value, within: tuple[Repeat, ...]) -> None:
        """It goes before any of its reader's repeats that it is not within."""
        later, left = [], reader.within[len(within) :]
        while left and self.statements and left[0] in self.statements[-1].within:
            later.append(self.statements.pop())
        self._add(replace(copy_kernel(target.shape, source, all_of(target)), within=within))
        self.statements += reversed(later)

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
            replace(access, index=tuple((*[row[i] for i in used], row[-1]) for row in access.index)),
        )


def _with_loops_sorted(nest: Nest) -> Nest:
    """Long strides go outside, and the vector loop inside the others of its kind."""
    if not any(store.rows for store, _ in nest.kernel.stores):  # Those keep their order: the last one wins.
        nest.loops.sort(key=lambda loop: -sum(abs(nest.stride(x, loop)) for x in nest.addresses))
    nest.loops.sort(key=lambda loop: (loop.reduced, loop is nest.vector))
    return nest


def _partial_sums(statements: Sequence[Statement]) -> Iterator[Value]:
    """Values of which each thread sums up a copy, along their first axis. The sum chooses their layout."""
    for kernel in statements:
        if isinstance(kernel, Kernel) and kernel.reduced:
            store, _ = kernel.stores[-1]
            if any(repeat.parallel for repeat in store.moves):
                yield store.value


def _row_major_values(statements: Sequence[Statement]) -> Iterator[Value]:
    for statement in statements:
        yield from statement.writes if isinstance(statement, Fallback) else ()
        yield from (access.value for access in statement.accesses if access.flat)


def _filled_by_repeats(statements: Sequence[Statement]) -> Iterator[Value]:
    """Values that a repeat writes part by part, or carries. No one kernel can choose their layout."""
    first_written: dict[Value, tuple[Repeat, ...]] = {}
    for kernel in (statement for statement in statements if isinstance(statement, Kernel)):
        for store, _ in kernel.stores:
            if first_written.setdefault(store.value, kernel.within) != kernel.within or store.moves:
                yield store.value
