"""A program's steps, described for people."""

from __future__ import annotations

from ...core.graph import Node
from ..codegen.nests import Nest
from ..passes.steps import Fallback


def describe(step: Nest | Fallback) -> str:
    if isinstance(step, Fallback):
        assert step.call.node.primitive is not None
        return f"{'check' if step.call.only_if else 'numpy':7}{step.call.node.primitive.name}"
    kernel = step.kernel
    loops = " x ".join(f"{loop.size}{f'/{step.lanes}' * (loop is step.vector)}" for loop in step.loops) or "1"
    names = [term.form.name for term in kernel.terms if term.form and term.form.cost]
    names += [f"{kernel.combine.__name__}.reduce"] if kernel.combine else []
    kinds = ["shares" if x.parallel else "chunks" if x.among else "turns" for x in step.within]
    around = "".join(f" [{x.count} {kind}]" for x, kind in zip(step.within, kinds, strict=True))
    return f"{'reduce' if kernel.reduced else 'map':7}{loops:21} {' '.join(names) or 'copy'}{around}"


def traced_ops(step: Nest | Fallback) -> list[Node]:
    """The ops whose work a step does. Views take no work."""
    if isinstance(step, Fallback):
        return [step.call.origin or step.call.node]
    origins = [part.origin for part in step.kernel.terms] + [value.origin for value in step.kernel.writes]
    return list(dict.fromkeys(filter(None, origins)))
