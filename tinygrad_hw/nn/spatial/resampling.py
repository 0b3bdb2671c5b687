"""Resizing the spatial axes, one at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...core.dispatch import composed
from ...core.graph import Array
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, moveaxis
from ..module import Module
from ..pooling.adaptive import shrink
from ..settings import Sizes, check_choice, per_axis
from ..weights import floating
from .taps import mix_rows_p

Factors: TypeAlias = float | Sequence[float]

_SMOOTH_MODES = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2, "lanczos": 2}  # With their axes.


def cubic_weights(fraction: Any, a: float = -0.75) -> list[Any]:
    """Keys' weights of four samples, for a point `fraction` of the way from the second to the third."""
    rest = 1 - fraction
    return [
        a * fraction * rest * rest,
        _inner_cubic(fraction, a),
        _inner_cubic(rest, a),
        a * rest * fraction * fraction,
    ]


def _inner_cubic(distance: Any, a: float) -> Any:
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def _pillow_cubic(distance: Array) -> Any:
    outer, inner, _, _ = cubic_weights(distance % 1, a=-0.5)
    return np.where(distance < 1, inner, outer)


# The radius of each low-pass filter, and its value at a distance within that.
_FILTERS: dict[str, tuple[int, Callable[[Array], Any]]] = {
    "bilinear": (1, lambda distance: 1 - distance),
    "bicubic": (2, _pillow_cubic),
    "lanczos": (3, lambda distance: np.sinc(distance) * np.sinc(distance / 3)),
}


def _mixed(x: Tensor, axis: int, sources: Array, weights: Array) -> Tensor:
    """Along the axis, result `i` is the sum of `weights[i] * x[sources[i]]`."""
    rows = np.clip(sources.T, 0, x.shape[axis] - 1).astype(np.int64, order="C")
    return moveaxis(mix_rows_p(moveaxis(x, axis, 0), rows, weights.T.astype(x.dtype, order="C")), 0, axis)


def _antialiased(side: int, size: int, step: float, mode: str) -> tuple[Array, Array]:
    """The filter is stretched by the step, so that every old sample counts when the axis shrinks."""
    radius, kernel = _FILTERS[mode]
    stretch = max(step, 1)
    centres = (np.arange(size)[:, None] + 0.5) * step
    starts = np.maximum(np.floor(centres - radius * stretch + 0.5), 0)
    stops = np.minimum(np.floor(centres + radius * stretch + 0.5), side)
    sources = starts + np.arange((stops - starts).max())
    distances = abs(sources + 0.5 - centres) / stretch
    weights = np.where((sources < stops) & (distances < radius), kernel(distances), 0)
    return np.minimum(sources, stops - 1), weights / weights.sum(1, keepdims=True)


def _resample(
    x: Tensor, axis: int, size: int, step: float, mode: str, aligned: bool, antialias: bool
) -> Tensor:
    """`step` is the distance between new samples, in old ones."""
    side, places = x.shape[axis], np.arange(size)
    if mode == "area":
        return shrink(x, axis, size, average=True)
    if mode not in _SMOOTH_MODES:  # The nudge keeps rounding from moving a whole number down.
        sources = (places + 0.5 * (mode == "nearest-exact")) * step + 1e-9
        return x[(*[slice(None)] * axis, np.minimum(sources, side - 1).astype(np.int64))]
    if aligned:
        step = (side - 1) / (size - 1) if size > 1 else 0
    if antialias:
        return _mixed(x, axis, *_antialiased(side, size, step, mode))
    centres = places * step if aligned else (places + 0.5) * step - 0.5
    if mode == "bicubic":
        offsets, weights = np.arange(-1, 3), cubic_weights(centres % 1)
    else:
        centres = np.maximum(centres, 0)
        offsets, weights = np.arange(2), [1 - centres % 1, centres % 1]
    return _mixed(x, axis, np.floor(centres)[:, None] + offsets, np.stack(weights, 1))


