"""NumPy arrays that the user's code makes from sizes, as in `x[np.arange(len(y)), y]`.

They stay ndarrays, and become constants of the graph. That is sound while each element depends on its
position alone, so that a smaller size gives a corner of the same array. Any other use pins the sizes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import tree
from ...core.tensor import Tensor
from ...nn import Module
from ..capture.interpreter import CALLS, Effect, Instruction
from ..capture.owners import Owner, is_engines, owner_of
from ..capture.watch import Watcher
from .symbols import is_symbol, pinned, plain

_MAKERS = (np.arange, np.ones, np.zeros, np.full, np.tri, np.eye)
_BY_ELEMENT = (np.triu, np.tril, np.where, np.asarray, np.ndarray.astype, np.ndarray.copy)
_HARMLESS = ("astype", "reshape", "copy", "dtype", "ndim")
_COMPUTES = (Effect.OPERATOR, Effect.IN_PLACE, Effect.INSPECT, Effect.ITEM)
_WRITES = (Effect.SET_ITEM, Effect.SET_SLICE)


class SizedArrays:
    """Follows the ndarrays that were made from symbolic sizes, through the user's instructions."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._arrays: dict[int, tuple[Any, list[Any]]] = {}  # By id, each with the symbols that it came from.

    def step(self, instruction: Instruction, operands: list[Any]) -> None:
        """The user's code is about to run this instruction."""
        kind = instruction.kind
        function: Any = operands[0] if kind in CALLS else None
        if any(function is x for x in _MAKERS):
            self._watcher.replace(function, functools.partial(self._make, function))
        if not self._arrays or kind in (Effect.PASS, Effect.RETURN):
            return
        leaves = [*tree.leaves(operands), getattr(function, "__self__", None)]
        sources = [x for leaf in leaves if id(leaf) in self._arrays for x in self._arrays[id(leaf)][1]]
        if not sources or _hands_over(instruction, operands):
            return
        if kind in _WRITES and id(container := operands[1]) in self._arrays and _is_forward(operands[2:]):
            self._arrays[id(container)][1].extend(sources)
        elif kind is Effect.ATTRIBUTE and instruction.name in _HARMLESS:
            return
        elif _keeps_positions(instruction, operands):
            self._watcher.afterwards(lambda result: self._follow(result, sources))
        else:
            self._follow(None, sources)

    def _make(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # Only the lengths may follow the sizes. A range's is given by its end.
        first = 1 if function is np.arange and len(args) > 1 else 0
        count = 2 if function in (np.tri, np.eye) else 1
        lengths = slice(first, first + count)
        self._follow(None, tree.leaves((args[:first], args[lengths.stop :], kwargs)))
        sources = list(filter(is_symbol, tree.leaves(args[lengths])))
        args, kwargs = tree.map_leaves(plain, (args, kwargs))
        self._follow(result := function(*args, **kwargs), sources)
        return result

    def _follow(self, result: Any, sources: list[Any]) -> None:
        if type(result) is not np.ndarray or not result.ndim:
            for symbol in sources:
                pinned(symbol)
        elif sources:
            self._arrays[id(result)] = result, list({id(x): x for x in sources}.values())


def _hands_over(instruction: Instruction, operands: list[Any]) -> bool:
    """Whether the arrays only go on to the engine, or to code that is watched in turn."""
    if instruction.kind not in CALLS:
        is_op = instruction.kind in (*_COMPUTES, *_WRITES)
        return is_op and any(issubclass(type(x), Tensor) for x in operands)
    function = operands[0]
    if issubclass(type(function), Module) or is_engines(function):
        return True
    return hasattr(function, "__globals__") and owner_of(function.__globals__) in (Owner.USER, Owner.LAYERS)


def _keeps_positions(instruction: Instruction, operands: list[Any]) -> bool:
    kind, first, rest = instruction.kind, operands[0], operands[1:]
    if kind in CALLS:
        if first is np.ndarray.reshape:
            return all(type(x) is int and abs(x) == 1 for x in tree.leaves(rest[1:]))
        return any(first is x for x in _BY_ELEMENT) or (type(first) is np.ufunc and not first.signature)
    if kind is Effect.ITEM or (kind is Effect.OPERATOR and len(operands) == 3):  # The second is `x[a:b]`.
        return _is_forward(rest)
    if kind is Effect.ATTRIBUTE:
        return bool(instruction.name == "T")
    return kind in _COMPUTES and instruction.name not in ("@", "@=")


def _is_forward(index: list[Any]) -> bool:
    """Whether it counts from the start of each axis."""
    parts = [y for x in tree.leaves(index) for y in ([x.start, x.stop, x.step] if type(x) is slice else [x])]
    return all(x is None or x is ... or (type(x) is int and x >= 0) for x in parts)
