"""A number that depends on the batch size, and reports what the user's Python does with it."""

from __future__ import annotations

import math
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import tree
from ...core.dispatch import OPS
from ...core.dtypes import NUMBERS
from ...core.graph import Node, Shape
from ...core.ownership import is_library
from ...core.primitive import Primitive
from ...core.size import size_of
from ...core.tensor import Tensor
from ...core.trace import Trace
from .polynomial import Polynomial, Unknown, of_any_numbers, of_whole_numbers, rounded

if TYPE_CHECKING:
    from .audit import Audit

AS_TEXT = "makes text of it that is more than a message"
_WALKS = "looks into a range or a list of that length, where tg.arange or tg.full would do"

# These modules and functions only pass on what their caller asks for.
_GO_BETWEENS = ("numpy.", "tinygrad_hw.core.dispatch.", f"{__name__}.", f"{__package__}.stand_ins.")
_ACCESSORS = (
    vars(Tensor)["shape"].fget, vars(Tensor)["size"].fget, Tensor.__len__, Tensor.numel, OPS["size"],
    Trace.shape_of, Trace.size_of,
)  # fmt: skip
_ACCESSOR_CODE = {id(function.__code__) for function in _ACCESSORS}


def users_frame() -> FrameType | None:
    """The frame that asks for the running operation, unless it is the engine's."""
    frame = sys._getframe(1)
    while frame.f_back and (
        id(frame.f_code) in _ACCESSOR_CODE or f"{frame.f_globals.get('__name__')}.".startswith(_GO_BETWEENS)
    ):
        frame = frame.f_back
    return None if is_library(frame.f_code.co_filename) else frame


def handed_over(value: Any) -> Any:
    """For the engine: plain numbers in place of the sizes in a nest of containers."""
    return tree.map_leaves(lambda x: x.audit.hand_over(x) if isinstance(x, Symbolic) else x, value)


def _is_number(x: Any) -> bool:
    return isinstance(x, int | float | np.number | np.bool_)


def _formula(x: Any) -> Polynomial:
    if isinstance(x, SymbolicSize):
        return x.formula
    return Polynomial.of(int(x) if _is_whole(x) else Unknown(x, whole=False))


def _is_whole(x: Any) -> bool:
    """A float counts if it is whole at every size, and far too small for its arithmetic to round."""
    if isinstance(x, SymbolicSize) and isinstance(x.value, float):
        return x.formula.whole
    return isinstance(x, int | np.integer) or (isinstance(x, float) and x.is_integer() and abs(x) < 2**24)


