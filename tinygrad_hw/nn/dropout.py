"""Zeroing random elements, or whole channels, in training."""

from __future__ import annotations

from dataclasses import dataclass

from ..core.dispatch import composed
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, rand, where
from .activations.functions import SELU_ALPHA, SELU_SCALE, written_back
from .module import Module
from .settings import check_spatial


def check_probability(p: float) -> None:
    """Raise unless `p` is from 0 to 1."""
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout probability must be between 0 and 1, not {p}")


def _drop(x: Tensor, p: float, training: bool, inplace: bool, spatial: int = 0) -> Tensor:
    """The last `spatial` axes are dropped or kept as a whole."""
    check_probability(p)
    if spatial:
        check_spatial(x, spatial)
    if not training or p == 0:
        return x
    dropped = rand(x.shape[: x.ndim - spatial] + (1,) * spatial) < p
    return written_back(x, where(dropped, 0, x * (1 / (1 - p) if p < 1 else 0.0)), inplace)


@composed
def dropout(input: TensorLike, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and divide the others by `1 - p`.

    Unlike the layer, it knows nothing of `model.eval()`, so pass it `training=self.training`.
    """
    return _drop(asarray(input), p, training, inplace)


@composed
def dropout1d(input: TensorLike, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Like `dropout`, for whole channels of (batch, channels, length). The batch may be left out."""
    return _drop(asarray(input), p, training, inplace, 1)


@composed
def dropout2d(input: TensorLike, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Like `dropout`, for whole channels of (batch, channels, height, width). The batch may be left out."""
    return _drop(asarray(input), p, training, inplace, 2)


@composed
def dropout3d(input: TensorLike, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Like `dropout`, for whole channels of (batch, channels, depth, height, width), batched or not."""
    return _drop(asarray(input), p, training, inplace, 3)


def _alpha_drop(x: Tensor, p: float, training: bool, inplace: bool, drawn_axes: int) -> Tensor:
    """One draw decides for all that follows the first `drawn_axes` axes."""
    check_probability(p)
    if not training or p == 0:
        return x
    floor = -SELU_ALPHA * SELU_SCALE
    scale = ((1 - p) * (1 + p * floor**2)) ** -0.5 if p < 1 else 0.0
    dropped = rand(x.shape[:drawn_axes] + (1,) * (x.ndim - drawn_axes)) < p
    return written_back(x, (where(dropped, floor, x) - p * floor) * scale, inplace)


@composed
def alpha_dropout(input: TensorLike, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1.

    Dropped elements become SELU's lower limit `c`, and then `x` becomes
    `(x - p * c) / sqrt((1 - p) * (1 + p * c ** 2))`.
    """
    x = asarray(input)
    return _alpha_drop(x, p, training, inplace, x.ndim)


@composed
def feature_alpha_dropout(
    input: TensorLike, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Like `alpha_dropout`, for whole channels of (batch, channels, ...)."""
    return _alpha_drop(asarray(input), p, training, inplace, 2)


@dataclass(eq=False)
class Dropout(Module):
    """In training, zeroes random elements and divides the others by `1 - p`, which keeps the mean.

    Args:
        p: The probability of zeroing an element.
        inplace: Also write the result to the input. This saves no memory.

    Examples:
        >>> dropout = nn.Dropout(0.5)
        >>> sorted(set(dropout(tg.ones(100)).tolist()))
        [0.0, 2.0]
        >>> dropout.eval()(tg.ones(3)).tolist()
        [1.0, 1.0, 1.0]
    """

    p: float = 0.5
    inplace: bool = False

    def __post_init__(self) -> None:
        check_probability(self.p)

    def forward(self, x: TensorLike) -> Tensor:
        """Apply a fresh random mask in training. In evaluation, return `x` as it is."""
        return dropout(x, self.p, self.training, self.inplace)


class Dropout1d(Dropout):
    """Like `Dropout`, but it zeroes whole channels of (batch, channels, length)."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply a fresh random mask in training. In evaluation, return `x` as it is."""
        return dropout1d(x, self.p, self.training, self.inplace)


class Dropout2d(Dropout):
    """Like `Dropout`, but it zeroes whole channels of (batch, channels, height, width)."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply a fresh random mask in training. In evaluation, return `x` as it is."""
        return dropout2d(x, self.p, self.training, self.inplace)


class Dropout3d(Dropout):
    """Like `Dropout`, but it zeroes whole channels of (batch, channels, depth, height, width)."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply a fresh random mask in training. In evaluation, return `x` as it is."""
        return dropout3d(x, self.p, self.training, self.inplace)


class AlphaDropout(Dropout):
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1. See `F.alpha_dropout`."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply a fresh random mask in training. In evaluation, return `x` as it is."""
        return alpha_dropout(x, self.p, self.training, self.inplace)


class FeatureAlphaDropout(Dropout):
    """Like `AlphaDropout`, for whole channels of (batch, channels, ...)."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply a fresh random mask in training. In evaluation, return `x` as it is."""
        return feature_alpha_dropout(x, self.p, self.training, self.inplace)
