"""Timers for a program that is compiled to be profiled. No other program has any."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.parallelism import get_num_threads
from ..codegen import native
from ..codegen.link import LinkedModule, link
from ..codegen.nests import Nest, NestedPlan
from ..passes.statements import Fallback

_ROW = 8  # Words. Each kernel has a cache line of its own, so that threads seldom share one.

_READ_CLOCK = """
declare i64 @llvm.readcyclecounter()
define i32 @read(ptr %slots) nounwind {
  %ticks = call i64 @llvm.readcyclecounter()
  %coarse = lshr i64 %ticks, 4
  %low = trunc i64 %coarse to i32
  ret i32 %low
}
"""


class Clocks:
    """The time that one program has spent in native code, and in each statement."""

    def __init__(self) -> None:
        self.native_seconds = 0.0
        self._in_numpy: dict[int, float] = defaultdict(float)

    def link(self, plan: NestedPlan) -> LinkedModule:
        """The last pass, with a timer around each kernel."""
        self.statements = plan.everything
        self._ticks = np.zeros((len(self.statements), _ROW), np.int64)
        module = link(plan, self._ticks)
        self._fallbacks = module.fallbacks
        return module

    def around_native(self, run: Callable[[Any], int]) -> Callable[[Any], int]:
        """A program's entry point, timed."""

        def timed(slots: Any) -> int:
            start = time.perf_counter()
            number = run(slots)
            self.native_seconds += time.perf_counter() - start
            return number

        return timed

    def around_numpy(self, call: Callable[[int, Any], None]) -> Callable[[int, Any], None]:
        """The function that runs a program's fallbacks, timed."""

        def timed(number: int, slots: Any) -> None:
            start = time.perf_counter()
            call(number, slots)
            self._in_numpy[number] += time.perf_counter() - start

        return timed

    def reset(self) -> None:
        """Forget the calls so far."""
        self.native_seconds = 0.0
        self._in_numpy.clear()
        self._ticks[:] = 0

    def read(self) -> tuple[dict[Nest | Fallback, float], float]:
        """Each statement's seconds of wall time, and what they leave of the time in native code."""
        tick, threads = _seconds_per_tick(), get_num_threads()
        kernels: dict[Nest | Fallback, float] = {}
        for statement, ticks in zip(self.statements, self._ticks[:, 0].tolist(), strict=True):
            if isinstance(statement, Nest):
                partitions = max((repeat.count for repeat in statement.within if repeat.parallel), default=1)
                parts = statement.team.parts if statement.team else partitions
                kernels[statement] = ticks * tick / min(threads, parts)
        busy = sum(kernels.values())
        if busy > self.native_seconds:  # The length of a tick is only measured.
            kernels = {x: seconds * self.native_seconds / busy for x, seconds in kernels.items()}
        kernels.update({self._fallbacks[number - 1]: seconds for number, seconds in self._in_numpy.items()})
        return kernels, max(self.native_seconds - busy, 0)


def _seconds_per_tick() -> float:
    """Compare the processor's counter with Python's clock. The median drops interrupted readings."""
    library = native.load(_READ_CLOCK, native.host())
    read = library.function("read")
    estimates = []
    for _ in range(5):
        first, start = read(()), time.perf_counter()
        time.sleep(0.001)
        last, end = read(()), time.perf_counter()
        estimates.append((end - start) / max(16 * ((last - first) % 2**32), 1))
    return float(np.median(estimates))
