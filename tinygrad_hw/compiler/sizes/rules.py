"""For each op: where the true elements of its result lie, and what keeps the padding out of them.

A rule may give its node other inputs, or another node's value. It returns the axes of the result.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Node
from ...core.primitive import Primitive
from ...ops.contractions.convolution import (
    Window,
    convolution_p,
    convolution_transposed_p,
    convolution_weight_p,
    overlap_add_p,
    windows_p,
)
from ...ops.contractions.products import matmul_p, squared_distances
from ...ops.movement.shape import broadcast_to_p, reshape_p, transpose_p
from ...ops.reducing.cumulative import cumprod_p, cumsum_p, prod_p
from ...ops.reducing.reductions import max_p, min_p, sum_p, worst
from ...ops.reducing.sorting import argsort_p, top_positions_p
from ...ops.signals.fourier import TRANSFORMS
from .formulas import Number, Unsupported, bound, varies
from .padding import Axis, Padding

Rule: TypeAlias = Callable[..., Sequence[Axis]]  # Of the padding, the node, its inputs and its settings.


def broadcast(pad: Padding, operands: Sequence[Node], skip: int = 0) -> tuple[list[Node], list[Axis]]:
    """The operands in one layout, and its axes, but for the last `skip`."""
    operands, axes = list(operands), []
    for i in range(-max(x.ndim for x in operands), -skip):
        having = [k for k, x in enumerate(operands) if x.ndim >= -i and x.shape[i] != 1]
        axes.append(pad.common([(operands[k], i) for k in having]) if having else pad.axis())
        for k in having:
            if pad.axes[operands[k]][i].factors:
                operands[k] = pad.laid_out(operands[k], i, axes[-1])
    return operands, axes


def elementwise(pad: Padding, node: Node, *operands: Node, **settings: Any) -> Sequence[Axis]:
    """Padding gives only padding, so the result has the axes that its operands broadcast to."""
    inputs, axes = broadcast(pad, operands)
    node.inputs = tuple(inputs)
    return axes


def lengths(pad: Padding, node: Node, position: int) -> list[int]:
    """The size of one of a node's axes at each probe."""
    return [twin.shape[position] for twin in pad.twins[node]]


def _broadcast_to(pad: Padding, node: Node, x: Node, shape: Any) -> Sequence[Axis]:
    return [
        pad.axes[x][i] if x.ndim >= -i and x.shape[i] != 1 else pad.uniform(lengths(pad, node, i))
        for i in range(-node.ndim, 0)
    ]


