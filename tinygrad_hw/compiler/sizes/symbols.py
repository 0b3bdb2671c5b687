"""A number that stands for a size in the user's code, and writes all that is done with it on a tape.

It is no `int`, so compiled code cannot read it unseen. Where it must become a plain number, as in `range(n)`,
it is *pinned*: the tape says that the step holds for that number alone.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.dispatch import OPS
from ...core.ownership import is_library
from ...core.tensor import Tensor
from ...core.trace import Trace

if TYPE_CHECKING:
    from .tape import Tape

# These modules and functions only pass on what their caller asks for.
_GO_BETWEENS = ("numpy.", "tinygrad_hw.core.dispatch.", f"{__name__}.", f"{__package__}.tape.")
_ACCESSORS = (
    vars(Tensor)["shape"].fget, vars(Tensor)["size"].fget, Tensor.__len__, Tensor.numel, OPS["size"],
    Trace.shape_of, Trace.size_of,
)  # fmt: skip
_ACCESSOR_CODE = {id(function.__code__) for function in _ACCESSORS}


def user_asks() -> bool:
    """Whether the running operation is asked for by the user's code, and not by the engine's."""
    frame = sys._getframe(1)
    while frame.f_back and (
        id(frame.f_code) in _ACCESSOR_CODE or f"{frame.f_globals.get('__name__')}.".startswith(_GO_BETWEENS)
    ):
        frame = frame.f_back
    return not is_library(frame.f_code.co_filename)


def is_symbol(x: Any) -> bool:
    return issubclass(type(x), Symbol)


def is_number(x: Any) -> bool:
    return isinstance(x, int | float | np.number | np.bool_)


def plain(x: Any) -> Any:
    return x._value if is_symbol(x) else x


def handed(x: Any) -> Any:
    """For the engine's Python, whose use of the number shows only in the graphs of the probes."""
    if is_symbol(x) and x._tape.is_running:
        x._tape.handed[x.identity] = None
    return plain(x)


def pinned(x: Any) -> Any:
    """For code that cannot be followed."""
    if is_symbol(x) and x._tape.is_running:
        return x._tape.record(operator.pos, (x,), pins=True)
    return plain(x)


def _compute(function: Callable[..., Any], *operands: Any) -> Any:
    if not all(map(is_number, operands)):
        return NotImplemented
    tape = next(x._tape for x in operands if is_symbol(x))
    if tape.is_running and user_asks():
        return tape.record(function, operands)
    return function(*map(handed, operands))


def call_on_numbers(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs) if kwargs or not all(map(is_number, args)) else _compute(function, *args)


def length(x: Tensor) -> Any:
    return x.shape[0] if x.ndim else len(x)


def _operator(function: Any) -> Callable[..., Any]:
    return lambda *operands: _compute(function, *operands)


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(function), lambda self, other: _compute(function, other, self)


def _conversion(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that must give a plain value."""

    def convert(self: Symbol, *args: Any, **kwargs: Any) -> Any:
        return function(pinned(self) if user_asks() else handed(self), *args, **kwargs)

    return convert


class Symbol:
    """A number that may follow the sizes."""

    def __init__(self, tape: Tape, value: Any) -> None:
        self._tape, self._value = tape, value
        self.identity = object()  # Its hash is that of its value.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._value)  # So that `isinstance(n, int)` takes the branch that it takes in eager code.

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __eq__, __ne__ = map(_operator, (operator.eq, operator.ne))
    __lt__, __le__, __gt__, __ge__ = map(_operator, (operator.lt, operator.le, operator.gt, operator.ge))
    __neg__, __pos__, __abs__, __bool__ = map(_operator, (operator.neg, operator.pos, abs, bool))
    __round__, __floor__, __ceil__ = map(_operator, (round, math.floor, math.ceil))
    __index__, __int__, __float__, __hash__ = map(_conversion, (operator.index, int, float, hash))
    __repr__, __str__ = _conversion(repr), _conversion(str)
    __format__, __array__ = _conversion(format), _conversion(np.array)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._value, name):
            raise AttributeError(name)
        return getattr(pinned(self), name)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __deepcopy__(self, memo: Any) -> Symbol:
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method == "__call__" and not options and all(map(is_number, operands)):
            return _compute(ufunc, *operands)
        is_followed = not user_asks() or any(issubclass(type(x), Tensor) for x in operands)
        return getattr(ufunc, method)(*map(handed if is_followed else pinned, operands), **options)


class Count(Symbol):
    """`x.size`: NumPy's number of elements, and PyTorch's method."""

    def __init__(self, count: Symbol, shape: tuple[Any, ...]) -> None:
        vars(self).update(vars(count))
        self._shape = shape

    def __call__(self, dim: int | None = None) -> Any:
        return self._shape if dim is None else self._shape[dim]
