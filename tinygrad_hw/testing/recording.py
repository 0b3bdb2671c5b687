"""One run of the function under test: in float64, with every call kept, and undone afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from ..graph import Array, Node
from ..ops.elementwise import cast
from ..primitive import Primitive
from ..tensor import Tensor
from ..trace import Trace, users_line


class Step(NamedTuple):
    """One call of a primitive, with the values that it was given."""

    primitive: Primitive
    operands: list[Any]
    node: Node


def promoted(value: Any) -> Any:
    is_float_array = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(np.float64, copy=False) if is_float_array else value


class Recording(Trace):
    """A trace that promotes every leaf, constant, cast and result to float64.

    It also cuts the graph at each surrogate rule, so that both sides are checked and the rule is not: the
    operands become outputs, and the result is a constant, the one that it had in the run at the `centre`.
    """

    def __init__(self, centre: Recording | None = None) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.values: dict[Node, Array] = {}
        self.outputs: list[Tensor] = []
        self.surrogates: list[tuple[str, Any]] = []
        self.reads: list[tuple[str, tuple[str, int] | None]] = []  # Where tracked values left for Python.
        self._held = iter(centre.surrogates if centre else ())

    def capture(self, tensor: Tensor) -> None:
        if tensor._node is None or tensor._node.trace_id != self.id:
            super().capture(tensor)
            self._hold(tensor, promoted(tensor._data))

    def vary(self, tensor: Tensor, value: Array) -> Node:
        """Make a tensor a tracked leaf with this value, until the trace ends."""
        self._hold(tensor, value)
        tensor._requires_grad = tensor.node.requires_grad = True
        return tensor.node

    def _hold(self, tensor: Tensor, value: Array) -> None:
        node = tensor.node
        tensor._data, tensor._view, node.dtype, self.values[node] = value, None, value.dtype, value

    def convert(self, value: Any) -> Any:
        return promoted(value)

    def configure(self, primitive: Primitive, settings: dict[str, Any]) -> dict[str, Any]:
        is_float_cast = primitive is cast and settings["dtype"].kind == "f"
        return {"dtype": np.dtype(np.float64)} if is_float_cast else settings

    def read_value(self, tensor: Tensor, action: str) -> None:
        super().read_value(tensor, action)
        if tensor._requires_grad:
            self.reads.append((action, users_line()))

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        return tree.map_leaves(promoted, super().evaluate(primitive, values, settings))

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        output = super().apply(primitive, operands, settings)
        if primitive.surrogate:
            return self._cut(primitive, operands, output)
        parts = tree.leaves(output)
        node = parts[0].node.inputs[0] if type(output) is tuple else output.node
        self.steps.append(Step(primitive, [x._data if isinstance(x, Tensor) else x for x in operands], node))
        self.values.update((part.node, part._data) for part in parts)
        return output

    def _cut(self, primitive: Primitive, operands: Sequence[Any], output: Any) -> Any:
        self.outputs += [x.copy() for x in operands if isinstance(x, Tensor) and x.requires_grad]
        own = primitive.name, tree.map_leaves(lambda part: part._data, output)
        self.surrogates.append(next(self._held, own))
        return tree.map_leaves(self.constant, self.surrogates[-1][1])
