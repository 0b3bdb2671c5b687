"""One run of the function under test: in float64, with every call kept, and undone afterwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...bridges.gradients.program import folded
from ...core import tree
from ...core.dtypes import is_inexact
from ...core.graph import Array, Node, state
from ...core.internals import make_variable, store_array, stored_array, stored_node, value_of
from ...core.ownership import users_line
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ...core.trace import Trace
from ...ops import nan_to_num
from ...ops.pointwise.elementwise import cast
from ...transforms.composite import HigherOrder


class RecordedOp(NamedTuple):
    """One call of a primitive, with the values that it was given."""

    primitive: Primitive
    operands: list[Any]
    node: Node

    @property
    def tracked(self) -> list[int]:
        return [i for i, source in enumerate(self.node.inputs) if source.requires_grad]

    @property
    def is_users(self) -> bool:
        """Whether its rule comes from outside the engine."""
        return not (self.primitive.is_registered or self.primitive.subgraphs)


def widest(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float64, or complex128."""
    return np.promote_types(dtype, np.float64)


def promoted(value: Any) -> Any:
    is_float_array = isinstance(value, np.ndarray) and is_inexact(value.dtype)
    return value.astype(widest(value.dtype), copy=False) if is_float_array else value


class Float64Trace(Trace):
    """A trace that promotes every leaf, constant, cast and result to float64.

    opened: run the bodies of scans and checkpoints op by op, so that each is recorded.
    cutting: cut the graph at each surrogate rule, so that both sides are checked and the rule is not. The
        operands become outputs. The result is what it was at the `centre`, plus their `folded` change.
    frozen: results to put in place of those of some ops, by position.
    """

    widens = True

    def __init__(
        self,
        centre: Float64Trace | None = None,
        opened: bool = False,
        cutting: bool = True,
        frozen: Mapping[int, Array] | None = None,
    ) -> None:
        super().__init__()
        self.ops: list[RecordedOp] = []
        self.values: dict[Node, Array] = {}
        self.outputs: list[Tensor] = []
        self.surrogates: list[tuple[Node, Any]] = []
        self.reads: list[tuple[str, tuple[str, int] | None]] = []  # Where tracked values left for Python.
        self._held = iter(centre.surrogates if centre else ())
        self._opened, self._cutting, self._frozen = opened, cutting, frozen or {}

    def add_capture(self, tensor: Tensor) -> None:
        super().add_capture(tensor)
        self._hold(tensor, promoted(stored_array(self.shadow(tensor))))

    def vary(self, tensor: Tensor, value: Array) -> Node:
        """Make a tensor a tracked leaf with this value, until the trace ends."""
        if not self.owns(tensor):
            super().add_capture(tensor)  # Its own value is not promoted, since it is replaced.
        self._hold(tensor, value)
        make_variable(tensor)
        return tensor.node

    def _hold(self, tensor: Tensor, value: Array) -> None:
        own = self.shadow(tensor)
        node = stored_node(own)
        assert node is not None
        store_array(own, value)
        node.dtype, self.values[node] = value.dtype, value

    def convert(self, value: Any) -> Any:
        return promoted(value)

    def configure(self, primitive: Primitive, settings: dict[str, Any]) -> dict[str, Any]:
        is_float_cast = primitive is cast and is_inexact(settings["dtype"])
        return {"dtype": widest(settings["dtype"])} if is_float_cast else settings

    def read_value(self, tensor: Tensor, action: str) -> None:
        super().read_value(tensor, action)
        if tensor.requires_grad:
            self.reads.append((action, users_line()))

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if primitive.surrogate and state.trace is not self:
            self._opened = True  # It is in a body that is being traced, and can be cut only in the open.
        return tree.map_leaves(promoted, super().evaluate(primitive, values, settings))

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        if self._opened and isinstance(primitive, HigherOrder):
            return primitive.inline(operands)
        output = super().apply(primitive, operands, settings)
        parts = tree.leaves(output)
        node = parts[0].node.inputs[0] if type(output) is tuple else output.node
        if primitive.surrogate and self._cutting:
            return self._cut(node, operands, output)
        if len(self.ops) in self._frozen:
            store_array(output, self._frozen[len(self.ops)])
        self.ops.append(
            RecordedOp(primitive, [value_of(x) if isinstance(x, Tensor) else x for x in operands], node)
        )
        self.values.update((part.node, value_of(part)) for part in parts)
        return output

    def _cut(self, node: Node, operands: Sequence[Any], output: Any) -> Any:
        sources = [x for x in operands if isinstance(x, Tensor) and x.requires_grad and node.requires_grad]
        self.outputs += [x.copy() for x in sources]
        parts = tree.leaves(output)
        finite = [nan_to_num(x.real, posinf=0, neginf=0) for x in sources]
        linear: dict[int, Any] = {
            i: sum(folded(x, part.shape) for x in finite)
            for i, part in enumerate(parts)
            if sources and is_inexact(part.dtype)
        }
        own = node, (list(map(value_of, parts)), {i: value_of(x) for i, x in linear.items()})
        self.surrogates.append(next(self._held, own))
        values, starts = self.surrogates[-1][1]
        results = list(map(self.constant, values))
        for i, x in linear.items():
            results[i] = results[i] + (x - starts[i])
        return tree.replace(output, Tensor, results)
