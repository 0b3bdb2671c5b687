"""Layers that rearrange their input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.lib.array_utils import normalize_axis_index

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, moveaxis
from ..module import Module
from ..settings import check_divides


@dataclass(eq=False)
class Flatten(Module):
    """Merges a range of axes into one: by default, all but the batch.

    Args:
        start_dim: The first axis to merge.
        end_dim: The last axis to merge.

    Examples:
        >>> nn.Flatten()(tg.zeros(4, 3, 2, 2)).shape
        (4, 12)
    """

    start_dim: int = 1
    end_dim: int = -1

    def forward(self, x: TensorLike) -> Tensor:
        """Reshape `x`. Its elements keep their order."""
        return asarray(x).flatten(self.start_dim, self.end_dim)


@dataclass(eq=False)
class Unflatten(Module):
    """Splits one axis into several.

    Args:
        dim: The axis to split.
        unflattened_size: The new sizes, of which one may be -1.
    """

    dim: int
    unflattened_size: Sequence[int]

    def forward(self, x: TensorLike) -> Tensor:
        """Reshape `x`. Its elements keep their order."""
        x = asarray(x)
        axis = normalize_axis_index(self.dim, x.ndim)
        return x.reshape(*x.shape[:axis], *self.unflattened_size, *x.shape[axis + 1 :])


def _image_sizes(x: Tensor, factor: int) -> tuple[int, ...]:
    if x.ndim < 3 or factor < 1:
        raise ValueError(
            f"shuffling pixels needs a shape (..., channels, height, width) and a factor of at least 1, "
            f"not {x.shape} and {factor}"
        )
    return x.shape


@composed
def pixel_shuffle(input: TensorLike, upscale_factor: int) -> Tensor:
    """Trade channels for resolution: from (..., c * r * r, h, w) to (..., c, h * r, w * r).

    `out[c, h * r + i, w * r + j] = input[(c * r + i) * r + j, h, w]`, where `r` is the factor.

    Examples:
        >>> F.pixel_shuffle(tg.arange(4).reshape(4, 1, 1), 2).tolist()
        [[[0, 1], [2, 3]]]
    """
    x, r = asarray(input), upscale_factor
    *batch, channels, height, width = _image_sizes(x, r)
    if channels % (r * r):
        raise ValueError(f"a factor of {r} needs a multiple of {r * r} channels, but the shape is {x.shape}")
    channels //= r * r
    blocks = moveaxis(x.reshape(*batch, channels, r, r, height, width), (-4, -3), (-3, -1))
    return blocks.reshape(*batch, channels, height * r, width * r).copy()


@composed
def pixel_unshuffle(input: TensorLike, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`: from (..., c, h * r, w * r) to (..., c * r * r, h, w)."""
    x, r = asarray(input), downscale_factor
    *batch, channels, height, width = _image_sizes(x, r)
    if height % r or width % r:
        raise ValueError(f"a factor of {r} must divide the height and the width, but the shape is {x.shape}")
    blocks = moveaxis(x.reshape(*batch, channels, height // r, r, width // r, r), (-3, -1), (-4, -3))
    return blocks.reshape(*batch, channels * r * r, height // r, width // r).copy()


@composed
def channel_shuffle(input: TensorLike, groups: int) -> Tensor:
    """Interleave groups of channels: axis 1 is split into (groups, n), transposed and merged again."""
    x = asarray(input)
    if x.ndim < 3:
        raise ValueError(f"channel_shuffle needs a shape (batch, channels, ...), not {x.shape}")
    check_divides(groups=groups, channels=x.shape[1])
    grouped = x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])
    return grouped.swapaxes(1, 2).reshape(x.shape).copy()


@dataclass(eq=False)
class PixelShuffle(Module):
    """Trades channels for resolution, by `F.pixel_shuffle`.

    Args:
        upscale_factor: The factor `r` on the height and the width.
    """

    upscale_factor: int

    def forward(self, x: TensorLike) -> Tensor:
        """From (..., c * r * r, h, w) to (..., c, h * r, w * r)."""
        return pixel_shuffle(x, self.upscale_factor)


@dataclass(eq=False)
class PixelUnshuffle(Module):
    """Trades resolution for channels: the inverse of `PixelShuffle`.

    Args:
        downscale_factor: The divisor `r` of the height and the width.
    """

    downscale_factor: int

    def forward(self, x: TensorLike) -> Tensor:
        """From (..., c, h * r, w * r) to (..., c * r * r, h, w)."""
        return pixel_unshuffle(x, self.downscale_factor)


@dataclass(eq=False)
class ChannelShuffle(Module):
    """Interleaves groups of channels, by `F.channel_shuffle`.

    Args:
        groups: The number of groups. It must divide the number of channels.
    """

    groups: int

    def forward(self, x: TensorLike) -> Tensor:
        """Reorder axis 1 of `x`, of shape (batch, channels, ...)."""
        return channel_shuffle(x, self.groups)
