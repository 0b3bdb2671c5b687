"""Sorting and searching. Primitives find only the positions; values are gathered, and so have gradients."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.batching import along_axes
from ...core.dispatch import op, op_in_two_orders, register_as
from ...core.pairs import ValuesAndIndices
from ...core.primitive import primitive
from ...core.shapes import ArrayType
from ...core.tensor import Tensor, TensorLike
from ..creation import asarray
from ..movement.gathering import take_along_axis
from ..movement.splitting import along
from ..pointwise.elementwise import ANY, NUMERIC
from .cumulative import axis_example, one_axis


@primitive(shape=lambda x, axis: (x.shape, np.intp), batch=along_axes, domain=ANY, example=axis_example)
def argsort_p(x: Any, *, axis: int) -> Any:
    """The positions in ascending order of their values. Ties keep their order."""
    return np.argsort(x, axis, kind="stable")


@op_in_two_orders(2)
def argsort(
    x: TensorLike, axis: int | None = -1, descending: bool = False, *, kind: Any = None, stable: Any = None
) -> Tensor:
    """The positions that would sort `x` along an axis.

    Equal elements keep their order, whatever `kind` and `stable` ask for. NaN counts as the largest.
    """
    x, axis = one_axis(asarray(x), axis)
    if descending:
        return top_positions_p(x, axis=axis, count=x.shape[axis], largest=True)
    return argsort_p(x, axis=axis)


@op_in_two_orders(2)
def sort(
    x: TensorLike, axis: int | None = -1, descending: bool = False, *, kind: Any = None, stable: Any = None
) -> Tensor:
    """The sorted values. The sort is stable, as in `argsort`."""
    return take_along_axis(x, argsort(x, axis, descending=descending), axis)


@register_as("numpy.partition")
def _partition(x: Tensor, kth: Any, axis: int | None = -1) -> Tensor:
    """A sorted tensor is partitioned at every position."""
    return sort(x, axis)


def _top_example(draw: Any) -> Any:
    x = draw.array(draw.shape(min_dims=1))
    axis = draw.integer(0, x.ndim - 1)
    return draw.call(x, axis=axis, count=draw.integer(0, x.shape[axis]), largest=draw.choice(False, True))


def _top_shape(x: Any, axis: int, count: int, largest: bool) -> ArrayType:
    return (*x.shape[:axis], count, *x.shape[axis + 1 :]), np.intp


@primitive(expand=True, shape=_top_shape, batch=along_axes, domain=ANY, example=_top_example)
def top_positions_p(x: Any, *, axis: int, count: int, largest: bool) -> Any:
    """The first `count` positions of a stable sort, which the compiler can find without sorting the rest."""
    if largest:  # Negating would misplace NaN, and fail for unsigned numbers.
        backwards = np.flip(argsort_p.apply(np.flip(x, axis), axis=axis), axis)
        return x.shape[axis] - 1 - along(backwards, axis, slice(count))
    return along(argsort_p.apply(x, axis=axis), axis, slice(count))


@op
def topk(
    x: TensorLike, k: int, axis: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The `k` largest or smallest values along an axis, and their positions.

    Args:
        x: The values.
        k: How many to take.
        axis: The axis to search. Also spelled `dim`.
        largest: If False, the smallest are taken.
        sorted: Has no effect, since the values are always in order.

    Returns:
        `(values, indices)`, each in the shape of `x` with `k` on that axis.

    Examples:
        >>> values, indices = tg.topk(tg.tensor([1.0, 5.0, 3.0]), 2)
        >>> values
        tensor([5., 3.], dtype=float64)
        >>> indices
        tensor([1, 2], dtype=int64)
    """
    if not np.ndim(x) and k == 1:
        return ValuesAndIndices(asarray(x).copy(), asarray(0))
    x, axis = one_axis(asarray(x), axis)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"topk cannot take {k} elements from axis {axis} of shape {x.shape}")
    indices = top_positions_p(x, axis=axis, count=int(k), largest=bool(largest))
    return ValuesAndIndices(take_along_axis(x, indices, axis), indices)


def _search_example(draw: Any) -> Any:
    known = np.sort(draw.array(draw.shape(min_dims=1)))
    sought = draw.array((*draw.broadcastable_to(known.shape[:-1]), draw.side()))
    return draw.call(known, sought, side=draw.choice("left", "right"))


def _search_shape(known: Any, sought: Any, side: str) -> ArrayType:
    return (*np.broadcast_shapes(known.shape[:-1], sought.shape[:-1]), sought.shape[-1]), np.intp


@primitive(core=(1, 1), shape=_search_shape, domain=NUMERIC, example=_search_example)
def searchsorted_p(known: Any, sought: Any, *, side: Any) -> Any:
    """For each sorted row of `known`, where the values in its row of `sought` would go."""
    search = np.vectorize(lambda a, v: a.searchsorted(v, side), [np.intp], signature="(n),(m)->(m)")
    return search(known, sought)


@op
def searchsorted(
    known: TensorLike,
    sought: TensorLike,
    side: str | None = None,
    sorter: TensorLike | None = None,
    *,
    right: bool = False,
    out_int32: bool = False,
) -> Tensor:
    """Where each sought value belongs in an ascending vector; or row by row, in a batch of them.

    Args:
        known: The values to search among.
        sought: The values to place.
        side: "left", the default, places a value before its equals, and "right" after them.
        sorter: The positions that sort `known`, if it is not in order.
        right: PyTorch's way to say `side="right"`.
        out_int32: Whether the result is int32, and not int64.

    Returns:
        Positions, in the shape of `sought`.
    """
    known, sought = asarray(known), asarray(sought)
    side = "right" if right else side or "left"
    if sorter is not None:
        known = take_along_axis(known, sorter)
    if known.ndim > 1:
        found = searchsorted_p(known, sought, side=side)
    else:
        found = searchsorted_p(known, sought.ravel(), side=side).reshape(sought.shape)
    return found.astype(np.int32) if out_int32 else found


@op
def bucketize(
    x: TensorLike, boundaries: TensorLike, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """For each element, how many of the ascending boundaries are below it, or with `right` not above it."""
    return searchsorted(boundaries, x, right=right, out_int32=out_int32)