def compute(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function to numbers, some of which are sizes."""
    if not all(map(_is_number, operands)):
        return NotImplemented
    if users_frame() is None:
        return function(*handed_over(operands))
    audit = next(x.audit for x in operands if isinstance(x, SymbolicSize))
    value = function(*(x.value if isinstance(x, SymbolicSize) else x for x in operands))
    formulas = list(map(_formula, operands))
    are_whole = all(map(_is_whole, operands))
    if isinstance(value, bool | np.bool_):
        if function in _COMPARISONS and are_whole:
            return type(value)(audit.compare(function, formulas[0] - formulas[1], bool(value)))
        return type(value)(audit.decide((function, *formulas), bool(value)))
    if are_whole and len(operands) == 2:
        formula = of_whole_numbers(_OPERATORS.get(function, function), *formulas)
    elif are_whole and function in (float, np.float64, *_ROUNDINGS):
        formula = formulas[0]
    elif function in _ROUNDINGS and len(operands) == 1:
        formula = rounded(function, formulas[0])
    else:
        formula = of_any_numbers(function, *formulas)
    return SymbolicSize(audit, value, formula) if formula.unknowns else value


_OPERATORS: dict[Any, Any] = {np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul}
_ROUNDINGS = (int, np.int32, np.int64, round, math.floor, math.ceil, math.trunc)
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def _operator(function: Any) -> Callable[..., Any]:
    return lambda *operands: compute(function, *operands)


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(function), lambda self, other: compute(function, other, self)


def _conversion(function: Callable[..., Any], action: str) -> Callable[..., Any]:
    """A method that must give a plain value, which nothing can follow."""

    def convert(self: Symbolic, *args: Any, **kwargs: Any) -> Any:
        if (frame := users_frame()) is None:
            return function(self.audit.hand_over(self), *args, **kwargs)
        self.audit.lose(action, frame)
        return function(self.value, *args, **kwargs)

    return convert


class Symbolic:
    """A value that follows the batch size. It is no subclass of its type, which C code could read unseen."""

    def __init__(self, audit: Audit, value: Any, formula: Polynomial) -> None:
        self.audit, self.value, self.formula = audit, value, formula

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)  # So that `isinstance(n, int)` takes the branch that it takes in eager code.

    __array__ = _conversion(np.array, "passes it to NumPy")
    __repr__ = _conversion(repr, AS_TEXT)
    __format__ = _conversion(format, AS_TEXT)


class SymbolicSequence(Symbolic):
    """`range(n)` or `[x] * n`, which only the engine may look into. Its formula is its length's."""

    __iter__ = _conversion(iter, _WALKS)
    __len__ = _conversion(len, _WALKS)
    __getitem__ = _conversion(operator.getitem, _WALKS)
    __getattr__ = _conversion(getattr, _WALKS)
    __eq__ = _conversion(operator.eq, _WALKS)
    __hash__ = _conversion(hash, _WALKS)


class SymbolicSize(Symbolic):
    """A number."""

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __eq__, __ne__ = map(_operator, (operator.eq, operator.ne))
    __lt__, __le__, __gt__, __ge__ = map(_operator, (operator.lt, operator.le, operator.gt, operator.ge))
    __abs__, __round__, __floor__, __ceil__ = map(_operator, (abs, round, math.floor, math.ceil))

    __index__ = _conversion(operator.index, "uses it as a plain integer, as a list's index does")
    __int__ = _conversion(int, "makes a plain integer of it")
    __float__ = _conversion(float, "makes a plain float of it")
    __hash__ = _conversion(hash, "looks it up in a dict, a set or a cache")

    def __mul__(self, other: Any) -> Any:
        if type(other) in (list, tuple) and all(type(x) in NUMBERS for x in tree.leaves(other)):
            return SymbolicSequence(self.audit, other * self.value, self.formula)
        if type(other) is float and other in (
            0.5,
            0.25,
            0.125,
        ):  # Exactly a quotient, whose rounding is known.
            return compute(operator.truediv, self, int(1 / other))
        return compute(operator.mul, self, other)

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def item(self) -> Any:
        """As on one of NumPy's numbers."""
        return SymbolicSize(self.audit, self.value.item(), self.formula)

    def __neg__(self) -> Any:
        return 0 - self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __deepcopy__(self, memo: Any) -> SymbolicSize:
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if all(map(_is_number, operands)):
            return compute(ufunc, *operands)
        if users_frame() is not None:  # As a tensor, the result can be followed.
            operands = tuple(
                self.audit.as_tensor(x) if isinstance(x, np.ndarray | list) else x for x in operands
            )
        return ufunc(*handed_over(operands))


class Count(SymbolicSize):
    """`x.size`: NumPy's number of elements, and PyTorch's method."""

    def __init__(self, count: SymbolicSize, shape: tuple[Any, ...]) -> None:
        super().__init__(count.audit, count.value, count.formula)
        self._shape = shape

    def __call__(self, dim: int | None = None) -> Any:
        return self._shape if dim is None else self._shape[dim]


class UsersSizes(ABC):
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
        return Count(count, sides) if isinstance(count, SymbolicSize) else size_of(shape)

    def plain(self, primitive: Primitive, arguments: Any) -> Any:
        is_users_python = primitive.expand and not primitive.builtin
        return arguments if is_users_python else handed_over(arguments)
