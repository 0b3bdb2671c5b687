"""NumPy's ufuncs as primitives."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import register
from ...core.dtypes import NUMBERS, common_dtype, is_complex
from ...core.graph import state
from ...core.kernels import LARGE, compiled
from ...core.primitive import Primitive
from ...core.tensor import Tensor, TensorLike
from ..creation import asarray

# NumPy pays for each short row of a broadcast. A kernel gives the same bits for these.
_SLOW_TO_BROADCAST = frozenset(
    {np.add, np.subtract, np.multiply, np.equal, np.less, np.less_equal, np.greater, np.greater_equal}
)
# On complex numbers, NumPy calls C's function for one element at a time.
_SLOW_ON_COMPLEX = frozenset({np.exp, np.log, np.sqrt, np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh})


class Ufunc(Primitive):
    """A primitive whose forward function is a ufunc."""

    forward: np.ufunc

    def evaluate(self, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        # A ufunc would take a further operand for `out`, and write to an array that must never change.
        if len(values) > self.forward.nin or (settings and settings.keys() != {"dtype"}):
            raise TypeError(
                f"{self.name} takes {self.forward.nin} operands, and no `out`, `where` or other setting. "
                f"Write out.copy_({self.name}(...)), or choose elements with tg.where."
            )
        if state.inspector is not None:
            return super().evaluate(values, settings)
        if self.forward in _SLOW_TO_BROADCAST and len(values) == 2 and not settings:
            a, b = values
            is_large = type(a) is type(b) is np.ndarray and (a.size >= LARGE or b.size >= LARGE)
            if is_large and (result := self._broadcast_by_kernel(a, b)) is not None:
                return result
        elif self.forward in _SLOW_ON_COMPLEX and values and not settings:
            z = values[0]
            is_large = type(z) is np.ndarray and z.size >= LARGE and is_complex(z.dtype)
            if is_large and (result := compiled(self, (z,), {})) is not None:
                return result
        return np.asarray(self.forward(*values, **settings))

    def _broadcast_by_kernel(self, a: Any, b: Any) -> Any:
        if a.shape == b.shape or min(a.size, b.size) < 2:
            return None
        return compiled(self, (a, b), {})


class FloatUfunc(Ufunc):
    """One with no loop for integers. NumPy would compute on bytes and booleans in float16."""

    def __call__(self, *operands: Any, **settings: Any) -> Tensor:
        is_wide = operands and isinstance(operands[0], Tensor) and operands[0].dtype.itemsize > 1
        if is_wide and not settings:
            return Primitive.__call__(self, *operands)
        return super().__call__(*_bytes_as_float32(operands), **settings)


def _bytes_as_float32(operands: Sequence[Any]) -> list[Any]:
    operands = [x if type(x) in NUMBERS - {bool} else asarray(x) for x in operands]
    if common_dtype(operands).itemsize > 1:
        return operands
    return [x if type(x) in NUMBERS else x.astype(np.float32) for x in operands]


def ufunc_primitive(function: np.ufunc, vjp: Any = None, scalar: Any = None, **options: Any) -> Ufunc:
    """A NumPy ufunc as a primitive. Without a `scalar` form, it is one of the compiler's own instructions."""
    # NumPy divides integers in float64, though its first loop is for float16.
    kind = FloatUfunc if function.types[0].endswith("->e") and function is not np.divide else Ufunc
    return kind(function, vjp, scalar=scalar or function, builtin=True, **options)


# A primitive takes any arguments. These are the signatures that the public ones show.


def _unary(x: TensorLike, /) -> Tensor:
    raise NotImplementedError


def _unary_ufunc(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    raise NotImplementedError


def _binary_ufunc(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    raise NotImplementedError


def declare_ufunc(
    function: np.ufunc, vjp: Any = None, scalar: Any = None, *, doc: str, **options: Any
) -> Ufunc:
    """Declare a NumPy ufunc as a public function, whose docstring is `doc`."""
    declared = ufunc_primitive(function, vjp, scalar, **options)
    declared.__doc__ = doc
    declared.__module__ = __name__
    declared.__signature__ = inspect.signature(_unary_ufunc if function.nin == 1 else _binary_ufunc)
    return register(declared)


def register_unary(declared: Primitive) -> Primitive:
    """Make a public function of a primitive that has one operand and no settings."""
    declared.__signature__ = inspect.signature(_unary)
    return register(declared)
