"""Reductions and running totals that leave out NaN."""

from __future__ import annotations

import math

from numpy.typing import DTypeLike

from ...core.dispatch import op
from ...core.dtypes import is_complex, is_inexact, real_dtype
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray
from ..pointwise.elementwise import where
from .cumulative import cumprod, cumsum, prod
from .reductions import Axis, reduction, widened, worst
from .statistics import count_nonzero


def _filled(x: TensorLike, value: bool) -> Tensor:
    """With 0 or 1 for NaN. A boolean widens no dtype."""
    x = asarray(x)
    return where(x != x, value, x)


@reduction
def nansum(
    x: TensorLike, axis: Axis = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Tensor:
    """`sum`, with NaN counted as 0."""
    return _filled(x, False).sum(axis, keepdims=keepdims, dtype=dtype)


@op
def nanprod(
    x: TensorLike, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """`prod`, with NaN counted as 1."""
    return prod(_filled(x, True), axis, keepdims=keepdims, dtype=dtype)


@op
def nancumsum(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumsum`, with NaN counted as 0."""
    return cumsum(_filled(x, False), axis, dtype)


@op
def nancumprod(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumprod`, with NaN counted as 1."""
    return cumprod(_filled(x, True), axis, dtype)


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
def nanvar(x: TensorLike, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The `var` of the elements that are not NaN. It is NaN where there are at most `ddof` of them."""
    x = as_floats(x)
    wide = widened(x)
    deviations = where(x == x, wide - nanmean(wide, axis, keepdims=True), 0)
    squares = abs(deviations).square() if is_complex(x.dtype) else deviations.square()
    divisor = count_nonzero(x == x, axis, keepdims=keepdims).astype(squares.dtype) - ddof
    variance = where(divisor > 0, squares.sum(axis, keepdims=keepdims) / divisor.clip(1e-30), math.nan)
    return asarray(variance, real_dtype(x.dtype))


@op
def nanstd(x: TensorLike, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The square root of `nanvar`."""
    x = as_floats(x)
    return asarray(nanvar(widened(x), axis, ddof=ddof, keepdims=keepdims).sqrt(), real_dtype(x.dtype))


def _extreme(x: Tensor, axis: Axis, keepdims: bool, largest: bool) -> Tensor:
    reduce = Tensor.amax if largest else Tensor.amin
    if not is_inexact(x.dtype):
        return reduce(x, axis, keepdims=keepdims)
    found = reduce(where(x == x, x, worst(x.dtype, largest)), axis, keepdims=keepdims)
    return where((x == x).any(axis, keepdims=keepdims), found, math.nan)


@op
def nanmax(x: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The largest of the elements that are not NaN, or NaN if there is none."""
    return _extreme(asarray(x), axis, keepdims, largest=True)


@op
def nanmin(x: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The smallest of the elements that are not NaN, or NaN if there is none."""
    return _extreme(asarray(x), axis, keepdims, largest=False)
