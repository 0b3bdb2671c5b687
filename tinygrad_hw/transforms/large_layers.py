"""Running a function of several ops on large tensors as one op, with one kernel each way, in eager code."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import kernels
from ..core.graph import Array, Shape, no_grad
from ..core.internals import value_of
from ..core.primitive import Primitive
from ..core.row_blocks import block_sizes, row_blocks
from ..core.tensor import Tensor, wrap
from .derivatives import vjp

Layer = Callable[..., tuple[Tensor, ...]]


def as_one_op(function: Layer) -> Layer:
    """For a function of tensors whose first axes hold rows, each of which it treats by itself.

    It takes its settings by keyword and returns a tuple. Backward keeps only its operands, and computes the
    rest again. Traces see the ops inside it as they are.
    """

    def gradients(*tensors: Tensor, results: int, **settings: Any) -> tuple[Tensor, ...]:
        _, pull_back = vjp(functools.partial(function, **settings), *tensors[results:])
        return tuple(pull_back(tensors[:results]))

    def rule(g: Any, out: Any, *operands: Any, **settings: Any) -> Any:
        if isinstance(operands[0], Tensor):
            g = [x if isinstance(x, Tensor) else wrap(x) for x in g]
            return gradients(*g, *operands, results=len(g), **settings)
        return _by_rows(gradients, *g, *operands, results=len(g), **settings)

    op = Primitive(functools.partial(_by_rows, function), rule, name=function.__name__.lstrip("_"))
    op.builtin = True  # It is trusted not to change its operands.

    @functools.wraps(function)
    def call(*tensors: Tensor, **settings: Any) -> Any:
        is_large = kernels.are_allowed() and _is_large([value_of(x) for x in tensors])
        return op(*tensors, **settings) if is_large else function(*tensors, **settings)

    return call


def _is_large(arrays: Sequence[Array]) -> bool:
    first = arrays[0]
    if first.ndim < 2 or sum([x.size for x in arrays]) < kernels.LARGE or first.dtype.char not in "fd":
        return False
    are_alike = all(x.dtype == first.dtype and x.shape[:1] == first.shape[:1] for x in arrays)
    return are_alike and kernels.are_steady(first.shape[2:])


def _by_rows(function: Layer, *arrays: Array, **settings: Any) -> tuple[Array, ...]:
    """The results have the order in memory of the last operand, and the others are given it."""
    last = arrays[-1]
    order = (0, *sorted(range(1, last.ndim), key=lambda axis: -last.strides[axis]))
    stored = [np.ascontiguousarray(x.transpose(order)) for x in arrays]
    types = tuple([(x.shape, x.dtype) for x in stored])
    sizes = block_sizes(math.prod(last.shape[1:]), most=len(last))
    fixed = (("function", function), ("order", order), *settings.items())
    has_rows = (True,) * len(types)
    blocks = row_blocks(_as_stored, types, has_rows, fixed, sizes) if kernels.are_allowed() else None
    if blocks is None:
        with no_grad():
            return tuple(map(value_of, function(*map(wrap, arrays), **settings)))
    results = [np.empty(shape, dtype) for shape, dtype in blocks.results]
    blocks.fill(results, stored)
    return tuple([x.transpose(_inverse(order)) for x in results])


def _as_stored(*tensors: Tensor, function: Layer, order: Shape, **settings: Any) -> tuple[Tensor, ...]:
    results = function(*(x.permute(_inverse(order)) for x in tensors), **settings)
    return tuple(x.permute(order) for x in results)


@functools.cache
def _inverse(order: Shape) -> Shape:
    return tuple(map(order.index, range(len(order))))
