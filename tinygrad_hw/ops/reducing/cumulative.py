"""Running sums and products, and differences. No gradient divides by an element, so zeros are safe."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...core.batching import along_axes
from ...core.dispatch import op, register_as
from ...core.primitive import Domain, primitive
from ...core.shapes import ArrayType
from ...core.tensor import Tensor, TensorLike
from .. import quick
from ..creation import as_floats, asarray
from ..movement.shape import concatenate, moveaxis
from ..movement.splitting import along, axis_length
from ..pointwise.elementwise import ANY, scale
from .reductions import Axis, as_axes, reduced_shape, reduction, sum_dtype

_NEAR_ONE = Domain(-1.5, 1.5, "fib")  # Long products of these do not overflow.


def axis_example(draw: Any) -> Any:
    """Draw a test call with one `axis`."""
    x = draw.array(draw.shape(min_dims=1))
    return draw.call(x, axis=draw.integer(0, x.ndim - 1))


def one_axis(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """A tensor and an axis that is not negative. No axis stands for the flattened tensor."""
    x = x.ravel() if axis is None or not x.ndim else x
    return x, normalize_axis_index(axis or 0, x.ndim)


def _delayed(x: Any, steps: int, axis: int, fill: float) -> Any:
    """Each element moved `steps` places on, with `fill` coming in."""
    start = np.full_like(along(x, axis, slice(steps)), fill)
    return np.concatenate([start, along(x, axis, slice(-steps))], axis)


def _running(combine: Callable[..., Any], x: Any, axis: int) -> Any:
    """NumPy goes from one element to the next, so a long run of narrow floats would drift."""
    dtype = quick.accumulator(x.dtype, x.shape[axis])
    return combine(x, axis) if dtype == x.dtype else combine(x, axis, dtype).astype(x.dtype)


def _cumsum_gradient(g: Any, out: Any, x: Any, axis: int) -> Any:
    return np.flip(cumsum_p.apply(np.flip(g, axis), axis=axis), axis)


def _running_shape(x: Any, axis: int) -> ArrayType:
    return x.shape, sum_dtype(x.dtype)


@primitive(
    _cumsum_gradient,
    shape=_running_shape,
    batch=along_axes,
    takes_complex=True,
    domain=ANY,
    example=axis_example,
)
def cumsum_p(x: Any, *, axis: int) -> Any:
    """The running sums along an axis."""
    return _running(np.cumsum, x, axis)


def _cumprod_gradient(g: Any, out: Any, x: Any, axis: int) -> Any:
    """Solve `total[i] = g[i] + x[i + 1] * total[i + 1]`, doubling the reach of each element every round."""
    total, factor = np.flip(g, axis), _delayed(np.flip(x, axis), 1, axis, 0)
    for level in range(max(x.shape[axis] - 1, 0).bit_length()):
        total = total + scale(_delayed(total, 2**level, axis, 0), factor)
        factor = scale(_delayed(factor, 2**level, axis, 0), factor)
    return scale(np.flip(total, axis), _delayed(out, 1, axis, 1))


@primitive(
    _cumprod_gradient,
    shape=_running_shape,
    batch=along_axes,
    holomorphic=True,
    domain=_NEAR_ONE,
    example=axis_example,
)
def cumprod_p(x: Any, *, axis: int) -> Any:
    """The running products along an axis."""
    return _running(np.cumprod, x, axis)


def product_of_others(x: Any, axis: int) -> Any:
    """For each element, the product of the others along an axis."""
    before = _delayed(cumprod_p.apply(x, axis=axis), 1, axis, 1)
    after = _delayed(cumprod_p.apply(np.flip(x, axis), axis=axis), 1, axis, 1)
    return scale(before, np.flip(after, axis))


def _product_shape(x: Any, axis: int) -> ArrayType:
    return (*x.shape[:axis], 1, *x.shape[axis + 1 :]), sum_dtype(x.dtype)


@primitive(
    lambda g, out, x, axis: scale(g, product_of_others(x, axis)),
    shape=_product_shape,
    batch=along_axes,
    holomorphic=True,
    domain=_NEAR_ONE,
    example=axis_example,
)
def prod_p(x: Any, *, axis: int) -> Any:
    """The product along one axis, which stays with size 1."""
    return _running(functools.partial(np.prod, keepdims=True), x, axis)


@op
def cumsum(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running sums along an axis.

    Args:
        x: The values.
        axis: The axis to run along, or None for the flattened tensor. Also spelled `dim`.
        dtype: The dtype to compute in and to return.

    Returns:
        The shape of `x`, or a vector if no axis is given.

    Examples:
        >>> tg.cumsum(tg.tensor([1, 2, 3]))
        tensor([1, 3, 6], dtype=int64)
    """
    x, axis = one_axis(asarray(x, dtype), axis)
    return asarray(cumsum_p(x, axis=axis), dtype)


@op
def cumprod(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running products along an axis, or along the flattened tensor if none is given."""
    x, axis = one_axis(asarray(x, dtype), axis)
    return asarray(cumprod_p(x, axis=axis), dtype)


@register_as("numpy.cumulative_sum")
def _cumulative_sum(
    x: Tensor, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Tensor:
    sums = cumsum(x, axis, dtype)
    return _after(0, sums, axis or 0) if include_initial else sums


@register_as("numpy.cumulative_prod")
def _cumulative_prod(
    x: Tensor, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Tensor:
    products = cumprod(x, axis, dtype)
    return _after(1, products, axis or 0) if include_initial else products


def _after(initial: int, x: Tensor, axis: int) -> Tensor:
    edge = reduced_shape(x.shape, as_axes(axis, x.ndim), keepdims=True)
    return concatenate([np.full(edge, initial, x.dtype), x], axis)


@reduction
def prod(x: TensorLike, axis: Axis = None, keepdims: bool = False, dtype: DTypeLike | None = None) -> Tensor:
    """The product of the elements along some axes, or of all. Its gradient is right at zeros too."""
    x = asarray(x, dtype)
    axes = as_axes(axis, x.ndim)
    others = [size for i, size in enumerate(x.shape) if i not in axes]
    rows = moveaxis(x, axes, range(len(axes))).reshape(math.prod(x.shape[i] for i in axes), *others)
    kept = [1 if i in axes else size for i, size in enumerate(x.shape)]
    return asarray(prod_p(rows, axis=0).reshape(kept if keepdims else others), dtype)


@op
def logcumsumexp(x: TensorLike, axis: int | None = None) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow or underflow."""
    x = as_floats(x).copy()
    total, axis = one_axis(x, axis)
    for level in range(max(axis_length(total, axis) - 1, 0).bit_length()):
        total = np.logaddexp(total, _delayed(total, 2**level, axis, -math.inf))
    return total if x.ndim else x


@op
def diff(
    x: TensorLike,
    n: int = 1,
    axis: int = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> Tensor:
    """The differences between neighbours, taken `n` times, after values are put before and after `x`."""
    if n < 0:
        raise ValueError(f"diff's order must not be negative, and is {n}")
    result = asarray(x).copy()
    if n and (prepend is not None or append is not None):
        edge = reduced_shape(result.shape, as_axes(axis, result.ndim), keepdims=True)
        parts = [asarray(part) for part in (prepend, result, append) if part is not None]
        result = concatenate([part if part.ndim else part.broadcast_to(edge) for part in parts], axis)
    for _ in range(n):
        later = along(result, axis, slice(1, None))
        earlier = along(result, axis, slice(-1))
        result = later != earlier if result.dtype == bool else later - earlier
    return result
