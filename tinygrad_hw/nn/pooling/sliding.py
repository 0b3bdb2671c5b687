"""Max and average pooling, over one, two or three spatial axes."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.batching import along_axes
from ...core.dispatch import composed
from ...core.dtypes import is_inexact
from ...core.primitive import primitive
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, quick, where
from ...ops.blocks import in_blocks
from ...ops.contractions.convolution import Window, windows
from ...ops.reducing.reductions import _to_extremes, axes_example, worst
from ...transforms.large_layers import as_one_op
from ..module import Module
from ..settings import Sizes, check_spatial, per_axis
from ..spatial.padding import pad_last_axes


def _in_front(parts: Any, axes: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    """The windows' axes first, in memory too, since NumPy is slow to reduce short inner axes."""
    leading = tuple(range(len(axes)))
    rest = [axis for axis in range(parts.ndim) if axis not in axes]
    moved = parts.transpose((*axes, *rest))
    if not isinstance(parts, Tensor):
        moved = quick.with_outermost(moved, len(axes))
    return moved, leading


@in_blocks
def _window_max_rule(g: Any, out: Any, parts: Any, axes: tuple[int, ...]) -> Any:
    moved, leading = _in_front(parts, axes)
    g = g if isinstance(g, Tensor) else quick.laid_out_as(g, out)
    return np.moveaxis(_to_extremes(g, out, moved, leading, False), leading, axes)


@primitive(
    _window_max_rule, expand=lambda parts, axes: parts.max(axis=axes), batch=along_axes, example=axes_example
)
@in_blocks
def _window_max(parts: Any, *, axes: tuple[int, ...]) -> Any:
    return np.maximum.reduce(*_in_front(parts, axes))


@primitive(
    lambda g, out, parts, axes: np.broadcast_to(np.expand_dims(g, axes), parts.shape),
    expand=lambda parts, axes: parts.sum(axis=axes),
    batch=along_axes,
    takes_complex=True,
    example=axes_example,
)
def _window_sum(parts: Any, *, axes: tuple[int, ...]) -> Any:
    return quick.accurate_sum(*_in_front(parts, axes), keepdims=False)


def _cut(x: Tensor, window: Window, pairs: Sequence[tuple[int, int]], largest: bool) -> Tensor:
    return windows(pad_last_axes(x, pairs, value=worst(x.dtype, largest=True) if largest else 0), *window)


@as_one_op
def _pool(x: Tensor, *, window: Window, pairs: Sequence[tuple[int, int]], largest: bool) -> tuple[Tensor]:
    parts = _cut(x, window, pairs, largest)
    reduce = _window_max if largest else _window_sum
    return (reduce(parts, axes=tuple(range(x.ndim, parts.ndim))),)


class _Tiling:
    """Where a pool's windows lie on an input."""

    def __init__(
        self,
        x: Tensor,
        count: int,
        size: Sizes,
        stride: Sizes | None,
        padding: Sizes,
        dilation: Sizes,
        ceil: bool,
    ) -> None:
        check_spatial(x, count)
        self.window = window = Window(
            per_axis("kernel_size", size, count),
            per_axis(
                "stride",
                size if stride is None or (isinstance(stride, Sequence) and not stride) else stride,
                count,
            ),
            per_axis("dilation", dilation, count),
        )
        self.sides = x.shape[-count:]
        self.within = tuple(range(x.ndim, x.ndim + count))  # The axes that run within a window, after `_cut`.
        self.pairs = []  # The padding before and after each axis.
        margins = per_axis("padding", padding, count, least=0)
        for side, span, step, margin in zip(self.sides, window.span, window.stride, margins, strict=True):
            if 2 * margin > span:
                raise ValueError(f"padding can be at most half the window, {window.span}, not {margins}")
            # Rounding up adds a window that overhangs, unless it would start in the padding.
            overhang = (span - side - 2 * margin) % step if ceil else 0
            self.pairs.append((margin, margin + (overhang if margin + overhang < span else 0)))

    def pool(self, x: Tensor, largest: bool) -> Tensor:
        """The maximum of each window, or else its sum."""
        pool = _pool if x.ndim == len(self.sides) + 2 else inspect.unwrap(_pool)  # Only a batch has rows.
        return pool(x, window=self.window, pairs=tuple(self.pairs), largest=largest)[0]

    def first_places(self, hits: Tensor) -> Tensor:
        """Where in the flattened channel each window's first hit lies. The padding holds none."""
        count = len(self.sides)
        corners = []
        offsets = np.zeros((), np.int64)
        for axis, (size, step, gap) in enumerate(zip(*self.window, strict=True)):
            side = self.sides[axis]
            before, after = self.pairs[axis]
            trailing = [1] * (count - axis - 1)
            starts = (np.arange(hits.shape[axis - 2 * count]) * step - before).reshape(-1, *trailing)
            within = np.arange(0, size * gap, gap).reshape(-1, *trailing)
            if before or after:
                along = starts.reshape(*starts.shape, *[1] * count) + within
                hits = hits & (along >= 0) & (along < side)
            stride = math.prod(self.sides[axis + 1 :])
            corners.append(starts * stride)
            offsets = offsets + within * stride
        # One range for each axis, so that no table as large as a channel is stored.
        return asarray(sum(corners, where(hits, offsets, offsets.max()).min(axis=self.within)))

    def counts(self, include_padding: bool) -> Any:
        """How many elements each window averages. An overhang never counts."""
        counts = []
        for side, (before, after), size, step, _ in zip(self.sides, self.pairs, *self.window, strict=True):
            starts = np.arange(-before, side + after - size + 1, step)
            margin = before * include_padding
            counts.append(np.minimum(starts + size, side + margin) - np.maximum(starts, -margin))
        return functools.reduce(np.multiply.outer, counts)


