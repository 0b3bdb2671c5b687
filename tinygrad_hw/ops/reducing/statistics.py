"""Statistics beyond the mean and the variance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...core.dispatch import op, op_in_two_orders
from ...core.dtypes import real_dtype
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray
from ..movement.diagonals import diagonal
from ..movement.shape import broadcast_to, moveaxis
from ..movement.splitting import atleast_2d, vstack
from .reductions import Axis, as_axes, mean, var, widened


@op
def count_nonzero(x: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, along some axes or in all."""
    return asarray(x, bool).sum(axis, keepdims=keepdims)


@op_in_two_orders(2)
def ptp(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The largest value less the smallest."""
    x = asarray(x)
    return x.amax(axis, keepdims=keepdims) - x.amin(axis, keepdims=keepdims)


class Extremes(NamedTuple):
    """What `aminmax` returns."""

    min: Tensor
    max: Tensor


@op
def aminmax(x: TensorLike, *, axis: Axis = None, keepdims: bool = False) -> Extremes:
    """The smallest and the largest values along some axes."""
    x = asarray(x)
    if not x.ndim:  # PyTorch gives a single number one axis.
        return aminmax(x[None], axis=axis)
    return Extremes(x.amin(axis, keepdims=keepdims), x.amax(axis, keepdims=keepdims))


@op
def var_mean(
    x: TensorLike,
    axis: Axis | bool = None,
    unbiased: bool = True,
    keepdims: bool = False,
    *,
    ddof: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The variance and the mean. As in PyTorch, the divisor is by default the count less one.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        unbiased: If False, the divisor is the count.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        ddof: What is taken off the count, in place of `unbiased`. Also spelled `correction`.

    Returns:
        `(variance, mean)`.
    """
    if isinstance(axis, bool):
        return var_mean(x, None, axis, keepdims, ddof=ddof)
    ddof = int(unbiased) if ddof is None else ddof
    return var(x, axis, keepdims=keepdims, ddof=ddof), mean(x, axis, keepdims=keepdims)


@op
def std_mean(
    x: TensorLike,
    axis: Axis | bool = None,
    unbiased: bool = True,
    keepdims: bool = False,
    *,
    ddof: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean. The arguments are those of `var_mean`."""
    x = as_floats(x)
    variance, center = var_mean(widened(x), axis, unbiased, keepdims, ddof=ddof)
    return asarray(variance.sqrt(), real_dtype(x.dtype)), asarray(center, x.dtype)


@op
def average(
    x: TensorLike, axis: Axis = None, weights: TensorLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """A weighted mean. The weights have the shape of `x`, or of the axes that are averaged."""
    x = asarray(x)
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    weights = asarray(weights)
    if weights.shape != x.shape:
        axes = axis if isinstance(axis, tuple) else as_axes(axis, x.ndim)
        if weights.shape != tuple(x.shape[i] for i in axes):
            raise ValueError(f"weights of shape {weights.shape} do not fit axis {axis} of shape {x.shape}")
        spaced = moveaxis(weights[(..., *[None] * (x.ndim - len(axes)))], range(len(axes)), axes)
        weights = broadcast_to(spaced, x.shape)
    dtype = np.result_type(as_floats(x).dtype, weights.dtype)
    x, weights = widened(asarray(x, dtype)), widened(asarray(weights, dtype))
    return asarray((x * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims), dtype)


@op
def cov(
    x: TensorLike,
    y: TensorLike | None = None,
    rowvar: bool = True,
    *,
    ddof: int = 1,
    fweights: TensorLike | None = None,
    aweights: TensorLike | None = None,
) -> Tensor:
    """The covariances between the rows of `x` and `y`, or with `rowvar=False` between their columns.

    `fweights` says how often each observation was made, and `aweights` how much it is to count.
    """
    parts = [as_floats(part) for part in (x, y) if part is not None]
    if any(part.ndim > 2 for part in parts):
        raise ValueError(f"cov takes vectors and matrices, not shapes {[part.shape for part in parts]}")
    variables = vstack([part if rowvar else part.T for part in parts])
    if fweights is None and aweights is None:
        deviations = variables - variables.mean(1, keepdims=True)
        return (deviations @ deviations.H / max(variables.shape[1] - ddof, 0)).squeeze()
    dtype = real_dtype(variables.dtype)
    frequency, importance = (asarray(1 if w is None else w, dtype) for w in (fweights, aweights))
    weights = frequency * importance
    deviations = variables - average(variables, 1, weights, keepdims=True)
    divisor = weights.sum() - ddof * (weights * importance).sum() / weights.sum()
    return ((deviations * weights) @ deviations.H / divisor.clip(0)).squeeze()


@op
def corrcoef(x: TensorLike, y: TensorLike | None = None, rowvar: bool = True) -> Tensor:
    """Pearson's correlations between the rows of `x` and `y`, or with `rowvar=False` their columns."""
    covariances = atleast_2d(cov(x, y, rowvar))
    spreads = diagonal(covariances).sqrt()
    return (covariances / spreads / spreads[:, None]).squeeze()
