"""Medians, quantiles and modes. Each gathers from a sort, so its gradient goes to the elements it chose."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.dispatch import composed, op, op_in_two_orders, register_as
from ...core.dtypes import is_complex
from ...core.effects import check
from ...core.graph import Shape
from ...core.pairs import ValuesAndIndices
from ...core.signatures import UnsupportedArgument
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray, full, zeros
from ..movement.gathering import take_along_axis
from ..movement.shape import concatenate, moveaxis
from ..pointwise.elementwise import ceil, floor, where
from ..pointwise.mathematics import lerp, rint
from .reductions import Axis, as_axes, reduced_shape, widened, worst
from .running_maximum import cummax
from .sorting import argsort, sort

_ROUNDINGS = {"lower": floor, "higher": ceil, "nearest": rint}
_METHODS = ("linear", "midpoint", *_ROUNDINGS)


def _rows(x: Tensor, axis: Axis, keepdims: bool) -> tuple[Tensor, Shape]:
    """A matrix with a row for each element of a reduction's result, and that result's shape."""
    if is_complex(x.dtype):
        raise TypeError("complex numbers have no order; take their abs, or their real part")
    if not x.ndim:  # PyTorch gives a single number one axis.
        return _rows(x.reshape(1), axis, False)
    axes = as_axes(axis, x.ndim)
    shape = reduced_shape(x.shape, axes, keepdims)
    length = math.prod(x.shape[i] for i in axes)
    return moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(shape), length), shape


def _rows_to_choose_from(x: TensorLike, axis: Axis, keepdims: bool) -> tuple[Tensor, Shape]:
    rows, shape = _rows(asarray(x), axis, keepdims)
    if not rows.shape[1]:
        raise ValueError(f"there is no element to choose along axis {axis} of shape {np.shape(x)}")
    return rows, shape


def _chosen(rows: Tensor, indices: Tensor, shape: Shape) -> ValuesAndIndices:
    values = take_along_axis(rows, indices)
    return ValuesAndIndices(values.reshape(shape).copy(), indices.reshape(shape).copy())


def _count_numbers(rows: Tensor) -> Tensor:
    """A sort puts NaN last, so this is also the rank of a row's first NaN."""
    return (rows == rows).sum(-1, keepdims=True)


@op
def kthvalue(x: TensorLike, k: int, axis: int = -1, keepdims: bool = False) -> ValuesAndIndices:
    """The `k`-th smallest value along an axis, counted from 1, and its position."""
    rows, shape = _rows_to_choose_from(x, axis, keepdims)
    if not 1 <= k <= rows.shape[1]:
        raise ValueError(f"kthvalue needs k from 1 to {rows.shape[1]} for shape {np.shape(x)}, not {k}")
    return _chosen(rows, argsort(rows)[:, k - 1 : k], shape)


@op
def mode(x: TensorLike, axis: int = -1, keepdims: bool = False) -> ValuesAndIndices:
    """The commonest value along an axis, and its last position. Of values that tie, the smallest wins."""
    rows, shape = _rows_to_choose_from(x, axis, keepdims)
    order = argsort(rows)
    ordered = take_along_axis(rows, order)
    ranks = np.arange(rows.shape[1])
    previous = concatenate([ordered[:, :1], ordered[:, :-1]], 1)
    run_starts = cummax(where(ordered != previous, ranks, 0)).values
    longest = (ranks - run_starts).argmax(-1, keepdims=True)
    return _chosen(rows, take_along_axis(order, longest), shape)


@op
def msort(x: TensorLike) -> Tensor:
    """The values sorted along the first axis."""
    return sort(x, 0) if np.ndim(x) else asarray(x).copy()


def _fractions(q: TensorLike, whole: int) -> Tensor:
    """A row of `q / whole`."""
    message = f"q must lie between 0 and {whole}"
    fractions = asarray(q, np.float64).reshape(1, -1) / whole
    if isinstance(q, Tensor):
        check((fractions >= 0) & (fractions <= 1), message)
    elif not 0 <= np.min(q, initial=0) <= np.max(q, initial=0) <= whole:
        raise ValueError(f"{message}, but is {q}")
    return fractions


