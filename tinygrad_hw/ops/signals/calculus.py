"""Functions known by their samples: interpolating, differentiating and integrating them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...core.dispatch import op, register_as
from ...core.dtypes import is_unsigned
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray
from ..movement.shape import concatenate, moveaxis
from ..pointwise.elementwise import where
from ..pointwise.mathematics import lerp
from ..reducing.cumulative import cumsum, diff
from ..reducing.reductions import Axis
from ..reducing.sorting import argsort, searchsorted


@op
def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike | None = None,
    right: TensorLike | None = None,
    period: float | None = None,
) -> Tensor:
    """The piecewise linear function through the points `(xp, fp)`, at `x`. It is differentiable in all three.

    Args:
        x: Where to evaluate it.
        xp: A vector of ascending positions.
        fp: The value at each of them.
        left: The value below `xp[0]`. By default it is `fp[0]`.
        right: The value above `xp[-1]`. By default it is `fp[-1]`.
        period: The function repeats after this distance, and so has no ends.

    Returns:
        The shape of `x`, in double precision as in NumPy.

    Examples:
        >>> tg.interp(tg.tensor([0.5, 3.0]), [0, 1, 2], [10, 20, 0]).tolist()
        [15.0, 0.0]
    """
    x, xp, fp = asarray(x, np.float64), asarray(xp, np.float64), asarray(fp)
    fp = asarray(fp, np.promote_types(fp.dtype, np.float64))
    if xp.ndim != 1 or xp.shape != fp.shape or not len(xp):
        raise ValueError(
            f"interp needs vectors xp and fp of one length, not shapes {xp.shape} and {fp.shape}"
        )
    if period is not None:
        period = abs(period)
        order = argsort(xp % period)
        xp, fp = xp[order] % period, fp[order]
        xp = concatenate([xp[-1:] - period, xp, xp[:1] + period])
        return interp(x % period, xp, concatenate([fp[-1:], fp, fp[:1]]))
    after = searchsorted(xp, x, "right").clip(1, len(xp) - 1)
    before = (after - 1).clip(0)
    width = xp[after] - xp[before]
    weight = where(width == 0, 1, (x - xp[before]) / width)
    low, high = fp[before], fp[after]
    # An infinite sample leaves no difference to interpolate by.
    beside_infinity = where(weight == 0, low, where(weight == 1, high, low + high))
    inside = where(low.isfinite() & high.isfinite(), lerp(low, high, weight), beside_infinity)
    inside = where(x > xp[-1], fp[-1] if right is None else right, inside)
    return where(x < xp[0], fp[0] if left is None else left, inside)


def _trapezoids(y: TensorLike, x: TensorLike | None, dx: TensorLike, axis: int) -> Tensor:
    """The area between each pair of neighbours, along the last axis."""
    y = as_floats(y)
    widths = dx
    if x is not None:
        x = as_floats(x) if is_unsigned(asarray(x).dtype) else asarray(x)  # A step back must not wrap round.
        x = x if x.ndim == 1 else moveaxis(x[(None,) * (y.ndim - x.ndim)], axis, -1)
        widths = diff(x)
    elif np.ndim(dx):
        widths = moveaxis(asarray(dx)[(None,) * (y.ndim - np.ndim(dx))], axis, -1)
    y = moveaxis(y, axis, -1)
    return (y[..., 1:] + y[..., :-1]) * widths / 2


@op
def trapezoid(y: TensorLike, x: TensorLike | None = None, dx: TensorLike = 1.0, axis: int = -1) -> Tensor:
    """The integral along an axis by the trapezoidal rule, of samples taken at `x`, or else `dx` apart."""
    return _trapezoids(y, x, dx, axis).sum(-1)


@op
def cumulative_trapezoid(
    y: TensorLike, x: TensorLike | None = None, dx: TensorLike = 1.0, axis: int = -1
) -> Tensor:
    """`trapezoid` up to each sample but the first."""
    return moveaxis(cumsum(_trapezoids(y, x, dx, axis), -1), -1, axis)


def _derivatives(f: Tensor, spacing: TensorLike, edge_order: int) -> Tensor:
    """Along the last axis, from the parabola through each sample and its two neighbours."""
    length = f.shape[-1]
    if edge_order not in (1, 2) or length <= edge_order:
        raise ValueError(f"gradient needs edge_order 1 or 2 and more samples, not {edge_order} and {length}")
    if np.ndim(spacing) and np.shape(spacing) != (length,):
        raise ValueError(f"coordinates of shape {np.shape(spacing)} do not fit an axis of {length} samples")
    steps = diff(as_floats(spacing)) if np.ndim(spacing) else asarray(spacing).broadcast_to(length - 1)
    steps = asarray(steps, f.dtype)
    chords = diff(f) / steps
    curvatures = diff(chords) / (steps[1:] + steps[:-1])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first = first - curvatures[..., :1] * steps[0]
        last = last + curvatures[..., -1:] * steps[-1]
    inner = chords[..., :-1] + curvatures * steps[:-1]
    if not np.ndim(spacing):  # The middle sample drops out, even if it is NaN.
        inner = (f[..., 2:] - f[..., :-2]) / (2 * steps[0])
    return concatenate([first, inner, last], -1)


def _gradients(f: TensorLike, spacings: Any, axis: Axis, edge_order: int) -> tuple[Tensor, ...]:
    f = as_floats(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = spacings or [1.0]
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings = [*spacings] * len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"gradient needs one spacing, or one for each of {len(axes)} axes, not {len(spacings)}"
        )
    return tuple(
        moveaxis(_derivatives(moveaxis(f, each, -1), spacing, edge_order), -1, each).copy()
        for each, spacing in zip(axes, spacings, strict=True)
    )


@register_as("numpy.gradient")
def gradient(f: TensorLike, *spacings: TensorLike, axis: Axis = None, edge_order: int = 1) -> Any:
    """Estimate the derivatives of sampled values by finite differences. For autodiff, see `gradients`.

    Args:
        f: The samples.
        *spacings: The distance between samples; or for each axis, a distance or the coordinates.
        axis: The axes to differentiate along, by default all.
        edge_order: The order of accuracy at the two ends, 1 or 2.

    Returns:
        A tuple with a tensor for each axis, or for one axis that tensor.
    """
    derivatives = _gradients(f, spacings, axis, edge_order)
    return derivatives[0] if len(derivatives) == 1 else derivatives


def gradient_tuple(
    f: TensorLike, *, spacing: Any = None, dim: Axis = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """With `spacing` or `dim`, the result is always a tuple."""
    spacing = 1.0 if spacing is None else spacing
    return _gradients(f, spacing if isinstance(spacing, list | tuple) else [spacing], dim, edge_order)


@op
def ediff1d(x: TensorLike, to_end: TensorLike | None = None, to_begin: TensorLike | None = None) -> Tensor:
    """The differences between neighbours in the flattened tensor, with values put after and before them."""
    x = asarray(x).ravel()
    parts = [to_begin, x[1:] - x[:-1], to_end]
    return concatenate([asarray(part, x.dtype) for part in parts if part is not None], None)


@op
def unwrap(
    x: TensorLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Tensor:
    """Add whole periods to the elements, so that no jump along an axis exceeds half a period or `discont`."""
    x = moveaxis(x, axis, -1)
    jumps = diff(x)
    half = period / 2
    wrapped = (jumps + half) % period - half
    wrapped = where((wrapped == -half) & (jumps > 0), half, wrapped)
    corrections = where(abs(jumps) < (half if discont is None else discont), 0, wrapped - jumps)
    result = concatenate([x[..., :1], x[..., 1:] + cumsum(corrections, -1)], -1)
    return asarray(moveaxis(result, -1, axis), (x[..., :0] * period).dtype)


trapz = trapezoid
