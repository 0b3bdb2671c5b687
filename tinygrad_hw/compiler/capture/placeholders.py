"""Tracing on shapes alone, which takes neither the time nor the memory of an eager step.

Python may not read what depends on a step's inputs, so an abstract value can stand for it. Constants are
really computed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core import tree
from ...core.graph import Array
from ...core.primitive import Primitive
from ...core.shapes import infer, is_abstract


class NeedsValues(BaseException):
    """The step has to be traced again, on real values. The step's own `except Exception` lets it pass."""


class Placeholders:
    """Gives abstract results to the ops whose operands depend on a step's inputs."""

    def __init__(self) -> None:
        self.failed = False  # Kept, since the function may catch even a `BaseException`.
        self._inputs: dict[int, Array] = {}  # By id, which holding them keeps their own.
        self._elementwise: dict[Any, Array] = {}

    def add_input(self, array: Array) -> None:
        self._inputs[id(array)] = array

    def evaluate(
        self, primitive: Primitive, values: list[Any], settings: dict[str, Any], in_vmap: bool = False
    ) -> Any:
        """A user's op without a shape rule needs real values. So does one that fails, for its error."""
        if primitive.is_registered or primitive.shape is not None:
            try:
                result = self._evaluate(primitive, values, settings)
                if not (in_vmap and any(map(_is_abstract_random_state, tree.leaves(result)))):
                    return result
            except Exception:
                pass
        self.failed = True
        raise NeedsValues

    def _evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        arrays = [x for x in values if type(x) is np.ndarray and x.size]
        if not primitive.builtin:  # The compiled step will call it, even on constants.
            return infer(primitive, values, settings)
        if primitive.identity:
            return primitive.evaluate(values, settings)
        if not any(map(is_abstract, arrays)):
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
                self._elementwise[key] = infer(primitive, values, settings)
            return self._elementwise[key].view()
        return infer(primitive, values, settings)


def _is_abstract_random_state(x: Array) -> bool:
    """`vmap` reads how far one case moves the state, to know where each of the others starts."""
    return x.dtype == np.uint64 and not x.ndim and is_abstract(x)
