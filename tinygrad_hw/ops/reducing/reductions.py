"""Operations that combine elements along axes."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ...core.batching import along_axes
from ...core.dispatch import op, op_in_two_orders, register
from ...core.dtypes import is_boolean, is_floating, is_inexact
from ...core.graph import Array, Shape
from ...core.kernels import LARGE, compiled
from ...core.primitive import Domain, primitive
from ...core.shapes import ArrayType
from ...core.tensor import Tensor, TensorLike
from .. import quick
from ..creation import as_floats, as_shape, asarray
from ..pointwise.elementwise import ANY, inverse, scale, select, squared_size

Axis: TypeAlias = int | Sequence[int] | None

reduction = op_in_two_orders(2)  # After the axis comes `keepdim` in PyTorch, but `dtype` or `out` in NumPy.


def as_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """An `axis` argument as axes in ascending order, counted from 0. None means all of them."""
    if type(axis) is int:  # The usual case, for which NumPy's general function is slow.
        return (normalize_axis_index(axis, ndim),)
    return tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))


def axes_example(draw: Any) -> Any:
    """Draw a test call with some `axes`."""
    return draw.call(x := draw.array(draw.shape(min_side=1)), axes=draw.axes(x.ndim))


def _reduction_example(draw: Any) -> Any:
    x = draw.array(draw.shape(min_side=1))
    return draw.call(x, axes=draw.axes(x.ndim), keepdims=draw.choice(False, True))


def _kept(result: Any, shape: Shape, axes: tuple[int, ...]) -> Any:
    """A reduction's result, or its gradient, with the reduced axes back at size 1."""
    kept = tuple([1 if axis in axes else size for axis, size in enumerate(shape)])
    return result if result.shape == kept else result.reshape(kept)


def _spread(g: Any, shape: Shape) -> Any:
    return np.broadcast_to(g, shape) if isinstance(g, Tensor) else quick.broadcast_to(g, shape)


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    """The shape of a reduction's result."""
    if keepdims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def sum_dtype(dtype: np.dtype[Any]) -> DTypeLike:
    """NumPy widens small integers and booleans to add or multiply them."""
    return np.result_type(np.zeros(1, dtype).sum())


@primitive(
    lambda g, out, x, axes, keepdims: _spread(_kept(g, x.shape, axes), x.shape),
    shape=lambda x, axes, keepdims: (reduced_shape(x.shape, axes, keepdims), sum_dtype(x.dtype)),
    batch=along_axes,
    sums=True,
    takes_complex=True,
    domain=ANY,
    example=lambda draw: draw.call(
        x := draw.array(), axes=draw.axes(x.ndim), keepdims=draw.choice(False, True)
    ),
)
def sum_p(x: Any, *, axes: tuple[int, ...], keepdims: bool) -> Any:
    """The sum over some axes."""
    if x.size >= LARGE and (sums := _compiled_sum(x, axes, keepdims)) is not None:
        return sums
    return quick.accurate_sum(x, axes, keepdims)


