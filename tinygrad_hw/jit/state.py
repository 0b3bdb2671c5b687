"""Connecting tensors that outlive a call to the memory that a compiled step reads and overwrites."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable

import numpy as np

from ..graph import Node, no_grad, topological_order, untraced
from ..replay import replay
from ..tensor import Tensor, wrap
from ..trace import users_line
from .alignment import aligned_empty, is_aligned_owner
from .errors import TraceError

SOLE_OWNER = 2  # What `getrefcount(tensor._data)` gives: the tensor's reference, and the call's own.


class Adopter:
    """Checks a tensor's array when it is a new one, and remembers it so that later calls need not."""

    def __init__(
        self, tensor: Tensor, written: bool, remember: Callable[[Callable[[], object]], None]
    ) -> None:
        self.tensor, self.written, self.remember = tensor, written, remember
        self.expected = (tensor.shape, tensor.dtype, tensor.is_leaf)
        remember(lambda: None)

    def __call__(self) -> bool:
        """Whether the tensor still suits the step. One that is overwritten gets an array of its own."""
        tensor = self.tensor
        if (tensor.shape, tensor.dtype, tensor.is_leaf) != self.expected:
            return False
        flags = tensor._data.flags
        usable = flags.c_contiguous and (
            not self.written or (is_aligned_owner(tensor._data) and flags.writeable)
        )
        del flags
        if self.written:
            tensor._logits, tensor._node = None, None if tensor.is_leaf else tensor._node
        if not usable or (self.written and sys.getrefcount(tensor._data) != SOLE_OWNER):
            old, tensor._data = tensor._data, aligned_empty(tensor.shape, tensor.dtype)
            tensor._data[...] = old
        self.remember(weakref.ref(tensor._data))
        return True


def are_distinct(changing: list[object], others: list[object]) -> bool:
    ids = set(map(id, changing))
    return len(ids) == len(changing) and ids.isdisjoint(map(id, others))


def check_views(written: list[Tensor], passed: list[Tensor], found: set[int]) -> None:
    """A write to a view reaches its base only after the step, which therefore must not use the base."""
    used = found | set(map(id, passed))
    for tensor in written:
        while (view := tensor._view) is not None:
            if id(view.base) in used or view.base._data is not view.seen:
                raise TraceError(
                    "it writes to a view of a tensor that it also uses, or that has changed since",
                    "Pass the whole tensor and take the view inside the step, or pass a .copy().",
                    users_line(),
                )
            used.add(id(tensor := view.base))


def overwrite(handle: Tensor, array: object) -> None:
    """Give an argument or a `.grad` the value that the step wrote to it."""
    with no_grad():
        handle.copy_(array)


class Gradient:
    """A `.grad` that waits in a step's own memory. `Tensor.grad` calls it to fetch a copy.

    A gradient that is an outer product is not stored at all, only its factors: `parts`.
    """

    def __init__(self, node: Node, deferred: bool) -> None:
        self.node = node
        self.parts = (deferred and _small_factors(node)) or [node]
        self.arrays = [aligned_empty(part.shape, part.dtype) for part in self.parts]

    def __call__(self) -> Tensor:
        given = {part: wrap(array.copy()) for part, array in zip(self.parts, self.arrays, strict=True)}
        with untraced(), no_grad(), np.errstate(all="ignore"):
            return wrap(replay([self.node], given)[0]._data)

    def load(self, tensor: Tensor) -> None:
        """Put in a gradient that came from elsewhere, for the step to read."""
        assert tensor.grad is not None
        self.arrays[0][...] = tensor.grad._data


def _small_factors(gradient: Node) -> list[Node] | None:
    """Nodes far smaller than a gradient, from which a few cheap ops give it."""

    def is_small(node: Node) -> bool:
        return node.size * 8 <= gradient.size

    def is_cheap(node: Node) -> bool:
        if node.primitive is None or not node.primitive.builtin:
            return False
        is_outer = node.primitive.name == "matmul" and node.inputs[0].shape[-1] == 1
        return is_outer or node.primitive.elementwise or node.primitive.name in ("transpose", "reshape")

    order = topological_order(
        [gradient], lambda node: node.inputs if is_cheap(node) and not is_small(node) else ()
    )
    if gradient.size < 512 or len(order) > 16 or not all(is_small(node) or is_cheap(node) for node in order):
        return None
    return [node for node in order if is_small(node)]
