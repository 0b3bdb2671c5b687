"""PyTorch's habits that have no counterpart in NumPy, or that take their arguments in another way."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dispatch import op, register, register_as, takes_arguments_of
from ...core.methods import check_device
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views, strides_of
from ..contractions import convolution
from ..contractions.products import cross, squared_distances
from ..creation import as_floats, asarray, given_shape, tensor, zeros
from ..linalg.matrices import matrix_norm
from ..movement.diagonals import diag
from ..movement.gathering import argwhere, nonzero, take
from ..movement.repetition import flip
from ..movement.shape import broadcast_to, moveaxis, view_of
from ..pointwise import elementwise
from ..pointwise.elementwise import where
from ..pointwise.logits import subtract
from ..reducing.cumulative import one_axis
from ..reducing.norms import vector_norm
from ..reducing.reductions import Axis


@register
def to(
    x: Tensor,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """The tensor in another dtype, or itself if it has that dtype.

    Each target is a dtype, a tensor whose dtype is wanted, or the device "cpu". With `copy`, the result is
    always a new tensor. `non_blocking` and `memory_format` have no effect.
    """
    result = asarray(x, target_dtype(targets, dtype, device))
    return result.copy() if copy else result


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`asarray`: a tensor as it is, or anything else as a new one."""
    check_device(device)
    return asarray(data, dtype)


def scalar_tensor(value: float, dtype: Any = None, device: Any = None) -> Tensor:
    """A number as a tensor with no axes. It is float32 unless `dtype` says otherwise."""
    return as_tensor(value, dtype or np.float32, device)


@register_as("Tensor.new")
def _new(x: Tensor, *data: Any) -> Tensor:
    """A tensor of this one's dtype: of the given values, or of zeros with the given sizes or shape."""
    return of_sizes_or_values(data, x.dtype)


def of_sizes_or_values(data: tuple[Any, ...], dtype: Any) -> Tensor:
    """What PyTorch's old constructors make of their arguments. A tuple of whole numbers is a shape."""
    sizes = data[0] if len(data) == 1 and isinstance(data[0], tuple) else data
    if all(isinstance(size, int | np.integer) for size in sizes):
        return zeros(sizes if data else 0, dtype=dtype)
    if len(data) > 1:
        raise TypeError(f"pass whole numbers as the sizes, or one sequence as the values, not {data}")
    return tensor(data[0], dtype)


@register_as("Tensor.numel")
def numel(x: Tensor) -> int:
    """The number of elements."""
    return x.numel()


@register
def is_contiguous(x: Tensor) -> bool:
    """Whether the elements lie in row-major order with no gaps. A computed result's always do."""
    return x.contiguous() is x


def is_floating_point(x: Tensor) -> bool:
    """Whether the elements are real floats."""
    return x.is_floating_point()


def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    """The shape that all of these broadcast to."""
    return np.broadcast_shapes(*shapes)


def target_dtype(targets: tuple[Any, ...], dtype: Any, device: Any) -> Any:
    """The dtype that the arguments of a `to` ask for, if any."""
    check_device(device)
    for target in targets:
        if isinstance(target, str) and target not in np.sctypeDict:
            check_device(target)
        elif target is not None:
            dtype = target.dtype if isinstance(target, Tensor) else target
    return dtype


@returns_views
@op
def expand(x: TensorLike, *sizes: Any, size: Any = None) -> Tensor:
    """`broadcast_to`, where -1 keeps an axis's size."""
    x, shape = asarray(x), given_shape(sizes, size)
    present = dict(enumerate(x.shape, len(shape) - x.ndim))
    return broadcast_to(x, [present.get(i, n) if n == -1 else n for i, n in enumerate(shape)])


@returns_views
@op
def t(x: Tensor) -> Tensor:
    """The transpose of a matrix, as a view. A vector or a number stays as it is."""
    if x.ndim > 2:
        raise ValueError(f"t() transposes a matrix, not shape {x.shape}; use .mT or swapaxes")
    return x.transpose()


