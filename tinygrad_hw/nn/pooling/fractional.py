"""Max pooling over windows at random strides, which shrinks an image by any ratio (Graham, 2014)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, rand, trunc, where
from ..module import Module
from ..settings import Sizes, check_spatial, per_axis
from ..weights import floating
from .adaptive import window_maxima


def _places(side: int, size: int, windows: int, shift: Tensor) -> Tensor:
    """The places in each window along one axis. The last window ends with the axis."""
    if windows + size - 1 > side:
        raise ValueError(f"{windows} different windows of size {size} do not fit a side of {side}")
    step, numbers = (side - size) / max(windows - 1, 1), np.arange(windows)
    starts = trunc((numbers.astype(shift.dtype) + shift) * step) - trunc(shift * step)
    return where(numbers == windows - 1, side - size, starts.astype(np.int64))[..., None] + np.arange(size)


def _fractional_max_pool(
    count: int,
    x: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None,
    output_ratio: float | Sequence[float] | None,
    return_indices: bool,
    samples: TensorLike | None,
) -> Tensor:
    check_spatial(x, count)
    channels, sides = x.shape[:-count], x.shape[-count:]
    if output_size is None and output_ratio is not None:
        output_size = [int(n) for n in np.multiply(output_ratio, sides)]
    elif output_size is None or output_ratio is not None:
        raise ValueError("a fractional pool needs either `output_size` or `output_ratio`, and not both")
    shifts = rand(*channels, count) if samples is None else floating(samples)
    if len(channels) == 1 and shifts.ndim == 3:  # An input without a batch is the first case.
        shifts = shifts[0]
    if shifts.shape != (*channels, count):
        raise ValueError(f"_random_samples must have shape {(*channels, count)}, not {shifts.shape}")
    if count == 2:  # PyTorch's samples for an image have the width first.
        shifts = shifts[..., ::-1]
    axes = zip(
        sides,
        per_axis("kernel_size", kernel_size, count),
        per_axis("output_size", output_size, count),
        strict=True,
    )
    pair = window_maxima(x, [_places(*sizes, shifts[..., axis, None]) for axis, sizes in enumerate(axes)])
    return pair if return_indices else pair[0]  # type: ignore[return-value]  # As for the other max pools.


@composed
def fractional_max_pool2d(
    input: TensorLike,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: TensorLike | None = None,
) -> Tensor:
    """The maxima of random windows of (height, width). See `nn.FractionalMaxPool2d`."""
    return _fractional_max_pool(
        2, asarray(input), kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


@composed
def fractional_max_pool3d(
    input: TensorLike,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: TensorLike | None = None,
) -> Tensor:
    """The maxima of random windows of (depth, height, width). See `nn.FractionalMaxPool2d`."""
    return _fractional_max_pool(
        3, asarray(input), kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


@dataclass(eq=False)
class _FractionalMaxPool(Module):
    kernel_size: Sizes
    output_size: Sizes | None = None
    output_ratio: float | Sequence[float] | None = None
    return_indices: bool = False
    _random_samples: TensorLike | None = None
    _pool: ClassVar[Callable[..., Tensor]]

    def __post_init__(self) -> None:
        self.register_buffer("_random_samples", self._random_samples)

    def forward(self, x: TensorLike) -> Tensor:
        """Pool each channel of `x`, of shape (batch, channels, ...). The batch may be left out."""
        settings = (self.kernel_size, self.output_size, self.output_ratio, self.return_indices)
        return type(self)._pool(x, *settings, self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPool):
    """The maxima of windows of (batch, channels, height, width), placed afresh for each channel and call.

    For a uniform draw `u` and a mean stride `a`, window `i` starts at `floor((i + u) * a) - floor(u * a)`.

    Args:
        kernel_size: The size of a window: one number, or one for each spatial axis.
        output_size: The size of the result, likewise.
        output_ratio: That size as a fraction of the input's. Give either this or `output_size`.
        return_indices: Return a pair: the maxima, and where each first occurs in its flattened channel.
        _random_samples: Fixed values of `u`, of shape (batch, channels, spatial axes).
    """

    _pool = fractional_max_pool2d


class FractionalMaxPool3d(_FractionalMaxPool):
    """The maxima of random windows of (batch, channels, depth, height, width). See `FractionalMaxPool2d`."""

    _pool = fractional_max_pool3d
