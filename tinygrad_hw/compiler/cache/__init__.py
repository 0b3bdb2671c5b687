"""Keeping compiled steps on disk, so that a program that is started again need not compile them.

A step is still traced and guarded afresh. Only the way from its graph to machine code is remembered.
"""

from __future__ import annotations

from collections.abc import Callable

from ..codegen.native import Target
from ..executable import Executable
from ..ir.lower import TracedGraph
from . import entries
from .folder import Folder
from .keys import Key, Uncacheable


def cached(traced: TracedGraph, target: Target, compile_graph: Callable[[], Executable]) -> Executable:
    """What an earlier run made of an equal graph, or else what `compile_graph` makes now."""
    if (folder := Folder.open()) is None:
        return compile_graph()
    try:
        key = Key(traced, target)
    except Uncacheable:
        return compile_graph()
    if (entry := folder.read(key.name)) is not None:
        return entries.decode(entry, key.nodes, target)
    executable = compile_graph()
    if (entry := entries.encode(executable, key.numbers)) is not None:
        folder.write(key.name, entry)
    return executable
