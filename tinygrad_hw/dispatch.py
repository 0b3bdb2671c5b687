"""The registry of operations, through which `Tensor`'s methods and NumPy's functions reach `ops/`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import tree
from .graph import Scope, state

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

OPS: dict[str, Callable[..., Any]] = {}

_SYNONYMS = {
    "dim": "axis", "dims": "axis", "dim1": "axis1", "dim2": "axis2", "keepdim": "keepdims", "diagonal": "k",
    "shifts": "shift", "steps": "num", "a_min": "min", "a_max": "max", "correction": "ddof",
}  # fmt: skip


def composed(function: Callable[..., R]) -> Callable[..., R]:
    """Mark a function built from other ops: a drawing shows it under its own name.

    It also takes other spellings of its keywords, such as PyTorch's `dim` and `keepdim`.
    """
    own = inspect.getargs(inspect.unwrap(function).__code__).args
    synonyms = {other: ours for other, ours in _SYNONYMS.items() if other not in own}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> R:
        if kwargs:
            kwargs = {synonyms.get(key, key): value for key, value in kwargs.items()}
        outer = state.scope
        state.scope = Scope(function.__name__, outer)
        try:
            return function(*args, **kwargs)
        finally:
            state.scope = outer

    return call


def register(function: F) -> F:
    """Make a function the target of the `Tensor` method and of the NumPy function of its name."""
    OPS[function.__name__] = function
    return function


def op(function: Callable[..., R]) -> Callable[..., R]:
    """A registered, composed function."""
    return register(composed(function))


def dispatch_ufunc(tensor: Any, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    if method == "__call__" and not kwargs and ufunc.__name__ in OPS:
        return OPS[ufunc.__name__](*args)
    return _call_on_arrays(getattr(ufunc, method), ufunc.__name__, args, kwargs)


def dispatch_function(tensor: Any, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if name in OPS and "out" not in kwargs:
        return OPS[name](*args, **kwargs)
    return _call_on_arrays(function, name, args, kwargs)


def _call_on_arrays(function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """Leave a call that we do not implement to NumPy, unless that loses a graph or a write."""

    def is_tensor(value: Any) -> bool:
        return hasattr(value, "_requires_grad")

    def to_array(value: Any) -> Any:
        if not is_tensor(value):
            return value
        if value._requires_grad and state.grad_enabled:
            if name.startswith(("fft.", "linalg.eig")):
                raise TypeError(f"np.{name} works with complex numbers, which tinygrad_hw does not have")
            how = "into an ndarray (write `a = a + tensor`)" if "out" in kwargs else "as it was called"
            raise TypeError(
                f"np.{name} cannot be differentiated {how}. Declare it with tg.primitive, "
                "or pass tensor.detach() if no gradient should flow through it."
            )
        array = value._concrete(f"np.{name}, which has no traced form,").view()
        array.flags.writeable = False  # A function that writes to its argument must fail.
        return array

    args, kwargs = tree.map_leaves(to_array, (args, kwargs))
    return tree.map_leaves(lambda x: x.copy() if _is_read_only(x) else x, function(*args, **kwargs))


def _is_read_only(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.flags.writeable
