"""Power-average pooling, and the normalisation across channels that is built in the same way."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import where
from ...ops.checks import require
from ..module import Module
from ..settings import Sizes, per_axis
from ..spatial.padding import pad_last_axes
from ..weights import floating
from .sliding import avg_pool1d, avg_pool2d, avg_pool3d, max_pool1d, max_pool2d, max_pool3d

_AVERAGES = {1: avg_pool1d, 2: avg_pool2d, 3: avg_pool3d}
_MAXIMA = {1: max_pool1d, 2: max_pool2d, 3: max_pool3d}


def _lp_pool(count: int, x: Tensor, p: float, size: Sizes, stride: Sizes | None, ceil_mode: bool) -> Tensor:
    require(p != 0, "norm_type must not be 0")
    if math.isinf(p):
        sign = math.copysign(1, p)
        return sign * _MAXIMA[count](sign * abs(x), size, stride, ceil_mode=ceil_mode)
    window = math.prod(per_axis("kernel_size", size, count))
    sums = _AVERAGES[count](x**p, size, stride, 0, ceil_mode) * window
    zero = sums == 0  # The root has no gradient there, so it is given one of 0.
    return where(zero, 0, where(zero, 1, sums) ** (1 / p))


@composed
def lp_pool1d(
    input: TensorLike,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window of (batch, channels, length). See `nn.LPPool2d`."""
    return _lp_pool(1, floating(input), norm_type, kernel_size, stride, ceil_mode)


@composed
def lp_pool2d(
    input: TensorLike,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window of (batch, channels, height, width). See `nn.LPPool2d`."""
    return _lp_pool(2, floating(input), norm_type, kernel_size, stride, ceil_mode)


@composed
def lp_pool3d(
    input: TensorLike,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window of (batch, channels, depth, height, width). See `nn.LPPool2d`."""
    return _lp_pool(3, floating(input), norm_type, kernel_size, stride, ceil_mode)


@dataclass(eq=False)
class _LPPool(Module):
    norm_type: float
    kernel_size: Sizes
    stride: Sizes | None = None
    ceil_mode: bool = False
    _pool: ClassVar[Callable[..., Tensor]]

    def forward(self, x: TensorLike) -> Tensor:
        """Pool each channel of `x`, of shape (batch, channels, ...). The batch may be left out."""
        return type(self)._pool(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool1d(_LPPool):
    """The p-norm of each window of (batch, channels, length). See `LPPool2d`."""

    _pool = lp_pool1d


class LPPool2d(_LPPool):
    """The p-norm of each window of (batch, channels, height, width): `sum(x ** p) ** (1 / p)`.

    Args:
        norm_type: The power `p`.
        kernel_size: The size of a window: one number, or one for each spatial axis.
        stride: The distance between windows, by default `kernel_size`.
        ceil_mode: Keep a last window that overhangs the input.
    """

    _pool = lp_pool2d


class LPPool3d(_LPPool):
    """The p-norm of each window of (batch, channels, depth, height, width). See `LPPool2d`."""

    _pool = lp_pool3d


@composed
def local_response_norm(
    input: TensorLike, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`x / (k + alpha * mean(x ** 2)) ** beta`, where the mean is over `size` neighbouring channels."""
    x = floating(input)
    if x.ndim < 3 or size < 1:
        raise ValueError(
            f"local_response_norm needs a shape (batch, channels, ...) and a size of at least 1, "
            f"not {x.shape} and {size}"
        )
    squares = pad_last_axes(x.square(), [(size // 2, (size - 1) // 2), *[(0, 0)] * (x.ndim - 2)])
    first, *others = (squares[:, start : start + x.shape[1]] for start in range(size))
    return x / (k + alpha / size * sum(others, first)) ** beta


@dataclass(eq=False)
class LocalResponseNorm(Module):
    """As in AlexNet, `x / (k + alpha * mean(x ** 2)) ** beta`, over `size` neighbouring channels."""

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    k: float = 1.0

    def forward(self, x: TensorLike) -> Tensor:
        """Normalise `x`, of shape (batch, channels, ...)."""
        return local_response_norm(x, self.size, self.alpha, self.beta, self.k)
