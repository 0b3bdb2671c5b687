"""Tracing one call of a model as it runs for inference, and undoing what the call did."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import tree
from ...graph import Array, Node, Shape, topological_order
from ...nn import Module
from ...nn.dry_run import attributes_kept, refuse_class
from ...ops import asarray
from ...primitive import Primitive
from ...tensor import Tensor, wrap
from ...trace import Trace, users_line
from ...transforms.blanks import blank_result, is_blank
from .draft import Draft, ExportError
from .fitting import all_equal
from .rules import RULES
from .translate import RANDOM, translate
from .wires import FORMS, Wire


class _Recorder(Trace):
    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Node] = []
        self.elements = 0  # How many were stored in earnest, in constants and in results.

    def expands(self, primitive: Primitive) -> bool:
        return primitive.key not in FORMS and primitive.key not in RULES

    def read_value(self, tensor: Tensor, action: str) -> None:
        for node in topological_order([tensor.node]):
            if node in self.inputs or (node.primitive is not None and node.primitive.key in RANDOM):
                raise ExportError(
                    f"cannot export {action.rstrip(',')}: the graph would keep the example's value for every "
                    "input. Stay with tensors, and choose with tg.where in place of `if` or a mask.",
                    users_line(),
                )
        super().read_value(tensor, action)

    def convert(self, value: Any) -> Any:
        self.elements += np.size(value)
        return value

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if any(map(is_blank, values)) and (result := blank_result(primitive, values, settings)) is not None:
            return result
        result = super().evaluate(primitive, values, settings)
        self.elements += sum(x.size for x in tree.leaves(result) if x.flags.owndata)
        return result


@dataclass
class Recording:
    draft: Draft
    shapes: dict[str, Shape]  # Of the outputs, by name.
    elements: int


class Subject:
    """A model, with arguments in which each tensor stands for an input of the graph."""

    def __init__(self, model: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        refuse_class(model)
        self.model, self.arguments = model, arguments
        self.examples = [x._data for x in tree.select(arguments, Tensor)]
        self.input_names = list(_named(arguments[0] if len(arguments) == 1 else arguments, "input"))
        self._first_constants: dict[str, Array] = {}
        self.modules = _modules_of(model)
        self.weight_names = {
            tensor: f"model{i or ''}.{name}"
            for i, module in enumerate(self.modules)
            for name, tensor in (*module.named_parameters(), *module.named_buffers())
        }

    def mentioned_numbers(self) -> set[int]:
        """Whole numbers in the model's code and attributes. It may compare the batch size with one."""
        modules = [module for root in self.modules for module in root.modules()]
        functions = [inspect.unwrap(self.model), *(getattr(module, "forward", None) for module in modules)]
        values = [
            x for f in functions if f is not None and hasattr(f, "__code__") for x in f.__code__.co_consts
        ]
        values += [x for module in modules for x in vars(module).values()]
        return {x for x in tree.leaves(values) if type(x) is int}

    def record(self, inputs: Sequence[Array], prefix: str = "v") -> Recording:
        tensors = [wrap(array) for array in inputs]
        with attributes_kept(self.modules), _Recorder() as trace, np.errstate(all="ignore"):
            for module in self.modules:
                module.eval()
            trace.inputs = [tensor.node for tensor in tensors]
            result = self.model(*tree.replace(self.arguments, Tensor, tensors))
            outputs = {name: asarray(x).node for name, x in _named(result, "output", numbers=True).items()}
        if not outputs:
            raise ExportError(f"the model returned {type(result).__name__}, with no tensor to export")
        draft = Draft(prefix)
        given = {
            x: Wire(draft, name, x.dtype) for x, name in zip(trace.inputs, self.input_names, strict=True)
        }
        for tensor, capture in trace.captures.items():
            if (node := capture.node) not in given:
                name = draft.constant(capture.fields["_data"], self.weight_names.get(tensor))
                given[node] = Wire(draft, name, node.dtype)
        draft.body.outputs = translate(draft, given, list(outputs.values()))
        for name, array in draft.constants.items():  # Or else each draft would hold its own copy of a mask.
            if all_equal(first := self._first_constants.setdefault(name, array), array):
                draft.constants[name] = first
        return Recording(draft, {name: node.shape for name, node in outputs.items()}, trace.elements)


def _named(value: Any, name: str, numbers: bool = False) -> dict[str, Any]:
    """The tensors in a nest of containers, each under its dotted path."""
    if (items := tree.children(value, records=numbers)) is None:
        wanted = isinstance(value, Tensor) or (
            numbers and isinstance(value, np.ndarray | np.generic | int | float)
        )
        return {name: value} if wanted else {}
    return {path: x for key, item in items for path, x in _named(item, f"{name}.{key}", numbers).items()}


def _modules_of(model: Any) -> list[Module]:
    """The model itself, the owner of a method, or the modules that a function names."""
    near = [model, getattr(model, "__self__", None)]
    if inspect.isfunction(function := inspect.unwrap(model)):
        named = inspect.getclosurevars(function)
        near += tree.leaves([*named.nonlocals.values(), *named.globals.values()])
    return [x for x in near if isinstance(x, Module)]
