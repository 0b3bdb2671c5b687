"""The gradients that eager code owes to the weights of a branch or a loop's body that did not run.

A compiled `cond` gives such a weight zeros, which an optimiser with momentum tells from None.
"""

from __future__ import annotations

import gc
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

from ..core.bytecode import names_in
from ..core.dtypes import is_inexact
from ..core.graph import Node, state, topological_order
from ..core.internals import stored_node
from ..core.ownership import is_library
from ..core.primitive import Primitive
from ..core.tensor import Tensor
from ..ops import zeros_like
from .composite import Composite

MOST_OBJECTS = 2000  # Looking through more would take longer than tracing.


def may_use_others(function: Any, operands: Any, results: Sequence[Tensor]) -> bool:
    """Whether a function can reach a tensor that requires a gradient, and gets none from these results."""
    if not state.grad_enabled or not any(is_inexact(x.dtype) for x in results):
        return False
    nodes: list[Node] = []
    found = [function, operands]
    seen: set[int] = set()
    for value in found:
        if len(found) > MOST_OBJECTS:
            return True
        if not issubclass(type(value), Tensor):
            new = {id(x): x for x in _parts(value) if id(x) not in seen and gc.is_tracked(x)}
            seen.update(new)
            found += new.values()
        elif value.requires_grad:
            if (node := stored_node(value)) is None:
                return True
            nodes.append(node)
    oldest = min((node.serial for node in nodes), default=None)
    if oldest is None:
        return False
    ends = [x.node for x in results if x.requires_grad]
    used = topological_order(ends, lambda node: node.inputs if node.serial > oldest else ())
    return not set(used).issuperset(nodes)


def _parts(value: Any) -> list[Any]:
    if issubclass(type(value), type | ModuleType | Primitive | Node):
        return []
    if type(value) is not FunctionType:
        return gc.get_referents(value)
    names = () if is_library(value.__code__.co_filename) else names_in(value.__code__)
    return [value.__closure__, value.__defaults__, value.__kwdefaults__, *map(value.__globals__.get, names)]


def with_zero_gradients(results: Sequence[Tensor], found: Sequence[Tensor]) -> list[Tensor]:
    """The same results, from which a backward pass gives zeros to those found that require a gradient."""
    weights = [x for x in found if x.requires_grad]
    floats = [x for x in results if is_inexact(x.dtype)]
    if not (weights and floats):
        return list(results)
    count = len(floats)

    def rule(g: Sequence[Tensor], out: Any, *operands: Tensor) -> list[Tensor]:
        return [*g, *map(zeros_like, operands[count:])]

    joined: Any = Composite(lambda *arrays: arrays[:count], rule, name="untaken")(*floats, *weights)
    supply = iter(joined)
    return [next(supply) if is_inexact(x.dtype) else x for x in results]
