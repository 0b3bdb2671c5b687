"""Sampling an image at given points, as spatial transformers and optical flow do."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import arange, asarray, floor, minimum, moveaxis, multiply, ones_like, rint, stack, where
from ..activations.functions import hardtanh
from ..settings import check_choice
from ..weights import floating
from .padding import pad_last_axes
from .resampling import cubic_weights
from .taps import mix_rows_p


def _brought_inside(position: Tensor, side: int, padding_mode: str, aligned: bool) -> Tensor:
    if padding_mode == "zeros":
        return position
    if padding_mode == "reflection" and side > 1:
        low, span = (0, side - 1) if aligned else (-0.5, side)
        phase = (position - low) % (2 * span)
        position = where(phase < span, phase, 2 * span - phase) + low
    return hardtanh(position, 0, side - 1)


def _neighbours(
    coordinate: Tensor, side: int, mode: str, padding_mode: str, aligned: bool
) -> list[tuple[Tensor, Any]]:
    """Along one axis, each sample that a point reads and its weight. The axis has a zero at each end."""
    position = (coordinate + 1) / 2 * (side - 1) if aligned else ((coordinate + 1) * side - 1) / 2
    if mode != "bicubic":
        position = _brought_inside(position, side, padding_mode, aligned)
    below = floor(position.detach(deliberate=True))
    fraction = position - below
    weights: list[Any]
    if mode == "nearest":
        places, weights = [rint(position.detach(deliberate=True))], [ones_like(position)]
    elif mode == "bilinear":
        places, weights = [below, below + 1], [1 - fraction, fraction]
    else:
        places = [_brought_inside(below + offset, side, padding_mode, aligned) for offset in range(-1, 3)]
        weights = cubic_weights(fraction)
    # NaN fails the comparison, and so reads the zero.
    indices = [where(place >= 0, minimum(place, side) + 1, 0).astype(np.int64) for place in places]
    return list(zip(indices, weights, strict=True))


@composed
def grid_sample(
    input: TensorLike,
    grid: TensorLike,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Interpolate each image at its own points: `out[n, :, i, j]` is `input[n]` at `grid[n, i, j]`.

    Args:
        input: Shape (batch, channels, height, width), or (batch, channels, depth, height, width).
        grid: Shape (batch, rows, columns, 2), or (batch, slices, rows, columns, 3). A point is (x, y) or
            (x, y, z), where x runs along the width, and -1 and 1 are the edges of the image.
        mode: "bilinear", "nearest" or "bicubic".
        padding_mode: What lies outside the image: "zeros", "border" or "reflection".
        align_corners: Put -1 and 1 at the centres of the corner elements, not at their outer edges.

    Returns:
        Shape (batch, channels, rows, columns), or (batch, channels, slices, rows, columns).

    Examples:
        >>> image, centre = tg.arange(4.0).reshape(1, 1, 2, 2), tg.zeros(1, 1, 1, 2)
        >>> F.grid_sample(image, centre).item()
        1.5
    """
    x = floating(input)
    # Float16 cannot count a large image's columns.
    points = asarray(grid, np.promote_types(x.dtype, np.float32))
    check_choice("mode", mode, ("bilinear", "nearest", "bicubic"))
    check_choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    rank = x.ndim - 2
    if (
        rank not in (2, 3)
        or points.ndim != x.ndim
        or (points.shape[0], points.shape[-1]) != (x.shape[0], rank)
    ):
        raise ValueError(
            f"a grid of shape {points.shape} does not fit an input of shape {x.shape}: (batch, channels, "
            "height, width) needs (batch, rows, columns, 2), and with a depth each has one more axis"
        )
    padded = moveaxis(pad_last_axes(x, [(1, 1)] * rank), 1, -1)
    table = padded.flatten(0, -2)  # One row for each pixel of the batch.
    axes = [
        _neighbours(points[..., -1 - axis], side, mode, padding_mode, bool(align_corners))
        for axis, side in enumerate(x.shape[2:])
    ]
    cases = arange(x.shape[0]).reshape(-1, *[1] * rank)
    rows, weights = [], []
    for corner in itertools.product(*axes):
        row = cases
        for (index, _), side in zip(corner, padded.shape[1:], strict=False):
            row = row * side + index
        rows.append(row.ravel())
        weights.append(functools.reduce(multiply, [weight for _, weight in corner]).ravel())
    mixed = mix_rows_p(table, stack(rows), stack(weights).astype(x.dtype))
    return moveaxis(mixed.reshape(*points.shape[:-1], x.shape[1]), -1, 1).copy()


@composed
def affine_grid(theta: TensorLike, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid for `grid_sample` that maps each point `p` of the result to `theta @ (*p, 1)`.

    Args:
        theta: Shape (batch, 2, 3), or for volumes (batch, 3, 4).
        size: The shape of the image that `grid_sample` is to give.
        align_corners: It must be the same as for `grid_sample`.

    Examples:
        >>> F.affine_grid(tg.eye(2, 3)[None], (1, 1, 1, 2)).tolist()
        [[[[-0.5, 0.0], [0.5, 0.0]]]]
    """
    matrices, sides = floating(theta), tuple(size)[2:]
    rank = len(sides)
    if rank not in (2, 3) or matrices.shape != (size[0], rank, rank + 1) or min(sides) < 1:
        raise ValueError(
            f"theta of shape {matrices.shape} does not fit a size of {tuple(size)}: (batch, channels, "
            "height, width) needs (batch, 2, 3), and with a depth (batch, 3, 4)"
        )
    ticks = [(2 * np.arange(n) + 1 - n) / (max(n - 1, 1) if align_corners else n) for n in sides]
    points = np.stack([*np.meshgrid(*ticks, indexing="ij")[::-1], np.ones(sides)], -1)
    moved = asarray(points.reshape(-1, rank + 1), matrices.dtype) @ matrices.mT
    return moved.reshape(size[0], *sides, rank)
