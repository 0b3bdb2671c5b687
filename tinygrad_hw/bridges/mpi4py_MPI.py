"""Makes an uncaught error on one rank end them all. Otherwise it and the others would wait for ever."""

from __future__ import annotations

import sys
import time
from types import TracebackType

from mpi4py import MPI

_DRAIN = 0.2  # Seconds in which the launcher can forward the traceback, before an abort discards it.

_report = sys.excepthook


def _report_and_abort(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    world = MPI.COMM_WORLD
    if not MPI.Is_initialized() or MPI.Is_finalized() or world.size == 1:
        return _report(kind, error, trace)
    try:
        error.add_note(f"This was on rank {world.rank} of {world.size}, and ends the others.")
        _report(kind, error, trace)
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(_DRAIN)
    finally:
        world.Abort(1)


sys.excepthook = _report_and_abort
