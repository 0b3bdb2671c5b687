"""NumPy's ufuncs as primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.dispatch import register
from ..core.graph import state
from ..core.primitive import NUMBERS, Primitive
from ..core.tensor import Tensor
from .creation import asarray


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
        if state.inspector is None:  # The usual case, without the cost of another call.
            return np.asarray(self.forward(*values, **settings))
        return super().evaluate(values, settings)


class FloatUfunc(Ufunc):
    """One with no loop for integers. NumPy would compute on bytes and booleans in float16."""

    def __call__(self, *operands: Any, **settings: Any) -> Tensor:
        is_wide = operands and isinstance(operands[0], Tensor) and operands[0].dtype.itemsize > 1
        if is_wide and not settings:
            return Primitive.__call__(self, *operands)
        return super().__call__(*_bytes_as_float32(operands), **settings)


def _bytes_as_float32(operands: Sequence[Any]) -> list[Any]:
    operands = [x if type(x) in NUMBERS - {bool} else asarray(x) for x in operands]
    dtypes = [x if type(x) in NUMBERS else x.dtype for x in operands]
    if np.result_type(*dtypes).itemsize > 1:
        return operands
    return [x if type(x) in NUMBERS else x.astype(np.float32) for x in operands]


def declare_ufunc(
    function: np.ufunc, vjp: Any = None, scalar: Any = None, **options: Any
) -> Callable[..., Tensor]:
    """Declare a NumPy ufunc. Without a `scalar` form, it is one of the compiler's own instructions."""
    # NumPy divides integers in float64, though its first loop is for float16.
    kind = FloatUfunc if function.types[0].endswith("->e") and function is not np.divide else Ufunc
    return register(kind(function, vjp, scalar=scalar or function, builtin=True, **options))
