"""How many threads compiled steps may use."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import suppress

MAX_THREADS = 64

_OWN_CGROUPS, _CGROUPS = "/proc/self/cgroup", "/sys/fs/cgroup"

on_change: list[Callable[[], None]] = []
_limit: int | None = None
_sharers = 1  # The processes that work on the same cores, with this one.


def get_num_threads() -> int:
    """The limit that was set, or else `OMP_NUM_THREADS`, or else this rank's share of the cores.

    It is at most what CPU affinity and quota allow.
    """
    cores = min([len(allowed_cores()), *_quotas()])
    variable = os.environ.get("OMP_NUM_THREADS", "")
    from_environment = int(variable) if variable.isdecimal() else None
    share = max(cores // _sharers, 1)
    return min(_limit or from_environment or share, cores, MAX_THREADS)


def allowed_cores() -> set[int]:
    """The cores that this process may run on."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def share_cores(processes: int) -> None:
    """So many processes work on these cores. Unless a limit is set, each takes its share, in BLAS too."""
    global _sharers
    if processes <= _sharers:
        return
    import threadpoolctl

    _sharers = processes
    for react in on_change:
        react()
    for library in threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers:
        library.set_num_threads(min(library.num_threads, get_num_threads()))


def _quotas() -> Iterator[int]:
    """The CPU quotas, in cores, of this process's Linux control groups and of the groups above them."""
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # Version 2.
            files = ["cpu.max"]
        elif "cpu" in controllers.split(","):
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        names = group.split("/")
        for depth in range(len(names)):  # In a container, the top folder is its own group.
            folder = os.path.join(_CGROUPS, controllers and "cpu", *names[: depth + 1])
            words = [word for file in files for word in _read(os.path.join(folder, file)).split()]
            if len(words) == 2 and words[0].isdecimal():  # No quota is written "max", or -1.
                yield math.ceil(int(words[0]) / int(words[1]))


def _read(path: str) -> str:
    """Nothing, if there is no such file."""
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


def set_num_threads(count: int) -> None:
    """Limit the threads of compiled steps, from their next call on. Results do not depend on it."""
    global _limit
    if operator.index(count) < 1:
        raise ValueError(f"a step needs at least one thread, not {count}")
    _limit = count
    for react in on_change:
        react()
