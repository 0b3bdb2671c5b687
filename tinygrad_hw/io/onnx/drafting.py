"""Tracing one call of a model as it runs for inference, and undoing what the call did."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import tree
from ...core.graph import Array, Node, Shape, topological_order, untraced
from ...core.internals import stored_array, value_of
from ...core.ownership import is_library_module, users_line
from ...core.primitive import Primitive
from ...core.shapes import infer, is_abstract
from ...core.tensor import Tensor, wrap
from ...core.trace import SizeObserver, Trace
from ...nn import Module
from ...nn.dry_run import attributes_kept, refuse_class
from ...ops import asarray
from .audit import Audit
from .draft import Draft, ExportError, Line, all_equal
from .rules import RULES
from .translate import check_real, translate
from .wires import FORMS, Wire


class _ExportTrace(Trace):
    def __init__(self, observer: SizeObserver | None) -> None:
        super().__init__()
        self.observer, self.for_any_size = observer, True
        self.failures: list[Line] = []  # Of ops whose errors the model may have caught.
        self.inputs: list[Node] = []
        self.built: list[Shape] = []  # Of the constants and results that take up real memory.

    def expands(self, primitive: Primitive) -> bool:
        return primitive not in FORMS and primitive not in RULES and not primitive.random

    def read_value(self, tensor: Tensor, action: str) -> None:
        for node in topological_order([tensor.node]):
            if node in self.inputs or (node.primitive is not None and node.primitive.random):
                raise ExportError(
                    f"cannot export {action.rstrip(',')}: the graph would keep the example's value for every "
                    "input. Stay with tensors, with tg.cond for `if`, tg.while_loop for `while` and tg.where "
                    "for a mask.",
                    users_line(),
                )
        super().read_value(tensor, action)

    def convert(self, value: Any) -> Any:
        self.built.append(np.shape(value))
        return value

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        with self._noting_failure():
            return self._evaluate(primitive, values, settings)

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        audit = self.observer
        if isinstance(audit, Audit) and audit.arrays and is_library_module(function.__module__):
            call = audit.with_plain_shapes(inspect.signature(function).bind(*args, **kwargs))
            args, kwargs = call.args, call.kwargs
        with self._noting_failure():
            return function(*args, **kwargs)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.failures.append(users_line())
            raise

    def _evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if any(map(is_abstract, values)):
            with untraced():
                return infer(primitive, values, settings)
        result = super().evaluate(primitive, values, settings)
        self.built += [x.shape for x in tree.leaves(result) if x.flags.owndata]
        return result


@dataclass
class Drafted:
    """The draft of one call, with what that call gave."""

    draft: Draft
    shapes: dict[str, Shape]  # Of the outputs, by name.
    built: list[Shape]
    failures: list[Line]
    values: list[Array]  # Of the outputs.


class ExportedModel:
    """A model, with arguments in which each tensor stands for an input of the graph."""

    def __init__(self, model: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        refuse_class(model)
        self.model, self.arguments = model, arguments
        self.examples = [value_of(x) for x in tree.select(arguments, Tensor)]
        self.input_names = list(_named(arguments[0] if len(arguments) == 1 else arguments, "input"))
        self._first_constants: dict[str, Array] = {}
        self.modules = _modules_of(model)
        self.weight_names = {
            tensor: f"model{i or ''}.{name}"
            for i, module in enumerate(self.modules)
            for name, tensor in (*module.named_parameters(), *module.named_buffers())
        }

    def record(
        self, inputs: Sequence[Array], prefix: str = "v", observer: SizeObserver | None = None
    ) -> Drafted:
        tensors = [wrap(array) for array in inputs]
        with attributes_kept(self.modules), _ExportTrace(observer) as trace, np.errstate(all="ignore"):
            for module in self.modules:
                module.eval()
            trace.inputs = [tensor.node for tensor in tensors]
            result = self.model(*tree.replace(self.arguments, Tensor, tensors))
            results = {name: asarray(x) for name, x in _named(result, "output", numbers=True).items()}
            outputs = {name: x.node for name, x in results.items()}
            values = [value_of(x) for x in results.values()]
        if not outputs:
            raise ExportError(f"the model returned {type(result).__name__}, with no tensor to export")
        draft = Draft(prefix)
        given = {
            x: Wire(draft, name, x.dtype) for x, name in zip(trace.inputs, self.input_names, strict=True)
        }
        for tensor, capture in trace.captures.items():
            if (node := capture.node) not in given:
                name = draft.constant(stored_array(capture.before), self.weight_names.get(tensor))
                given[node] = Wire(draft, name, node.dtype)
        draft.body.outputs = translate(draft, given, list(outputs.values()))
        check_real((*trace.inputs, *outputs.values()), "a complex input or output")
        for name, array in draft.constants.items():  # Or else each draft would hold its own copy of a mask.
            if all_equal(first := self._first_constants.setdefault(name, array), array):
                draft.constants[name] = first
        shapes = {name: node.shape for name, node in outputs.items()}
        return Drafted(draft, shapes, trace.built, trace.failures, values)


def _named(value: Any, name: str, numbers: bool = False) -> dict[str, Any]:
    """The tensors in a nest of containers, each under its dotted path."""
    if (items := tree.children(value, records=numbers)) is None:
        is_number = isinstance(value, np.ndarray | np.generic | int | float)
        return {name: value} if isinstance(value, Tensor) or (numbers and is_number) else {}
    return {path: x for key, item in items for path, x in _named(item, f"{name}.{key}", numbers).items()}


def _modules_of(model: Any) -> list[Module]:
    """The model itself, the owner of a method, or the modules that a function names."""
    near = [model, getattr(model, "__self__", None)]
    if inspect.isfunction(function := inspect.unwrap(model)):
        named = inspect.getclosurevars(function)
        near += tree.leaves([*named.nonlocals.values(), *named.globals.values()])
    return [x for x in near if isinstance(x, Module)]
