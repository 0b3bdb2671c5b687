"""`callback` and `check`: ops that are run for their effect, once each time that the program reaches them.

Both have the `can_fail` trait, so every graph keeps them, in order, although nothing uses their results.
Their first operand is `enabled`. A graph that is run again for a gradient is given False for it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .batching import Batch
from .closures import Pinned, held_by
from .dispatch import OPS
from .graph import Array, Node, no_grad, state
from .primitive import Primitive
from .shapes import like_first
from .tensor import Tensor, TensorLike, wrap
from .trace import active_traces

enabled = Tensor(True, name="effects enabled")


class CheckError(AssertionError, ValueError):
    """The predicate of a `tg.check` was false."""


class Unexpected(CheckError):
    """The predicate of an `expect` was false. A compiled call then runs eagerly."""


def is_switch(node: Node) -> bool:
    """Whether a graph's node stands for `enabled`."""
    return node.owner is not None and node.owner() is enabled


def is_callback(node: Node) -> bool:
    """Whether a graph's node stands for a `callback`."""
    return node.primitive is not None and node.primitive.name == "callback"


def communicates(node: Node) -> bool:
    """Whether other processes take part in a node, or in one within it."""
    if node.primitive is None:
        return False
    inner = (x for subgraph in node.primitive.subgraphs for x in subgraph.nodes)
    return node.primitive.communicates or any(map(communicates, inner))


def may_communicate() -> bool:
    """Whether the program is running as the other processes expect, and is not being traced or timed."""
    return _is_real_run() and not state.is_alone


def switched_off() -> Tensor:
    """What to give a graph in place of `enabled`, so that it has no effects."""
    return wrap(np.array(False)) if state.trace is None else state.trace.constant(np.array(False))


def _is_real_run() -> bool:
    """A trace also computes, but only to learn what the function does."""
    return next(active_traces(), None) is None


def _is_wanted() -> bool:
    """A drawing, a gradient check or an export leaves effects out."""
    return all(trace.is_replayed for trace in active_traces())


def _one_flag(*operands: Any, **settings: Any) -> Any:
    return np.shape(operands[0]), np.bool_


def _raise_if(failed: Array, *, message: str, error: type[CheckError] = CheckError) -> Array:
    if failed.any() and _is_real_run():
        raise error(message)
    return failed


def assertion(name: str, forward: Callable[..., Array]) -> Primitive:
    """An op that raises, or else passes on its operand. It has no values to test, so it is not registered."""

    def batch(node: Node, size: int, x: Batch, **settings: Any) -> Tensor:
        return primitive(x.value, **settings)

    primitive = Primitive(forward, name=name, shape=like_first, batch=batch, can_fail=True)
    primitive.builtin = True
    return primitive


check_p = assertion("check", _raise_if)


def check(predicate: TensorLike, message: str = "a check failed") -> None:
    """Raise `CheckError` unless every element is true. Unlike `assert`, it works wherever code is traced.

    A compiled step tests the predicate in native code, and changes nothing if it is false.

    Args:
        predicate: Booleans, of any shape.
        message: The text of the error.

    Examples:
        >>> @tg.jit
        ... def root(x):
        ...     tg.check(x >= 0, "x must not be negative")
        ...     return x.sqrt()
        >>> root(tg.tensor([4.0, -1.0]))
        Traceback (most recent call last):
        tinygrad_hw.core.effects.CheckError: x must not be negative
    """
    holds = OPS["asarray"](predicate)
    if holds.dtype != np.bool_:
        raise TypeError(f"tg.check takes booleans, such as `x > 0`, not {holds.dtype}")
    if _is_wanted():
        check_p(enabled & ~holds.all(), message=str(message))


def expect(holds: Tensor, message: str) -> None:
    """A `check` of what the traced graph takes for granted, but eager code does not need."""
    # The eager call would repeat a callback or an exchange that has already run.
    is_too_late = any(is_callback(x) or communicates(x) for trace in active_traces() for x in trace.nodes)
    check_p(enabled & ~holds, message=message, error=CheckError if is_too_late else Unexpected)


def _calling(pinned: Pinned) -> Primitive:
    """The op that calls one function. Under `vmap`, the first operand has an axis for the cases."""

    def forward(is_enabled: Array, *arrays: Any) -> Array:
        if _is_real_run():
            for case in map(tuple, np.argwhere(is_enabled)):
                pinned.call([np.array(np.asarray(array)[case]) for array in arrays])
        return is_enabled

    def batch(node: Node, size: int, *operands: Batch) -> Tensor:
        return primitive(*[x.stacked(size) for x in operands])

    primitive = Primitive(
        forward, name="callback", shape=_one_flag, batch=batch, can_fail=True, takes_complex=True
    )
    return primitive


def callback(function: Callable[..., object], /, *tensors: TensorLike) -> None:
    """Call a Python function with the values of some tensors, also from a compiled step, a loop or a scan.

    It is called once each time that the program gets here, in order, and under `vmap` once for each case.
    It is not called while the code is traced, drawn or checked, or computed again for a gradient.
    In a compiled step, what the step stores is not yet there to be read, so pass it among the tensors.

    Args:
        function: It gets an ndarray of its own for each tensor, and may do anything. Its result is dropped.
        *tensors: Tensors, arrays or numbers.

    Examples:
        >>> seen = []
        >>> step = tg.jit(lambda x: tg.callback(seen.append, x.sum()))
        >>> step.loop(tg.ones(2, 3))
        >>> [float(total) for total in seen]
        [3.0, 3.0]
    """
    if not callable(function):
        raise TypeError(f"tg.callback takes a function first, not {type(function).__name__}")
    if not _is_wanted():
        return
    pinned, held = Pinned(function), held_by(function)
    floats = {id(x): x for x in held if issubclass(type(x), Tensor) and isinstance(x, float)}
    pinned.floats = list(floats)
    for trace in active_traces():
        trace.at_end.append(pinned.settle)
        if any(trace.is_temporary(x) for x in held if id(x) not in floats):
            raise TypeError(
                "the function given to tg.callback holds a tensor or an argument of the traced code, which "
                "is gone when it is called. Pass tensors after the function, and keep lists outside."
            )
    with no_grad():
        _calling(pinned)(enabled, *floats.values(), *map(OPS["asarray"], tensors))
