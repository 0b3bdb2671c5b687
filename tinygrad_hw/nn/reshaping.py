"""Layers that rearrange, pad or resample their input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import ops
from ..core.dispatch import composed
from ..core.graph import Array
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray
from .module import Module
from .settings import Sizes, check_choice, per_axis
from .weights import floating

_NUMPY_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_LINEAR_MODES = {"linear": 1, "bilinear": 2, "trilinear": 3}


def pad_last_axes(
    x: Tensor, pairs: Sequence[tuple[int, int]], mode: str = "constant", value: float = 0
) -> Tensor:
    if not any(map(any, pairs)):
        return x
    for side, pair in zip(x.shape[-len(pairs) :], pairs, strict=True):
        most = {"reflect": side - 1, "circular": side}.get(mode, math.inf)
        if max(pair) > most:
            raise ValueError(
                f"mode {mode!r} can add at most {most} elements beside an axis of {side}, not {max(pair)}; "
                "tg.pad goes on repeating"
            )
    widths = [(0, 0)] * (x.ndim - len(pairs)) + list(pairs)
    if mode == "constant":
        return ops.pad(x, widths, constant_values=value)
    return ops.pad(x, widths, _NUMPY_MODES[mode])


@composed
def pad(input: TensorLike, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add elements around the last axes. `tg.pad` takes NumPy's arguments instead.

    Args:
        input: Any shape.
        pad: (before, after) for the last axis, then for the one before it, and so on. Negatives crop.
        mode: "constant", "reflect", "replicate" or "circular".
        value: The constant, by default 0.

    Examples:
        >>> F.pad(tg.tensor([[1, 2]]), (1, 0, 0, 1)).tolist()
        [[0, 1, 2], [0, 0, 0]]
    """
    x = asarray(input)
    check_choice("mode", mode, _NUMPY_MODES)
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(f"pad needs two numbers for each of some last axes of shape {x.shape}, not {pad}")
    if value and mode != "constant":
        raise ValueError(f"mode {mode!r} has no use for a value; leave it out")
    pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    added = [(max(before, 0), max(after, 0)) for before, after in pairs]
    crop = (..., *(slice(-min(before, 0), min(after, 0) or None) for before, after in pairs))
    if mode == "circular":  # It wraps round what the crop leaves.
        return pad_last_axes(x[crop], added, mode).copy()
    return pad_last_axes(x, added, mode, value or 0)[crop].copy()


def _resample(x: Tensor, axis: int, size: int, step: float, mode: str, align_corners: bool) -> Tensor:
    """`step` is the distance between new samples, in old ones."""
    last, places = x.shape[axis] - 1, np.arange(size)

    def at(positions: Array) -> Tensor:
        return x[(*[slice(None)] * axis, np.minimum(positions, last).astype(np.int64))]

    if mode not in _LINEAR_MODES:  # The nudge keeps rounding from moving a whole number down.
        return at((places + 0.5 * (mode == "nearest-exact")) * step + 1e-9)
    if align_corners:
        sources = places * last / max(size - 1, 1)
    else:
        sources = np.maximum((places + 0.5) * step - 0.5, 0)
    fraction: Array = (sources % 1).astype(x.dtype).reshape(-1, *[1] * (x.ndim - axis - 1))
    return at(sources) * (1 - fraction) + at(sources + 1) * fraction


@composed
def interpolate(
    input: TensorLike,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Resize the axes after the batch and the channels.

    Args:
        input: Shape (batch, channels, ...).
        size: The new size: one number, or one for each spatial axis.
        scale_factor: The factor on the size, likewise. Give either this or `size`.
        mode: "nearest" or "nearest-exact"; or "linear", "bilinear" or "trilinear", for 1, 2 or 3 axes.
        align_corners: In a linear mode, line up the centres of the corner elements, not their outer edges.

    Examples:
        >>> F.interpolate(tg.tensor([[[0.0, 4.0]]]), size=3, mode="linear", align_corners=True).tolist()
        [[[0.0, 2.0, 4.0]]]
    """
    x = asarray(input)
    sides = x.shape[2:]
    check_choice("mode", mode, ["nearest", "nearest-exact", *_LINEAR_MODES])
    if not sides or _LINEAR_MODES.get(mode, len(sides)) != len(sides):
        raise ValueError(f"mode {mode!r} does not fit the spatial axes of an input of shape {x.shape}")
    if mode in _LINEAR_MODES:
        x = floating(x)
    elif align_corners:
        raise ValueError(
            f"align_corners has no meaning in mode {mode!r}; leave it out, or pick a linear mode"
        )
    if size is not None and scale_factor is None:
        sizes = per_axis("size", size, len(sides))
        steps = np.divide(sides, sizes)
    elif scale_factor is not None and size is None:
        factors = np.broadcast_to(scale_factor, len(sides))
        steps = 1 / factors
        sizes = per_axis("the scaled size", list(map(math.floor, factors * sides)), len(sides))
    else:
        raise ValueError("interpolate needs either `size` or `scale_factor`, and not both")
    for axis, (new, step) in enumerate(zip(sizes, steps, strict=True), 2):
        x = x.copy() if new == x.shape[axis] else _resample(x, axis, new, step, mode, bool(align_corners))
    return x


@dataclass(eq=False)
class Upsample(Module):
    """Resizes the axes after the batch and the channels, by `F.interpolate`.

    Args:
        size: The new size: one number, or one for each spatial axis.
        scale_factor: The factor on the size, likewise. Give either this or `size`.
        mode: "nearest" or "nearest-exact"; or "linear", "bilinear" or "trilinear", for 1, 2 or 3 axes.
        align_corners: In a linear mode, line up the centres of the corner elements, not their outer edges.
    """

    size: Sizes | None = None
    scale_factor: float | Sequence[float] | None = None
    mode: str = "nearest"
    align_corners: bool | None = None

    def forward(self, x: TensorLike) -> Tensor:
        """Resample `x`, of shape (batch, channels, ...)."""
        return interpolate(x, self.size, self.scale_factor, self.mode, self.align_corners)


@dataclass(eq=False)
class ZeroPad2d(Module):
    """Surrounds the last two axes with zeros.

    Args:
        padding: One number for all sides, or (left, right, top, bottom).
    """

    padding: Sizes
    _mode = "constant"

    def forward(self, x: TensorLike) -> Tensor:
        """Pad `x`, of shape (..., height, width)."""
        return pad(x, self.padding if isinstance(self.padding, Sequence) else [self.padding] * 4, self._mode)


class ReflectionPad2d(ZeroPad2d):
    """Surrounds the last two axes with their mirror image, which does not repeat the edge.

    Args:
        padding: One number for all sides, or (left, right, top, bottom).
    """

    _mode = "reflect"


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
