"""What is to be drawn: the nodes behind some tensors, or behind one call, and what they are called."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import tree
from ..graph import Array, Node, switched
from ..nn.module import Module
from ..primitive import NUMBERS, Primitive
from ..tensor import Tensor
from ..trace import Trace


@dataclass
class Recording:
    outputs: list[tuple[str, Node]]
    inputs: dict[Node, str] | None = None  # None where there was no call, so they have to be inferred.
    model: Module | None = None
    ranges: dict[Node, tuple[float, float]] = field(default_factory=dict)
    marks: dict[Node, str] = field(default_factory=dict)


class _MeasuringTrace(Trace):
    """Notes the range of each value, since nodes do not keep large ones."""

    def __init__(self) -> None:
        super().__init__()
        self.ranges: dict[Node, tuple[float, float]] = {}

    def measure(self, node: Node, value: Array) -> None:
        if node.value is None:
            self.ranges[node] = float(value.min()), float(value.max())

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        output = super().apply(primitive, operands, settings)
        for tensor in tree.leaves(output):
            self.measure(tensor.node, tensor._data)
        return output


def record_tensors(tensors: Any) -> Recording:
    if not (outputs := _outputs(tensors)):
        raise TypeError(
            f"draw needs a tensor, or a model or function and its inputs; got a {type(tensors).__name__}"
        )
    return Recording(outputs)


def record_call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Recording:
    owner = getattr(function, "__self__", function)
    names = _argument_names(getattr(function, "forward", function), arguments)
    arguments = tuple(map(with_tensors, arguments))
    models = [value for value in (owner, *arguments) if isinstance(value, Module)]
    with attributes_kept(models), switched("scope", None), _MeasuringTrace() as trace:
        inputs = {
            tensor.node: tensor.name or path
            for name, argument in zip(names, arguments, strict=True)
            for path, tensor in _tensors_in(argument, name)
        }
        result = function(*arguments)
        outputs = _outputs(result)
    if not outputs:
        raise TypeError(
            f"{getattr(function, '__name__', type(function).__name__)} returned a {type(result).__name__}, "
            "with no tensor to draw. Give it tensors or arrays, and have it return a tensor."
        )
    for capture in trace.captures.values():
        trace.measure(capture.node, capture.fields["_data"])
    return Recording(outputs, inputs, owner if isinstance(owner, Module) else None, trace.ranges)


def _outputs(result: Any) -> list[tuple[str, Node]]:
    return [(tensor.name or path, tensor.node) for path, tensor in _tensors_in(result, "output")]


def _tensors_in(value: Any, path: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield path, value
    for key, item in tree.children(value) or ():
        yield from _tensors_in(item, f"{path}[{key!r}]")


def with_tensors(argument: Any) -> Any:
    """Arrays and lists of numbers become tensors, so that the trace sees what is done with them."""
    leaves = tree.leaves(argument)
    if isinstance(argument, list) and leaves and all(type(leaf) in NUMBERS for leaf in leaves):
        return Tensor(argument)
    return tree.map_leaves(lambda leaf: Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf, argument)


def _argument_names(function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[str]:
    names = []
    with suppress(TypeError, ValueError):  # No signature, or a wrong call, which then reports itself.
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else f"input {i}" for i in range(len(arguments))]


@contextmanager
def attributes_kept(models: Iterable[Module]) -> Iterator[None]:
    """A trace undoes writes to tensors. This undoes `self.calls += 1` and `self.cache.append(...)`."""
    pending: list[Any] = [vars(module) for model in models for module in model.modules()]
    saved = {}
    while pending:
        container = pending.pop()
        if id(container) not in saved and (items := tree.children(container)) is not None:
            saved[id(container)] = container, copy.copy(container)
            pending += [item for _, item in items]
    try:
        yield
    finally:
        for container, contents in saved.values():
            if isinstance(container, list):
                container[:] = contents
            elif isinstance(container, dict):
                container.clear()
                container.update(contents)
