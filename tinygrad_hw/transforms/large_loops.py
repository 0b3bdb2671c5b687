"""Running a large scan in eager code as compiled kernels, a fixed number of iterations at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import hooks, kernels
from ..core.graph import Array, Node
from ..core.primitive import pick
from ..core.replay import Replay

if TYPE_CHECKING:
    from .loops import Loop

_LEAST_WORK = 2**17  # Elements of the largest value, over all iterations. A scan is slow to compile.
_BLOCKS = (64, 8, 1)  # Iterations. What they share, such as a transposed weight, is computed once a block.


class _Body:
    """A scan's body as a key of the kernels' cache. Each call traces its own, and equal ones match."""

    def __init__(self, graph: Replay) -> None:
        self.graph: Replay | None = graph
        places = {node: i for i, node in enumerate([*graph.inputs, *graph.nodes])}
        calls = tuple((_described(node), *map(places.get, node.inputs)) for node in graph.nodes)
        self._key = calls, tuple(node.weak for node in graph.inputs), tuple(map(places.get, graph.outputs))
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Body) and self._key == other._key


def _described(node: Node) -> tuple[Any, ...]:
    constant = np.asarray(node.value).tobytes() if node.primitive is None else None
    return node.primitive, repr(node.settings), node.shape, node.dtype, node.weak, constant


def _is_large(loop: Loop) -> bool:
    """Whether a loop is worth compiling, and has only the library's ops, none of which can fail."""
    calls = {node: node.primitive for node in loop.body.nodes if node.primitive}
    if loop.length * max((node.size for node in calls), default=0) < _LEAST_WORK or loop.body.effects:
        return False
    return all(op is pick or (op.is_registered and not op.can_fail) for op in calls.values())


def _may_change(node: Node) -> bool:
    """Whether it is a constant of this call, such as a rate or a mask, that the next call may not share."""
    if node.primitive is not None:
        return False
    return node.ndim > 0 or np.asarray(node.value).item() not in kernels.CONSTANTS


def _are_steady(inputs: Sequence[Node], shared: Sequence[Node]) -> bool:
    """Whether the shapes are likely to come again: each size is round, or is a weight's."""
    widths = {size for node in shared if node.ndim == 2 for size in node.shape}
    return all(size and (size in widths or kernels.is_round(size)) for node in inputs for size in node.shape)


def run_by_kernels(loop: Loop, operands: Sequence[Any], scan: Callable[..., Any]) -> list[Array] | None:
    """The loop's results, or None if NumPy must compute them."""
    if not (kernels.are_allowed() and _is_large(loop)):
        return None
    constants = list(filter(_may_change, loop.body.nodes))
    nodes = [*loop.body.inputs, *constants]
    if not _are_steady(nodes, loop.split(loop.body.inputs)[2]):
        return None
    operands = [*operands, *(node.value for node in constants)]
    body = _Body(Replay(nodes, loop.body.outputs))
    settings = {"scan": scan, "body": body, "roles": (loop.carried, loop.scanned), "reverse": loop.reverse}
    contiguous = [np.asarray(x, node.dtype, order="C") for x, node in zip(operands, nodes, strict=True)]
    carry, sequences, shared = loop.split(contiguous)
    stacked = [np.empty(shape, dtype) for shape, dtype in loop.shape()[loop.carried :]]
    control = np.array([0, 1] + [0] * (len(loop.body.outputs) + len(operands)), np.int64)
    done = 0
    try:
        for size in _BLOCKS:
            while done + size <= loop.length:
                start = loop.length - done - size if loop.reverse else done
                block = slice(start, start + size)
                arrays = [*carry, *(x[block] for x in sequences), *shared]
                types = tuple((x.shape, x.dtype) for x in arrays)
                kernel = hooks.kernel(_iterations, types, (*settings.items(), ("length", size)))
                if kernel is None:
                    return None
                carry = [np.empty(x.shape, x.dtype) for x in carry]
                kernel.run(control, *carry, *(x[block] for x in stacked), *arrays)
                done += size
    finally:
        body.graph = None  # Its nodes hold arrays, which the cache must not keep alive.
    return carry + stacked


def _iterations(
    *operands: Any, scan: Callable[..., Any], body: _Body, roles: tuple[int, int], reverse: bool, length: int
) -> tuple[Any, ...]:
    carried, scanned = roles
    shared = operands[carried + scanned :]

    def step(carry: list[Any], items: list[Any]) -> Any:
        assert body.graph is not None
        outputs = body.graph(*carry, *items, *shared)
        return outputs[:carried], outputs[carried:]

    last, stacked = scan(step, list(operands[:carried]), list(operands[carried:][:scanned]), length, reverse)
    return (*last, *stacked)
