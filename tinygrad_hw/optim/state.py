"""An optimiser's state. It is always allocated, since a compiled step cannot add to a dict."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..core.dtypes import is_floating
from ..core.tensor import Tensor
from ..ops import zeros, zeros_like

SCALARS = frozenset({"step", "mu_product"})  # State that is one float64 number, whatever the parameter.


class State(dict[Any, Any]):
    """By parameter, and then by name. What is removed is replaced by zeros, and so starts afresh."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, Mapping) and not isinstance(value, State):
            given, value = value, _zeroed(self.get(key, State()))
            value.update(given)
        elif isinstance(value, int | float):  # A count of steps.
            value = Tensor(value, np.float64)
        super().__setitem__(key, value)

    def __delitem__(self, key: Any) -> None:
        self[key] = _zeroed(self[key])

    def pop(self, key: Any, *default: Any) -> Any:
        if key not in self:
            return super().pop(key, *default)
        removed = self[key]
        del self[key]
        return removed

    def update(self, *others: Any, **named: Any) -> None:
        for key, value in dict(*others, **named).items():
            self[key] = value

    def clear(self) -> None:
        for key in self:
            del self[key]

    def allocate(self, parameters: Iterable[Tensor], names: Iterable[str]) -> None:
        """Give each parameter the named buffers that it lacks, and with any of them a count, "step"."""
        for parameter in parameters:
            own = self.setdefault(parameter, State())
            for name in names:
                if name not in own:
                    own.setdefault("step", self.initial("step", parameter))
                    own[name] = self.initial(name, parameter)

    @staticmethod
    def initial(name: str, parameter: Tensor) -> Tensor:
        """A buffer as it is before the first step."""
        return zeros(dtype=np.float64) if name in SCALARS else zeros_like(parameter)


def copied(value: Any, like: Tensor | None = None) -> Any:
    """Any state, with no link to its source. Floats that have axes take the precision of `like`."""
    if isinstance(value, Mapping):
        return {key: copied(item, like) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(copied(item, like) for item in value)
    if not hasattr(value, "__dlpack__"):
        return copy.deepcopy(value)
    tensor = Tensor(value)
    if like is not None and tensor.ndim and is_floating(tensor.dtype) and is_floating(like.dtype):
        return tensor.astype(like.dtype)
    return tensor


def _zeroed(value: Any) -> Any:
    if isinstance(value, State):
        return State({name: _zeroed(part) for name, part in value.items()})
    return zeros_like(value)
