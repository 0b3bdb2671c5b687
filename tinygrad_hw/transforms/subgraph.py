"""Turning a Python function into a pure graph, for `vmap`, `scan` and `checkpoint` to run."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..core import tree
from ..core.dtypes import is_inexact
from ..core.graph import Array, Node, state, switched, topological_order
from ..core.internals import (
    concrete_value,
    frozen,
    leaf,
    stored_array,
    stored_link,
    stored_requires_grad,
    value_of,
)
from ..core.primitive import Primitive, pick
from ..core.replay import Replay
from ..core.tensor import Tensor, wrap
from ..core.trace import Trace
from ..ops import asarray

T = TypeVar("T")


class Subtrace(Trace):
    """A trace that defers to the one around it, since its graph will run there."""

    is_replayed = True

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.varying: set[Node] = set()  # Inputs whose values in the trace are only examples.
        self.passed: dict[Node, Tensor] = {}  # The others.
        self.unobserved: Callable[..., Any] = operator.call  # Makes a call out of the sight of any watcher.
        self._read: dict[Node, str] = {}  # What went into the values that Python has read, and how it did.

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        if primitive.builtin:  # It has no side effects, and watching would slow it.
            return self.unobserved(super().apply, primitive, operands, settings)
        return super().apply(primitive, operands, settings)

    def capture(self, tensor: Tensor) -> None:
        if self.outer is not None and not self.owns(tensor):
            with self.outside():
                self.outer.capture(tensor)
        super().capture(tensor)

    def read_value(self, tensor: Tensor, action: str) -> None:
        ancestors = topological_order([tensor.node])
        # Random numbers, and all else that the function writes, differ from case to case too.
        varying = self.varying and self.varying | {x.node for x in self.captures.values() if x.is_written}
        if not varying.isdisjoint(ancestors):
            raise self._unreadable(action)
        self._read.update(dict.fromkeys(ancestors, action))
        super().read_value(tensor, action)
        with self.outside():
            for node in self.passed.keys() & ancestors:
                concrete_value(self.passed[node], action)

    def write_value(self, tensor: Tensor, replaces: bool = False) -> None:
        """A loop's next iteration would find another value than the one that Python has read."""
        super().write_value(tensor, replaces)
        is_loop = self.stands_for_many and self.title != "vmap"
        if is_loop and tensor in self.captures and (action := self._read.get(self.captures[tensor].node)):
            raise self._unreadable(action)

    def _unreadable(self, action: str) -> TypeError:
        return TypeError(
            f"{action} is impossible inside {self.title}, where one tensor stands for many values. "
            "Use tg.cond for `if`, tg.while_loop for `while`, and tg.where for a mask."
        )

    def read_grad(self, tensor: Tensor) -> None:
        self.write_grad(tensor)

    def write_grad(self, tensor: Tensor) -> None:
        self.capture(tensor)
        if tensor in self.captures:
            raise RuntimeError(
                f"`.grad` cannot be used inside {self.title}; use tg.grad or tg.gradients there"
            )

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs) if self.outer is None else self.outer.call(function, args, kwargs)

    def convert(self, value: Any) -> Any:
        return value if self.outer is None else self.outer.convert(value)

    def configure(self, primitive: Primitive, settings: dict[str, Any]) -> dict[str, Any]:
        return settings if self.outer is None else self.outer.configure(primitive, settings)

    def expands(self, primitive: Primitive) -> bool:
        return self.outer is not None and self.outer.expands(primitive)

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if self.outer is None:
            return super().evaluate(primitive, values, settings)
        return self.outer.evaluate(primitive, values, settings)


def unwatched(roots: Iterable[Node], function: Callable[[], T]) -> T:
    """Work on a graph. Unless it holds an op of the user's, a body's watcher would only slow that."""
    trace = state.trace
    while isinstance(trace, Subtrace) and trace.unobserved is operator.call:
        trace = trace.outer
    if not isinstance(trace, Subtrace):
        return function()
    is_built_in = all(map(_is_built_in, topological_order(roots)))
    result: T = trace.unobserved(function) if is_built_in else function()
    return result


def _is_built_in(node: Node) -> bool:
    return node.primitive is None or node.primitive is pick or node.primitive.is_registered


def example(value: Array, tracked: bool) -> Tensor:
    """A tensor that only shows a function what its argument will be like."""
    return leaf(value, tracked and is_inexact(value.dtype) and state.grad_enabled)


def first_of(batch: Tensor) -> Tensor:
    """An example of the items along a tensor's first axis."""
    first = value_of(batch)[0, ...] if len(batch) else np.zeros(batch.shape[1:], batch.dtype)
    return example(first, batch.requires_grad)


