"""The sizes of the inputs for which an exported graph is valid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils._sympy.printers import PythonPrinter

from ...core.graph import Shape

# With this file's name, `jit` knows the test for the engine's code.
_NAMESPACE = {**SYMPY_INTERP, "math": math, "__name__": __name__, "__file__": __file__}


class Sizes:
    """What export assumed about sizes, each time that the model's Python or an op looked at one."""

    def __init__(
        self, exported: torch.export.ExportedProgram, example: list[Shape], free: list[set[int]]
    ) -> None:
        self.example = example
        self.free = free  # The axes of each input that export was asked to leave free.
        names = exported.graph_signature.user_inputs
        inputs = [
            node.meta["val"] for node in exported.graph.find_nodes(op="placeholder") if node.name in names
        ]
        sizes = [size for x in inputs for size in x.shape]
        symbolic = [size.node for size in sizes if isinstance(size, torch.SymInt)]
        self._names = [str(size.node._expr) if isinstance(size, torch.SymInt) else "_" for size in sizes]
        conditions = [f"sizes[{i}] == {_python(size)}" for i, size in enumerate(sizes)]
        if symbolic:
            conditions += _assumptions(symbolic[0].shape_env, {node._expr for node in symbolic})
        self._test = compile(" and ".join(conditions) or "True", __file__, "eval")

    def admit(self, shapes: Sequence[Shape]) -> bool:
        """Whether the graph is valid for inputs of these shapes."""
        sizes = [size for shape in shapes for size in shape]
        symbols = dict(zip(self._names, sizes, strict=True))
        return bool(eval(self._test, _NAMESPACE, {"sizes": sizes, **symbols}))


def _assumptions(environment: Any, symbols: set[Any]) -> list[str]:
    """Export takes a free size to be at least 2, and so never asks whether it is 1."""
    conditions = []
    for symbol in symbols:
        if symbol.is_Symbol:
            bounds = environment.var_to_range[symbol]
            conditions.append(f"{symbol} >= {max(bounds.lower, 2)}")
            if bounds.upper.is_Integer:
                conditions.append(f"{symbol} <= {bounds.upper}")
    facts = [guard.expr for guard in environment.guards]
    facts += [check.expr for checks in environment.deferred_runtime_asserts.values() for check in checks]
    return conditions + [f"({_python(fact)})" for fact in facts if fact.free_symbols <= symbols]


def _python(value: Any) -> str:
    expression = value.node.expr if isinstance(value, torch.SymInt) else value
    return f"({PythonPrinter().doprint(expression)})"
