"""Choosing which loop of a kernel runs along the vector lanes, by a rough model of the cost."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

from ...core.dtypes import is_inexact, real_dtype
from .. import tuning
from ..ir.integers import ceil_div, ceil_power_of_two, floor_power_of_two
from ..ir.values import Value
from ..passes.statements import Access, Kernel, Repeat, Statement, iterations, one_iteration
from .nests import Buffer, Loop, Nest, address, collapse, dependencies


class Vectorizer:
    """Estimates what each choice of vector loop would cost, with the copies that it needs."""

    def __init__(
        self, buffers: Mapping[Value, Buffer], vector_bytes: int, statements: Sequence[Statement]
    ) -> None:
        """`buffers` are those that have a layout so far. A kernel's other results will follow its choice."""
        self.buffers, self.vector_bytes = buffers, vector_bytes
        self._changing = {
            (x, repeat) for statement in statements for x in statement.writes for repeat in statement.within
        }

    def copied_within(self, kernel: Kernel, access: Access) -> tuple[Repeat, ...]:
        """The repeats in each of whose iterations an operand is copied anew. Few threads make their own."""
        within = kernel.within
        while within and not (
            (within[-1].parallel and within[-1].count <= tuning.OWN_COPIES)
            or within[-1].kind == "branch"
            or within[-1] in access.moves
            or (access.value, within[-1]) in self._changing
        ):
            within = within[:-1]
        return within

    def __call__(self, kernel: Kernel) -> Nest:
        known = [x for x in kernel.accesses if x.value in self.buffers]
        addresses = {x: address(x, self.buffers[x.value], len(kernel.loops)) for x in known}
        nest = Nest(kernel, collapse(kernel, list(addresses.values())), None, 1, addresses)
        if kernel.is_copy and len(known) == 2:
            across, along = (_contiguous_loop(nest, access) for access in known)
            if across and along and across is not along:
                nest.vector, nest.across = along, across
                nest.lanes = min(self.lanes(kernel, along), floor_power_of_two(min(along.size, across.size)))
                return nest
        varying = dependencies(nest)

        def stores_apart(store: Access, loop: Loop) -> bool:
            """A store by row number may hit one element twice, except along a loop within the row."""
            return not store.rows or bool(nest.stride(store, loop) and loop not in varying[store.rows])

        loops = [loop for loop in reversed(nest.loops) if loop.reduced or not kernel.elementwise_stores]
        candidates = [loop for loop in loops if all(stores_apart(x, loop) for x, _ in kernel.stores)]
        nest.vector = min([*candidates, None], key=lambda loop: self._cost(nest, loop))
        nest.lanes = self.lanes(kernel, nest.vector)
        return nest

    def lanes(self, kernel: Kernel, loop: Loop | None) -> int:
        widest = max([real_dtype(x.dtype).itemsize for x in kernel.terms if is_inexact(x.dtype)] + [4])
        return 1 if loop is None else min(self.vector_bytes // widest, ceil_power_of_two(loop.size))

    def innermost(self, nest: Nest, vector: Loop | None) -> Loop | None:
        """The loop along which a new result will be contiguous."""
        if vector is not None and not vector.reduced:
            return vector
        kept = [loop for loop in reversed(nest.loops) if not loop.reduced]
        elements = math.prod(loop.size for loop in kept)
        return min(kept, key=lambda loop: self._vectors(nest.kernel, loop, elements), default=None)

    def _vectors(self, kernel: Kernel, loop: Loop | None, elements: int) -> int:
        if loop is None:
            return elements
        return elements // loop.size * ceil_div(loop.size, self.lanes(kernel, loop))

    def _cost(self, nest: Nest, vector: Loop | None) -> float:
        kernel = nest.kernel
        results = math.prod(loop.size for loop in nest.loops if not loop.reduced)
        cost: float = max(kernel.work, 1) * self._vectors(kernel, vector, math.prod(kernel.loops))
        if any(value not in self.buffers for value in kernel.writes):
            inner = self.innermost(nest, vector)
            cost += tuning.DOWNSTREAM_COST * self._vectors(kernel, inner, results)
            if inner and inner.merged[-1] != kernel.kept - 1:
                cost += tuning.TRANSPOSED_RESULT_COST * results
        if vector is None:
            return cost
        strided = [access for access in nest.addresses if nest.is_strided(access, vector)]
        cost += sum(min(_direct_cost(nest, x), self._copying_cost(nest, x, vector)) for x in strided)
        if vector.reduced:
            cost += tuning.HORIZONTAL_COST * results
        return cost

    def is_better_copied(self, nest: Nest, access: Access) -> bool:
        """Whether an operand, or a result, should go through a buffer whose layout suits the kernel."""
        if nest.vector is None:
            return False
        if nest.is_strided(access, nest.vector):
            return self._copying_cost(nest, access, nest.vector) < _direct_cost(nest, access)
        long_sums = [
            loop for loop in nest.loops_of(access) if loop.reduced and loop.size >= tuning.CONFLICT_ROWS
        ]
        crowded = any(
            nest.stride(access, x) * access.value.dtype.itemsize % tuning.CONFLICT_STRIDE == 0
            for x in long_sums
        )
        reused = math.prod(nest.kernel.loops) >= tuning.CONFLICT_REUSE * _elements(nest, access)
        return crowded and reused and nest.stride(access, nest.vector) == 1 and not access.rows

    def _copying_cost(self, nest: Nest, access: Access, vector: Loop) -> float:
        is_load = access in nest.kernel.loads
        if access.rows or nest.kernel.is_copy or (nest.kernel.partial and not is_load):
            return math.inf
        whole = is_load and transposable_axis(nest, access, vector) is not None
        blockwise = vector.size >= tuning.SMALLEST_TRANSPOSE and _contiguous_loop(nest, access)
        if whole:
            elements = one_iteration(access, nest.kernel.loops)[0].value.size
        else:
            elements = _elements(nest, access)
        move_cost = tuning.BLOCK_MOVE_COST if blockwise else tuning.LANE_MOVE_COST
        fraction = iterations(self.copied_within(nest.kernel, access)) / iterations(nest.within)
        return fraction * (tuning.KERNEL_COST + move_cost * elements)


def only_axis(access: Access, loop: Loop) -> int | None:
    """The one axis along which a loop moves an access, if that is by single steps."""
    moved = [(axis, row[loop.merged[-1]]) for axis, row in enumerate(access.index) if row[loop.merged[-1]]]
    return moved[0][0] if not access.flat and len(moved) == 1 and moved[0][1] == 1 else None


def transposable_axis(nest: Nest, load: Access, vector: Loop) -> int | None:
    """The axis to put innermost, if copying a whole operand is no more work than copying what is read."""
    axis, part = only_axis(load, vector), one_iteration(load, nest.kernel.loops)[0]
    if axis is None or len(vector.merged) > 1 or part.value.size > _elements(nest, load):
        return None
    # Loops that run as one must still be able to.
    strides = address(part, Buffer.with_innermost(part.value, axis), len(nest.kernel.loops)).strides
    pairs = [pair for loop in nest.loops_of(load) for pair in itertools.pairwise(loop.merged)]
    return axis if all(strides[a] == strides[b] * nest.kernel.loops[b] for a, b in pairs) else None


def _contiguous_loop(nest: Nest, access: Access) -> Loop | None:
    return next(
        (x for x in nest.loops if nest.stride(access, x) == 1 and x.size >= tuning.SMALLEST_TRANSPOSE), None
    )


def _elements(nest: Nest, access: Access) -> int:
    return math.prod(loop.size for loop in nest.loops_of(access))


def _direct_cost(nest: Nest, access: Access) -> float:
    moves = math.prod(nest.kernel.loops) if access in nest.kernel.loads else _elements(nest, access)
    return tuning.LANE_MOVE_COST * moves
