"""Cutting an image into patches, and putting patches back: im2col and col2im."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, moveaxis
from ...ops.contractions.convolution import Geometry, Window, overlap_add_p, windows
from ..module import Module
from ..settings import Sizes, check_spatial, per_axis
from .padding import pad_last_axes


def _geometry(kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Geometry:
    size = per_axis("kernel_size", kernel_size, 2)
    window = Window(size, per_axis("stride", stride, 2), per_axis("dilation", dilation, 2))
    return Geometry(window, tuple((n, n) for n in per_axis("padding", padding, 2, least=0)), groups=1)


@composed
def unfold(
    input: TensorLike, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """The patches that a convolution would see, one to a column.

    Args:
        input: Shape (batch, channels, height, width), with or without the batch.
        kernel_size: The size of a patch: one number, or one for each spatial axis.
        dilation: The distance between the elements of a patch.
        padding: The number of zeros added on each side.
        stride: The distance between patches.

    Returns:
        Shape (batch, channels * kernel height * kernel width, patches).

    Examples:
        >>> F.unfold(tg.arange(6).reshape(1, 2, 3), 2).tolist()
        [[0, 1], [1, 2], [3, 4], [4, 5]]
    """
    x = asarray(input)
    check_spatial(x, 2)
    geometry = _geometry(kernel_size, dilation, padding, stride)
    patches = windows(pad_last_axes(x, geometry.padding), *geometry.window)
    return moveaxis(patches, (-2, -1), (-4, -3)).flatten(-2).flatten(-4, -2).copy()


@composed
def fold(
    input: TensorLike,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """The transpose of `unfold`: put patches back in an image of `output_size`, adding where they overlap."""
    x = asarray(input)
    geometry = _geometry(kernel_size, dilation, padding, stride)
    window, sides = geometry.window, per_axis("output_size", output_size, 2)
    padded = geometry.padded(sides)
    places, area = window.places(padded), math.prod(window.size)
    if min(places) < 1:
        raise ValueError(f"a patch that spans {window.span} does not fit an image of {sides}")
    if x.ndim not in (2, 3) or x.shape[-2] % area or x.shape[-1] != math.prod(places):
        raise ValueError(
            f"an input of shape {x.shape} does not fit these settings of fold: it must be "
            f"(batch, channels * {area}, {math.prod(places)}), with or without the batch"
        )
    patches = x.reshape(*x.shape[:-2], x.shape[-2] // area, *window.size, *places)
    image: Tensor = overlap_add_p(moveaxis(patches, (-4, -3), (-2, -1)), window=window, sides=padded)
    return image[geometry.interior(sides)].copy()


@dataclass(eq=False)
class Unfold(Module):
    """Cuts an image into patches, one to a column. The arguments are those of `F.unfold`."""

    kernel_size: Sizes
    dilation: Sizes = 1
    padding: Sizes = 0
    stride: Sizes = 1

    def forward(self, x: TensorLike) -> Tensor:
        """From (batch, channels, height, width) to (batch, channels * patch area, patches)."""
        return unfold(x, self.kernel_size, self.dilation, self.padding, self.stride)


@dataclass(eq=False)
class Fold(Module):
    """Puts patches back in an image, adding where they overlap. The arguments are those of `F.fold`."""

    output_size: Sizes
    kernel_size: Sizes
    dilation: Sizes = 1
    padding: Sizes = 0
    stride: Sizes = 1

    def forward(self, x: TensorLike) -> Tensor:
        """From (batch, channels * patch area, patches) to (batch, channels, height, width)."""
        return fold(x, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)
