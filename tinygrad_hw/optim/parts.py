"""Pieces of optimisers, which run on arrays in eager code and on tensors when traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar, cast

import numpy as np

from ..core import tree
from ..core.dtypes import complex_dtype
from ..core.graph import state
from ..core.tensor import Tensor
from ..ops import view_as_complex, view_as_real
from ..transforms import cond, while_loop

Record = TypeVar("Record")


class Hints(TypedDict, total=False):
    """Keywords that pick an implementation in PyTorch. They are accepted, and have no effect."""

    foreach: bool | None
    fused: bool | None


def checked_settings(maximize: bool, hints: Hints, **settings: Any) -> dict[str, Any]:
    """An optimiser's settings with `maximize`, and without the hints, whose names must be known."""
    if unknown := hints.keys() - Hints.__annotations__:
        raise TypeError(f"this optimiser has no setting {min(unknown)!r}; it has {', '.join(settings)}")
    return {**settings, "maximize": maximize}


def decayed(g: Any, w: Any, decay: Any) -> Any:
    """Eager code skips a decay of 0. A trace keeps it, since the setting may change."""
    return g + decay * w if isinstance(decay, Tensor) or decay else g


def if_momentum(momentum: Any, new: Any, old: Any) -> Any:
    """While the momentum is 0, its state rests, as in PyTorch."""
    if isinstance(momentum, Tensor):
        return np.where(momentum > 0, new, old)
    return new if momentum else old


def count(step: Any) -> Any:
    """In eager code a Python number, whose arithmetic is many times faster than NumPy's."""
    return step.item() if type(step) is np.ndarray else step


def in_dtype_of(w: Any, number: Any) -> Any:
    """A number that will not promote `w`."""
    return number if type(number) is float else number.astype(w.dtype)


def subtract(w: Any, step: Any) -> Any:
    """`w - step`. An array `step` is overwritten, which keeps one array less in the cache."""
    return np.subtract(w, step, out=step) if type(step) is np.ndarray else w - step


def to_pairs(z: Any) -> Any:
    """Complex numbers as real ones, with a last axis for their two parts."""
    if isinstance(z, Tensor):
        return view_as_real(z)
    return np.asarray(z)[..., None].view(z.real.dtype)


def from_pairs(pairs: Any) -> Any:
    """The reverse of `to_pairs`."""
    if isinstance(pairs, Tensor):
        return view_as_complex(pairs)
    return np.ascontiguousarray(pairs).view(complex_dtype(pairs.dtype))[..., 0]


def select(condition: Any, if_true: Record, if_false: Record) -> Record:
    """One of two named tuples."""
    if isinstance(condition, Tensor):
        chosen: Record = tree.rebuild(
            if_true, [np.where(condition, *x) for x in tree.pairs(if_true, if_false)]
        )
        return chosen
    return if_true if condition else if_false


def repeat(condition: Callable[[Record], Any], body: Callable[[Record], Record], carry: Record) -> Record:
    """A `while_loop` that leaves the arrays of eager code as arrays."""
    if state.trace is not None:
        return cast(Record, while_loop(condition, body, carry))
    while condition(carry):
        carry = body(carry)
    return carry


def update_if(condition: Any, change: Callable[[Record], Record], value: Record) -> Record:
    """The same for a `cond` whose other branch changes nothing."""
    if state.trace is not None:
        return cast(Record, cond(condition, change, lambda same: same, value))
    return change(value) if condition else value
