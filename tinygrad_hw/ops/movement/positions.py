"""The length of a slice such as `x[p : p + 3]`, where a trace does not know the value of `p`."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ...core.dtypes import is_integer, is_signed
from ...core.graph import Node, state, switched, topological_order
from ...core.internals import concrete_value
from ...core.tensor import Tensor
from ..pointwise.elementwise import add, difference, multiply, negative

_Sum = Counter[Node | None]  # A multiple of each node, and under None a constant.
_SIGNS: dict[Any, tuple[int, ...]] = {add: (1, 1), difference: (1, -1), negative: (-1,)}


def is_unknown_position(bound: Any) -> bool:
    """Whether it is a tensor of one whole number, whose value the running trace cannot give."""
    is_position = isinstance(bound, Tensor) and bound.size == 1 and is_integer(bound.dtype)
    if state.trace is None or not is_position:
        return False
    try:
        with switched("sealed", True):  # So that a refusal is no more than a TypeError.
            concrete_value(bound, "slicing")
    except TypeError:
        return True
    return False


def distance(start: Tensor, stop: Tensor) -> int | None:
    """`stop - start`, if the ops that made them show it to be a constant."""
    sums: dict[Node, _Sum] = {}
    for node in topological_order([start.node, stop.node], lambda x: x.inputs if _is_linear(x) else ()):
        sums[node] = _as_sum(node, [sums.get(source, _Sum()) for source in node.inputs])
    return _constant(_combined((1, sums[stop.node]), (-1, sums[start.node])))


def _is_linear(node: Node) -> bool:
    """Narrower integers may wrap around."""
    is_wide = is_signed(node.dtype) and node.dtype.itemsize >= 4
    return is_wide and node.primitive in (multiply, *_SIGNS)


def _as_sum(node: Node, operands: list[_Sum]) -> _Sum:
    if node.primitive is None and node.weak and node.owner is None and node.value is not None:
        return _Sum({None: node.value.item()})
    if not _is_linear(node):
        return _Sum({node: 1})
    if node.primitive is not multiply:
        return _combined(*zip(_SIGNS[node.primitive], operands, strict=True))
    for factor, other in (operands, operands[::-1]):
        if (number := _constant(factor)) is not None:
            return _combined((number, other))
    return _Sum({node: 1})


def _combined(*terms: tuple[int, _Sum]) -> _Sum:
    total = _Sum()
    for factor, term in terms:
        total.update({key: factor * count for key, count in term.items()})
    return total


def _constant(total: _Sum) -> int | None:
    return None if any(count for key, count in total.items() if key is not None) else total[None]
