"""How many threads compiled steps may use."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable

MAX_THREADS = 32

on_change: list[Callable[[], None]] = []
_limit: int | None = None


def get_num_threads() -> int:
    """The limit that was set; or else `OMP_NUM_THREADS`; but no more than the cores open to this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    usual = os.environ.get("OMP_NUM_THREADS", "")
    return min(_limit or (usual.isdecimal() and int(usual)) or cores, cores, MAX_THREADS)


def set_num_threads(count: int) -> None:
    """Limit the threads of compiled steps, from their next call on. Results do not depend on it."""
    global _limit
    if operator.index(count) < 1:
        raise ValueError(f"a step needs at least one thread, not {count}")
    _limit = count
    for react in on_change:
        react()
