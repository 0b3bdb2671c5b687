"""Compiling the kernels that eager code runs on large arrays. `core/kernels.py` decides when."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.graph import Array, Node, no_grad, switched, untraced
from ...core.hooks import Constant
from ...core.live import as_number
from ...core.primitive import Primitive
from ...core.shapes import abstract
from ...core.tensor import Tensor, wrap
from ...core.trace import Trace
from ...ops import asarray
from ..cache import cached
from ..capture.placeholders import NeedsValues, Placeholders
from ..codegen import native, threads
from ..executable import ENTRY, Executable
from ..ir.lower import TracedGraph, has_rule
from ..locks import compiling
from ..observers import observers
from .alignment import aligned_empty

KEPT_KERNELS = 1024  # A large network needs a few hundred. Each holds only its machine code.

_SMALL_ARENA = 4096  # Bytes. Aligning so few would take longer than it saves.
_BYTE = np.dtype(np.uint8)


class _ShapeTrace(Trace):
    def __init__(self) -> None:
        super().__init__()
        self.arguments: list[Node] = []
        self._placeholders = Placeholders()

    def argument(self, kind: Any) -> Any:
        """What the function is given for an operand of this type."""
        if kind in (float, int):
            return as_number(self.argument(((), kind)))
        if isinstance(kind, Constant):
            return kind.value
        tensor = wrap(abstract(*kind))
        self.arguments.append(tensor.node)
        return tensor

    def expands(self, primitive: Primitive) -> bool:
        return not has_rule(primitive)

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        with untraced():
            return self._placeholders.evaluate(primitive, values, settings)


class EagerKernel:
    """A program that keeps no memory between calls, so that any number of threads may run it at once."""

    def __init__(self, executable: Executable, results: Sequence[Node], several: bool) -> None:
        self.results, self.several = [(x.shape, x.dtype) for x in results], several
        self._library, self._arena_size = executable.library, executable.arena_bytes
        self._native = self._library.function(ENTRY)
        self._own = (*executable.own, threads.pool() if executable.uses_threads else np.empty(0))

    def run(self, control: Array, *arrays: Array) -> None:
        if self._arena_size <= _SMALL_ARENA:
            arena = np.zeros(self._arena_size, _BYTE)
        else:
            arena = aligned_empty((self._arena_size,), _BYTE)
            arena[:8] = 0  # Its first word says where to start.
        self._native((control, *arrays, *self._own, arena))


@functools.lru_cache(KEPT_KERNELS)
def kernel(
    function: Callable[..., Any], types: tuple[Any, ...], settings: tuple[tuple[str, Any], ...]
) -> EagerKernel | None:
    """See `hooks.kernel`."""
    with compiling(), switched("inspector", None), switched("scope", None), switched("sealed", False):
        with no_grad(), _ShapeTrace() as trace:
            operands = [trace.argument(kind) for kind in types]
            try:
                returned = function(*operands, **dict(settings))
            except (ValueError, TypeError, NeedsValues):  # NumPy raises it again, with the true shapes.
                return None
            several = type(returned) is tuple
            tensors: list[Tensor] = [asarray(x) for x in (returned if several else [returned])]
            results = [x.node for x in tensors]
        if set(results) <= set(trace.arguments):  # There is nothing to compute.
            return None
        traced, target = TracedGraph(results, trace.arguments), native.host()
        build = functools.partial(_compile, traced, target)
        executable = build() if observers else cached(traced, target, build)
        return None if executable.exits else EagerKernel(executable, results, several)


def _compile(traced: TracedGraph, target: native.Target) -> Executable:
    from .. import pipeline  # A kernel that is found on disk needs none of the passes.
    from ..codegen.assemble import assemble

    return assemble(pipeline.run(pipeline.passes(target), traced), target)
