"""Traces: running a function once with everything recorded, and then undoing what it did to tensors."""

from __future__ import annotations

import functools
import itertools
import linecache
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

import numpy as np

from . import tree
from .graph import SEVERAL, Node, enable_grad, no_grad, state, switched, topological_order, untraced
from .primitive import NUMBERS, Primitive, constant, results, to_array
from .tensor import Tensor, wrap

LIBRARY = os.path.dirname(__file__) + os.sep

_FIELDS = ("_data", "_grad", "_logits", "_node", "_requires_grad", "_view")
_ids = itertools.count(1)


@dataclass(eq=False)
class Capture:
    """A tensor from outside the trace: its fields as they were, and the leaf that stands for its value."""

    tensor: Tensor
    fields: dict[str, Any]
    node: Node
    was_leaf: bool
    grad_read: bool = False  # Whether `.grad` was read before the trace set it.
    grad_before: Tensor | None = None  # What it then was.
    grad_written: bool = False


class Trace:
    """A context in which every op is recorded, whether or not it needs a gradient.

    Ops still compute real values. Tensors from outside are captured when first touched, and put back on
    exit, so weights, gradients and the random state end as they began. Readers of the graph subclass this.
    """

    def __init__(self) -> None:
        self.id = next(_ids)
        self.nodes: list[Node] = []
        self.captures: dict[Tensor, Capture] = {}
        self.arrays: set[Tensor] = set()  # Stand-ins for what were ndarrays or numbers.
        self.results_as_arrays: set[Tensor] = set()  # What eager code would have as ndarrays in turn.

    def __enter__(self) -> Self:
        self.outer = state.trace
        state.trace = self
        return self

    def __exit__(self, *exception: object) -> None:
        state.trace = self.outer
        for tensor, capture in self.captures.items():
            self._reattach(tensor)
            for field, value in capture.fields.items():
                if field != "_grad" or capture.grad_read or capture.grad_written:
                    setattr(tensor, field, value)

    def capture(self, tensor: Tensor) -> None:
        while (node := tensor._node) is None or node.trace_id != self.id:  # Other threads may get in between.
            if not self._reattach(tensor):
                self.add_capture(tensor)

    def _reattach(self, tensor: Tensor) -> bool:
        """Give a captured leaf its place in this graph again, if another thread has taken that away."""
        if (capture := self.captures.get(tensor)) is None or not capture.was_leaf:
            return False
        if (node := tensor._node) is None or node.trace_id != self.id:
            tensor._node = latest = next(x for x in reversed(self.nodes) if x.owner and x.owner() is tensor)
            if latest is capture.node and not (node and node.trace_id):  # That thread's write is to stand.
                capture.fields |= {"_data": tensor._data, "_node": None, "_logits": None}
        return True

    def add_capture(self, tensor: Tensor) -> None:
        fields = {field: getattr(tensor, field) for field in _FIELDS}
        was_leaf, tensor._logits = tensor.is_leaf, None
        self.captures[tensor] = capture = Capture(tensor, fields, self.add(tensor._new_leaf()), was_leaf)
        capture.node.weak = fields["_node"] is not None and fields["_node"].weak
        if not was_leaf:  # Its history is out of sight, but it must still behave as a result does.
            with enable_grad():
                tensor._node = tensor.copy().node

    def read_grad(self, tensor: Tensor) -> None:
        self.capture(tensor)
        if (capture := self.captures.get(tensor)) and not (capture.grad_read or capture.grad_written):
            capture.grad_read = True
            with untraced():
                capture.fields["_grad"] = before = tensor.grad
            if before is not None:  # A handle of its own, which the function can reach in no other way.
                capture.grad_before = tensor._grad = wrap(before._data)

    def write_grad(self, tensor: Tensor) -> None:
        self.capture(tensor)
        if capture := self.captures.get(tensor):
            capture.grad_written = True

    def read_value(self, tensor: Tensor, action: str) -> None:
        """Called before Python looks at a tensor's values. A trace that is to be replayed refuses."""
        if self.outer is not None:
            ancestors = set(topological_order([tensor.node]))
            for fields in [capture.fields for capture in self.captures.values() if capture.node in ancestors]:
                with switched("trace", self.outer):
                    self.outer.read_value(wrap(fields["_data"], fields["_node"]), action)

    def add(self, node: Node) -> Node:
        node.trace_id, node.source = self.id, state.source or users_line()
        self.nodes.append(node)
        return node

    def constant(self, value: Any) -> Tensor:
        """A tensor for a number, or for an array that nothing else will change."""
        node = self.add(constant(value := self.convert(value)))
        node.value = np.asarray(value)
        return wrap(node.value, node)

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Run and record one call."""
        operands = [
            x if isinstance(x, Tensor) or type(x) in NUMBERS else self.constant(to_array(x)) for x in operands
        ]
        settings = self.configure(primitive, settings)
        inputs = [x.node if isinstance(x, Tensor) else self.constant(x).node for x in operands]
        values = [x._data if isinstance(x, Tensor) else x for x in operands]
        parts = None
        if primitive.expand is not None and self.expands(primitive):
            with no_grad():
                parts = primitive.expand(*operands, **settings)
                parts = tree.map_leaves(
                    lambda x: x if isinstance(x, Tensor) else self.constant(to_array(x)), parts
                )
            result = tree.map_leaves(lambda part: part._data, parts)
        else:
            arguments = [
                np.asarray(x).item() if node.weak else x for x, node in zip(values, inputs, strict=True)
            ]
            result = self.evaluate(primitive, arguments, settings)
        expansions = [] if parts is None else [part.node for part in tree.leaves(parts)]
        node = self.add(primitive.record(result, inputs, values, settings))
        if expansions:
            node.expansion = Node(SEVERAL, inputs=tuple(expansions)) if node.several else expansions[0]
        return results(node, result)

    def convert(self, value: Any) -> Any:
        """What a constant becomes in this trace."""
        return value

    def configure(self, primitive: Primitive, settings: dict[str, Any]) -> dict[str, Any]:
        """What a call's settings become in this trace."""
        return settings

    def expands(self, primitive: Primitive) -> bool:
        """Whether a composed primitive is to record its parts too."""
        return False

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        with untraced():
            return primitive.evaluate(values, settings)


@functools.cache
def is_library(filename: str) -> bool:
    """Whether a file belongs to the engine. Models and experiments use it as any other program does."""
    return filename.startswith(LIBRARY) and not filename.startswith(
        (f"{LIBRARY}models", f"{LIBRARY}experiments")
    )


def users_line() -> tuple[str, int] | None:
    """The innermost running line that is outside the engine."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (
        is_library(frame.f_code.co_filename) or frame.f_globals.get("__name__") in ("contextlib", "copy")
    ):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def quoted(line: tuple[str, int] | None) -> str:
    """A line of source, as a traceback shows it."""
    return (
        ""
        if line is None
        else f'\n  File "{line[0]}", line {line[1]}\n    {linecache.getline(*line).strip()}'
    )
