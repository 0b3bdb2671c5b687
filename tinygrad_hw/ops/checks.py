"""Refusing bad values, also those that a compiled step learns only when it runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.graph import state
from ..core.tensor import Tensor
from .movement.indexing import check_range


def require(condition: Any, rule: str, value: Any = None) -> None:
    """Raise `rule` unless a boolean, or all of an array or a tensor of them, holds."""
    if condition is True:
        return
    if isinstance(condition, Tensor):
        if state.trace is not None:
            # Failures are counted, since the zeros of a trace on shapes alone must pass.
            check_range((condition == 0).astype(np.int32), low=0, high=1, message=rule)
            return
        condition = condition.numpy()
    if not np.all(condition):
        raise ValueError(rule if value is None else f"{rule}, not {value}")
