"""Collective operations that raise, and do not hang, when the ranks are out of step."""

from __future__ import annotations

import atexit
import os
import time
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ...core.graph import Array
from ...core.parallelism import allowed_cores, share_cores

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")

_ENDED = "has ended"
_INTENT = np.dtype("S128")
_PATIENCE = 0.05  # Seconds for which a waiting rank keeps its core. After that, it sleeps between looks.
_NAP = 0.001

_channels: list[Channel] = []


class RankError(RuntimeError):
    """The ranks are out of step, or their models differ."""


class Channel:
    """A private copy of a communicator. Every exchange on it starts with `agree`."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        from mpi4py import MPI

        self.origin, self.rank, self.size = comm, comm.rank, comm.size
        self._comm, request = comm.Idup()
        _wait(request)
        self._parting: str | None = None  # Once a rank has ended, the error that every exchange raises.
        machine = self._comm.Split_type(MPI.COMM_TYPE_SHARED)
        cores = allowed_cores()
        share_cores(sum(not cores.isdisjoint(others) for others in machine.allgather(cores)))
        machine.Free()

    def agree(self, intent: str) -> None:
        """Wait for the others, and raise on all ranks unless all are about to do the same."""
        if self._parting:
            raise RankError(self._parting)
        request, intents = self._announce(intent)
        _wait(request)
        if intents.tobytes() == intents[:1].tobytes() * self.size:
            return
        other = int(np.argmax(intents != intents[0]))
        message = (
            f"the ranks are out of step: rank 0 {intents[0].decode()}, "
            f"but rank {other} {intents[other].decode()}. "
            "Every rank must build the same model, and take the same number of steps, even with no rows."
        )
        if _ENDED.encode() in intents:
            self._parting = message
        raise RankError(message)

    def _announce(self, intent: str) -> tuple[MPI.Request, Array]:
        from mpi4py import MPI

        intents = np.full(self.size, intent.encode(), _INTENT)
        return self._comm.Iallgather(MPI.IN_PLACE, intents.view(np.uint8)), intents

    def total(self, array: Array) -> Array:
        """The sum over the ranks."""
        total = np.empty(array.shape, array.dtype)
        self._comm.Allreduce(np.ascontiguousarray(array), total)
        return total

    def stack(self, array: Array) -> Array:
        """Every rank's array, along a new first axis."""
        stacked = np.empty((self.size, *array.shape), array.dtype)
        self._comm.Allgather(np.ascontiguousarray(array), stacked)
        return stacked

    def first_array(self, array: Array) -> Array:
        """A copy of rank 0's array, which must have the shape and dtype of this one."""
        copy = np.array(array, order="C")
        self._comm.Bcast(copy.reshape(-1).view(np.uint8))
        return copy

    def first(self, value: T) -> T:
        """Rank 0's value, which travels as a pickle."""
        received: T = self._comm.bcast(value if self.rank == 0 else None)
        return received if self.rank else value

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, likewise."""
        return self._comm.allgather(value)


def channel_of(comm: MPI.Intracomm | None) -> Channel:
    """The one channel of a communicator, which is by default that of all ranks."""
    try:
        from mpi4py import MPI
    except ImportError as error:
        raise ImportError("training on several ranks needs the `mpi` extra: pip install '.[mpi]'") from error
    comm = MPI.COMM_WORLD if comm is None else comm
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm must be a communicator, such as MPI.COMM_WORLD, not {type(comm).__name__}")
    for channel in _channels:
        if channel.origin == comm:
            return channel
    _channels.append(Channel(comm))
    return _channels[-1]


def _wait(request: MPI.Request) -> None:
    """MPI's own wait would spin, while another rank may need the core, and would not see Ctrl-C."""
    patient_until = time.monotonic() + _PATIENCE
    while not request.Test():
        if time.monotonic() < patient_until:
            os.sched_yield()
        else:
            time.sleep(_NAP)


@atexit.register
def _take_leave(process: int = os.getpid()) -> None:
    """Tell any rank that waits for this one that it waits in vain. A forked child is no rank."""
    if not _channels or os.getpid() != process:
        return
    from mpi4py import MPI

    if not MPI.Is_finalized():
        for request, _ in [channel._announce(_ENDED) for channel in _channels if not channel._parting]:
            _wait(request)
