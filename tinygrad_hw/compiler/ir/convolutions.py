"""A convolution and its two gradients, each as a sum of products over views of its operands.

Axes are named by letters: n for rows, g for groups, i and o for the input and output channels in a group,
and p and k for all the spatial axes of the windows' places and of the offsets within them, or taps.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ...core.graph import Node, Shape
from ...ops.contractions.convolution import Geometry, Window
from .. import tuning
from . import indices, winograd
from .taps import mostly_meets_padding, overlaps, phases_along, sees_everything, trimmed
from .values import Builder, Flat, Piece, Value, unviewed
from .windows import padded, put_back, slide, zeros

_ALL, _REVERSED = slice(None), slice(None, None, -1)


def convolution(build: Builder, node: Node, x: Value, w: Value, geometry: Geometry) -> Value:
    """The result: a dense product, Winograd's method, or a sum over the input's windows."""
    if not x.size or not w.size:
        return zeros(build, node.shape, node.dtype)
    geometry, taps = trimmed(geometry, x.shape[2:])
    w = _taken(build, w, taps)
    if sees_everything(geometry, x.shape[2:]):
        operands = {"ngik": x, "goipk": _weight_windows(build, w, geometry, x.shape[2:])}
    elif winograd.pays(geometry, x.shape, node.shape, x, w):
        return winograd.convolution(build, x, w, geometry.padding)
    else:
        operands = {"ngipk": _input_windows(build, x, geometry), "goik": w}
    return _image(build, node.shape, geometry, operands, "ngop", "ik")


def convolution_weight(build: Builder, node: Node, y: Value, x: Value, geometry: Geometry) -> Value:
    """The weight's gradient, from the result's gradient `y` and the input `x`."""
    if not x.size or not y.size:
        return zeros(build, node.shape, node.dtype)
    if math.prod(node.shape[2:]) <= tuning.MAX_SEPARATE_TAPS and mostly_meets_padding(geometry, x.shape[2:]):
        return _tap_by_tap(build, node, y, x, geometry)
    geometry, taps = trimmed(geometry, x.shape[2:])
    shape = (node.shape[1], *geometry.window.size, node.shape[0])
    if winograd.pays(geometry, x.shape, y.shape, y, x):
        sums = winograd.convolution_weight(build, y, x, geometry.padding)
    else:
        operands = {"ngipk": _input_windows(build, x, geometry), "ngop": y}
        sums = _contract(build, shape, geometry, operands, "ikgo", "np")
        unviewed(sums)[0].row_major = shape[-1] >= tuning.FEWEST_CHANNELS  # Then one transposition remains.
    used = build.permute(sums, (len(shape) - 1, *range(len(shape) - 1)))
    if used.shape != node.shape:
        unused = [(x.start, n - x.stop) for x, n in zip(taps[1:], node.shape[2:], strict=True)]
        return padded(build, used, unused)
    return build.copy(used)  # Or else the optimiser would read it a few taps at a time.


def convolution_transposed(
    build: Builder, node: Node, y: Value, w: Value, geometry: Geometry, sides: Shape
) -> Value:
    """The input's gradient, from the result's gradient `y`. `sides` are the input's."""
    if not y.size or not w.size:
        return zeros(build, node.shape, node.dtype)
    geometry, taps = trimmed(geometry, sides)
    w = _taken(build, w, taps)
    if sees_everything(geometry, sides):
        operands = {"ngop": y, "goipk": _weight_windows(build, w, geometry, sides)}
        return _image(build, node.shape, geometry, operands, "ngik", "op")
    if winograd.pays(geometry, node.shape, y.shape, y, w):
        return winograd.convolution_transposed(build, y, w, geometry.padding)
    if _is_better_scattered(node.shape, y, geometry):
        return _scattered(build, node.shape, y, w, geometry)
    return _gathered(build, node.shape, y, w, geometry)


