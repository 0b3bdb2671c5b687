"""A number that stands for a size in the user's code, and tells a ledger all that is done with it.

It is no `int`, so compiled code cannot read it unseen. Where it must become a plain number, as in `table[n]`,
it is *pinned*: what was traced then holds for that number alone.
`jit` and the ONNX exporter each have a kind of ledger.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ...core import tree
from ...core.dispatch import OPS
from ...core.graph import Node, Shape
from ...core.ownership import is_library
from ...core.primitive import Primitive
from ...core.size import size_of
from ...core.tensor import Tensor
from ...core.trace import Trace

# These modules and functions only pass on what their caller asks for.
PASS_THROUGH_MODULES = {"tinygrad_hw.core.dispatch", __name__}
_ACCESSORS = (
    vars(Tensor)["shape"].fget, vars(Tensor)["size"].fget, Tensor.__len__, Tensor.numel, OPS["size"],
    Tensor.nelement, OPS["Tensor.numel"], Trace.shape_of, Trace.size_of,
)  # fmt: skip
_ACCESSOR_CODE = {id(function.__code__) for function in _ACCESSORS}


def asking_frame() -> FrameType:
    """The frame that asks for the running operation."""
    frame = sys._getframe(1)
    while frame.f_back and _is_pass_through(frame):
        frame = frame.f_back
    return frame


def users_frame() -> FrameType | None:
    """The frame that asks for the running operation, unless it is the engine's."""
    frame = asking_frame()
    return None if is_library(frame.f_code.co_filename) else frame


def _is_pass_through(frame: FrameType) -> bool:
    module = f"{frame.f_globals.get('__name__')}"
    return (
        id(frame.f_code) in _ACCESSOR_CODE
        or module in PASS_THROUGH_MODULES
        or module.partition(".")[0] == "numpy"
    )


class SizeReader(ABC):
    """A trace's `SizeObserver`, which attends to the user's code alone."""

    @abstractmethod
    def read(self, shape: Shape, frame: FrameType) -> tuple[Any, ...]:
        """What the code in this frame gets when it asks for a shape."""

    @abstractmethod
    def look(self, node: Node) -> None:
        """Python is about to read this node's values."""

    def shape(self, shape: Shape) -> Shape:
        return shape if (frame := users_frame()) is None else self.read(shape, frame)

    def size(self, shape: Shape) -> Any:
        count: Any = math.prod(sides := self.shape(shape))
        return Count(count, sides) if is_symbol(count) else size_of(shape)

    def plain(self, primitive: Primitive, arguments: Any) -> Any:
        return arguments


