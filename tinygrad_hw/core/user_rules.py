"""Running the gradient rules that users write, which get less trust than the built-in ones."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from . import tree
from .dispatch import OPS
from .graph import Node, switched
from .primitive import Primitive, Rule
from .tensor import Tensor, wrap

_OPERAND = wrap(np.empty(0))  # Marks where an operand goes, without keeping its value alive.


def guarded_rules(node: Node, on_tensors: bool) -> Any:
    """The rule, or the list of rules, of a user's op, made as safe to call as a built-in one."""
    assert node.primitive is not None and node.primitive.vjp is not None

    def guarded(rule: Rule) -> Rule:
        return lambda *arguments, **_: _run(rule, node, arguments, on_tensors)

    rules = node.primitive.vjp
    return guarded(rules) if callable(rules) else [rule and guarded(rule) for rule in rules]


def _run(rule: Rule, node: Node, arguments: tuple[Any, ...], on_tensors: bool) -> Any:
    """Run a rule that may change its arguments, return any array-like, or leave NumPy's dispatch."""

    def run(arguments: Any) -> Any:
        private = tree.map_leaves(lambda x: x.copy() if isinstance(x, Tensor) else copy.copy(x), arguments)
        parts = rule(*private, **node.settings)
        parts = parts if isinstance(parts, tuple | list) and len(node.inputs) > 1 else (parts,)
        return [None if part is None else OPS["asarray"](part) for part in parts]

    def unpack(parts: list[Any]) -> Any:
        return parts if len(parts) > 1 else parts[0]

    if not on_tensors:
        return unpack([None if part is None else part._data for part in run(arguments)])
    try:
        with switched("sealed", True):
            return unpack(run(arguments))
    except Exception:
        pass  # Tensors cannot follow it, so it becomes one opaque call. A real fault is raised again there.
    assert node.primitive is not None
    name = node.primitive.name
    absent: set[int] = set()

    def forward(*values: Any) -> tuple[Any, ...]:
        supply = iter(values)
        parts = run(tree.map_leaves(lambda x: next(supply) if isinstance(x, Tensor) else x, template))
        absent.update(i for i, part in enumerate(parts) if part is None)
        return tuple(0.0 if part is None else part._data for part in parts)

    def refuse(*_: Any) -> None:
        raise NotImplementedError(
            f"{name} has no second derivative, since its rule uses calls that tensors do not support. "
            "Write the rule with NumPy functions that tinygrad_hw has, or with other primitives."
        )

    tensors = [x for x in tree.leaves(arguments) if isinstance(x, Tensor)]
    template = tree.map_leaves(lambda x: _OPERAND if isinstance(x, Tensor) else x, arguments)
    parts = Primitive(forward, refuse, name=f"{name}_gradient", takes_complex=True)(*tensors)
    return unpack([None if i in absent else part for i, part in enumerate(parts)])