def _is_better_scattered(shape: Shape, y: Value, geometry: Geometry) -> bool:
    """Gathering multiplies the padding of `y`, and takes a kernel for each phase of the stride."""
    products = math.prod((*shape[:2], *y.shape[2:], *geometry.window.size))
    if products > max(tuning.MAX_SCATTERED, 2 * (y.size + math.prod(shape))):
        return False
    terms, phases = y.shape[1] // geometry.groups, math.prod(geometry.window.stride)
    scattering = math.prod(y.shape[2:]) * (terms + tuning.SCATTER_COST)
    return phases > tuning.MAX_PHASES or scattering * phases < math.prod(shape[2:]) * terms


def _taken(build: Builder, w: Value, taps: tuple[Any, ...]) -> Value:
    """A few taps are copied, so that the gradient need not fetch the whole weight again."""
    used = build.slice(w, taps)
    return build.copy(used) if 2 * used.size < w.size else used


def _tap_by_tap(build: Builder, node: Node, y: Value, x: Value, geometry: Geometry) -> Value:
    """The weight's gradient, from a product for each tap over just the places where it meets the input."""
    matrix, parts = node.shape[:2], []
    for tap in itertools.product(*overlaps(geometry, x.shape[2:])):
        places, elements = zip(*tap, strict=True)
        if any(run.start == run.stop for run in places):
            parts.append(zeros(build, matrix, node.dtype))
            continue
        operands = {"ngip": build.slice(x, (..., *elements)), "ngop": build.slice(y, (..., *places))}
        parts.append(_contract(build, matrix, geometry, operands, "goi", "np"))
    return build.joined(node.shape, parts, [(..., *tap) for tap in np.ndindex(*node.shape[2:])])


def _weight_windows(build: Builder, w: Value, geometry: Geometry, sides: Shape) -> Value:
    """For each place of a window that holds the whole input, the taps that meet the input."""
    window = geometry.window
    slid = slide(build, w, Window(sides, (1,) * len(sides), (1,) * len(sides)))
    places = window.places(geometry.padded(sides))
    starts = [
        slice(before, None, -step) for (before, _), step in zip(geometry.padding, window.stride, strict=True)
    ]
    moving = build.slice(slid, (_ALL, _ALL, *starts))
    return build.slice(moving, (_ALL, _ALL, *map(slice, places)))


def _input_windows(build: Builder, x: Value, geometry: Geometry) -> Value:
    return slide(build, padded(build, x, geometry.padding), geometry.window)


def _scattered(build: Builder, shape: Shape, y: Value, w: Value, geometry: Geometry) -> Value:
    """What each place of `y` gives to each tap, added up where the windows overlap."""
    rank, size, places = len(shape) - 2, geometry.window.size, y.shape[2:]
    # Reversed, the taps cannot run as one loop with the channels, which are better along the lanes.
    reverse = (..., *[_REVERSED] * rank)
    operands = {"ngop": y, "goik": build.slice(w, reverse)}
    if _has_channels_last(shape, y, geometry):
        products = _contract(build, (shape[0], *places, *size, shape[1]), geometry, operands, "npkgi", "o")
        parts = _channels_first(build, products)
    else:  # Taps go first, so that a row of the products is a row of the result too.
        products = _contract(build, (*size, *places, *shape[1::-1]), geometry, operands, "kpgin", "o")
        parts = build.permute(products, (2 * rank + 1, 2 * rank, *range(rank, 2 * rank), *range(rank)))
    whole = put_back(build, build.slice(parts, reverse), geometry.window, geometry.padded(shape[2:]))
    return build.slice(whole, geometry.interior(shape[2:]))


