"""Rewriting the graph that was traced at the bounds, so that it serves smaller sizes too.

Every array keeps its shape at the bounds. Part of it is the true array, and the rest is padding, which may
hold anything, NaN included. An op that would mix the two first masks the padding. What changes from call to
call, such as masks and counts, enters through *tables*: small inputs that Python computes from the sizes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import SEVERAL, Array, Node, Shape
from ...core.primitive import Primitive, constant
from ...core.shapes import abstract, infer
from ...ops.movement.indexing import take_rows_p
from ...ops.movement.shape import reshape_p, transpose_p
from ...ops.pointwise.elementwise import copy_p, where_p
from .formulas import Formulas, Number, Unsupported, bound, varies


class Axis(NamedTuple):
    """Where the true elements lie along an axis.

    It is a merge of axes of the lengths `factors`, and they come first along each of those. An axis with no
    factors has one value throughout, padding included, so it suits any other of its length.
    """

    length: Number
    factors: tuple[Number, ...] = ()


class Table(NamedTuple):
    """An input whose value is `function(*operands)`."""

    node: Node
    function: Callable[..., Any]
    operands: tuple[Number, ...]


def corner(shape: Sequence[int]) -> tuple[slice, ...]:
    """The index of the first `shape` elements of a padded array."""
    return tuple(map(slice, shape))


def mask(bounds: Shape, *sizes: int) -> Array:
    """For a flattened array of shape `bounds`, which elements are not padding."""
    result = np.zeros(bounds, bool)
    result[corner(sizes)] = True
    return result.reshape(-1)


def _moves(source: Shape, target: Shape, *sizes: int) -> Array:
    """For each place in one layout, where its element lies in another. `sizes` has the factors of both."""
    places = np.flatnonzero(mask(source, *sizes[: len(source)]))
    result = np.zeros(math.prod(target), np.int64)
    result[mask(target, *sizes[len(source) :])] = places
    return result


def bounds(factors: Sequence[Number]) -> Shape:
    """The `bound` of each factor."""
    return tuple(map(bound, factors))


class Padding:
    """The state of the rewriting of one graph, or of the body of one loop in it."""

    def __init__(self, formulas: Formulas, outer: Padding | None = None) -> None:
        self.formulas, self.outer = formulas, outer
        self.twins: dict[Node, Sequence[Node]] = {}  # The same node at each probe.
        self.axes: dict[Node, tuple[Axis, ...]] = {}
        self.parts: dict[Node, list[tuple[Axis, ...]]] = {}  # The axes of each of several results.
        self.tables: dict[Hashable, Table] = {}
        self.active: Node | None = None  # In a loop: whether this iteration is a true one.
        self.done: set[Primitive] = outer.done if outer else set()  # The ops whose subgraphs are rewritten.
        self._usual: dict[Number, tuple[Number, ...]] = outer._usual if outer else {}
        self._masked: dict[Hashable, Node] = {}

    # Axes.

    def axis(self, *factors: Number) -> Axis:
        """Their merge, in its one spelling: only the first factor may be a constant."""
        merged: list[Number] = []
        for factor in factors:
            if merged and not varies(factor):
                merged[-1] = self.formulas.product([merged[-1], factor])
            elif varies(factor) or factor != 1:
                merged.append(factor)
        for factor in merged:
            self._add_length(factor)
        axis = Axis(self.formulas.product(merged), tuple(merged) or (1,))
        if varies(axis.length):
            self._usual.setdefault(axis.length, axis.factors)
        return axis

    def uniform(self, lengths: Sequence[int]) -> Axis:
        """An axis with these lengths at the probes."""
        length = self.formulas.whole(lengths)
        self._add_length(length)
        return Axis(length) if varies(length) else self.axis(length)

    def _add_length(self, length: Number) -> None:
        """If it had one remainder at every probe, it must keep that: an op may have gone by the remainder."""
        self.formulas.add_length(length)
        first, *others = self.formulas.at_probes(length)
        if (period := math.gcd(*(x - first for x in others))) > 1:
            self.formulas.require(_is_congruent, length, first, period)

    def fixed(self, axis: Axis) -> Axis:
        """A uniform axis takes the layout that the first of its length had."""
        return axis if axis.factors else self.axis(*self._usual.get(axis.length, [axis.length]))

    def layout(self, x: Node) -> tuple[Axis, ...]:
        return tuple(map(self.fixed, self.axes[x]))

    def varying(self, x: Node) -> list[int]:
        return [i for i, axis in enumerate(self.axes[x]) if varies(axis.length)]

    def common(self, places: Sequence[tuple[Node, int]]) -> Axis:
        """The layout for axes that must have the same. The largest operand is not moved."""
        axes = [(x.size, len(axis.factors), axis) for x, i in places if (axis := self.axes[x][i]).factors]
        if len({self.axes[x][i].length for x, i in places}) > 1:
            raise Unsupported("an axis is broadcast at some sizes only")
        x, i = places[0]
        return max(axes, key=lambda item: item[:2])[2] if axes else self.axes[x][i]

    # New nodes.

    def emit(self, primitive: Primitive, *inputs: Node, **settings: Any) -> Node:
        values = [x.dtype.type(1).item() if x.weak else abstract(x.shape, x.dtype) for x in inputs]
        node = Node(infer(primitive, values, settings), False, primitive, inputs, settings)
        node.value = None
        return node

    def scalar(self, number: Any, dtype: Any) -> Node:
        if varies(number):
            return self.table((), dtype, _itself, number)
        return constant(np.array(number, dtype))

    def table(self, shape: Shape, dtype: Any, function: Callable[..., Any], *operands: Number) -> Node:
        key = shape, np.dtype(dtype), function, operands
        if key not in self.tables:
            node = Node(abstract(shape, dtype))
            node.value = None
            self.tables[key] = Table(node, function, operands)
        return self.tables[key].node

    def input_for(self, table: Table) -> Node:
        """The same table in this graph."""
        return self.table(table.node.shape, table.node.dtype, table.function, *table.operands)

    def along(self, vector: Node, axis: int, ndim: int) -> Node:
        return self.emit(reshape_p, vector, shape=(*vector.shape, *[1] * (ndim - 1 - axis)))

    def mask(self, axis: Axis) -> Node:
        return self.table((bound(axis.length),), bool, mask, bounds(axis.factors), *axis.factors)

    def masked(self, x: Node, positions: Sequence[int], fill: Any = 0) -> Node:
        """`x`, with `fill` for the padding along these axes."""
        for i in positions:
            axes = self.layout(x)
            if varies(axes[i].length):
                key = x, i % x.ndim, np.array(fill, x.dtype).tobytes()
                if key not in self._masked:
                    kept = self.along(self.mask(axes[i]), i % x.ndim, x.ndim)
                    self._masked[key] = self.emit(where_p, kept, x, self.scalar(fill, x.dtype))
                    self.axes[self._masked[key]] = axes
                x = self._masked[key]
        return x

    def taken(self, x: Node, position: int, rows: Node) -> Node:
        """The elements at these places along one axis."""
        if position == 0:
            return self.emit(take_rows_p, x, rows)
        order = (position, *(i for i in range(x.ndim) if i != position))
        part = self.emit(take_rows_p, self.emit(transpose_p, x, axes=order), rows)
        return self.emit(transpose_p, part, axes=tuple(np.argsort(order).tolist()))

    def moves(self, source: Sequence[Number], target: Sequence[Number]) -> Node:
        shape = (math.prod(bounds(target)),)
        return self.table(shape, np.int64, _moves, bounds(source), bounds(target), *source, *target)

    def laid_out(self, x: Node, position: int, axis: Axis) -> Node:
        """`x`, with another layout along one axis."""
        axes = list(self.axes[x])
        if axes[position].length != axis.length:
            raise Unsupported("two axes have the same length at some sizes only")
        if axes[position] == axis or not axis.factors:
            return x
        if axes[position].factors:
            x = self.taken(x, position % x.ndim, self.moves(axes[position].factors, axis.factors))
        else:
            x = self.emit(copy_p, x)
        axes[position] = axis
        self.axes[x] = tuple(axes)
        return x

    def like(self, x: Node, axes: Sequence[Axis]) -> Node:
        for position, axis in enumerate(axes):
            x = self.laid_out(x, position, axis)
        return x

    def packed(self, x: Node, positions: Sequence[int]) -> Node:
        """`x`, with the true elements first along these axes."""
        for i in positions:
            x = self.laid_out(x, i, self.axis(self.axes[x][i].length))
        return x


def become(node: Node, other: Node) -> None:
    """Give a node another's value. It stays the same object, since the rest of the trace refers to it."""
    node.primitive, node.inputs, node.settings = copy_p, (other,), {}
    node.expansion = node.value = None


def renumber(node: Node) -> None:
    """Put a node after the new ones that it now reads."""
    node.serial = Node(SEVERAL).serial


def _is_congruent(a: int, b: int, modulus: int) -> bool:
    return (a - b) % modulus == 0


def _itself(x: Any) -> Any:
    return x
