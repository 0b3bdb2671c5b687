"""Tracing on shapes alone, which takes neither the time nor the memory of an eager step.

Python may not read what depends on a step's inputs, so a blank array can stand for it. Constants are
computed in earnest.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core import tree
from ...core.graph import Array
from ...core.primitive import Primitive
from ...core.replay import IDENTITIES
from ...transforms.blanks import blank, blank_result, is_blank
from ...transforms.loops import Scan

_RETURN_THEIR_OPERAND = (*IDENTITIES, "barrier", "check_range")


class NeedsValues(BaseException):
    """The step has to be traced again, on real values. The step's own `except Exception` lets it pass."""


class Placeholders:
    def __init__(self) -> None:
        self.failed = False  # Kept, since the function may catch even a `BaseException`.
        self._inputs: dict[int, Array] = {}  # By id, which holding them keeps their own.
        self._elementwise: dict[Any, Array] = {}

    def add_input(self, array: Array) -> None:
        self._inputs[id(array)] = array

    def evaluate(
        self, primitive: Primitive, values: list[Any], settings: dict[str, Any], in_vmap: bool = False
    ) -> Any:
        """A user's op must get true values, and so must one that fails, to give eager code's error."""
        if primitive.key is not None or isinstance(primitive, Scan):
            try:
                result = self._evaluate(primitive, values, settings)
                if not (in_vmap and any(map(_is_blank_random_state, tree.leaves(result)))):
                    return result
            except Exception:
                pass
        self.failed = True
        raise NeedsValues

    def _evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        arrays = [x for x in values if type(x) is np.ndarray and x.size]
        if primitive.name in _RETURN_THEIR_OPERAND:
            return primitive.evaluate(values, settings)
        if not any(map(is_blank, arrays)):
            if not any(id(x) in self._inputs for x in arrays):
                return primitive.evaluate(values, settings)
            if primitive.elementwise and not any(x.ndim for x in arrays):  # `vmap` reads the random state.
                self.add_input(result := primitive.evaluate(values, settings))
                return result
        if primitive.elementwise and not settings:  # Most calls are these, and most of them are repeats.
            key = (
                primitive,
                *[(x.shape, x.dtype) if type(x) is np.ndarray else (type(x), x) for x in values],
            )
            if key not in self._elementwise:
                self._elementwise[key] = _blank_result(primitive, values, settings)
            return self._elementwise[key].view()
        return _blank_result(primitive, values, settings)


def _is_blank_random_state(x: Array) -> bool:
    """`vmap` reads how far one case moves the state, to know where each of the others starts."""
    return x.dtype == np.uint64 and not x.ndim and is_blank(x)


@np.errstate(all="ignore")
def _blank_result(primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
    result = blank_result(primitive, values, settings)
    if result is None:
        result = primitive.evaluate(values, settings)
    return tree.map_leaves(lambda x: x if is_blank(x) else blank(x.shape, x.dtype), result)
