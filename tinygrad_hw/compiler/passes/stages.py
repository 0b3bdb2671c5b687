"""Sorting statements into stages, so that as few long runs as possible can be divided along a dimension.

Stages alternate. In an odd one, which can be divided, each chunk of the dimension is independent of the
others. An even one holds the rest, and a barrier lies between any two.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..ir.values import Value
from .dimensions import Dimension, axis_along
from .statements import Fallback, Kernel, Statement

_ERRORS = "errors"  # Stands for the order of all that can fail, and of writes to state after it.


class Touch(NamedTuple):
    """A statement's read or write of some memory."""

    memory: Hashable
    writes: bool
    axis: int | None = None  # Where each chunk touches only its own range of this axis.


@dataclass(eq=False)
class Unit:
    """A statement, or all the statements of a scan."""

    statements: list[Statement]
    touches: set[Touch]
    divisible: bool
    sums: bool  # It adds along the dimension, so its result is whole only in the next stage.
    stage: int = 0

    @property
    def is_expansion(self) -> bool:
        """Whether it only lays its operands out again, in no less memory."""
        first = self.statements[0]
        if not isinstance(first, Kernel) or not first.partial or first.reduced or first.within:
            return False
        return sum(value.size for value in {load.value for load in first.loads}) <= first.writes[0].size

    @property
    def cost(self) -> int:
        return sum(statement.cost for statement in self.statements if isinstance(statement, Kernel))


class Stages:
    """Gives each statement a stage, between which and the next there is a barrier."""

    def __init__(
        self,
        statements: Sequence[Statement],
        dimension: Dimension,
        memory: Mapping[Value, Value],
        state: Collection[Value],
        partitions: int,
    ) -> None:
        self._loops = dimension.loops
        self._memory = memory
        self._state = state
        self._partitions = partitions
        groups = itertools.groupby(statements, lambda statement: statement.within[:1] or statement)
        self.units = [self._unit(list(group)) for _, group in groups]
        self._place_early()
        self._sink()
        self.units.sort(key=lambda unit: unit.stage)

    def _unit(self, statements: list[Statement]) -> Unit:
        touches = {touch for statement in statements for touch in self._touches(statement)}
        written = {touch.memory for touch in touches if touch.writes}
        axes = {(touch.memory, touch.axis) for touch in touches if touch.memory in written}
        if all(statement in self._loops for statement in statements):
            if len(axes) == len(written) and all(axis is not None for _, axis in axes):
                return Unit(statements, touches, divisible=True, sums=False)
            if (
                isinstance(kernel := statements[0], Kernel)
                and not kernel.within
                and self._sums_in_parts(kernel)
            ):
                return Unit(statements, touches, divisible=True, sums=True)
        return Unit(statements, touches, divisible=False, sums=False)

    def _touches(self, statement: Statement) -> Iterator[Touch]:
        writes = statement.writes
        if isinstance(statement, Fallback) or any(self._memory.get(x) in self._state for x in writes):
            yield Touch(_ERRORS, isinstance(statement, Fallback))
        for access in statement.accesses:
            axis = None
            if isinstance(statement, Kernel) and statement in self._loops:
                axis = axis_along(access, statement, self._loops[statement])
            yield Touch(self._memory.get(access.value, access.value), access.value in writes, axis)

    def _sums_in_parts(self, kernel: Kernel) -> bool:
        """Whether the other partitions' sums, written and read, are less to transfer than their terms.

        If not, the sum waits for the barrier, and threads then share it by the rows of its one result.
        """
        is_sum = kernel.combine is np.add and self._loops[kernel] >= kernel.kept
        terms = sum(value.size for value in set(kernel.reads))
        return is_sum and 2 * (self._partitions - 1) * kernel.writes[0].size <= terms

    def _place_early(self) -> None:
        """Put each unit in the earliest stage of its kind that its dependences allow."""
        costs = [unit.cost for unit in self.units]
        # Half the work is in units of at least this cost. The maximum would hide a long chain of small ones.
        median = np.quantile(costs, 0.5, weights=costs, method="inverted_cdf")
        # Dividing a unit may take a barrier, as counting the labels would. A cheaper one is not worth that.
        heavy = np.clip(tuning.LIGHT_UNIT, tuning.HEAVY_UNIT * median, median)
        placed = _Placed()
        for unit in self.units:
            last, last_barrier = placed.dependences(unit, default=0)
            if unit.divisible and (last > 0 or unit.cost >= heavy):
                earliest = max(last, last_barrier + 1)
                unit.stage = earliest if is_divisible(earliest) else earliest + 1
            else:
                unit.stage = last + 1 if is_divisible(last) else last
            is_partial_sum = unit.sums and is_divisible(unit.stage)
            placed.add(unit, reading=unit.stage, writing=unit.stage + 1 if is_partial_sum else unit.stage)

    def _sink(self) -> None:
        """Light statements at the start, and those that expand, wait until their results are needed.

        This walks backwards, with the stages negated, so that the latest dependence is the earliest use.
        """
        placed = _Placed()
        beyond_all = -2 * len(self.units) - 2
        for unit in reversed(self.units):
            if (unit.divisible and unit.stage == 0 and not unit.sums) or unit.is_expansion:
                last, last_barrier = placed.dependences(unit, default=beyond_all)
                if unit.divisible and last > last_barrier and is_divisible(last):
                    unit.stage = -last
                elif unit.is_expansion and last > beyond_all:
                    unit.stage = max(unit.stage, -last - is_divisible(last))
            placed.add(unit, reading=-unit.stage, writing=-unit.stage)


def is_divisible(stage: int) -> bool:
    """Stages alternate: the odd ones are divided among the threads, and the even ones are not."""
    return stage % 2 == 1


class _Placed:
    """For each way of touching each piece of memory, the latest stage that has done so."""

    def __init__(self) -> None:
        self._stages: dict[Hashable, dict[Touch, int]] = defaultdict(dict)

    def add(self, unit: Unit, reading: int, writing: int) -> None:
        for touch in unit.touches:
            known = self._stages[touch.memory]
            stage = writing if touch.writes else reading
            known[touch] = max(known.get(touch, stage), stage)

    def dependences(self, unit: Unit, default: int) -> tuple[int, int]:
        """The latest stage that the unit depends on, and the latest that it needs a barrier after.

        It needs none where both touch the same chunk of the same axis, since one thread then does both.
        """
        last = last_barrier = default
        for touch in unit.touches:
            for other, stage in self._stages[touch.memory].items():
                if touch.writes or other.writes:
                    last = max(last, stage)
                    if touch.axis is None or touch.axis != other.axis:
                        last_barrier = max(last_barrier, stage)
        return last, last_barrier
