"""Connecting tensors that outlive a call to the memory that a compiled step reads and overwrites."""

from __future__ import annotations

import weakref
from collections.abc import Callable

from ...core.graph import Array, no_grad
from ...core.internals import (
    expect_overwrite,
    forget_history,
    owns_array,
    store_array,
    stored_array,
    stored_node,
)
from ...core.tensor import Tensor
from ...core.user_hooks import hooks_of, registry
from ...core.writes import set_requires_grad
from .alignment import aligned_empty, is_aligned_owner


class ArrayGuard:
    """Checks a tensor's array when it is a new one, and remembers it so that later calls need not.

    It reads the tensor's own fields. A view that caught up now could share an array about to be overwritten.
    """

    def __init__(
        self, tensor: Tensor, written: bool, remember: Callable[[Callable[[], object]], None]
    ) -> None:
        self.tensor, self.written, self.remember = tensor, written, remember
        self.expected = self._kind()
        remember(lambda: None)

    def _kind(self) -> tuple[object, ...]:
        array, node = stored_array(self.tensor), stored_node(self.tensor)
        return array.shape, array.dtype, node is not None and node.is_result

    def _is_usable(self, array: Array) -> bool:
        if self.written and not (is_aligned_owner(array) and array.flags.writeable):
            return False
        return array.flags.c_contiguous

    def __call__(self) -> bool:
        """Whether the tensor still suits the step. One that is overwritten gets an array of its own."""
        tensor = self.tensor
        if self._kind() != self.expected:
            return False
        if self.written:
            expect_overwrite(tensor)
        if not self._is_usable(stored_array(tensor)) or (self.written and not owns_array(tensor)):
            shared = stored_array(tensor)
            own = aligned_empty(shared.shape, shared.dtype)
            own[...] = shared
            store_array(tensor, own)
        self.remember(weakref.ref(stored_array(tensor)))
        return True


class NoHooksGuard:
    """Checks that some modules and tensors have no hooks. An unchanged `version` usually spares that."""

    __slots__ = ("_holders", "version")

    def __init__(self, holders: list[object]) -> None:
        self._holders, self.version = holders, -1

    def __call__(self) -> bool:
        version = registry.version
        if any(map(hooks_of, self._holders)):
            return False
        self.version = version
        return True


def overwrite(handle: Tensor, array: object) -> None:
    """Give an argument or a `.grad` the value that the step wrote to it."""
    with no_grad():
        handle.copy_(array)


def make_leaf(tensor: Tensor, requires_grad: bool) -> None:
    """Repeat a step's `requires_grad_()`, or a write that left the tensor with no history."""
    forget_history(tensor)
    set_requires_grad(tensor, requires_grad)
