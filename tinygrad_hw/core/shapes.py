"""Abstract values, and inferring the shape and dtype of an op's result from them.

An abstract value is an array that has a shape and a dtype but no contents: all its elements are one shared
zero. Tracing a huge batch on abstract values therefore costs no more than tracing a small one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import tree
from .graph import Array, Shape

if TYPE_CHECKING:
    from .primitive import Primitive

ArrayType: TypeAlias = tuple[Shape, DTypeLike]  # What a shape rule gives for each result.

_ZERO = np.zeros(2)  # As wide as the widest dtype.


def abstract(shape: Shape, dtype: DTypeLike) -> Array:
    """An abstract value of this shape and dtype."""
    return np.broadcast_to(_ZERO.view(np.dtype(dtype))[:1].reshape(()), shape)


def is_abstract(value: Any) -> bool:
    """Whether an array is an abstract value, or a view of one."""
    return np.may_share_memory(value, _ZERO)


def like_first(x: Any, *others: Any, **settings: Any) -> ArrayType:
    """The shape rule of an op whose result has the shape and dtype of its first operand."""
    return np.shape(x), np.result_type(x)


@np.errstate(all="ignore")
def infer(primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
    """The abstract result of a call, or a tuple of them. An op with no shape rule is simply run."""
    if primitive.shape is not None:
        return _by_rule(primitive, values, settings)
    if primitive.elementwise and not primitive.view:
        elements = [np.ones((), x.dtype) if isinstance(x, np.ndarray) else x for x in values]
        dtype = primitive.evaluate(elements, settings).dtype
        return abstract(np.broadcast_shapes(*map(np.shape, values)), dtype)
    result = primitive.evaluate(values, settings)
    return tree.map_leaves(lambda x: x if is_abstract(x) else abstract(x.shape, x.dtype), result)


def _by_rule(primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
    assert primitive.shape is not None
    types = primitive.shape(*values, **settings)
    try:
        if isinstance(types, list):
            return tuple(abstract(*pair) for pair in types)
        return abstract(*types)
    except TypeError as error:
        raise TypeError(
            f"the shape rule of {primitive.name} gave {types!r}. Return (shape, dtype), "
            "or a list of such pairs for several results."
        ) from error


def check_shape_rule(
    primitive: Primitive, values: Sequence[Any], settings: dict[str, Any], result: Any
) -> None:
    """Raise unless a real result has the shape and dtype that the op's rule gives."""
    operands = [abstract(x.shape, x.dtype) if isinstance(x, np.ndarray) else x for x in values]
    promised = _describe(_by_rule(primitive, operands, settings))
    if promised != _describe(result):
        raise ValueError(
            f"{primitive.name} returned {_describe(result)}, but its shape rule gives {promised}. "
            "Correct the rule, or leave it out."
        )


def _describe(result: Any) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(map(_describe, result))})"
    return f"{result.dtype}{list(result.shape)}"
