"""Proof that the watcher sees what it should on this interpreter, before anything relies on it."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any

from ..errors import TraceError
from .guards import Guards
from .interpreter import unobserved
from .watch import Watcher

_SAMPLE = """
def make(cell):
    def sample():
        holder.written = 0
        named = [getattr(x, "named") for x in (holder,)]
        return number, cell, holder.read, items[0], named, dict(key=len(sized))
    return sample
"""
_EXPECTED = {"number", "cell", "holder.read", "items[0]", "holder.named", "sized", "holder.written"}


@functools.cache
def check_interpreter() -> None:
    """Raise if the watcher misses any read or write of a small test program."""
    if missed := unobserved(_missed):
        cause = (
            f"on Python {sys.version.split()[0]}, a self-test missed the use of {', '.join(sorted(missed))}"
        )
        raise TraceError(cause, "Use a version of Python that tinygrad_hw supports.")


def _missed() -> set[str]:
    holder = types.SimpleNamespace(read=1, named=2, written=3)
    namespace: dict[str, Any] = {"number": 4, "holder": holder, "items": [5], "sized": []}
    exec(_SAMPLE, namespace)
    watcher = Watcher(Guards())
    watcher.run(namespace["make"](6))
    missed = _EXPECTED - {guard.path for guard in watcher.reach.guards.all.values()}
    return missed if watcher.writes.changes() else missed | {"a write"}
