"""Sorting steps into stages, so that as few long runs as possible can be divided along a dimension.

In an odd stage, each part of the dimension is independent of the others. Even stages hold the rest.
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
from .steps import Fallback, Kernel, Step

_ERRORS = "errors"  # Stands for the order of all that can fail, and of writes to state after it.


class Touch(NamedTuple):
    memory: Hashable
    writes: bool
    axis: int | None = None  # Where each part touches only its own share of this axis.


@dataclass(eq=False)
class Unit:
    """A step, or all the steps of a scan."""

    steps: list[Step]
    touches: set[Touch]
    divisible: bool
    sums: bool  # It adds along the dimension, so its result is whole only in the next stage.
    stage: int = 0

    @property
    def cost(self) -> int:
        return sum(step.cost for step in self.steps if isinstance(step, Kernel))


class Stages:
    def __init__(
        self,
        steps: Sequence[Step],
        dimension: Dimension,
        memory: Mapping[Value, Value],
        state: Collection[Value],
        shares: int,
    ) -> None:
        self._loops, self._memory, self._state, self._shares = dimension.loops, memory, state, shares
        groups = itertools.groupby(steps, lambda step: step.within[:1] or step)
        self.units = [self._unit(list(group)) for _, group in groups]
        self._place_early()
        self._draw_in()
        self.units.sort(key=lambda unit: unit.stage)

    def _unit(self, steps: list[Step]) -> Unit:
        touches = {touch for step in steps for touch in self._touches(step)}
        written = {touch.memory for touch in touches if touch.writes}
        axes = {(touch.memory, touch.axis) for touch in touches if touch.memory in written}
        if all(step in self._loops for step in steps):
            if len(axes) == len(written) and all(axis is not None for _, axis in axes):
                return Unit(steps, touches, True, False)
            if isinstance(kernel := steps[0], Kernel) and not kernel.within and self._sums_in_parts(kernel):
                return Unit(steps, touches, True, True)
        return Unit(steps, touches, False, False)

    def _touches(self, step: Step) -> Iterator[Touch]:
        writes = step.writes
        if isinstance(step, Fallback) or any(self._memory.get(x) in self._state for x in writes):
            yield Touch(_ERRORS, isinstance(step, Fallback))
        for access in step.accesses:
            axis = None
            if isinstance(step, Kernel) and step in self._loops:
                axis = axis_along(access, step, self._loops[step])
            yield Touch(self._memory.get(access.value, access.value), access.value in writes, axis)

    def _sums_in_parts(self, kernel: Kernel) -> bool:
        """Whether the parts' sums are less to hand over than their terms would be."""
        is_sum = kernel.combine is np.add and self._loops[kernel] >= kernel.kept
        terms = sum(value.size for value in set(kernel.reads))
        return is_sum and kernel.writes[0].size * self._shares <= terms

    def _place_early(self) -> None:
        heavy, placed = tuning.HEAVY_UNIT * max(unit.cost for unit in self.units), _Placed()
        for unit in self.units:
            together, apart = placed.bounds(unit, 0)
            if unit.divisible and (together or unit.cost >= heavy):
                unit.stage = max(together, apart + 1) | 1
            else:
                unit.stage = together + together % 2
            placed.add(unit, unit.stage, unit.stage + (unit.sums and unit.stage % 2))

    def _draw_in(self) -> None:
        """Light steps at the start join the stage that uses their results.

        This walks backwards, with the stages negated, so that the furthest is the earliest.
        """
        placed, beyond_all = _Placed(), -2 * len(self.units) - 2
        for unit in reversed(self.units):
            if unit.divisible and not unit.stage and not unit.sums:
                together, apart = placed.bounds(unit, beyond_all)
                if together > apart and together % 2 == 1:
                    unit.stage = -together
            placed.add(unit, -unit.stage, -unit.stage)


class _Placed:
    """For each way of touching each piece of memory, the furthest stage that has done so."""

    def __init__(self) -> None:
        self._stages: dict[Hashable, dict[Touch, int]] = defaultdict(dict)

    def add(self, unit: Unit, reading: int, writing: int) -> None:
        for touch in unit.touches:
            known, stage = self._stages[touch.memory], writing if touch.writes else reading
            known[touch] = max(known.get(touch, stage), stage)

    def bounds(self, unit: Unit, least: int) -> tuple[int, int]:
        """The furthest stage that a unit must not precede, and the furthest whose parts it cannot join."""
        together = apart = least
        for touch in unit.touches:
            for other, stage in self._stages[touch.memory].items():
                if touch.writes or other.writes:
                    together = max(together, stage)
                    if touch.axis is None or touch.axis != other.axis:
                        apart = max(apart, stage)
        return together, apart
