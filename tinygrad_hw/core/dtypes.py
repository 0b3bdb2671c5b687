"""What we know of dtypes: their kinds, and the rule for Python scalars.

A Python number is weak, so it takes the dtype of the arrays beside it. NumPy applies that rule itself when it
is given the number. A graph holds the number as an array without axes, in a node marked `weak`, so whatever
runs or translates a graph restores the rule with the functions here.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .graph import Node
from .size import Size

NUMBERS = frozenset({float, int, bool, complex, Size})


def is_floating(dtype: np.dtype[Any]) -> bool:
    """Whether it holds real floats."""
    return dtype.kind == "f"


def is_complex(dtype: np.dtype[Any]) -> bool:
    """Whether it holds complex floats."""
    return dtype.kind == "c"


def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Whether it holds floats, real or complex. Only those have gradients."""
    return dtype.kind in "fc"


def is_integer(dtype: np.dtype[Any]) -> bool:
    """Whether it holds integers, signed or not. Booleans do not count."""
    return dtype.kind in "iu"


def is_signed(dtype: np.dtype[Any]) -> bool:
    """Whether it holds signed integers."""
    return dtype.kind == "i"


def is_unsigned(dtype: np.dtype[Any]) -> bool:
    """Whether it holds unsigned integers."""
    return dtype.kind == "u"


def is_boolean(dtype: np.dtype[Any]) -> bool:
    """Whether it holds booleans."""
    return dtype.kind == "b"


def is_numeric(dtype: np.dtype[Any]) -> bool:
    """Whether it is of a kind that tensors hold."""
    return dtype.kind in "fiubc"


def real_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """That of a complex dtype's parts. Any other stays as it is."""
    return np.finfo(dtype).dtype if is_complex(dtype) else dtype


def complex_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest complex dtype that holds this one's values."""
    return np.promote_types(dtype, np.complex64)


def conjugated(x: Any) -> Any:
    """The conjugate of an array or a tensor, for rules. A real one costs nothing, and is itself."""
    return np.conjugate(x) if x.dtype.kind == "c" else x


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
