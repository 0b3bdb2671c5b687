"""A program's statements, described for people."""

from __future__ import annotations

from ...core.graph import Node
from ..codegen.nests import Nest
from ..passes.statements import Break, Fallback, Repeat


def describe(statement: Nest | Fallback) -> str:
    """One line of `.kernels()`: the statement's kind, its loops and its ops."""
    if isinstance(statement, Fallback):
        assert statement.call.node.primitive is not None
        kind = "check" if statement.call.only_if else "numpy"
        if isinstance(statement, Break):
            kind = "test"
        return f"{kind:7}{statement.call.node.primitive.name}"
    kernel = statement.kernel
    lanes = f"/{statement.lanes}"
    sizes = [f"{x.size}{lanes if x is statement.vector else ''}" for x in statement.loops]
    loops = " x ".join(sizes) or "1"
    names = [term.form.name for term in kernel.terms if term.form and term.form.cost]
    names += [f"{kernel.combine.__name__}.reduce"] if kernel.combine else []
    around = "".join(f" [{_extent(repeat)}]" for repeat in statement.within)
    return f"{'reduce' if kernel.reduced else 'map':7}{loops:21} {' '.join(names) or 'copy'}{around}"


def _extent(repeat: Repeat) -> str:
    return f"{repeat.count} {_unit(repeat)}" if repeat.kind == "counted" else repeat.kind


def _unit(repeat: Repeat) -> str:
    """What docs/compiler.md calls a repeat's iterations."""
    if repeat.parallel:
        return "partitions"
    return "chunks" if repeat.among else "iterations"


def traced_ops(statement: Nest | Fallback) -> list[Node]:
    """The ops whose work a statement does. Views take no work."""
    if isinstance(statement, Fallback):
        return [statement.call.origin or statement.call.node]
    kernel = statement.kernel
    origins = [term.origin for term in kernel.terms] + [value.origin for value in kernel.writes]
    return list(dict.fromkeys(filter(None, origins)))
