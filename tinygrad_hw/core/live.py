"""Python numbers that a compiled step reads afresh on every call."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .dispatch import OPS
from .dtypes import NUMBERS, is_complex, is_signed
from .effects import check
from .graph import no_grad, state
from .ownership import is_library
from .tensor import Tensor, wrap
from .writes import stop_gradient

LARGEST_COUNT = 2**53  # Below this, a float64 holds every int exactly.


def _on_numbers(operator: Callable[..., Tensor]) -> Callable[..., Any]:
    """An operator under which numbers stay numbers, as Python's do."""

    def apply(*operands: Any) -> Any:
        result = operator(*operands)
        stays = all(isinstance(x, Number) or type(x) in NUMBERS for x in operands)
        if stays and is_signed(result.dtype):  # Python's ints never wrap round.
            floats = [x.astype(np.float64) if isinstance(x, Tensor) else float(x) for x in operands]
            check(abs(operator(*floats)) < LARGEST_COUNT, "an int in a compiled step must stay below 2**53")
        return as_number(result) if stays else result

    return apply


def _by_python(operator: Callable[..., Tensor], name: str) -> Callable[..., Any]:
    """An operator that NumPy's ints do not have as Python's do. Between ints, it needs their values."""
    on_numbers = _on_numbers(operator)

    def apply(a: Tensor, b: Any) -> Any:
        are_ints = all(type(x) is int or (type(x) is Number and is_signed(x.dtype)) for x in (a, b))
        return getattr(int(a), name)(int(b)) if are_ints else on_numbers(a, b)

    return apply


class Number(Tensor):
    """What a trace sees in place of a live Python number. Like one, it never promotes an array's dtype."""

    __slots__ = ()
    __add__ = __iadd__ = __radd__ = _on_numbers(Tensor.__add__)
    __mul__ = __imul__ = __rmul__ = _on_numbers(Tensor.__mul__)
    __sub__ = __isub__ = _on_numbers(Tensor.__sub__)
    __truediv__ = __itruediv__ = _on_numbers(Tensor.__truediv__)
    __floordiv__ = __ifloordiv__ = _on_numbers(Tensor.__floordiv__)
    __mod__ = __imod__ = _on_numbers(Tensor.__mod__)
    __pow__ = __ipow__ = _by_python(Tensor.__pow__, "__pow__")
    __rsub__, __rtruediv__ = _on_numbers(Tensor.__rsub__), _on_numbers(Tensor.__rtruediv__)
    __rfloordiv__, __rmod__ = _on_numbers(Tensor.__rfloordiv__), _on_numbers(Tensor.__rmod__)
    __rpow__, __neg__ = _by_python(Tensor.__rpow__, "__rpow__"), _on_numbers(Tensor.__neg__)
    __lt__, __le__ = _on_numbers(Tensor.__lt__), _on_numbers(Tensor.__le__)
    __gt__, __ge__ = _on_numbers(Tensor.__gt__), _on_numbers(Tensor.__ge__)
    __abs__, __pos__ = _on_numbers(Tensor.__abs__), _on_numbers(Tensor.__pos__)
    conjugate = _on_numbers(lambda x: OPS["conj"](x))
    real = property(_on_numbers(lambda x: OPS["real"](x)))
    imag = property(_on_numbers(lambda x: OPS["imag"](x)))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(weight, float)` takes the branch that it takes in eager code.

        An int stays a tensor to the engine, which would otherwise compile it in as a size or an axis.
        """
        if is_complex(self._array.dtype):
            return complex
        return Number if is_signed(self._array.dtype) else float

    def __deepcopy__(self, memo: Any) -> Any:
        return self.item()

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def is_integer(self) -> bool:
        """As for a Python float."""
        return bool(self % 1 == 0)

    def __bool__(self) -> bool:
        return Tensor.__bool__(self != 0)

    def __hash__(self) -> int:
        """To the engine it is a tensor, known by identity. To the user's dict it is a float."""
        return id(self) >> 4 if is_library(sys._getframe(1).f_code.co_filename) else hash(float(self))

    def __repr__(self) -> str:
        return repr(self.item())


def as_number(tensor: Tensor) -> Tensor:
    """A tensor's value as a weak one, which widens no dtype, just as a Python number would not."""
    node = stop_gradient(tensor).node
    node.weak = True
    return wrap(tensor._data, node, Number)


def _in_math(name: str, ufunc: Callable[..., Any]) -> Callable[..., Tensor]:
    def apply(*numbers: Any) -> Tensor:
        floats = [_as_float(x) for x in numbers]
        result = as_number(ufunc(*floats))
        has_nonfinite_input = functools.reduce(operator.or_, [~np.isfinite(x) for x in floats])
        message = f"math.{name} got a number outside its domain or range"
        check(np.isfinite(result) | has_nonfinite_input, message)
        return result

    return apply


def _as_float(number: Any) -> Any:
    return as_number(number.astype(np.float64)) if type(number) is Number else float(number)


_MATH = ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tanh")

# What the watcher calls in place of a function that would read a `Number`, by its id and its arity.
ON_NUMBERS: dict[tuple[int, int], Callable[..., Tensor]] = {
    **{(id(getattr(math, name)), 1): _in_math(name, getattr(np, name)) for name in _MATH},
    (id(math.pow), 2): _in_math("pow", np.power),
    (id(float), 1): _as_float,
}


class LiveValue(Tensor):
    """What a `Live` holds. Python may test it in a compiled step, as it may a float argument."""

    __slots__ = ()


class Live:
    """A float, such as a learning rate, that can change without recompiling the steps that use it."""

    __slots__ = ("tensor",)

    def __init__(self, value: float) -> None:
        self.tensor = LiveValue(value, np.float64)

    def get(self) -> Any:
        """A Python float, or under a trace a `Number`."""
        if state.innermost is None:
            return self.tensor._array.item()
        return self.tensor._data.item() if state.trace is None else as_number(self.tensor)

    def set(self, value: Any) -> None:
        assign(self.tensor, value)


def operand(tensor: Tensor) -> Any:
    """A value for NumPy code that must also be traceable: the bare array, unless a trace is active."""
    if state.innermost is None and tensor._link is None:
        return tensor._array
    return tensor._data if state.trace is None else tensor


def assign(tensor: Tensor, value: Any) -> None:
    """Store the result of such code. An array is not copied, so it must be the caller's own."""
    if state.innermost is None and tensor._link is None and not isinstance(value, Tensor):
        value = np.asarray(value, tensor._array.dtype)
        if value.shape == tensor._array.shape:
            tensor._array = value
            tensor._node = tensor._logits = tensor._version = None
            return
        value = wrap(value)
    with no_grad():
        tensor.copy_(value)
