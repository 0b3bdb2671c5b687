"""PyTorch's meanings of names that NumPy has too. `ambiguous.py` decides which calls come here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from ...core.dispatch import composed, register_as
from ...core.pairs import ValuesAndIndices
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views
from ..creation import as_shape, asarray
from ..movement import gathering, repetition, shape, splitting
from ..pointwise import elementwise
from ..reducing import reductions, sorting
from ..reducing.reductions import Axis


def _chosen(find: Callable[..., Tensor], x: Tensor, dim: int, keepdim: bool) -> ValuesAndIndices:
    """Gathering gives the whole gradient to the element that the index names."""
    if not x.ndim:
        return _chosen(find, x.reshape(1), dim, False)
    indices = find(x, dim, keepdims=True)
    values = gathering.take_along_axis(x, indices, dim)
    if keepdim:
        return ValuesAndIndices(values, indices)
    return ValuesAndIndices(shape.squeeze(values, dim), shape.squeeze(indices, dim))


@overload
def max(x: TensorLike, other: Tensor, /) -> Tensor: ...
@overload
def max(x: TensorLike, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@composed
def max(x: TensorLike, dim: Any, keepdim: bool = False, *, keepdims: bool = False) -> Any:
    """With `dim` or `keepdim`, the pair `(values, indices)`; of two tensors, their `maximum`."""
    if isinstance(dim, Tensor | np.ndarray):
        return elementwise.maximum(x, dim)
    return _chosen(reductions.argmax, asarray(x), dim, keepdim or keepdims)


@overload
def min(x: TensorLike, other: Tensor, /) -> Tensor: ...
@overload
def min(x: TensorLike, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@composed
def min(x: TensorLike, dim: Any, keepdim: bool = False, *, keepdims: bool = False) -> Any:
    """With `dim` or `keepdim`, the pair `(values, indices)`; of two tensors, their `minimum`."""
    if isinstance(dim, Tensor | np.ndarray):
        return elementwise.minimum(x, dim)
    return _chosen(reductions.argmin, asarray(x), dim, keepdim or keepdims)


def _corrected(spread: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(
        x: TensorLike,
        dim: Axis | bool = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
        axis: Axis = None,
        keepdims: bool = False,
    ) -> Tensor:
        """With `dim`, `keepdim` or `unbiased`, the divisor is by default the count less one."""
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        if None not in (unbiased, correction) or None not in (dim, axis):
            raise TypeError(f"{spread.__name__} got one setting under both of its names; pass only one")
        if correction is None:
            correction = 1 if unbiased is None else int(unbiased)
        return spread(x, axis if dim is None else dim, keepdims=keepdim or keepdims, ddof=correction)

    return call


var = _corrected(reductions.var)
std = _corrected(reductions.std)


@composed
def sort(x: TensorLike, dim: int = -1, descending: bool = False, *, stable: bool = False) -> ValuesAndIndices:
    """With `dim` or `descending`, the pair `(values, indices)`."""
    x = asarray(x)
    if not x.ndim:
        return _chosen(reductions.argmin, x, dim, False)
    indices = sorting.argsort(x, dim, descending=descending)
    return ValuesAndIndices(gathering.take_along_axis(x, indices, dim), indices)


def split(x: TensorLike, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """With `dim`, parts of the given size or sizes."""
    return tuple(splitting.split_with_sizes(x, split_size_or_sections, dim))


@register_as("Tensor.split")
def _split(
    x: Tensor, split_size: int | Sequence[int], dim: int = 0, *, axis: None = None
) -> tuple[Tensor, ...]:
    """As in PyTorch: views of the listed sizes, or all of one size but for a short last one."""
    if axis is not None:
        raise TypeError(
            "x.split takes the parts' sizes and `dim`, as in PyTorch. "
            "For NumPy's number of parts, write tg.split(x, parts, axis=...)."
        )
    return split(x, split_size, dim)


@returns_views
@composed
def squeeze(x: TensorLike, dim: int | Sequence[int], *more: int) -> Tensor:
    """An axis that is longer than 1 stays, unless it is given as `axis`."""
    x = asarray(x)
    axes = reductions.as_axes(as_shape(dim, *more), x.ndim or 1)
    return shape.reshape(x, [n for axis, n in enumerate(x.shape) if axis not in axes or n != 1])


def transpose(x: TensorLike, dim0: int, dim1: int) -> Tensor:
    """Two separate axes are swapped."""
    x = asarray(x)
    return shape.swapaxes(x, dim0, dim1) if x.ndim else shape.swapaxes(x[None], dim0, dim1).reshape(())


def repeat(x: Tensor, repeats: int | Sequence[int], *more: int) -> Tensor:
    """With a count for each axis, the whole tensor is repeated, as by `tile`."""
    return repetition.tile(x, repeats, *more)


def nonzero(x: TensorLike, *, as_tuple: bool) -> Any:
    """With `as_tuple=False`, one matrix with a position in each row."""
    return gathering.nonzero(x) if as_tuple else gathering.argwhere(x)
