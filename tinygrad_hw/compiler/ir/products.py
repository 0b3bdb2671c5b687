"""Matrix products, distances and convolutions, each as one reduction over views of its operands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.graph import Node, Shape
from ...ops.convolution import Geometry, Window
from .. import tuning
from . import indices
from .reshapes import unmerged
from .values import Builder, Piece, Value

_ALL = slice(None)


def _sum_of_products(build: Builder, node: Node, a: Value, b: Value, count: int) -> Value | None:
    if not a.size or not b.size:
        return build.constant(np.zeros(node.shape, node.dtype))
    return build.reshape(build.reduce(np.add, build.ufunc(np.multiply, a, b), count), node.shape)


def matmul(build: Builder, node: Node, a: Value, b: Value) -> Value | None:
    sides, rank = (*node.shape[-2:], a.shape[-1]), len(b.shape)
    if math.prod(sides) >= tuning.BLAS_WORK and min(sides) >= tuning.BLAS_SIDE:
        return None
    rows = build.slice(build.cast(a, node.dtype), (..., None, _ALL))
    columns = build.permute(build.cast(b, node.dtype), (*range(rank - 2), rank - 1, rank - 2))
    columns = build.slice(columns, (..., None, _ALL, _ALL))
    shape = np.broadcast_shapes(rows.shape, columns.shape)
    operands, count = unmerged(build, [build.broadcast(x, shape) for x in (rows, columns)], 1)
    return _sum_of_products(build, node, operands[0], operands[1], count)


def squared_distances(build: Builder, node: Node, x: Value, y: Value) -> Value | None:
    if node.dtype.kind != "f":
        return None
    differences = build.ufunc(np.subtract, build.slice(x, (_ALL, None)), y)
    return _sum_of_products(build, node, differences, differences, 1)


def _window_index(shape: Shape, window: Window) -> indices.Index:
    """For windows of this shape, where each element lies in what they slide over."""
    rank, rows = len(window.size), indices.identity(shape, shape)
    moves = zip(window.stride, window.dilation, rows[-2 * rank : -rank], rows[-rank:], strict=True)
    sliding = [
        tuple(step * a + gap * b for a, b in zip(place, offset, strict=True))
        for step, gap, place, offset in moves
    ]
    return (*rows[: -2 * rank], *sliding)


def _slide(build: Builder, x: Value, window: Window) -> Value:
    rank = len(window.size)
    shape = (*x.shape[:-rank], *window.places(x.shape[-rank:]), *window.size)
    return build.view(x, shape, _window_index(shape, window))


def _among_zeros(build: Builder, shape: Shape, piece: Piece) -> Value:
    zeros = build.broadcast(build.constant(np.zeros((), piece.source.dtype)), shape)
    return build.assemble(shape, zeros.dtype, [Piece(zeros, indices.identity(shape, shape)), piece])


def _placed(build: Builder, x: Value, sides: Shape, index: Sequence[Any]) -> Value:
    shape = (*x.shape[:2], *sides)
    return (
        x if shape == x.shape else _among_zeros(build, shape, Piece(x, indices.slice_index(shape, index)[1]))
    )


def windows(build: Builder, node: Node, x: Value, window: Window) -> Value:
    return _slide(build, x, window)


def overlap_add(build: Builder, node: Node, parts: Value, window: Window, sides: Shape) -> Value | None:
    piece = Piece(parts, _window_index(parts.shape, window), accumulate=True)
    if (
        window.stride == window.size
        and sides == tuple(np.multiply(window.places(sides), window.size))
        and max(window.dilation) == 1
    ):
        return build.assemble(node.shape, node.dtype, [piece._replace(accumulate=False)])  # They tile it.
    return _among_zeros(build, node.shape, piece)


def _convolve(
    build: Builder, node: Node, groups: int, operands: dict[str, Value], kept: str, summed: str
) -> Value | None:
    (a, b), count = _aligned(build, groups, len(node.shape) - 2, operands, kept, summed)
    return _sum_of_products(build, node, a, b, count)


def _aligned(
    build: Builder, groups: int, rank: int, operands: dict[str, Value], kept: str, summed: str
) -> tuple[list[Value], int]:
    """The operands with the axes `kept` and then `summed`, and how many of those are summed.

    The axes are named by letters: n for rows, g for groups, i and o for the channels in a group, and p and k
    for all the spatial axes of the windows' places and of the offsets within them.
    """

    def spelled(letters: str) -> list[tuple[str, int]]:
        return [(letter, i) for letter in letters for i in range(rank if letter in "pk" else 1)]

    loops, aligned = spelled(kept + summed), []
    for letters, value in operands.items():
        axes, at = spelled(letters), letters.index("g")
        split = (*value.shape[:at], groups, value.shape[at] // groups, *value.shape[at + 1 :])
        moved = build.permute(
            build.reshape(value, split), [axes.index(loop) for loop in loops if loop in axes]
        )
        aligned.append(build.slice(moved, [_ALL if loop in axes else None for loop in loops]))
    return aligned, len(spelled(summed))


def _input_windows(build: Builder, x: Value, geometry: Geometry) -> Value:
    sides = x.shape[2:]
    return _slide(build, _placed(build, x, geometry.padded(sides), geometry.interior(sides)), geometry.window)


def convolution(build: Builder, node: Node, x: Value, w: Value, geometry: Geometry) -> Value | None:
    operands = {"ngipk": _input_windows(build, x, geometry), "goik": w}
    return _convolve(build, node, geometry.groups, operands, "ngop", "ik")


def convolution_weight(build: Builder, node: Node, y: Value, x: Value, geometry: Geometry) -> Value | None:
    operands = {"ngipk": _input_windows(build, x, geometry), "ngop": y}
    return _convolve(build, node, geometry.groups, operands, "goik", "np")


def convolution_transposed(
    build: Builder, node: Node, y: Value, w: Value, geometry: Geometry, sides: Shape
) -> Value | None:
    """Whichever of two ways does less work. A stride, or no padding, makes gathering multiply many zeros."""
    terms = y.shape[1] // geometry.groups
    scatters = math.prod(y.shape[2:]) * (terms + tuning.SCATTER_COST) < math.prod(sides) * terms
    products = math.prod((*node.shape[:2], *y.shape[2:], *geometry.window.size))
    if scatters and y.size and w.size and products <= max(tuning.MAX_SCATTERED, 2 * (y.size + node.size)):
        return _scattered(build, node, y, w, geometry, sides)
    return _gathered(build, node, y, w, geometry, sides)


def _scattered(build: Builder, node: Node, y: Value, w: Value, geometry: Geometry, sides: Shape) -> Value:
    """What each place of `y` gives to each offset, added up where the windows overlap."""
    rank, size = len(sides), geometry.window.size
    # Offsets go first, so that a row of the products is a row of the result too.
    # Reversed, they cannot run as one loop with the channels, which are better along the lanes.
    reverse = (..., *[slice(None, None, -1)] * rank)
    (a, b), count = _aligned(
        build, geometry.groups, rank, {"ngop": y, "goik": build.slice(w, reverse)}, "kpgin", "o"
    )
    products = build.reduce(np.add, build.ufunc(np.multiply, a, b), count)
    parts = build.permute(
        build.reshape(products, (*size, *y.shape[2:], *node.shape[1::-1])),
        (2 * rank + 1, 2 * rank, *range(rank, 2 * rank), *range(rank)),
    )
    piece = Piece(build.slice(parts, reverse), _window_index(parts.shape, geometry.window), accumulate=True)
    padded = _among_zeros(build, (*node.shape[:2], *geometry.padded(sides)), piece)
    return build.slice(padded, geometry.interior(sides))


def _gathered(
    build: Builder, node: Node, y: Value, w: Value, geometry: Geometry, sides: Shape
) -> Value | None:
    """A convolution, with the weight reversed, of `y` spread out by the stride among zeros."""
    window = geometry.window
    room = tuple(n + span - 1 for n, span in zip(geometry.padded(sides), window.span, strict=True))
    spots = zip(window.span, window.stride, y.shape[2:], strict=True)
    spread = _placed(
        build, y, room, (..., *(slice(span - 1, span + (n - 1) * step, step) for span, step, n in spots))
    )
    slid = _slide(build, spread, window._replace(stride=(1,) * len(sides)))
    wanted = build.slice(slid, (*geometry.interior(sides), *[_ALL] * len(sides)))
    reverse = build.slice(w, (..., *[slice(None, None, -1)] * len(sides)))
    return _convolve(build, node, geometry.groups, {"ngopk": wanted, "goik": reverse}, "ngip", "ok")


RULES = {
    rule.__name__: rule
    for rule in (
        matmul,
        squared_distances,
        windows,
        overlap_add,
        convolution,
        convolution_weight,
        convolution_transposed,
    )
}
