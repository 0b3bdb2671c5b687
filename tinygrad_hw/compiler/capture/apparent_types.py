"""An ndarray or a float that is passed to a step is a tensor in the trace. Code that asks must not notice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.live import ON_NUMBERS, Number
from ...core.tensor import Tensor
from .interpreter import CALLS, Effect, Instruction, call_of
from .natives import unbound
from .owners import is_engines

if TYPE_CHECKING:
    from .watch import Watcher

_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)
_COMPUTES = (Effect.OPERATOR, Effect.IN_PLACE, Effect.INSPECT, Effect.ITEM, Effect.ATTRIBUTE)


class ApparentTypes:
    """The tensors that stand for ndarrays and floats, each with the type that it must seem to have."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        # By id, with an object of the type that it stands for.
        self._arrays: dict[int, tuple[Tensor, Any]] = {}
        # The frame and slot of an array's method, until its call.
        self._methods: set[tuple[int, int]] = set()

    def add(self, tensor: Any, example: Any = None) -> None:
        if type(tensor) in (list, tuple):
            for item in tensor:
                self.add(item)
        elif type(tensor) is Tensor and id(tensor) not in self._arrays:
            if example is None:
                example = np.empty(0) if tensor.ndim else tensor.dtype.type(0)
            self._arrays[id(tensor)] = tensor, example

    def step(self, instruction: Instruction, operands: list[Any]) -> None:
        kind, watcher = instruction.kind, self._watcher
        if kind in CALLS:
            self._call(instruction, operands)
        elif (kind is Effect.MATCH and not operands[2]) or (
            kind is Effect.ATTRIBUTE and instruction.name == "__class__"
        ):
            self._show(operands[0])
        elif kind is Effect.ITERATE and id(operands[0]) in self._arrays:
            watcher.replace(operands[0], self._rows(operands[0]))
        elif kind in _COMPUTES and self._are_arrays(operands):
            watcher.afterwards(self.add)
            if kind is Effect.IN_PLACE and isinstance(self._example(operands[0]), np.generic):
                watcher.replace(operands[0], operands[0].copy())  # NumPy's scalars never change.
            if kind is Effect.ATTRIBUTE and callable(getattr(Tensor, instruction.name, None)):
                self._methods.add((id(watcher.frame), instruction.start))

    def _call(self, instruction: Instruction, operands: list[Any]) -> None:
        watcher, function = self._watcher, unbound(operands[0], [], {})[0]
        place = id(watcher.frame), instruction.start
        is_method = place in self._methods
        self._methods.discard(place)
        if len(operands) > 1 and (function is isinstance or function is type or function is hasattr):
            self._show(operands[1])
        elif any(type(x) is Number for x in operands[1:]) and (own := _on_numbers(instruction, operands)):
            watcher.replace(function, own)
        elif is_method or self._converts(instruction, operands):
            watcher.afterwards(self.add)
        elif is_engines(function):
            if any(id(x) in self._arrays or type(x) is Number for x in operands[1:]):
                watcher.afterwards(lambda result: self._copy_if_returned(result, operands))
        elif _is_numpys(function) and self._are_arrays(operands[1:]):
            watcher.afterwards(self.add)

    def _converts(self, instruction: Instruction, operands: list[Any]) -> bool:
        """`np.asarray` of an array must not ask its stand-in for values, so another function is called."""
        function, args, kwargs = call_of(instruction, operands)
        if not any(function is x for x in _CONVERSIONS) or not args or id(args[0]) not in self._arrays:
            return False
        if len(args) > 2 or kwargs.keys() - {"dtype"}:
            return False
        self._watcher.replace(function, _copy if function is np.array else _convert)
        return True

    def _are_arrays(self, operands: list[Any]) -> bool:
        """Whether eager code would have arrays or floats here, and no tensor."""
        items = [x for value in operands for x in (value if type(value) in (list, tuple) else [value])]
        tensors = [x for x in items if issubclass(type(x), Tensor)]
        return bool(tensors) and all(map(self.is_array_or_float, tensors))

    def is_array_or_float(self, tensor: Any) -> bool:
        """Whether eager code would have an array or a float in place of this."""
        return id(tensor) in self._arrays or type(tensor) is Number

    def _example(self, value: Any) -> Any:
        return self._arrays[id(value)][1] if id(value) in self._arrays else None

    def _show(self, value: Any) -> None:
        """Let the instruction see the type that eager code would."""
        if id(value) in self._arrays:
            self._watcher.replace(value, self._example(value))
        elif type(value) is Number:
            self._watcher.replace(value, value.dtype.type(0).item())

    def _rows(self, array: Tensor) -> Iterator[Tensor]:
        for row in array:
            self.add(row)
            yield row

    def _copy_if_returned(self, result: Any, operands: list[Any]) -> None:
        """`tg.asarray` hands a tensor back as it is, but makes a new one of an array."""
        if isinstance(result, Tensor) and any(result is x for x in operands) and self._are_arrays([result]):
            self._watcher.replace_result(result, result.copy())


def _on_numbers(instruction: Instruction, operands: list[Any]) -> Any:
    """What to call in place of a function of `math`, which would ask a traced number for its value."""
    function, args, kwargs = call_of(instruction, operands)
    are_numbers = all(type(x) in (Number, int, float) for x in args)
    return ON_NUMBERS.get((id(function), len(args))) if are_numbers and not kwargs else None


def _convert(array: Tensor, dtype: Any = None) -> Tensor:
    return array if dtype is None or array.dtype == dtype else array.astype(dtype)


def _copy(array: Tensor, dtype: Any = None) -> Tensor:
    return _convert(array, dtype).copy()


def _is_numpys(function: Any) -> bool:
    return type(function) is np.ufunc or str(getattr(function, "__module__", None)).startswith("numpy")
