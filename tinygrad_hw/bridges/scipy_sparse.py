"""Lets `matrix @ tensor` reach the tensor. Importing scipy.sparse imports this too.

SciPy turns any operand with an `__array__` into an ndarray, which would drop its graph, and has no protocol
by which the operand can ask to do the product itself.
"""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

from ..core.tensor import Tensor

_FORMATS = ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")


def _deferring(multiply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @functools.wraps(multiply)
    def call(matrix: Any, other: Any) -> Any:
        return NotImplemented if isinstance(other, Tensor) else multiply(matrix, other)

    return call


for _format, _kind in itertools.product(_FORMATS, ("array", "matrix")):
    _class = getattr(sys.modules["scipy.sparse"], f"{_format}_{_kind}")
    _class.__matmul__ = _deferring(_class.__matmul__)