def _check_mode(x: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    check_choice("mode", mode, ["nearest", "nearest-exact", "area", *_SMOOTH_MODES])
    if x.ndim < 3 or _SMOOTH_MODES.get(mode, x.ndim - 2) != x.ndim - 2 or 0 in x.shape[2:]:
        raise ValueError(f"mode {mode!r} does not fit the spatial axes of an input of shape {x.shape}")
    if align_corners and mode not in _SMOOTH_MODES:
        raise ValueError(
            f"align_corners has no meaning in mode {mode!r}; leave it out, or pick a linear mode"
        )
    if antialias:
        check_choice("with antialias, mode", mode, _FILTERS)
    elif mode == "lanczos":
        raise ValueError("mode 'lanczos' needs antialias=True")


@composed
def interpolate(
    input: TensorLike,
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the axes after the batch and the channels.

    Args:
        input: Shape (batch, channels, ...).
        size: The new size: one number, or one for each spatial axis.
        scale_factor: The factor on the size, likewise. Give either this or `size`.
        mode: "nearest", "nearest-exact" or "area"; "linear", "bilinear" or "trilinear", for 1, 2 or 3 axes;
            "bicubic" or "lanczos", for 2.
        align_corners: Line up the centres of the corner elements, not their outer edges. It is for the
            modes that interpolate.
        recompute_scale_factor: Place the samples by the ratio of the whole sizes, not by `scale_factor`.
        antialias: Filter out what a smaller image cannot hold, as Pillow does. It is for "bilinear",
            "bicubic" and "lanczos".

    Examples:
        >>> F.interpolate(tg.tensor([[[0.0, 4.0]]]), size=3, mode="linear", align_corners=True).tolist()
        [[[0.0, 2.0, 4.0]]]
    """
    x = asarray(input)
    sides = x.shape[2:]
    _check_mode(x, mode, align_corners, antialias)
    if not mode.startswith("nearest"):
        x = floating(x)
    if size is not None and scale_factor is None:
        sizes = per_axis("size", size, len(sides))
        steps = np.divide(sides, sizes)
    elif scale_factor is not None and size is None:
        factors = np.broadcast_to(scale_factor, len(sides))
        sizes = per_axis("the scaled size", list(map(math.floor, factors * sides)), len(sides))
        steps = np.divide(sides, sizes) if recompute_scale_factor else 1 / factors
    else:
        raise ValueError("interpolate needs either `size` or `scale_factor`, and not both")
    # The last axis is the slowest to resample, so it is taken while the image is at its smallest.
    axes = list(enumerate(zip(sizes, steps, strict=True), 2))
    if sizes[-1] > sides[-1]:
        axes.reverse()
    for axis, (new, step) in axes:
        # PyTorch moves the samples of an axis that keeps its size only in the plain bicubic mode.
        if new != x.shape[axis] or (mode == "bicubic" and step != 1 and not antialias):
            x = _resample(x, axis, new, step, mode, bool(align_corners), antialias)
    return x.copy()


def upsample(
    input: TensorLike,
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """PyTorch's older name for `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: TensorLike, size: Sizes | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """`interpolate` in mode "nearest"."""
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: TensorLike, size: Sizes | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """`interpolate` in mode "bilinear", with the corners aligned."""
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)


@dataclass(eq=False)
class Upsample(Module):
    """Resizes the axes after the batch and the channels. The arguments are those of `F.interpolate`."""

    size: Sizes | None = None
    scale_factor: Factors | None = None
    mode: str = "nearest"
    align_corners: bool | None = None
    recompute_scale_factor: bool | None = None

    def forward(self, x: TensorLike) -> Tensor:
        """Resample `x`, of shape (batch, channels, ...)."""
        return interpolate(
            x, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


class UpsamplingNearest2d(Upsample):
    """`Upsample` in mode "nearest"."""

    def __init__(self, size: Sizes | None = None, scale_factor: Factors | None = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    """`Upsample` in mode "bilinear", with the corners aligned."""

    def __init__(self, size: Sizes | None = None, scale_factor: Factors | None = None) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)
