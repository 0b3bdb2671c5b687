"""The rule for Python scalars: a number is weak, so it takes the dtype of the arrays beside it.

NumPy applies that rule itself when it is given the number. A graph holds the number as an array without axes,
in a node marked `weak`, so whatever runs or translates a graph restores the rule with these functions.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .graph import Node
from .size import Size

NUMBERS = frozenset({float, int, bool, Size})


def to_number(value: Any) -> Any:
    """The Python number that a weak node's value stands for."""
    return np.asarray(value).item()


def with_numbers(values: Iterable[Any], nodes: Iterable[Node]) -> list[Any]:
    """The values of these nodes as a forward function must get them: a weak one is a Python number."""
    return [to_number(x) if node.weak else x for x, node in zip(values, nodes, strict=True)]


def is_weak(operand: Any) -> bool:
    """Whether an operand is a Python number, or the node of one."""
    return type(operand) in NUMBERS or (type(operand) is Node and operand.weak)


def common_dtype(operands: Iterable[Any]) -> np.dtype[Any]:
    """What operands promote to. Each is a Python number, or has a `dtype`, as a node does."""
    return np.result_type(*map(_for_promotion, operands))


def operand_dtypes(operands: Sequence[Any]) -> list[np.dtype[Any]]:
    """The dtype of each operand, where a weak one takes the common dtype."""
    return [common_dtype(operands) if is_weak(x) else x.dtype for x in operands]


def _for_promotion(operand: Any) -> Any:
    if type(operand) in NUMBERS:
        return operand
    return operand.dtype.type(0).item() if is_weak(operand) else operand.dtype
