"""One compilation at a time, and no lock left held in a forked child."""

from __future__ import annotations

import logging  # noqa: F401  # See the last lines.
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.collector import collector_paused

renew_after_fork: weakref.WeakSet[Any] = weakref.WeakSet()  # Objects whose `_lock` any thread may hold.

_compiler = threading.RLock()  # A trace can change Python objects for a while, which steps may share.


@contextmanager
def compiling() -> Iterator[None]:
    """The cycle collector waits too: it would run other people's callbacks, and scan the graph in vain."""
    with _compiler, collector_paused():
        yield


def _in_child() -> None:
    _compiler.release()
    for holder in renew_after_fork:
        holder._lock = threading.RLock()


# A fork waits for a compilation to end, and must meanwhile hold no lock that the compilation may need.
# Handlers that were registered earlier, as that of `logging` was, take their locks later.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_compiler.acquire, after_in_parent=_compiler.release, after_in_child=_in_child)
