"""Convolutions with three taps an axis, by Winograd's F(2, 3): 16 products for 2 x 2 outputs, not 36.

The outputs are cut into tiles of two an axis, each of which reads a patch of four. Along one axis, a tile is

    OUTPUT @ ((WEIGHT @ taps) * (INPUT @ patch))

and the products are summed over the channels before `OUTPUT` is applied, as matrix products. See Lavin and
Gray, "Fast algorithms for convolutional neural networks" (2016).

An output is computed from its own window alone, so the same outputs are finite as with a direct sum. But an
infinity may be taken from itself, and give NaN. Rounding errors are in proportion to the sum of |taps| times
the sum of |inputs| in the window, where those of a direct sum are to the sum of their products. For the
weight's gradient, those of one tap are in proportion to the |products| of all the taps.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...core.graph import Array, Shape
from ...ops.contractions.convolution import Geometry, Window
from .. import tuning
from .integers import ceil_div
from .values import Assemble, Builder, Form, Value
from .windows import padded, slide, zeros

Padding: TypeAlias = Sequence[tuple[int, int]]

_INPUT = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, -1, 0, 1]])
_WEIGHT = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
_OUTPUT = np.array([[1, 1, 1, 0], [0, 1, -1, 1]])

_FINITE_PART = Form("finite_part", lambda x: np.where(abs(x) < np.inf, x, 0), cost=3)
_ALL = slice(None)


def pays(geometry: Geometry, x: Shape, y: Shape, *operands: Value) -> bool:
    """Whether it applies to a convolution from shape `x` to `y`, and saves more than its transforms cost."""
    rank = len(geometry.padding)
    is_plain = geometry.window == Window((3,) * rank, (1,) * rank, (1,) * rank) and geometry.groups == 1
    if not is_plain or rank > 2 or max(map(max, geometry.padding)) > 2:
        return False
    if any(operand.dtype != np.float32 for operand in operands):
        return False  # Float64 is asked for where accuracy matters more than speed.
    tiles, pairs = y[0] * math.prod(ceil_div(side, 2) for side in y[2:]), x[1] * y[1]
    for_each_place = (
        tiles * (pairs + tuning.WINOGRAD_IMAGE_COST * (x[1] + y[1])) + tuning.WINOGRAD_WEIGHT_COST * pairs
    )
    return bool(4**rank * for_each_place + tuning.WINOGRAD_KERNELS_COST < 3**rank * x[1] * math.prod(y))


def convolution(build: Builder, x: Value, w: Value, padding: Padding) -> Value:
    """The convolution's result. Ask `pays` first."""
    return _correlated(build, x, _taps(build, w, last=0), padding)


def convolution_transposed(build: Builder, y: Value, w: Value, padding: Padding) -> Value:
    """A convolution with the taps reversed, and with the padding that the other one lacks."""
    return _correlated(build, y, _taps(build, w, last=1)[::-1], _opposite(padding))


def convolution_weight(build: Builder, y: Value, x: Value, padding: Padding) -> Value:
    """The adjoint of `convolution_transposed`, with axes (input channel, taps, output channel).

    Here each element of `x` meets every tap, even at an edge, where some terms then cancel. NaN would not.
    So only what is finite is summed, and the rest is added afterwards, as NaN, to the taps that it does meet.
    """
    rank = len(padding)
    image, patches = _image(build, x, padding), _patches(build, y, _opposite(padding))
    starts = [before for before, _ in padding]
    parts = _cut(build, image, starts, 2, patches.shape[1:-2])
    parts = [build.map(_FINITE_PART, x.dtype, part) for part in parts]
    tiles = _stacked(build, _transformed(build, _OUTPUT.T, parts, rank))
    order = (rank + 1, rank + 2, *range(rank + 1))
    a, b = (build.permute(value, order) for value in (tiles, patches))
    sums = _product(build, build.slice(a, (_ALL, _ALL, None)), build.slice(b, (_ALL, None)), rank + 1)
    taps = _transformed(build, _WEIGHT.T, _unstacked(build, sums), rank)[::-1]
    flaws, offsets = _flaws(build, image, y.shape[2:]), list(np.ndindex(*[3] * rank))
    taps = [
        build.ufunc(np.add, tap, build.slice(flaws, (*offset, _ALL, None)))
        for tap, offset in zip(taps, offsets, strict=True)
    ]
    return build.joined((x.shape[1], *[3] * rank, y.shape[1]), taps, [(_ALL, *i) for i in offsets])


def _flaws(build: Builder, image: Value, places: Shape) -> Value:
    """For each tap and channel, 0 if all that it meets is finite, and else NaN."""
    rank = len(places)
    read = build.slice(image, (_ALL, *(slice(n + 2) for n in places)))
    read = build.permute(read, (rank + 1, *range(rank + 1)))
    met = slide(build, read, Window(places, (1,) * rank, (1,) * rank))
    terms = build.permute(met, (*range(2, rank + 2), 0, 1, *range(rank + 2, 2 * rank + 2)))
    return _product(build, terms, zeros(build, (), image.dtype), rank + 1)