class Ledger(SizeReader):
    """Gives out symbols within a `with` block, and is told what becomes of them."""

    is_running = False
    follows_engine = False  # Whether it records the engine's arithmetic too.

    def __enter__(self) -> None:
        self.is_running = True

    def __exit__(self, *exception: object) -> None:
        self.is_running = False  # A symbol that outlives its trace is just a number.

    @abstractmethod
    def record(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        """The user's code applies a function to numbers. Returns what that code gets."""

    @abstractmethod
    def hand(self, symbol: Symbolic) -> None:
        """The engine takes its value."""

    @abstractmethod
    def pin(self, symbol: Symbolic, conversion: Callable[..., Any] | None) -> None:
        """Its value goes where nothing can follow it."""

    def combine(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        """The result of an operator whose other operand is no number."""
        return NotImplemented

    def beside_symbol(self, operand: Any) -> Any:
        """What to use for an operand of a ufunc that the user's code also gives a symbol."""
        return operand


def is_symbol(x: Any) -> bool:
    """Whether a value is a symbolic size, whatever class it claims to have."""
    return issubclass(type(x), Symbolic)


def is_live(x: Any) -> bool:
    """Whether a value is a symbol whose trace is still running."""
    return is_symbol(x) and x._ledger.is_running


def is_number(x: Any) -> bool:
    """Whether a value is a real number of Python's or of NumPy's."""
    return isinstance(x, int | float | np.number | np.bool_)


def ledger_of(value: Any) -> Any:
    """The running ledger of the symbols in a nest of containers, or None."""
    return next((x._ledger for x in tree.leaves(value) if is_live(x)), None)


def plain(x: Any) -> Any:
    """The number that a symbol stands for. Any other value stays as it is."""
    return x._value if is_symbol(x) else x


def handed(x: Any) -> Any:
    """For the engine's Python, whose use of the number shows only in the graphs that it makes."""
    if is_live(x):
        x._ledger.hand(x)
    return plain(x)


def pinned(x: Any, conversion: Callable[..., Any] | None = None) -> Any:
    """For code that cannot be followed."""
    if is_live(x):
        x._ledger.pin(x, conversion)
    return plain(x)


def _compute(function: Callable[..., Any], *operands: Any) -> Any:
    ledger = next((x._ledger for x in operands if is_live(x)), None)
    if not all(map(is_number, operands)):
        return ledger.combine(function, operands) if ledger else NotImplemented
    if ledger and (ledger.follows_engine or users_frame()):
        return ledger.record(function, tuple(x if is_live(x) else plain(x) for x in operands))
    return function(*map(handed, operands))


def _on_numbers(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs) if kwargs or not all(map(is_number, args)) else _compute(function, *args)


def _length(x: Any) -> Any:
    return x.shape[0] if issubclass(type(x), Tensor) and x.ndim else len(x)


_ON_NUMBERS = (
    int, float, math.sqrt, math.log, math.log2, math.log10, math.exp, math.pow, math.cos, math.sin,
    np.float32, np.float64, np.int32, np.int64,
)  # fmt: skip

# These functions must return plain numbers, so a watcher has the code call others. By the id of each.
STAND_INS: dict[int, Callable[..., Any]] = {
    id(len): _length,
    **{id(function): functools.partial(_on_numbers, function) for function in _ON_NUMBERS},
}


def may_give_size(function: Any, arguments: list[Any]) -> bool:
    """Whether a call of a function that has a stand-in needs it."""
    if function is len:
        return any(issubclass(type(x), Tensor) for x in arguments)
    return ledger_of(arguments) is not None


def _operator(function: Any) -> Callable[..., Any]:
    return lambda *operands: _compute(function, *operands)


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(function), lambda self, other: _compute(function, other, self)


def conversion(function: Any) -> Callable[..., Any]:
    """A method that must give a plain value."""

    def convert(self: Symbolic, *args: Any, **kwargs: Any) -> Any:
        return function(pinned(self, function) if users_frame() else handed(self), *args, **kwargs)

    return convert


class Symbolic:
    """A value that may follow the sizes."""

    def __init__(self, ledger: Ledger, value: Any) -> None:
        self._ledger, self._value = ledger, value
        self.identity = object()  # Its hash is that of its value.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._value)  # So that `isinstance(n, int)` takes the branch that it takes in eager code.

    __repr__, __str__ = conversion(repr), conversion(str)
    __format__, __array__ = conversion(format), conversion(np.array)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._value, name):
            raise AttributeError(name)
        if name == "item":
            return functools.partial(_compute, np.generic.item, self)
        return getattr(pinned(self, getattr), name)


class Symbol(Symbolic):
    """A number."""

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
    __index__, __int__, __float__, __hash__ = map(conversion, (operator.index, int, float, hash))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __deepcopy__(self, memo: Any) -> Symbol:
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method == "__call__" and not options and all(map(is_number, operands)):
            return _compute(ufunc, *operands)
        if (is_users := users_frame() is not None) and is_live(self) and method == "__call__" and not options:
            operands = tuple(map(self._ledger.beside_symbol, operands))
        is_followed = not is_users or any(issubclass(type(x), Tensor) for x in operands)
        return getattr(ufunc, method)(*map(handed if is_followed else pinned, operands), **options)


class Count(Symbol):
    """`x.size`: NumPy's number of elements, and PyTorch's method."""

    def __init__(self, count: Symbol, shape: tuple[Any, ...]) -> None:
        vars(self).update(vars(count))
        self._shape = shape

    def __call__(self, dim: int | None = None) -> Any:
        return self._shape if dim is None else self._shape[dim]


def hides_identity(a: Any, b: Any) -> bool:
    """Whether `a is b` might differ with ints in place of symbols. No method of a symbol runs for `is`."""
    are_ints = all(type(plain(x)) is int for x in (a, b))
    return (is_symbol(a) or is_symbol(b)) and a is not b and are_ints