def _gathered(build: Builder, shape: Shape, y: Value, w: Value, geometry: Geometry) -> Value:
    """Places a stride apart meet the same taps. So each such phase is a convolution of `y` with no stride."""
    window, sides = geometry.window, shape[2:]
    befores = [before for before, _ in geometry.padding]
    phases = list(map(phases_along, sides, befores, *window))
    padding = [
        (max(-min(x.reach.start for x in axis), 0), max(max(x.reach.stop for x in axis) - count, 0))
        for axis, count in zip(phases, y.shape[2:], strict=True)
    ]
    y = padded(build, y, padding)
    if math.prod(map(len, phases)) > 1 and geometry.groups == 1 and _has_channels_last(shape, y, geometry):
        # One transposition serves all the phases, where `lay_out` would pick out the taps of each.
        last = len(shape) - 1
        copy = build.copy(build.permute(w, (0, *range(2, last + 1), 1)))
        w = build.permute(copy, (0, last, *range(1, last)))
    pieces, dtype = [], np.result_type(y.dtype, w.dtype)
    for phase in itertools.product(*phases):
        size, place = indices.slice_index(shape, (..., *(x.places for x in phase)))
        taps = build.slice(w, (..., *(x.taps for x in phase)))
        if not taps.size:
            pieces.append(Piece(zeros(build, size, dtype), place))
            continue
        reach = [slice(x.reach.start + n, x.reach.stop + n) for x, (n, _) in zip(phase, padding, strict=True)]
        gaps = tuple(
            gap // math.gcd(gap, step) for gap, step in zip(window.dilation, window.stride, strict=True)
        )
        slid = slide(build, build.slice(y, (..., *reach)), Window(taps.shape[2:], (1,) * len(sides), gaps))
        part = _image(build, size, geometry, {"ngopk": slid, "goik": taps}, "ngip", "ok")
        pieces.append(Piece(part, place))
    return pieces[0].source if len(pieces) == 1 else build.assemble(shape, dtype, pieces)


def _image(
    build: Builder, shape: Shape, geometry: Geometry, operands: dict[str, Value], kept: str, summed: str
) -> Value:
    """As `_contract`, for a result of rows, channels and places. Channels go last if they can fill lanes."""
    rows, channels, *sides = shape
    if not _has_channels_last(shape, next(iter(operands.values())), geometry):
        return _contract(build, shape, geometry, operands, kept, summed)
    moved = kept[0] + kept[3] + kept[1:3]
    channels_last = _contract(build, (rows, *sides, channels), geometry, operands, moved, summed)
    return _channels_first(build, channels_last)


def _has_channels_last(shape: Shape, source: Value, geometry: Geometry) -> bool:
    """Whether lanes should run along the channels of a result. For that, the weight must be transposed."""
    rows, channels, *sides = shape
    is_depthwise = channels == geometry.groups
    if (channels if is_depthwise else channels // geometry.groups) < tuning.FEWEST_CHANNELS:
        return False
    # The source's lanes run along its rows. One vector of channels does not repay a change of layout.
    is_narrow = source.shape[1] < tuning.FEWEST_CHANNELS and channels <= 2 * tuning.FEWEST_CHANNELS
    return rows < tuning.FEWEST_ROWS or (rows * math.prod(sides) >= tuning.FEWEST_PLACES and not is_narrow)


def _channels_first(build: Builder, value: Value) -> Value:
    """A view with the last axis as axis 1. What is computed from it keeps its order in memory."""
    source = unviewed(value)[0]
    (source.operands[0] if isinstance(source, Flat) else source).channels_last = True
    last = len(value.shape) - 1
    return build.permute(value, (0, last, *range(1, last)))


def _contract(
    build: Builder, shape: Shape, geometry: Geometry, operands: dict[str, Value], kept: str, summed: str
) -> Value:
    """The sum of the operands' products over the axes `summed`. Those `kept` are reshaped to `shape`."""
    groups, rank = geometry.groups, len(geometry.padding)

    def spelled(letters: str) -> list[tuple[str, int]]:
        return [(letter, i) for letter in letters for i in range(rank if letter in "pk" else 1)]

    loops, count, aligned = spelled(kept + summed), len(spelled(summed)), []
    for letters, value in operands.items():
        axes, at = spelled(letters), letters.index("g")
        split = (*value.shape[:at], groups, value.shape[at] // groups, *value.shape[at + 1 :])
        order = [axes.index(loop) for loop in loops if loop in axes]
        moved = build.permute(build.reshape(value, split), order)
        aligned.append(build.slice(moved, [_ALL if loop in axes else None for loop in loops]))
    return build.reshape(build.reduce(np.add, build.ufunc(np.multiply, *aligned), count), shape)
