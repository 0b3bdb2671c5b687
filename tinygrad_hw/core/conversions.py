"""Leaving the graph: a tensor's values as Python numbers and NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .graph import Array, state


class Conversions:
    """A base of `Tensor`. All of these copy, so that nothing outside can change a recorded value."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def _data(self) -> Array: ...
        @property
        def requires_grad(self) -> bool: ...

    def _concrete(self: Any, action: str) -> Array:
        if state.sealed and self.requires_grad:
            raise TypeError(f"{action} would drop the graph")
        if state.trace is not None:
            state.trace.read_value(self, action)
        if state.inspector is not None:
            state.inspector.before_read()
        return self._data  # type: ignore[no-any-return]

    def numpy(self, *, force: bool = False) -> Array:
        """A copy of the values as a NumPy array, through which no gradient flows. `force` has no effect."""
        return self._concrete(".numpy()").copy()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._concrete(".item()").item()

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers, or as one number if there are no axes."""
        return self._concrete(".tolist()").tolist()

    def __bool__(self) -> bool:
        return bool(self._concrete("branching on a tensor"))

    def __float__(self) -> float:
        if state.transforms and self.requires_grad and state.grad_enabled:
            raise TypeError(
                "float() of a tensor, as `math.sin` takes, would drop its gradient. "
                "Use tg.sin and the like, or .item() if no gradient is wanted."
            )
        return float(self._concrete("float() of a tensor").item())

    def __complex__(self) -> complex:
        if state.transforms and self.requires_grad and state.grad_enabled:
            raise TypeError(
                "complex() of a tensor, as `cmath.exp` takes, would drop its gradient. "
                "Use tg.exp and the like, or .item() if no gradient is wanted."
            )
        return complex(self._concrete("complex() of a tensor").item())

    def __int__(self) -> int:
        return int(self._concrete("int() of a tensor").item())

    def __index__(self) -> int:
        return self._concrete("using a tensor as a Python integer").__index__()

    def __format__(self, spec: str) -> str:
        return format(self._concrete("formatting a tensor").item(), spec) if spec else str(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.requires_grad and state.grad_enabled:
            raise TypeError(
                "turning a tensor that requires a gradient into an ndarray would drop its graph; "
                "call .numpy() if that is what you want"
            )
        return np.array(self._concrete("turning a tensor into an ndarray"), dtype, order="C")

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("a tensor's value is immutable, so it can be exported only as a copy")
        return self.__array__().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()