def _correlated(build: Builder, x: Value, taps: list[Value], padding: Padding) -> Value:
    """Each tap is a matrix from the channels of `x` to those of the result."""
    rank = len(padding)
    patches = build.permute(_patches(build, x, padding), (rank + 1, *range(rank + 1), rank + 2))
    weight = build.permute(_stacked(build, _transformed(build, _WEIGHT, taps, rank)), (1, 2, 0))
    columns = build.slice(weight, (_ALL, *[None] * (rank + 1)))
    products = _product(build, build.slice(patches, (..., None, _ALL)), columns, 1)
    outputs = _transformed(build, _OUTPUT, _unstacked(build, products), rank)
    rows, *counts, channels = outputs[0].shape
    places = [(_ALL, *(slice(i, None, 2) for i in offset)) for offset in np.ndindex(*[2] * rank)]
    whole = build.joined((rows, *(2 * n for n in counts), channels), outputs, places)
    whole.channels_last = True
    sides = [n + sum(pair) - 2 for n, pair in zip(x.shape[2:], padding, strict=True)]
    return build.permute(build.slice(whole, (_ALL, *map(slice, sides))), (0, rank + 1, *range(1, rank + 1)))


def _patches(build: Builder, x: Value, padding: Padding) -> Value:
    """Transformed, with axes (row, tiles, place in a patch, channel). The two gradients share them."""
    rank, image = len(padding), _image(build, x, padding)
    counts = [ceil_div(n + sum(pair) - 2, 2) for n, pair in zip(x.shape[2:], padding, strict=True)]

    def make() -> Value:
        return _stacked(build, _transformed(build, _INPUT, _cut(build, image, [0] * rank, 4, counts), rank))

    return build.once((_patches, image, *counts), make)


def _image(build: Builder, x: Value, padding: Padding) -> Value:
    """`x` with its channels last, padded further so that both it and the result can be cut into tiles."""
    room = [
        (before, max(after + (before + n + after) % 2, n % 2))
        for n, (before, after) in zip(x.shape[2:], padding, strict=True)
    ]
    last = build.permute(x, (0, *range(2, len(x.shape)), 1))
    image = padded(build, last, [*room, (0, 0)])
    if not isinstance(image, Assemble):
        return build.copy(image)
    image.row_major = True  # Or else `lay_out` would transpose each of the many views that a transform reads.
    return image


def _taps(build: Builder, w: Value, last: int) -> list[Value]:
    """A matrix for each tap, whose last axis is this one of the weight's."""
    copy = build.copy(build.permute(w, (1 - last, *range(2, len(w.shape)), last)))
    return [build.slice(copy, (_ALL, *tap)) for tap in np.ndindex(*w.shape[2:])]


def _opposite(padding: Padding) -> Padding:
    return [(2 - before, 2 - after) for before, after in padding]


def _cut(build: Builder, image: Value, starts: list[int], size: int, counts: Sequence[int]) -> list[Value]:
    """For each place in a square of this size, its element in all the squares, which lie 2 apart."""
    axes = [
        [slice(first, first + 2 * count - 1, 2) for first in range(start, start + size)]
        for start, count in zip(starts, counts, strict=True)
    ]
    return [build.slice(image, (_ALL, *index)) for index in itertools.product(*axes)]


def _transformed(build: Builder, matrix: Array, parts: list[Value], rank: int) -> list[Value]:
    """Apply a matrix along each axis of a square of values, which are listed row by row."""
    for _ in range(rank):  # Each round takes the first axis, and leaves it last.
        count = len(parts) // matrix.shape[1]
        parts = [_combination(build, row, parts[i::count]) for i in range(count) for row in matrix]
    return parts


def _combination(build: Builder, factors: Array, parts: Sequence[Value]) -> Value:
    """It does not read the parts whose factor is 0. Some factor must be positive."""

    def scaled(i: int) -> Value:
        size = np.array(abs(factors[i]), parts[i].dtype)
        return parts[i] if size == 1 else build.ufunc(np.multiply, parts[i], build.constant(size))

    first, *others = sorted(np.flatnonzero(factors).tolist(), key=lambda i: factors[i] < 0)
    total = scaled(first)
    for i in others:
        total = build.ufunc(np.add if factors[i] > 0 else np.subtract, total, scaled(i))
    return total


def _stacked(build: Builder, parts: Sequence[Value]) -> Value:
    """Along a new axis before the last. A gap after each stack spreads them over the sets of the cache."""
    *front, channels = parts[0].shape
    count = len(parts)
    whole = build.joined((*front, count + 1, channels), parts, [(..., i, _ALL) for i in range(count)])
    return build.slice(whole, (..., slice(count), _ALL))


def _unstacked(build: Builder, value: Value) -> list[Value]:
    return [build.slice(value, (i,)) for i in range(value.shape[0])]


def _product(build: Builder, a: Value, b: Value, count: int) -> Value:
    return build.reduce(np.add, build.ufunc(np.multiply, a, b), count)
