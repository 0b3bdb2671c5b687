"""What takes the place of `len`, `int`, `math.sqrt` and the like while a model runs with symbolic sizes.

Python makes these return plain numbers, so the names themselves must be replaced. On anything but a symbolic
size, a stand-in acts as the original does. A size that reaches an original is lost, and the export refused.
"""

from __future__ import annotations

import builtins
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from ... import ops
from ...core import tree
from ...core.tensor import Tensor
from .sizes import Symbolic, SymbolicSequence, SymbolicSize, compute, handed_over

_lock = threading.RLock()  # Or one export might restore another's stand-ins for good.


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not any(isinstance(x, SymbolicSize) for x in args):
            return function(*args, **kwargs)
        return compute(function, *args)

    return stand_in


def _making_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """An array that is made from a size becomes a tensor, so that what is done with it is recorded."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        sizes = tree.select((args, kwargs), Symbolic)
        args, kwargs = handed_over((args, kwargs))
        result = function(*args, **kwargs)
        return sizes[0].audit.as_tensor(result) if sizes and isinstance(result, np.ndarray) else result

    return stand_in


def _counting(arange: Callable[..., Any]) -> Callable[..., Any]:
    """The length of a range is a rounded quotient, which must be one that the exporter can follow."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and tree.select(args, SymbolicSize):
            start, stop, step = (*args, kwargs.get("step", 1))[:3]
            span = stop - start if step > 0 else start - stop
            handed_over(max(span, 0) // abs(step))
        return arange(*args, **kwargs)

    return stand_in


def _range(*args: Any) -> Any:
    if not (sizes := tree.select(args, SymbolicSize)):
        return range(*args)
    return SymbolicSequence(sizes[0].audit, range(*handed_over(args)), sizes[0].formula)


class _Type:
    """A type such as `int`, also for `isinstance`, `dtype=` and annotations."""

    def __init__(self, kind: type, make: Callable[..., Any]) -> None:
        self._kind, self._make, self.dtype = kind, make, np.dtype(kind)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._make(*args, **kwargs)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._kind)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self._kind)

    def __eq__(self, other: object) -> bool:
        return bool(self._kind == getattr(other, "_kind", other))

    def __hash__(self) -> int:
        return hash(self._kind)

    def __or__(self, other: Any) -> Any:
        return self._kind | getattr(other, "_kind", other)

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kind, name)


class _Module:
    def __init__(self, module: Any) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _STAND_INS.get(id(value := getattr(self._module, name)), value)


def _print(*args: Any, **kwargs: Any) -> None:
    print(*tree.map_leaves(lambda x: x.value if isinstance(x, Symbolic) else x, args), **kwargs)


def _product(values: Any, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs or not tree.select(values, SymbolicSize):
        return np.prod(values, *args, **kwargs)
    return np.int64(1) * math.prod(values)


_NUMBER_TYPES = (int, float, np.float32, np.float64, np.int32, np.int64)
_ARRAY_MAKERS = (
    np.linspace, np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.tri, np.array,
    np.asarray, np.tile, np.repeat, np.broadcast_to,
)  # fmt: skip

# By the id of what each replaces.
_STAND_INS: dict[int, Any] = {
    id(len): lambda x: x.shape[0] if isinstance(x, Tensor) and x.ndim else len(x),
    id(print): _print,
    id(np.arange): _counting(_making_arrays(np.arange)),
    id(ops.arange): _counting(ops.arange),
    id(np.prod): _product,
    id(range): _Type(range, _counting(_range)),
    **{id(kind): _Type(kind, _on_numbers(kind)) for kind in _NUMBER_TYPES},
    **{id(module): _Module(module) for module in (math, np, sys.modules["tinygrad_hw"])},
    **{id(function): _on_numbers(function) for function in (math.sqrt, math.log, math.pow)},
    **{id(function): _making_arrays(function) for function in _ARRAY_MAKERS},
}


@contextmanager
def standing_in(namespaces: Iterable[dict[str, Any]]) -> Iterator[None]:
    """Put the stand-ins among these modules' globals for the length of a block."""
    with _lock, ExitStack() as undo:
        for namespace in namespaces:
            for name, value in (vars(builtins) | namespace).items():
                if id(value) not in _STAND_INS:
                    continue
                if name in namespace:
                    undo.callback(namespace.__setitem__, name, value)
                else:
                    undo.callback(namespace.pop, name)
                namespace[name] = _STAND_INS[id(value)]
        yield