class Subgraph:
    """One call of a function, as a graph with no state.

    Its inputs are the tensors in `arguments`, then those `found` outside. Its outputs are the tensors in
    `result`, then the new values of those `written` outside, such as the random state.
    """

    def __init__(
        self,
        title: str,
        function: Callable[..., Any],
        arguments: Any,
        examples: bool,
        new_trace: Callable[[str], Subtrace] = Subtrace,
    ) -> None:
        """With `examples`, the graph is meant for other values, so Python may not read the arguments."""
        self._new_trace = new_trace
        followed: set[Tensor] = set()
        while views := self._trace(title, function, arguments, examples, followed):
            followed |= views

    def _trace(
        self, title: str, function: Callable[..., Any], arguments: Any, examples: bool, followed: set[Tensor]
    ) -> set[Tensor]:
        """Trace the function. It returns the outside views that it must be traced again to follow."""
        given = tree.select(arguments, Tensor)
        are_weak = [not examples and tensor.node.weak for tensor in given]
        values = [frozen(tensor) for tensor in given]
        with self._new_trace(title) as trace, switched("transforms", state.transforms + 1):
            trace.followed, trace.stands_for_many = followed, examples
            inputs = [trace.add(Node(stored_array(x), stored_requires_grad(x))) for x in values]
            for node, is_weak in zip(inputs, are_weak, strict=True):
                node.weak = is_weak
            if examples:
                trace.varying = set(inputs)
            else:
                trace.passed = dict(zip(inputs, given, strict=True))
            stand_ins = list(map(_stand_in, given, values, inputs))
            result = as_tensors(function(*tree.replace(arguments, Tensor, stand_ins)))
            _check_result(title, result)
            outputs = tree.select(result, Tensor)
            nodes_out = [tensor.node for tensor in outputs]
            self.found = list(trace.captures)
            self.written = [x for x in self.found if trace.captures[x].is_written]
            nodes_out += [tensor.node for tensor in self.written]
            self.keeps_graph = {tensor: not tensor.is_leaf for tensor in self.written}
            # As the trace saw them.
            self.values = tuple(value_of(tensor) for tensor in outputs + self.written)
        self.result = tree.replace(result, Tensor, [PLACE] * len(outputs))
        self.count = len(outputs)
        inputs += [trace.captures[tensor].node for tensor in self.found]
        effects = [node for node in trace.nodes if _can_fail(node)]
        self.graph = Replay(inputs, nodes_out, effects)
        self.read_by_rules: set[Node] = set()
        for node in trace.nodes:
            saved = zip((node, *node.inputs), node.saved or (), strict=False)
            self.read_by_rules.update(source for source, value in saved if value is not None)
            node.saved = None
        return trace.views_to_follow()

    def finish(self, outputs: Sequence[Tensor]) -> Any:
        """Carry out the writes, and give the result its structure."""
        # A view would change with its base.
        outputs = [x if stored_link(x) is None else x.copy() for x in outputs]
        results = outputs[: self.count]
        for tensor, value in zip(self.written, outputs[self.count :], strict=True):
            write_back(tensor, value, self.keeps_graph[tensor])
        return tree.replace(self.result, Tensor, results)


def write_back(tensor: Tensor, value: Tensor, keeps_graph: bool) -> None:
    """Repeat a traced write. With `keeps_graph`, it was recorded for the backward pass."""
    with switched("grad_enabled", state.grad_enabled and value.requires_grad and keeps_graph):
        tensor.copy_(value)


def _can_fail(node: Node) -> bool:
    primitive = node.primitive
    return primitive is not None and (primitive.can_fail or any(x.effects for x in primitive.subgraphs))


def _stand_in(given: Tensor, value: Tensor, node: Node) -> Tensor:
    """What the function gets for an argument. A number stays one, and any other tensor can be written to."""
    array = stored_array(value)
    return wrap(array, node, type(given)) if node.weak else wrap(array, node).copy()


def _check_result(title: str, result: Any) -> None:
    """Any other object could hide a tensor, which would keep the value that it had in the trace."""
    for item in tree.leaves(result):
        if not isinstance(item, Tensor | int | float | complex | str | None):
            raise TypeError(
                f"the function given to {title} returned a {type(item).__name__}. "
                "Return tensors, in plain lists, tuples, named tuples or dicts."
            )


PLACE = wrap(np.empty(0))  # Marks where a tensor goes in a structure.


def as_tensors(values: Any, numbers: bool = False) -> Any:
    """Arrays become tensors, and so do Python `numbers` if asked. Other objects stay as they are."""
    kinds = (np.ndarray, np.generic, *((int, float, complex) if numbers else ()))
    return tree.map_leaves(lambda x: asarray(x) if isinstance(x, kinds) else x, values)