def _max_pool(
    count: int,
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    return_indices: bool,
) -> Tensor:
    x = asarray(input)
    tiling = _Tiling(x, count, kernel_size, stride, padding, dilation, ceil_mode)
    if not return_indices:
        return tiling.pool(x, largest=True)
    parts = _cut(x, tiling.window, tiling.pairs, largest=True)
    largest = _window_max(parts, axes=tiling.within)
    hits = (parts == largest[(..., *[None] * count)]) | parts.isnan()
    # The rare pair is typed as a tensor too: that unpacks alike, and the usual call needs no cast.
    return largest, tiling.first_places(hits)  # type: ignore[return-value]


def averageable(input: TensorLike) -> Tensor:
    """Floats that hold the input exactly: float32 rounds whole numbers above 2 ** 24."""
    x = asarray(input)
    return x if is_inexact(x.dtype) else x.astype(np.promote_types(x.dtype, np.float32))


def _avg_pool(
    count: int,
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    if divisor_override == 0:
        raise ValueError("divisor_override must not be 0; pass None to divide by the window's size")
    x = averageable(input)
    tiling = _Tiling(x, count, kernel_size, stride, padding, 1, ceil_mode)
    divisor = np.asarray(divisor_override or tiling.counts(count_include_pad), x.dtype)
    return tiling.pool(x, largest=False) / divisor


@composed
def max_pool1d(
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The maximum of each window of (batch, channels, length). See `max_pool2d`."""
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@composed
def max_pool2d(
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The maximum of each window of an image. Tied elements share the gradient.

    Args:
        input: Shape (batch, channels, height, width), with or without the batch.
        kernel_size: The size of a window: one number, or one for each spatial axis.
        stride: The distance between windows, by default `kernel_size`.
        padding: The number of elements added on each side, at most half a window.
        dilation: The distance between the elements of a window.
        ceil_mode: Keep a last window that overhangs the input.
        return_indices: Return a pair: the maxima, and where each first occurs in its flattened channel.

    Examples:
        >>> F.max_pool2d(tg.arange(8.0).reshape(1, 2, 4), 2).tolist()
        [[[5.0, 7.0]]]
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@composed
def max_pool3d(
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The maximum of each window of (batch, channels, depth, height, width). See `max_pool2d`."""
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@composed
def avg_pool1d(
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (batch, channels, length). See `avg_pool2d`."""
    return _avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


@composed
def avg_pool2d(
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of an image.

    Args:
        input: Shape (batch, channels, height, width), with or without the batch.
        kernel_size: The size of a window: one number, or one for each spatial axis.
        stride: The distance between windows, by default `kernel_size`.
        padding: The number of elements added on each side, at most half a window.
        ceil_mode: Keep a last window that overhangs the input.
        count_include_pad: Whether the padding's zeros count in the mean.
        divisor_override: A number to divide each sum by, in place of the count.
    """
    return _avg_pool(2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


@composed
def avg_pool3d(
    input: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (batch, channels, depth, height, width). See `avg_pool2d`."""
    return _avg_pool(3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


class _Pool(Module):
    _pool: ClassVar[Callable[..., Tensor]]


@dataclass(eq=False)
class _MaxPool(_Pool):
    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    dilation: Sizes = 1
    return_indices: bool = False
    ceil_mode: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Pool each channel of `x`, of shape (batch, channels, ...). The batch may be left out."""
        return type(self)._pool(
            x, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


@dataclass(eq=False)
class _AvgPool(_Pool):
    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: int | None = None

    def forward(self, x: TensorLike) -> Tensor:
        """Pool each channel of `x`, of shape (batch, channels, ...). The batch may be left out."""
        settings = (self.padding, self.ceil_mode, self.count_include_pad, self.divisor_override)
        return type(self)._pool(x, self.kernel_size, self.stride, *settings)


class MaxPool1d(_MaxPool):
    """The maximum of each window of (batch, channels, length). See `MaxPool2d`."""

    _pool = max_pool1d


class MaxPool2d(_MaxPool):
    """The maximum of each window of (batch, channels, height, width). Tied elements share the gradient.

    A side of `n` becomes `(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`.

    Args:
        kernel_size: The size of a window: one number, or one for each spatial axis.
        stride: The distance between windows, by default `kernel_size`.
        padding: The number of elements added on each side, at most half a window.
        dilation: The distance between the elements of a window.
        return_indices: Return a pair: the maxima, and where each first occurs in its flattened channel.
        ceil_mode: Keep a last window that overhangs the input.

    Examples:
        >>> nn.MaxPool2d(2)(tg.randn(4, 3, 8, 8)).shape
        (4, 3, 4, 4)
    """

    _pool = max_pool2d


class MaxPool3d(_MaxPool):
    """The maximum of each window of (batch, channels, depth, height, width). See `MaxPool2d`."""

    _pool = max_pool3d


class AvgPool1d(_AvgPool):
    """The mean of each window of (batch, channels, length). See `AvgPool2d`."""

    _pool = avg_pool1d


class AvgPool2d(_AvgPool):
    """The mean of each window of (batch, channels, height, width).

    A side of `n` becomes `(n + 2 * padding - kernel_size) // stride + 1`.

    Args:
        kernel_size: The size of a window: one number, or one for each spatial axis.
        stride: The distance between windows, by default `kernel_size`.
        padding: The number of elements added on each side, at most half a window.
        ceil_mode: Keep a last window that overhangs the input.
        count_include_pad: Whether the padding's zeros count in the mean.
        divisor_override: A number to divide each sum by, in place of the count.
    """

    _pool = avg_pool2d


class AvgPool3d(_AvgPool):
    """The mean of each window of (batch, channels, depth, height, width). See `AvgPool2d`."""

    _pool = avg_pool3d
