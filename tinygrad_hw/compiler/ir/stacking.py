"""One product over stacked operands, in place of a sum of like products.

A weight that a loop in Python uses in every iteration has such a sum as its gradient.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.graph import Shape
from ...core.strides import row_major
from .. import tuning
from . import indices
from . import values as ir
from .indices import Index
from .rewriting import Rewriter
from .values import Piece, Value, ValueGraph


class _Stack(NamedTuple):
    """One factor of each product, without the axes along which all of them are broadcast."""

    shape: Shape  # Of each part.
    parts: tuple[tuple[Value, Index], ...]


class _Products(NamedTuple):
    """Terms of a sum that differ only in their factors. A plain sum, as for a bias, has one factor."""

    terms: list[Value]
    stacks: list[_Stack]
    axes: list[list[int]]  # For each stack, the products' axes that its parts have.


def stack_products(graph: ValueGraph) -> ValueGraph:
    """Stack factors that are little to copy, against the results that then need no storing and adding."""
    build = Rewriter(graph)
    worthwhile: set[_Stack] = set()
    for value in build.live:
        for group in filter(_is_worth_copying, _like_products(build, value)):
            worthwhile.update(group.stacks)

    def rule(value: Value) -> Value | None:
        groups = [group for group in _like_products(build, value) if worthwhile.issuperset(group.stacks)]
        if not groups:
            return None
        stacked = {term for group in groups for term in group.terms}
        others = [term for term in build.terms(value) if term not in stacked]
        return build.total([*others, *(_one_product(build, group) for group in groups)])

    return build.apply(rule)


def _is_worth_copying(group: _Products) -> bool:
    """Not for a plain sum, which reads each element once anyway, nor for windows, which repeat elements."""
    sizes = [math.prod(stack.shape) for stack in group.stacks]
    is_broadcast = len({frozenset(axes) for axes in group.axes}) > 1
    has_windows = any(x.parts[0][0].size < size for x, size in zip(group.stacks, sizes, strict=True))
    saves_memory = sum(sizes) <= tuning.MAX_STACKED_RATIO * group.terms[0].size
    is_small = sum(sizes) * len(group.terms) <= tuning.SMALL_STACKS
    return is_broadcast and (saves_memory or (is_small and not has_windows))


def _like_products(build: Rewriter, total: Value) -> Iterator[_Products]:
    groups: dict[Hashable, dict[Value, tuple[Value, ...]]] = defaultdict(dict)
    for term in build.terms(total):
        reduction, index = ir.unviewed(term)
        is_private = build.uses[term] == build.uses[reduction] == 1 and term.size == reduction.size
        if isinstance(reduction, ir.Reduce) and reduction.combine is np.add and is_private:
            (summed,) = reduction.operands
            is_product = isinstance(summed, ir.Map) and summed.form.function is np.multiply
            factors = summed.operands if is_product else (summed,)
            if all(factor.dtype == term.dtype for factor in factors):
                groups[index, reduction.shape, summed.shape, len(factors)][term] = factors
    for group in groups.values():
        if len(group) >= tuning.FEWEST_STACKED:
            columns = list(zip(*group.values(), strict=True))
            axes = list(map(_varying_axes, columns))
            yield _Products(list(group), list(map(_stack, columns, axes)), axes)


def _varying_axes(factors: Sequence[Value]) -> list[int]:
    """The axes along which some factor changes, in the order of their memory."""
    strides = np.zeros(len(factors[0].shape), np.int64)
    for source, index in map(ir.unviewed, factors):
        (offsets,) = indices.compose(((*row_major(source.shape), 0),), index, len(strides))
        strides = np.maximum(strides, np.abs(offsets[:-1]))
    return sorted(np.flatnonzero(strides).tolist(), key=lambda axis: -strides[axis])


def _stack(factors: Sequence[Value], axes: Sequence[int]) -> _Stack:
    parts = tuple(
        (source, tuple((*(row[axis] for axis in axes), row[-1]) for row in index))
        for source, index in map(ir.unviewed, factors)
    )
    return _Stack(tuple(factors[0].shape[axis] for axis in axes), parts)


def _one_product(build: Rewriter, group: _Products) -> Value:
    """The terms' number becomes the first of the summed axes."""
    reduction, index = ir.unviewed(group.terms[0])
    assert isinstance(reduction, ir.Reduce)
    (summed,), kept = reduction.operands, len(reduction.shape)
    loops = (*reduction.shape, len(group.terms), *summed.shape[kept:])
    rows = list(indices.identity(loops, loops))
    number = rows.pop(kept)
    factors = [
        build.view(_stacked(build, stack), loops, (number, *(rows[axis] for axis in axes)))
        for stack, axes in zip(group.stacks, group.axes, strict=True)
    ]
    terms = build.ufunc(np.multiply, *factors) if len(factors) > 1 else factors[0]
    total = build.reduce(np.add, terms, len(loops) - kept, reduction.precise)
    return build.view(total, group.terms[0].shape, index)


def _stacked(build: Rewriter, stack: _Stack) -> Value:
    shape = (len(stack.parts), *stack.shape)
    pieces = [
        Piece(build.view(source, stack.shape, index), indices.slice_index(shape, [number])[1])
        for number, (source, index) in enumerate(stack.parts)
    ]
    return build.assemble(shape, pieces[0].source.dtype, pieces)
