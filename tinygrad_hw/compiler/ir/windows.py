"""Sliding windows as views, and their adjoint, which adds windows back where they came from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.graph import Node, Shape
from ...ops.contractions.convolution import Window
from .. import tuning
from . import indices
from .values import Builder, Piece, Value


def windows(build: Builder, node: Node, x: Value, window: Window) -> Value:
    """The lowering of `windows_p`."""
    return slide(build, x, window)


def overlap_add(build: Builder, node: Node, parts: Value, window: Window, sides: Shape) -> Value:
    """The lowering of `overlap_add_p`."""
    return put_back(build, parts, window, sides)


def slide(build: Builder, x: Value, window: Window) -> Value:
    """The last axes become the windows' places, and then the offsets within a window."""
    rank = len(window.size)
    shape = (*x.shape[:-rank], *window.places(x.shape[-rank:]), *window.size)
    return build.view(x, shape, _window_index(shape, window))


def put_back(build: Builder, parts: Value, window: Window, sides: Shape) -> Value:
    """The adjoint of `slide`."""
    shape = (*parts.shape[: -2 * len(sides)], *sides)
    piece = Piece(parts, _window_index(parts.shape, window))
    covered = tuple(np.multiply(window.places(sides), window.size))
    if window.stride == window.size and sides == covered and max(window.dilation) == 1:
        return build.assemble(shape, parts.dtype, [piece])  # The windows tile it.
    return _among_zeros(build, shape, piece._replace(accumulate=True))


def padded(build: Builder, x: Value, padding: Sequence[tuple[int, int]]) -> Value:
    """With so many zeros before and after each of the last axes."""
    axes = list(zip(x.shape[-len(padding) :], padding, strict=True))
    shape = (*x.shape[: -len(padding)], *(before + n + after for n, (before, after) in axes))
    if shape == x.shape:
        return x
    interior = (..., *(slice(before, before + n) for n, (before, _) in axes))
    piece = Piece(x, indices.slice_index(shape, interior)[1])
    if x.size < max(tuning.BORDERED_SIZE, tuning.BORDERED_SHARE * math.prod(shape)):
        return _among_zeros(build, shape, piece)
    borders = [Piece(zeros(build, size, x.dtype), place) for size, place in _borders(shape, padding)]
    return build.assemble(shape, x.dtype, [*borders, piece])


def _borders(shape: Shape, padding: Sequence[tuple[int, int]]) -> Iterator[tuple[Shape, indices.Index]]:
    """The shapes and positions of the slabs of padding. Two that are one element thick make one."""
    for axis, (before, after) in enumerate(padding, len(shape) - len(padding)):
        side = shape[axis]
        slabs = (
            [slice(0, side, side - 1)] if before == after == 1 else [slice(before), slice(side - after, side)]
        )
        yield from (indices.slice_index(shape, (*[slice(None)] * axis, slab)) for slab in slabs)


def zeros(build: Builder, shape: Shape, dtype: np.dtype[Any]) -> Value:
    """One constant 0, broadcast to a shape."""
    return build.broadcast(build.constant(np.zeros((), dtype)), shape)


def _among_zeros(build: Builder, shape: Shape, piece: Piece) -> Value:
    background = Piece(zeros(build, shape, piece.source.dtype), indices.identity(shape, shape))
    return build.assemble(shape, piece.source.dtype, [background, piece])


def _window_index(shape: Shape, window: Window) -> indices.Index:
    """For windows of this shape, where each element lies in what they slide over."""
    rank, rows = len(window.size), indices.identity(shape, shape)
    moves = zip(window.stride, window.dilation, rows[-2 * rank : -rank], rows[-rank:], strict=True)
    sliding = [
        tuple(step * a + gap * b for a, b in zip(place, offset, strict=True))
        for step, gap, place, offset in moves
    ]
    return (*rows[: -2 * rank], *sliding)