def _reshape(pad: Padding, node: Node, x: Node, shape: Any) -> Sequence[Axis]:
    wanted = [tuple(lengths(pad, node, i)) for i in range(node.ndim)]
    kept = [axis for axis in pad.axes[x] if bound(axis.length) != 1]
    if [pad.formulas.at_probes(axis.length) for axis in kept] == [n for n in wanted if n[0] != 1]:
        return [pad.axis() if n == 1 else kept.pop(0) for n in node.shape]
    factors = [factor for axis in pad.layout(x) for factor in axis.factors]
    if (axes := _regrouped(pad, pad.axis(*factors).factors, wanted)) is not None:
        return axes
    # No layout of the result has its elements where they lie now, so they move, in rows as long as can be.
    target = [pad.formulas.whole(n) for n in wanted]
    pad.formulas.require(operator.eq, pad.formulas.product(factors), pad.formulas.product(target))
    width = math.gcd(_constant_tail(factors), _constant_tail(target))
    moves = pad.moves(_in_rows(factors, width), _in_rows(target, width))
    rows = pad.taken(pad.emit(reshape_p, x, shape=(x.size // width, width)), 0, moves)
    node.inputs = (rows,)
    return [pad.axis(n) for n in target]


def _constant_tail(factors: Sequence[Number]) -> int:
    return math.prod(factors[len(_in_rows(factors, 1)) - 1 :])


def _in_rows(factors: Sequence[Number], width: int) -> list[Number]:
    end = max((i + 1 for i, factor in enumerate(factors) if varies(factor)), default=0)
    return [*factors[:end], math.prod(factors[end:]) // width]


def _regrouped(pad: Padding, factors: Sequence[Number], wanted: list[tuple[int, ...]]) -> list[Axis] | None:
    """Deal the factors out to axes of these lengths. A constant can be split off the end of a factor."""
    formulas, waiting, groups = pad.formulas, list(factors), []
    for sizes in wanted:
        group, left = [], sizes
        while set(left) != {1}:
            if not waiting:
                return None
            values = formulas.at_probes(factor := waiting.pop(0))
            inner = values[0] // left[0]
            if inner > 1 and values == tuple(inner * n for n in left):
                formulas.require(_divides, inner, factor)
                factor, values = formulas.apply(operator.floordiv, factor, inner), left
                waiting.insert(0, inner)
            elif any(map(operator.mod, left, values)):
                return None
            group.append(factor)
            left = tuple(map(operator.floordiv, left, values))
        groups.append(group)
    return [pad.axis(*group) for group in groups]


def _divides(divisor: int, x: int) -> bool:
    return x % divisor == 0


def _reduction(fill: Callable[[np.dtype[Any]], Any]) -> Rule:
    def rule(pad: Padding, node: Node, x: Node, axes: tuple[int, ...], keepdims: bool) -> Sequence[Axis]:
        node.inputs = (x := pad.masked(x, axes, fill(x.dtype)),)
        pad.formulas.product([pad.axes[x][i].length for i in axes])  # Means and variances use the count.
        return [
            pad.axis() if i in axes else a for i, a in enumerate(pad.axes[x]) if keepdims or i not in axes
        ]

    return rule


def _product(pad: Padding, node: Node, x: Node, axis: int) -> Sequence[Axis]:
    node.inputs = (x := pad.masked(x, [axis], 1),)
    return [pad.axis() if i == axis % x.ndim else a for i, a in enumerate(pad.axes[x])]


def _running(pad: Padding, node: Node, x: Node, axis: int) -> Sequence[Axis]:
    node.inputs = (x := pad.packed(x, [axis]),)
    return pad.axes[x]


def _transform(pad: Padding, node: Node, x: Node, axis: int, **_: Any) -> Sequence[Axis]:
    """Each line is transformed by itself, so those in the padding do no harm."""
    if axis in pad.varying(x):
        raise Unsupported("the length of a Fourier transform varies")
    return [pad.axis(node.shape[axis]) if i == axis else a for i, a in enumerate(pad.axes[x])]


def _ordering(
    pad: Padding, node: Node, x: Node, axis: int, count: Any = None, largest: bool = False
) -> Sequence[Axis]:
    """The padding gets the value that comes last. The order is stable, so it loses a tie too."""
    last = math.nan if is_floating(x.dtype) and not largest else worst(x.dtype, largest)
    node.inputs = (x := pad.masked(pad.packed(x, [axis]), [axis], last),)
    axes = list(pad.axes[x])
    if count is not None:
        pad.formulas.require(operator.le, count, axes[axis].length)
        axes[axis] = pad.axis(count)
    return axes


def _contracted(pad: Padding, a: Node, i: int, b: Node, j: int) -> tuple[Node, Node]:
    """Both are masked, since zero times NaN is NaN."""
    axis = pad.fixed(pad.common([(a, i), (b, j)]))
    return pad.masked(pad.laid_out(a, i, axis), [i]), pad.masked(pad.laid_out(b, j, axis), [j])


def _matmul(pad: Padding, node: Node, a: Node, b: Node) -> Sequence[Axis]:
    (a, b), batch = broadcast(pad, [a, b], skip=2)
    node.inputs = a, b = _contracted(pad, a, -1, b, -2)
    return [*batch, pad.axes[a][-2], pad.axes[b][-1]]


def _squared_distances(pad: Padding, node: Node, x: Node, y: Node) -> Sequence[Axis]:
    (x, y), batch = broadcast(pad, [x, y], skip=2)
    node.inputs = x, y = _contracted(pad, x, -1, y, -1)
    return [*batch, pad.axes[x][-2], pad.axes[y][-2]]


def _count_places(side: int, added: int, span: int, stride: int) -> int:
    return (side + added - span) // stride + 1


def _places(pad: Padding, sides: Sequence[Axis], window: Window, padding: Any = None) -> list[Axis]:
    added = map(sum, padding) if padding else [0] * len(sides)
    columns = zip(sides, added, window.span, window.stride, strict=True)
    return [pad.axis(pad.formulas.apply(_count_places, side.length, *rest)) for side, *rest in columns]


def _zero_padded(pad: Padding, x: Node, positions: Sequence[int]) -> Node:
    return pad.masked(pad.packed(x, positions), positions)


def _sides(pad: Padding, node: Node, rank: int) -> list[Axis]:
    return [pad.axis(pad.formulas.whole(lengths(pad, node, i))) for i in range(-rank, 0)]


def _refuse_varying(pad: Padding, x: Node, positions: Sequence[int]) -> None:
    if any(i in positions for i in pad.varying(x)):
        raise Unsupported("the channels or the filters of a convolution vary")


def _windows(pad: Padding, node: Node, x: Node, window: Window) -> Sequence[Axis]:
    rank = len(window.size)
    node.inputs = (x := pad.packed(x, range(x.ndim - rank, x.ndim)),)
    axes = pad.axes[x]
    return [*axes[:-rank], *_places(pad, axes[-rank:], window), *map(pad.axis, window.size)]


def _overlap_add(pad: Padding, node: Node, x: Node, window: Window, sides: Any) -> Sequence[Axis]:
    rank = len(sides)
    node.inputs = (x := _zero_padded(pad, x, range(x.ndim - 2 * rank, x.ndim - rank)),)
    return [*pad.axes[x][: -2 * rank], *_sides(pad, node, rank)]


def _convolution(
    pad: Padding, node: Node, x: Node, w: Node, geometry: Any, sides: Any = None
) -> Sequence[Axis]:
    _refuse_varying(pad, x, [1])
    _refuse_varying(pad, w, range(w.ndim))
    node.inputs = x, w = _zero_padded(pad, x, range(2, x.ndim)), w
    axes = pad.axes[x]
    if sides:  # It is transposed, and is told its result's sides.
        new = _sides(pad, node, len(sides))
    else:
        new = _places(pad, axes[2:], geometry.window, geometry.padding)
    return [axes[0], pad.axis(node.shape[1]), *new]


def _convolution_weight(pad: Padding, node: Node, y: Node, x: Node, geometry: Any) -> Sequence[Axis]:
    _refuse_varying(pad, x, [1])
    _refuse_varying(pad, y, [1])
    y, x = (_zero_padded(pad, part, range(2, x.ndim)) for part in (y, x))
    node.inputs = _contracted(pad, y, 0, x, 0)
    return [pad.axis(n) for n in node.shape]


RULES: dict[Primitive, Rule] = {
    broadcast_to_p: _broadcast_to,
    reshape_p: _reshape,
    transpose_p: lambda pad, node, x, axes: [pad.axes[x][i] for i in axes],
    sum_p: _reduction(lambda dtype: 0),
    max_p: _reduction(lambda dtype: worst(dtype, largest=True)),
    min_p: _reduction(lambda dtype: worst(dtype, largest=False)),
    prod_p: _product,
    cumsum_p: _running,
    cumprod_p: _running,
    argsort_p: _ordering,
    top_positions_p: _ordering,
    **dict.fromkeys(TRANSFORMS, _transform),
    matmul_p: _matmul,
    squared_distances: _squared_distances,
    windows_p: _windows,
    overlap_add_p: _overlap_add,
    convolution_p: _convolution,
    convolution_transposed_p: _convolution,
    convolution_weight_p: _convolution_weight,
}
