"""Mirroring, rotating, repeating and padding."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core.dispatch import op
from ...core.dtypes import is_integer
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views
from ..creation import as_shape, asarray
from ..reducing.reductions import Axis, as_axes
from .shape import broadcast_to, concatenate
from .splitting import along, axis_length, with_axes

_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


@returns_views
@op
def flip(x: TensorLike, axis: Axis = None, *more: int) -> Tensor:
    """A view with the elements in reverse order along some axes, or along all."""
    x = asarray(x)
    axes = as_axes(as_shape(axis, *more) if more else axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


@op
def roll(x: TensorLike, shift: Any, axis: Axis = None) -> Tensor:
    """Move the elements `shift` places along an axis, or the flattened tensor. The last come round first."""
    x = asarray(x)
    if axis is None:
        return roll(x.ravel(), shift, 0).reshape(x.shape).copy()
    result = x.copy()
    for steps, each in np.broadcast(shift, axis):
        cut = -int(steps) % max(axis_length(x, each), 1)
        result = concatenate([along(result, each, slice(cut, None)), along(result, each, slice(cut))], each)
    return result


@op
def tile(x: TensorLike, reps: Any = None, *more: int, dims: Any = None) -> Tensor:
    """Repeat the whole tensor along each axis. PyTorch calls this `repeat`, and the counts `dims`."""
    counts = as_shape(dims if reps is None else reps, *more)
    x = with_axes(x, len(counts))
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, x.shape, strict=True))
    spaced = x.reshape([n for size in x.shape for n in (1, size)])
    copies = broadcast_to(spaced, [n for pair in pairs for n in pair])
    return copies.reshape([a * b for a, b in pairs]).copy()


@op
def repeat(x: TensorLike, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each element. PyTorch calls this `repeat_interleave`."""
    x = asarray(x).ravel() if axis is None else asarray(x)
    axis = normalize_axis_index(axis or 0, x.ndim)
    if np.ndim(repeats):
        picked: Tensor = along(x, axis, np.arange(x.shape[axis]).repeat(np.asarray(repeats)))
        return picked
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = broadcast_to(x.unsqueeze(axis + 1), (*before, length, repeats, *after))
    return copies.reshape(*before, length * repeats, *after).copy()


@returns_views
@op
def broadcast_arrays(*tensors: TensorLike) -> tuple[Tensor, ...]:
    """A view of each tensor, in the shape that they all broadcast to."""
    shape = np.broadcast_shapes(*map(np.shape, tensors))
    return tuple(broadcast_to(x, shape) for x in tensors)


def _are_tensors(items: Any) -> bool:
    return bool(items) and all(isinstance(item, Tensor) for item in items)


@op
def meshgrid(*vectors: TensorLike, indexing: str | None = None) -> tuple[Tensor, ...]:
    """One grid of coordinates for each vector.

    `indexing` is "xy" by default, as in NumPy. For one list of vectors, as PyTorch takes, it is "ij".
    """
    listed = vectors[0] if len(vectors) == 1 else None
    if isinstance(listed, list | tuple) and _are_tensors(listed):
        return meshgrid(*listed, indexing=indexing or "ij")
    indexing = indexing or "xy"
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' (NumPy's default) or 'ij' (PyTorch's), not {indexing!r}")
    grids = broadcast_arrays(
        *(asarray(x).reshape(-1, *[1] * (len(vectors) - 1 - i)) for i, x in enumerate(vectors))
    )
    if indexing == "xy" and len(grids) > 1:
        grids = tuple(grid.swapaxes(0, 1) for grid in grids)
    return tuple(grid.copy() for grid in grids)


def _for_each_side(values: Any, ndim: int, name: str) -> Any:
    try:
        return np.broadcast_to(values, (ndim, 2))
    except ValueError:
        raise ValueError(
            f"{name} must be a number, one (before, after) pair, or a pair for each of {ndim} axes; "
            f"it has shape {np.shape(values)}. For PyTorch's flat list, use nn.functional.pad."
        ) from None


@op
def pad(x: TensorLike, pad_width: Any, mode: str = "constant", constant_values: TensorLike = 0) -> Tensor:
    """As in NumPy, with the modes constant, edge, reflect, symmetric and wrap."""
    if mode not in ("constant", *_COPYING_MODES):
        raise ValueError(f"pad's mode must be constant, {', '.join(_COPYING_MODES)}; not {mode!r}")
    if mode != "constant" and (isinstance(constant_values, Tensor) or np.any(constant_values)):
        raise ValueError(f"pad's mode {mode!r} has no use for constant_values; leave them out")
    x = asarray(x).copy()
    widths = _for_each_side(pad_width, x.ndim, "pad_width")
    if not is_integer(widths.dtype) or (widths < 0).any():
        raise ValueError(f"pad_width must hold whole numbers that are not negative, not {pad_width}")
    fills = _for_each_side(asarray(constant_values, x.dtype), x.ndim, "constant_values")
    for axis, width in enumerate(widths.tolist()):
        if any(width) and mode == "constant":
            before, after = (
                broadcast_to(fills[axis, side], (*x.shape[:axis], width[side], *x.shape[axis + 1 :]))
                for side in (0, 1)
            )
            x = concatenate([before, x, after], axis)
        elif any(width):
            x = along(x, axis, np.pad(np.arange(x.shape[axis]), width, mode))  # type: ignore[call-overload]
    return asarray(x)
