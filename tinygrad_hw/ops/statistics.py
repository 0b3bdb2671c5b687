"""Statistics beyond the mean and the variance."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ..core.dispatch import op
from ..core.tensor import Tensor, TensorLike
from .creation import as_floats, asarray
from .diagonals import diagonal
from .elementwise import where
from .reductions import Axis, as_axes, reduction, widened
from .shape import broadcast_to, moveaxis
from .splitting import atleast_2d, vstack


@op
def count_nonzero(x: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, along some axes or in all."""
    return asarray(x, bool).sum(axis, keepdims=keepdims)


@reduction
def ptp(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The largest value less the smallest."""
    x = asarray(x)
    return x.amax(axis, keepdims=keepdims) - x.amin(axis, keepdims=keepdims)


@reduction
def nansum(
    x: TensorLike, axis: Axis = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Tensor:
    """`sum`, with NaN counted as 0."""
    x = asarray(x)
    return where(x != x, False, x).sum(axis, keepdims=keepdims, dtype=dtype)


@reduction
def nanmean(
    x: TensorLike, axis: Axis = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Tensor:
    """The `mean` of the elements that are not NaN."""
    x = as_floats(asarray(x, dtype))
    wide = widened(x)
    count = count_nonzero(x == x, axis, keepdims=keepdims).astype(wide.dtype)
    return asarray(nansum(wide, axis, keepdims=keepdims) / count, x.dtype)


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
def cov(x: TensorLike, y: TensorLike | None = None, rowvar: bool = True, *, ddof: int = 1) -> Tensor:
    """The covariances between the rows of `x` and `y`, or with `rowvar=False` between their columns."""
    parts = [as_floats(part) for part in (x, y) if part is not None]
    if any(part.ndim > 2 for part in parts):
        raise ValueError(f"cov takes vectors and matrices, not shapes {[part.shape for part in parts]}")
    variables = vstack([part if rowvar else part.T for part in parts])
    deviations = variables - variables.mean(1, keepdims=True)
    return (deviations @ deviations.H / max(variables.shape[1] - ddof, 0)).squeeze()


@op
def corrcoef(x: TensorLike, y: TensorLike | None = None, rowvar: bool = True) -> Tensor:
    """Pearson's correlations between the rows of `x` and `y`, or with `rowvar=False` their columns."""
    covariances = atleast_2d(cov(x, y, rowvar))
    spreads = diagonal(covariances).sqrt()
    return (covariances / spreads / spreads[:, None]).squeeze()