def _compiled_sum(x: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    """NumPy pays dearly for short rows and for columns, but not for the sum of a whole array."""
    shape = reduced_shape(x.shape, axes, keepdims)
    if not is_floating(x.dtype) or math.prod(shape) in (1, x.size):
        return None
    sums = compiled(total, [x], {"axes": axes}, sums=True)
    return None if sums is None else sums.reshape(shape)


@register
def total(x: Any, axes: tuple[int, ...], keepdims: bool = True) -> Any:
    """A sum for rules and composed primitives, which is faster on arrays."""
    if isinstance(x, Tensor):
        return sum_p(x, axes=axes, keepdims=keepdims)
    if x.size >= LARGE and (sums := _compiled_sum(x, axes, keepdims)) is not None:
        return sums
    return quick.sum(x, axes, keepdims)


@register
def unbroadcast(gradient: Any, shape: Shape) -> Any:
    """Summed over the axes that were broadcast from `shape`. None if `shape` does not broadcast to it."""
    if gradient.shape == shape:
        return gradient
    axes = _broadcast_axes(shape, gradient.shape)
    return None if axes is None else total(gradient, axes, keepdims=False).reshape(shape)


@op
def sum_to_size(x: TensorLike, *size: Any) -> Tensor:
    """Sum over the axes along which a tensor of the given shape would be broadcast to that of `x`."""
    x, shape = asarray(x), as_shape(*size)
    axes = _broadcast_axes(shape, x.shape)
    if axes is None:
        raise ValueError(f"cannot sum shape {x.shape} to {shape}, which does not broadcast to it")
    return sum(x, axes).reshape(shape)


@functools.lru_cache(1024)
def _broadcast_axes(shape: Shape, whole: Shape) -> tuple[int, ...] | None:
    if (extra := len(whole) - len(shape)) < 0:
        return None
    grown = [axis for axis, size in enumerate(shape, extra) if size != whole[axis]]
    return (*range(extra), *grown) if builtins.all(shape[axis - extra] == 1 for axis in grown) else None


@primitive(
    [
        lambda g, out, x, count: _spread(scale(g, inverse(count)), x.shape),
        lambda g, out, x, count: -scale(g, out / count),
    ],
    expand=True,
    holomorphic=True,
    example=lambda draw: draw.call(draw.array(), draw.array((), Domain(1, 9))),
)
def averaged(x: Any, count: Any) -> Any:
    """The sum of all elements over a count, as one node."""
    if x.dtype == np.float16:  # The sum or the count may not fit.
        return (averaged.apply(x.astype(np.float32), count)).astype(np.float16)
    return total(x, tuple(range(x.ndim)), keepdims=False) / count


def worst(dtype: np.dtype[Any], largest: bool) -> Any:
    """The value that every other one beats."""
    if is_inexact(dtype):
        return -math.inf if largest else math.inf
    if is_boolean(dtype):
        return not largest
    return np.array(np.iinfo(dtype).min if largest else np.iinfo(dtype).max, dtype)


def _to_extremes(g: Any, out: Any, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """Elements that tie for the extreme share the gradient equally."""
    hits = (x == _kept(out, x.shape, axes)) | (x != x)
    return select(hits, _kept(g, x.shape, axes) / total(hits.astype(g.dtype), axes), 0)


def _extreme_shape(x: Any, axes: tuple[int, ...], keepdims: bool) -> ArrayType:
    return reduced_shape(x.shape, axes, keepdims), x.dtype


@primitive(_to_extremes, shape=_extreme_shape, batch=along_axes, domain=ANY, example=_reduction_example)
def max_p(x: Any, *, axes: tuple[int, ...], keepdims: bool) -> Any:
    """The maximum over some axes."""
    return quick.max(x, axes, keepdims)


@primitive(_to_extremes, shape=_extreme_shape, batch=along_axes, domain=ANY, example=_reduction_example)
def min_p(x: Any, *, axes: tuple[int, ...], keepdims: bool) -> Any:
    """The minimum over some axes."""
    return x.min(axes, keepdims=keepdims)


_RUN = 2**16  # The longest range of positions that a compiled search stores.


def _first_true(mask: Any, axis: int) -> Any:
    """Its position, or the axis's length if there is none. A long axis is searched in runs."""
    length = mask.shape[axis]
    trailing = [1] * (mask.ndim - axis - 1)
    if length <= _RUN:
        positions = np.arange(length, dtype=np.int32).reshape(-1, *trailing)
        return np.where(mask, positions, length).min(axis=axis).astype(np.intp)
    whole = (length - 1) // _RUN * _RUN  # The length of the full runs before the last.
    leading = (slice(None),) * axis
    runs = mask[*leading, :whole].reshape(*mask.shape[:axis], whole // _RUN, _RUN, *mask.shape[axis + 1 :])
    within = _first_true(runs, axis + 1)
    starts = np.arange(0, whole, _RUN).reshape(-1, *trailing)
    first = np.where(within < _RUN, starts + within, length).min(axis=axis)
    return np.minimum(first, whole + _first_true(mask[*leading, whole:], axis))


def _first_extreme(x: Any, *, axis: int, keepdims: bool, largest: bool) -> Any:
    extreme = (x.max if largest else x.min)(axis=axis, keepdims=True)
    first = _first_true((x == extreme) | (x != x), axis)
    return first.reshape(extreme.shape) if keepdims else first


def _position_example(draw: Any) -> Any:
    x = draw.array(draw.shape(min_dims=1, min_side=1))
    axis = draw.integer(0, x.ndim - 1)
    return draw.call(x, axis=axis, keepdims=draw.choice(False, True), largest=draw.choice(False, True))


def _position_shape(x: Any, axis: int, keepdims: bool, largest: bool) -> ArrayType:
    return reduced_shape(x.shape, (axis,), keepdims), np.intp


@primitive(
    expand=_first_extreme, shape=_position_shape, batch=along_axes, domain=ANY, example=_position_example
)
def arg_extreme_p(x: Any, *, axis: int, keepdims: bool, largest: bool) -> Any:
    """The position of the first maximum along an axis, or of the first minimum."""
    return (x.argmax if largest else x.argmin)(axis=axis, keepdims=keepdims)


def shifted(x: Any, axes: tuple[int, ...]) -> tuple[Any, Any]:
    """`x` less its maximum, whose exponential cannot overflow, and that maximum."""
    top = max_p.apply(x, axes=axes, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return x - top, top


def _logsumexp_gradient(g: Any, out: Any, x: Any, axes: tuple[int, ...]) -> Any:
    weights = np.exp(x - out)
    return scale(g, weights / total(weights, axes))  # A large `out` is too coarse to make them add up to 1.


def _complex_logsumexp(z: Tensor, axes: tuple[int, ...]) -> Any:
    top = shifted(z.real, axes)[1]
    return np.log(total(np.exp(z - top), axes)) + top


@primitive(
    _logsumexp_gradient, expand=True, complex_form=_complex_logsumexp, batch=along_axes, example=axes_example
)
def _logsumexp(x: Any, *, axes: tuple[int, ...]) -> Any:
    rest, top = shifted(x, axes)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(total(np.exp(rest), axes)) + top


def _reduce(combine: Callable[..., Tensor], x: TensorLike, axis: Axis, keepdims: bool) -> Tensor:
    x = asarray(x)
    return combine(x, axes=as_axes(axis, x.ndim), keepdims=bool(keepdims))


def widened(x: Tensor) -> Tensor:
    """In a dtype whose sums and squares neither wrap round nor overflow early."""
    return x.astype(np.float32) if x.dtype == np.float16 else as_floats(x)


def _like(x: Tensor, result: Tensor, dtype: Any) -> Tensor:
    """A statistic of `widened(x)`, back in the dtype that was asked for, or else in that of floats `x`."""
    if x.is_complex():  # A variance is real.
        return result
    return asarray(result, x.dtype if is_inexact(x.dtype) else dtype)


def _count(x: Tensor, axis: Axis) -> int:
    return math.prod([x.shape[axis] for axis in as_axes(axis, x.ndim)])


@reduction
def sum(x: TensorLike, axis: Axis = None, keepdims: bool = False, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of the elements along some axes.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        dtype: The dtype to compute in and to return.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> tg.sum(x)
        tensor(10., dtype=float64)
        >>> x.sum(dim=1, keepdim=True)
        tensor([[3.],
                [7.]], dtype=float64)
    """
    result = _reduce(sum_p, asarray(x, dtype), axis, keepdims)
    return result if dtype is None else asarray(result, dtype)


@reduction
def mean(x: TensorLike, axis: Axis = None, keepdims: bool = False, dtype: DTypeLike | None = None) -> Tensor:
    """The mean of the elements along some axes. That of integers or booleans is float64.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        dtype: The dtype to compute in and to return.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.mean(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
        tensor([1.5, 3.5], dtype=float64)
    """
    x = asarray(x, dtype)
    if x.dtype.char in "fdFD":
        return _reduce(sum_p, x, axis, keepdims) / _count(x, axis)
    return _like(x, mean(widened(x), axis, keepdims=keepdims), dtype)


@reduction
def var(
    x: TensorLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The variance along some axes. As in NumPy, the divisor is by default the count.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        ddof: What is taken off the count. Also spelled `correction`; `unbiased=True` means 1.
        dtype: The dtype to compute in and to return.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.var(tg.tensor([1.0, 3.0]))
        tensor(1., dtype=float64)
        >>> tg.var(tg.tensor([1.0, 3.0]), ddof=1)
        tensor(2., dtype=float64)
    """
    x = asarray(x, dtype)
    wide = widened(x)
    deviations = wide - mean(wide, axis, keepdims=True)
    deviations = deviations - mean(deviations, axis, keepdims=True)  # What rounding left of a large mean.
    divisor = builtins.max(_count(x, axis) - ddof, 0)
    return _like(x, sum(squared_size(deviations), axis, keepdims=keepdims) / divisor, dtype)


@reduction
def std(
    x: TensorLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The standard deviation along some axes: the square root of `var`.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        ddof: What is taken off the count. Also spelled `correction`; `unbiased=True` means 1.
        dtype: The dtype to compute in and to return.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.std(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
        tensor([0.5, 0.5], dtype=float64)
    """
    x = asarray(x, dtype)
    return _like(x, var(widened(x), axis, keepdims=keepdims, ddof=ddof).sqrt(), dtype)


@reduction
def max(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The largest values along some axes. Elements that tie share the gradient equally.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.max(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
        tensor([2., 4.], dtype=float64)
    """
    return _reduce(max_p, x, axis, keepdims)


@reduction
def min(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The smallest values along some axes. Elements that tie share the gradient equally.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.min(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
        tensor([1., 3.], dtype=float64)
    """
    return _reduce(min_p, x, axis, keepdims)


def _position(x: TensorLike, axis: int | None, keepdims: bool, largest: bool) -> Tensor:
    x = asarray(x)
    if axis is None:
        shape = (1,) * x.ndim if keepdims else ()
        return _position(x.ravel(), 0, False, largest).reshape(shape).copy()
    return arg_extreme_p(x, axis=as_axes(axis, x.ndim)[0], keepdims=bool(keepdims), largest=largest)


@reduction
def argmax(x: TensorLike, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The positions of the largest values. Of equal values, the first wins.

    Args:
        x: The values.
        axis: The axis to search, or None for the flattened tensor. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

    Returns:
        Integers, in the shape of `x` without that axis unless `keepdims` is set.

    Examples:
        >>> tg.argmax(tg.tensor([[1, 9, 3], [7, 2, 5]]), axis=1)
        tensor([1, 0], dtype=int64)
    """
    return _position(x, axis, keepdims, largest=True)


@reduction
def argmin(x: TensorLike, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The positions of the smallest values. Of equal values, the first wins.

    Args:
        x: The values.
        axis: The axis to search, or None for the flattened tensor. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

    Returns:
        Integers, in the shape of `x` without that axis unless `keepdims` is set.

    Examples:
        >>> tg.argmin(tg.tensor([[1, 9, 3], [7, 2, 5]]), axis=1)
        tensor([0, 1], dtype=int64)
    """
    return _position(x, axis, keepdims, largest=False)


@reduction
def any(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero, along some axes or in the whole tensor."""
    return sum(asarray(x, bool), axis, keepdims=keepdims) > 0


@reduction
def all(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether no element is zero, along some axes or in the whole tensor."""
    return sum(~asarray(x, bool), axis, keepdims=keepdims) < 1


@op
def logsumexp(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(x)))` along some axes, without overflow or underflow.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.logsumexp(tg.tensor([1000.0, 0.0]))
        tensor(1000., dtype=float64)
    """
    x = as_floats(x)
    axes = as_axes(axis, x.ndim)
    result: Tensor = _logsumexp(x, axes=axes)
    return result if keepdims else result.squeeze(axes)


register(max, "amax")
register(min, "amin")
