"""Undoing a max pool, as far as its indices allow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, scatter, zeros
from ...ops.movement.gathering import as_indices
from ...ops.movement.indexing import check_range
from ..module import Module
from ..settings import Sizes, check_spatial, per_axis


def _max_unpool(
    count: int,
    input: TensorLike,
    indices: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    x, places = asarray(input), as_indices(indices)
    check_spatial(x, count)
    if places.shape != x.shape:
        raise ValueError(f"the indices have shape {places.shape}, but the input has shape {x.shape}")
    sizes = per_axis("kernel_size", kernel_size, count)
    steps = per_axis("stride", sizes if stride is None else stride, count)
    axes = zip(x.shape[-count:], sizes, steps, per_axis("padding", padding, count, least=0), strict=True)
    sides = tuple((n - 1) * step + size - 2 * margin for n, size, step, margin in axes)
    if output_size is not None:
        wanted = per_axis("output_size", tuple(output_size)[-count:], count)
        if any(abs(given - side) >= step for given, side, step in zip(wanted, sides, steps, strict=True)):
            raise ValueError(f"output_size must be less than a stride away from {sides}, not {wanted}")
        sides = wanted
    channels, area = x.shape[:-count], math.prod(sides)
    message = f"index {{}} is outside a result of size {sides}; pass the pool's input size as output_size"
    places = check_range(places, low=0, high=area, message=message)
    flat = scatter(zeros(*channels, area, dtype=x.dtype), -1, places.flatten(-count), x.flatten(-count))
    return flat.reshape(*channels, *sides)


@composed
def max_unpool1d(
    input: TensorLike,
    indices: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the results of `max_pool1d` back where they came from, among zeros. See `max_unpool2d`."""
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


@composed
def max_unpool2d(
    input: TensorLike,
    indices: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the results of `max_pool2d` back where they came from, among zeros.

    Args:
        input: The maxima, of shape (batch, channels, height, width), with or without the batch.
        indices: What the pool gave with `return_indices`.
        kernel_size: The pool's.
        stride: The pool's, by default `kernel_size`.
        padding: The pool's.
        output_size: The shape of the pool's input, where its windows did not cover it exactly.

    Examples:
        >>> F.max_unpool2d(tg.tensor([[[7]]]), tg.tensor([[[2]]]), 2).tolist()
        [[[0, 0], [7, 0]]]
    """
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


@composed
def max_unpool3d(
    input: TensorLike,
    indices: TensorLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the results of `max_pool3d` back where they came from, among zeros. See `max_unpool2d`."""
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)


@dataclass(eq=False)
class _MaxUnpool(Module):
    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    _unpool: ClassVar[Callable[..., Tensor]]

    def forward(self, x: TensorLike, indices: TensorLike, output_size: Sequence[int] | None = None) -> Tensor:
        """Spread the maxima `x` to their `indices`. `output_size` is the shape of the pool's input."""
        return type(self)._unpool(x, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpool):
    """Puts the results of `MaxPool1d` back among zeros. It takes that pool's settings."""

    _unpool = max_unpool1d


class MaxUnpool2d(_MaxUnpool):
    """Puts the results of `MaxPool2d` back among zeros. It takes that pool's settings."""

    _unpool = max_unpool2d


class MaxUnpool3d(_MaxUnpool):
    """Puts the results of `MaxPool3d` back among zeros. It takes that pool's settings."""

    _unpool = max_unpool3d