@op
def norm(x: TensorLike, p: Any = 2, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The p-norm of the elements. `linalg.norm` treats a matrix as an operator instead."""
    if p == "nuc":
        return matrix_norm(x, p, axis or (-2, -1), keepdims)
    return vector_norm(x, 2 if p in ("fro", None) else p, axis, keepdims)


@op
def cdist(x: TensorLike, y: TensorLike, p: float = 2, compute_mode: str | None = None) -> Tensor:
    """The distances from each row of `x` to each row of `y`, from differences in any `compute_mode`."""
    x, y = as_floats(x), as_floats(y)
    if p < 0 or min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-1]:
        raise ValueError(
            f"cdist needs p >= 0 and rows of one length, not p={p} and shapes {x.shape} and {y.shape}"
        )
    if p == 2 and x.ndim == 2 and y.ndim == 2:
        squares = squared_distances(x, y)
        return where(squares == 0, 0, squares).sqrt()  # The root's derivative is infinite at 0.
    return vector_norm(x[..., :, None, :] - y[..., None, :, :], p, -1)


@returns_views
@op
def unfold(x: TensorLike, axis: int, size: int, step: int) -> Tensor:
    """A view of windows along an axis, whose elements make a new last axis."""
    if not np.ndim(x):
        return unfold(asarray(x)[None], axis, size, step)[0]
    x, axis = one_axis(asarray(x), axis)
    if not (0 <= size <= x.shape[axis] and step > 0):
        raise ValueError(f"windows of {size}, {step} apart, do not fit axis {axis} of shape {x.shape}")

    def windows(whole: Tensor) -> Tensor:
        if not size:
            none = np.zeros((whole.shape[axis] // step + 1, 0), int)
            return moveaxis(take(whole, none, axis), axis + 1, -1).copy()
        parts = convolution.windows(moveaxis(whole, axis, -1), (size,), (step,), (1,))
        return moveaxis(parts, -2, axis).copy()

    before = strides_of(x)
    strides = (*before[:axis], before[axis] * step, *before[axis + 1 :], before[axis])
    return view_of(x, windows(x), windows, None, strides)


@op
def masked_select(x: TensorLike, mask: TensorLike) -> Tensor:
    """A vector of the elements where the mask holds. `x` and the mask broadcast."""
    shape = np.broadcast_shapes(np.shape(x), np.shape(mask))
    return broadcast_to(x, shape)[broadcast_to(asarray(mask, bool), shape)]


def _times(factor: Any, x: TensorLike) -> TensorLike:
    if factor is None:
        return x
    product: TensorLike = factor * (x if isinstance(x, int | float) else asarray(x))  # Numbers never promote.
    return product


@register_as("Tensor.add")
def add(x: TensorLike, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
    """`x + other`, or with `alpha`, `x + alpha * other`."""
    return elementwise.add(x, _times(alpha, other))


@register_as("Tensor.sub")
def sub(x: TensorLike, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
    """`x - other`, or with `alpha`, `x - alpha * other`."""
    return subtract(x, _times(alpha, other))


def rsub(x: TensorLike, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
    """`other - x`, or with `alpha`, `other - alpha * x`."""
    return sub(other, x, alpha)


@register_as("Tensor.div")
def div(x: TensorLike, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
    """`x / other`. A `rounding_mode` of "floor" rounds it down, and "trunc" towards zero."""
    if rounding_mode is None:
        return elementwise.divide(x, other)
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(f"div's rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")
    floored = elementwise.floor_divide(x, other)
    if rounding_mode == "floor":
        return floored
    if floored.is_floating_point():
        return elementwise.divide(x, other).trunc()
    # Large whole numbers would not survive a division in floats.
    return where((floored < 0) & (elementwise.remainder(x, other) != 0), floored + 1, floored)


@register_as("Tensor.addcmul")
def addcmul(x: Tensor, a: Any, b: Any, value: Any = None) -> Tensor:
    """`x + a * b`, or with `value`, `x + value * a * b`."""
    return x + _times(value, a * b)


@register_as("Tensor.addcdiv")
def addcdiv(x: Tensor, a: Any, b: Any, value: Any = None) -> Tensor:
    """`x + a / b`, or with `value`, `x + value * a / b`."""
    if isinstance(a, int | float) and value is not None and not isinstance(value, int | float):
        value, a, b = a, b, value  # PyTorch still takes its old order, with the factor first.
    return x + _times(value, a / b)


@register_as("Tensor.where")
def _where(x: Tensor, condition: TensorLike, other: TensorLike) -> Tensor:
    """`x` where the condition holds, and `other` elsewhere."""
    return where(condition, x, other)


@register_as("Tensor.flip")
@takes_arguments_of(flip)
def _flip(x: Tensor, *axes: Any, **named: Any) -> Tensor:
    """A copy with the elements in reverse order along some axes. `tg.flip` gives a view, as in NumPy."""
    return flip(x, *axes, **named).copy()


@register_as("Tensor.nonzero")
def _nonzero(x: Tensor, *, as_tuple: bool | None = None) -> Any:
    """The positions that are not zero. `as_tuple` must choose: a tensor for each axis, or one matrix."""
    if as_tuple is None:
        raise TypeError(
            "x.nonzero gives a tuple in NumPy, but a matrix in PyTorch. Pass as_tuple=True or as_tuple=False."
        )
    return nonzero(x) if as_tuple else argwhere(x)


@register_as("Tensor.cross")
def _cross(x: Tensor, other: TensorLike, dim: int | None = None) -> Tensor:
    """The cross products along an axis. As in PyTorch, it is by default the first of size 3."""
    first = x.shape.index(3) - x.ndim if 3 in x.shape else -1
    return cross(x, other, axis=first if dim is None else dim)


@register_as("Tensor.diag")
def _diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """A vector as a diagonal matrix, or a matrix's diagonal. As in PyTorch, it is a copy."""
    return diag(x, diagonal).copy()


@register_as("Tensor.reciprocal")
def _reciprocal(x: Tensor) -> Tensor:
    """`1 / x` for each element. As in PyTorch, integers give floats."""
    return elementwise.reciprocal(as_floats(x))
