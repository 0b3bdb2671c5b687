"""Ending all ranks when one has an uncaught error. Otherwise it and the others would wait for ever."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from types import TracebackType

_DRAIN = 0.2  # Seconds in which the launcher can forward the traceback, before an abort discards it.


def end_all_on_error() -> None:
    """In a process that `mpiexec` has started, cover the whole program, and not only its training."""
    if rank := os.environ.get("PMI_RANK") or os.environ.get("PMIX_RANK"):
        sys.excepthook = partial(_report_and_abort, sys.excepthook, rank)


def _report_and_abort(
    report: Callable[..., object],
    rank: str,
    kind: type[BaseException],
    error: BaseException,
    traceback: TracebackType | None,
) -> None:
    try:
        error.add_note(f"This was on rank {rank}, and ends the others.")
        report(kind, error, traceback)
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(_DRAIN)
    finally:
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi and mpi.Is_initialized() and not mpi.Is_finalized():
            mpi.COMM_WORLD.Abort(1)
        signal.raise_signal(signal.SIGTERM)  # Until MPI has started, the launcher heeds only a signal.
