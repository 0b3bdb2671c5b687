"""Pooling to a given size, whatever the input's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ...core.dispatch import composed
from ...core.graph import Array
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, broadcast_to, take_along_axis, where
from ...ops.reducing.reductions import worst
from ..module import Module
from ..settings import check_spatial, per_axis
from .sliding import averageable

OutputSize: TypeAlias = int | Sequence[int | None] | None


def _cover(side: int, size: int) -> tuple[Array, Array]:
    """The places in each of `size` windows, and which of them count: a short window repeats its last."""
    edges = np.arange(size + 1)[:, None] * side
    starts = edges[:-1] // size
    stops = (edges[1:] + size - 1) // size  # Rounded up.
    places = starts + np.arange((stops - starts).max())
    return np.minimum(places, stops - 1), places < stops


def shrink(x: Tensor, axis: int, size: int, average: bool) -> Tensor:
    """Pool one axis over `size` windows that cover it. Where they are uneven, they overlap."""
    side = x.shape[axis]
    if side % size == 0:
        parts = x.reshape(*x.shape[:axis], size, side // size, *x.shape[axis + 1 :])
        return parts.mean(axis=axis + 1) if average else parts.max(axis=axis + 1)
    places, inside = _cover(side, size)
    inside = inside.reshape(*places.shape, *[1] * (x.ndim - axis - 1))
    parts = x[(*[slice(None)] * axis, places)]
    if average:
        counts: Array = inside.sum(axis=1, dtype=x.dtype)
        return where(inside, parts, 0).sum(axis=axis + 1) / counts
    return where(inside, parts, worst(x.dtype, largest=True)).max(axis=axis + 1)


def _adaptive_pool(count: int, x: Tensor, output_size: OutputSize, average: bool) -> Tensor:
    check_spatial(x, count)
    wanted = output_size if isinstance(output_size, Sequence) else [output_size] * count
    sides = [x.shape[axis - len(wanted)] if n is None else n for axis, n in enumerate(wanted)]
    for axis, size in enumerate(per_axis("output_size", sides, count), x.ndim - count):
        x = shrink(x, axis, size, average)
    return x


def window_maxima(x: Tensor, places: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """The first maximum of each window, and its index in the flattened channel.

    For each spatial axis, `places` has an array of shape (..., windows, places in a window).
    """
    count = len(places)
    indices: Any = 0
    for axis, along in enumerate(places):
        before, after = [1] * axis, [1] * (count - axis - 1)
        *leading, windows, size = along.shape
        spread = along.reshape(*leading, *before, windows, *after, *before, size, *after)
        indices = indices * x.shape[axis - count] + spread
    channels, sizes = x.shape[:-count], indices.shape[-2 * count : -count]
    indices = broadcast_to(indices, (*channels, *indices.shape[-2 * count :])).flatten(-count)
    flat = x.flatten(-count)
    parts = take_along_axis(flat, indices.flatten(-count - 1)).reshape(indices.shape)
    first = parts.argmax(axis=-1, keepdims=True)
    values, found = (take_along_axis(each, first).reshape(*channels, *sizes) for each in (parts, indices))
    return values, found


def _adaptive_max_pool(count: int, x: Tensor, output_size: OutputSize, return_indices: bool) -> Tensor:
    largest = _adaptive_pool(count, x, output_size, average=False)
    if not return_indices:
        return largest
    places = [_cover(x.shape[axis], largest.shape[axis])[0] for axis in range(-count, 0)]
    return largest, window_maxima(x, places)[1]  # type: ignore[return-value]  # As for the other max pools.


@composed
def adaptive_avg_pool1d(input: TensorLike, output_size: OutputSize) -> Tensor:
    """Average (length) down to `output_size`, in which None leaves an axis as it is."""
    return _adaptive_pool(1, averageable(input), output_size, average=True)


@composed
def adaptive_avg_pool2d(input: TensorLike, output_size: OutputSize) -> Tensor:
    """Average (height, width) down to `output_size`, in which None leaves an axis as it is."""
    return _adaptive_pool(2, averageable(input), output_size, average=True)


@composed
def adaptive_avg_pool3d(input: TensorLike, output_size: OutputSize) -> Tensor:
    """Average (depth, height, width) down to `output_size`, in which None leaves an axis as it is."""
    return _adaptive_pool(3, averageable(input), output_size, average=True)


@composed
def adaptive_max_pool1d(input: TensorLike, output_size: OutputSize, return_indices: bool = False) -> Tensor:
    """Max-pool (length) down to `output_size`, in which None leaves an axis as it is."""
    return _adaptive_max_pool(1, asarray(input), output_size, return_indices)


@composed
def adaptive_max_pool2d(input: TensorLike, output_size: OutputSize, return_indices: bool = False) -> Tensor:
    """Max-pool (height, width) down to `output_size`, in which None leaves an axis as it is."""
    return _adaptive_max_pool(2, asarray(input), output_size, return_indices)


@composed
def adaptive_max_pool3d(input: TensorLike, output_size: OutputSize, return_indices: bool = False) -> Tensor:
    """Max-pool (depth, height, width) down to `output_size`, in which None leaves an axis as it is."""
    return _adaptive_max_pool(3, asarray(input), output_size, return_indices)


@dataclass(eq=False)
class _AdaptivePool(Module):
    output_size: OutputSize
    _pool: ClassVar[Callable[..., Tensor]]

    def forward(self, x: TensorLike) -> Tensor:
        """Pool each channel of `x`, of shape (batch, channels, ...). The batch may be left out."""
        return type(self)._pool(x, self.output_size)


@dataclass(eq=False)
class _AdaptiveMaxPool(_AdaptivePool):
    return_indices: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Pool each channel of `x`, of shape (batch, channels, ...). The batch may be left out."""
        return type(self)._pool(x, self.output_size, self.return_indices)


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages (batch, channels, length) to a fixed size. See `AdaptiveAvgPool2d`."""

    _pool = adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages (batch, channels, height, width) to a fixed size, whatever the input's.

    Of `m` windows on a side of `n`, window `i` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Args:
        output_size: One size, or one for each spatial axis. None leaves an axis as it is.

    Examples:
        >>> nn.AdaptiveAvgPool2d(1)(tg.randn(4, 3, 7, 5)).shape
        (4, 3, 1, 1)
    """

    _pool = adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptivePool):
    """Averages (batch, channels, depth, height, width) to a fixed size. See `AdaptiveAvgPool2d`."""

    _pool = adaptive_avg_pool3d


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Max-pools (batch, channels, length) to a fixed size. See `AdaptiveMaxPool2d`."""

    _pool = adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Max-pools (batch, channels, height, width) to a fixed size, whatever the input's.

    Of `m` windows on a side of `n`, window `i` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Args:
        output_size: One size, or one for each spatial axis. None leaves an axis as it is.
        return_indices: Return a pair: the maxima, and where each first occurs in its flattened channel.
    """

    _pool = adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Max-pools (batch, channels, depth, height, width) to a fixed size. See `AdaptiveMaxPool2d`."""

    _pool = adaptive_max_pool3d
