"""All that the layers above the core may do with a tensor's private fields.

A tensor's own fields can be out of date: a trace keeps the present ones in a shadow, and a view catches up
only when it is read. `value_of` and `frozen` see the present. The `stored_` functions read the fields as they
are, which is right for an op's fresh result, for a frozen copy and for a shadow.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .graph import Array, Node, state, switched, untraced
from .strides import Strides
from .tensor import Tensor, copy_value_fields, twin, wrap
from .trace import Trace
from .user_hooks import hooks_of
from .views import Path, Snapshot, Version, View, steps, strides_alone, view_link

SOLE_OWNER = 2  # What `getrefcount` gives for a field that nothing else holds: the tensor's and its own.


# Reading.


def value_of(x: Tensor) -> Array:
    """The present value, which must not be changed. No trace is told of the read."""
    if x._link is None and state.innermost is None:
        return x._array
    return x._now()._array


def concrete_value(x: Tensor, action: str) -> Array:
    """The present value, for Python to decide on. A trace may refuse, and then names the `action`."""
    return x._concrete(action)


def stored_array(x: Tensor) -> Array:
    """The array in this very handle."""
    return x._array


def stored_node(x: Tensor) -> Node | None:
    """The node in this very handle. Unlike `x.node`, it makes no leaf."""
    return x._node


def stored_requires_grad(x: Tensor) -> bool:
    """The flag in this very handle."""
    return x._requires_grad


def stored_grad(x: Tensor) -> Tensor | Callable[[], Tensor] | None:
    """The `.grad` in this very handle, or the function that a compiled step has left to fetch it."""
    return x._grad


def stored_link(x: Tensor) -> View | Snapshot | None:
    """What ties this very handle to the tensor that it was taken from."""
    return x._link


def owns_array(x: Tensor) -> bool:
    """Whether nothing else holds the stored array, so that overwriting it would go unseen."""
    return sys.getrefcount(x._array) == SOLE_OWNER


# New handles.


def frozen(x: Tensor) -> Tensor:
    """A handle whose stored fields are the present ones of `x`."""
    return twin(x._now())


def leaf(array: Array, requires_grad: bool, name: str | None = None, kind: type[Tensor] = Tensor) -> Tensor:
    """A leaf for an array that nothing else will change. It is not copied, and no trace records it."""
    tensor = wrap(array, kind=kind)
    tensor._requires_grad, tensor._name = requires_grad, name
    return tensor


def stand_in_for(x: Tensor) -> Tensor:
    """A tensor like `x` in all but its ties: it reshapes as `x` does, and a write to it reaches nothing."""
    tensor = wrap(value_of(x), x._node, type(x))
    tensor._link = x._link and strides_alone(x._link.strides)
    tensor._requires_grad, tensor._grad, tensor._name = x._requires_grad, x._grad, x._name
    if hooks := hooks_of(x):
        setattr(tensor, "_registered_hooks", hooks)  # noqa: B010
    return tensor


def view_again(base: Tensor, path: Path, strides: Strides, recorded: bool) -> Tensor:
    """The view that a link describes, of this base."""
    part = base
    with switched("grad_enabled", recorded):
        for step in steps(path):
            part = step.take(part)
    part._link = view_link(part, base, path, strides, recorded)
    return part


# Changing a handle, without the checks and the records of a write.


def store_array(x: Tensor, array: Array) -> None:
    """Put another array in this very handle. Its node, its views and its base are not told."""
    x._array = array


def store_grad(x: Tensor, grad: Tensor | Callable[[], Tensor] | None) -> None:
    """Make this very handle the `.grad`, where setting that would copy it."""
    x._grad = grad


def store_link(x: Tensor, link: Snapshot) -> None:
    """Tie a new handle to the tensor that it is to count as taken from."""
    x._link = link


def expect_overwrite(x: Tensor) -> None:
    """Drop all that was derived from the stored array, which is about to be overwritten in place."""
    x._logits = x._version = None
    if x._node is not None and not x._node.is_result:
        x._node = None


def forget_history(x: Tensor) -> None:
    """Drop the present node, so that `x` is a leaf."""
    x._now()._node = None


def unlink(x: Tensor) -> None:
    """Cut the tie between a view or a snapshot and its base."""
    x._captured()._link = None


def make_variable(x: Tensor) -> None:
    """Make a captured tensor a tracked leaf until the trace ends. Its views follow it; it follows nothing."""
    assert state.trace is not None
    own = state.trace.shadow(x)
    own._link = own._version = None
    own._requires_grad = x.node.requires_grad = True


@contextmanager
def lent(values: Mapping[Tensor, Tensor]) -> Iterator[None]:
    """For the length of a block, and to this thread alone, each key has its value's data and node."""
    during = [wrap(value_of(x), x.node) for x in values.values()]
    with ExitStack() as stack:
        if state.trace is None:  # A trace that records nothing still keeps shadows.
            table = stack.enter_context(Trace())
            table.is_transparent = True
            stack.enter_context(untraced())
            holders = [table.add_shadow(x, like=table.shadow(x)) for x in values]
        else:
            holders = [x._captured() for x in values]
        for own, source in zip(holders, during, strict=True):
            stack.callback(copy_value_fields, own, twin(own))
            copy_value_fields(own, source)
        gradients = [own._grad for own in holders]
        taken: list[Tensor] = []
        for own in holders:
            own._version = Version(own._array)
            own._version.taken = taken
        yield
        for view in taken:  # It keeps the lent value, and must not follow the key back to its own.
            view._now()._link = None
    for x, own, before in zip(values, holders, gradients, strict=True):
        if own._grad is not before:  # A backward pass within the block left it on the shadow.
            x._now()._grad = own._grad


# Generated Python, which has no time for a call.


class Fields(NamedTuple):
    """Python source for the stored fields of a tensor, given source for the tensor."""

    tensor: str

    @property
    def present(self) -> Fields:
        """The handle that holds the present value. Evaluating it brings a view up to date."""
        return Fields(f"{self.tensor}._now()")

    @property
    def array(self) -> str:
        """As `stored_array`."""
        return f"{self.tensor}._array"

    @property
    def requires_grad(self) -> str:
        """As `stored_requires_grad`."""
        return f"{self.tensor}._requires_grad"

    @property
    def grad(self) -> str:
        """As `stored_grad`. It can be assigned to."""
        return f"{self.tensor}._grad"

    @property
    def link(self) -> str:
        """As `stored_link`."""
        return f"{self.tensor}._link"

    @property
    def logits(self) -> str:
        """None for a tensor that remembers no logits. Otherwise `logits.recall` decides."""
        return f"{self.tensor}._logits"