def _quantiles(
    x: TensorLike, q: TensorLike, axis: Axis, keepdims: bool, method: str, skip_nan: bool, whole: int = 1
) -> Tensor:
    if method not in _METHODS:
        raise UnsupportedArgument("quantile", "method", method, f"Choose from {', '.join(_METHODS)}.")
    x = asarray(x)
    rows, shape = _rows(x, axis, keepdims)
    if not rows.shape[1]:
        rows = full((len(rows), 1), math.nan, as_floats(x).dtype)
    last = rows.shape[1] - 1
    count = _count_numbers(rows)
    ranks = _fractions(q, whole) * (count - 1).clip(0)
    if not skip_nan:
        ranks = where(count <= last, last, ranks)
    ordered = sort(rows)

    def at(positions: Tensor) -> Tensor:
        return take_along_axis(ordered, positions.astype(np.int64).clip(0, last))

    if method in ("linear", "midpoint"):
        low, high = widened(at(ranks.floor())), widened(at(ranks.ceil()))
        weight = (ranks - ranks.floor()).astype(low.dtype)
        between = lerp(low, high, weight) if method == "linear" else low / 2 + high / 2
        # Two equal infinities have no difference to interpolate by.
        result = where((low == high) & low.isinf(), low, between)
        dtype = (zeros((), dtype=as_floats(x).dtype) * q).dtype  # A Python number does not widen it.
        result = asarray(result, dtype)
    else:
        result = at(_ROUNDINGS[method](ranks))
    return result.T.reshape((*np.shape(q), *shape))


@op_in_two_orders(3)
def quantile(
    x: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    method: str = "linear",
    interpolation: str | None = None,
) -> Tensor:
    """The value below which a fraction `q` of the elements lie. It is NaN if any element is.

    Args:
        x: The values.
        q: One fraction or several, from 0 to 1.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        method: What to take between two elements: "linear", "lower", "higher", "nearest" or "midpoint".
        interpolation: PyTorch's name for `method`.

    Returns:
        The axes of `q`, followed by those of `x` that are not reduced.

    Examples:
        >>> tg.quantile(tg.tensor([4.0, 1.0, 2.0]), [0.5, 0.75]).tolist()
        [2.0, 3.0]
    """
    return _quantiles(x, q, axis, keepdims, interpolation or method, skip_nan=False)


@op_in_two_orders(3)
def nanquantile(
    x: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    method: str = "linear",
    interpolation: str | None = None,
) -> Tensor:
    """The `quantile` of the elements that are not NaN."""
    return _quantiles(x, q, axis, keepdims, interpolation or method, skip_nan=True)


@op
def percentile(
    x: TensorLike, q: TensorLike, axis: Axis = None, *, keepdims: bool = False, method: str = "linear"
) -> Tensor:
    """`quantile`, with `q` from 0 to 100."""
    return _quantiles(x, q, axis, keepdims, method, skip_nan=False, whole=100)


@op
def nanpercentile(
    x: TensorLike, q: TensorLike, axis: Axis = None, *, keepdims: bool = False, method: str = "linear"
) -> Tensor:
    """The `percentile` of the elements that are not NaN."""
    return _quantiles(x, q, axis, keepdims, method, skip_nan=True, whole=100)


@register_as("numpy.median")
@composed
def median(x: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The middle value along `axis`, or of two middle values their mean. It is NaN if any element is.

    Examples:
        >>> x = tg.tensor([4.0, 1.0, 2.0, 9.0])
        >>> tg.median(x, axis=0).item(), tg.median(x, dim=0).values.item(), x.median().item()
        (3.0, 2.0, 2.0)
    """
    return quantile(x, 0.5, axis, keepdims=keepdims, method="midpoint")


@register_as("numpy.nanmedian")
@composed
def nanmedian(x: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The `median` of the elements that are not NaN."""
    return nanquantile(x, 0.5, axis, keepdims=keepdims, method="midpoint")


def _lower_median(x: TensorLike, dim: int | None, keepdim: bool, skip_nan: bool) -> Any:
    rows, shape = _rows_to_choose_from(x, dim, keepdim)
    count = _count_numbers(rows)
    rank = (count - 1).clip(0) // 2
    if not skip_nan:
        rank = where(count < rows.shape[1], count, rank)
    pair = _chosen(rows, take_along_axis(argsort(rows), rank), shape)
    if dim is not None:
        return pair
    # With no position to name, all the elements that tie weight the gradient.
    value = pair.values.reshape(())
    ties = (rows == value) | ((rows != rows) & (value != value))
    return where(ties, rows, worst(rows.dtype, largest=True)).amax().reshape(shape).copy()


@register_as("Tensor.median")
def lower_median(x: TensorLike, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of two middle values, and along `dim` the pair `(values, indices)`."""
    return _lower_median(x, dim, keepdim, skip_nan=False)


@register_as("Tensor.nanmedian")
def lower_nanmedian(x: TensorLike, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of two middle values that are not NaN, and along `dim` the pair `(values, indices)`."""
    return _lower_median(x, dim, keepdim, skip_nan=True)
