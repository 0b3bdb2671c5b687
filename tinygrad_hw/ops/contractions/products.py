"""Matrix products and distances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...core.batching import aligned
from ...core.dispatch import op
from ...core.dtypes import conjugated
from ...core.primitive import primitive
from ...core.shapes import ArrayType
from ...core.tensor import Tensor, TensorLike
from .. import quick
from ..creation import asarray
from ..movement.shape import moveaxis, stack
from ..movement.splitting import with_axes
from ..pointwise.elementwise import ANY
from ..reducing.reductions import unbroadcast
from .sparse_products import is_sparse, spmm


def summed_product(a: Any, b: Any, shape: tuple[int, ...]) -> Any:
    """`a @ b`, summed over the batch axes along which an operand of this shape was broadcast."""
    return unbroadcast(product(a, b), shape)


def _matrices_example(draw: Any) -> Any:
    batch, (n, k, m) = draw.shape(max_dims=2), draw.shape(min_dims=3, max_dims=3)
    return draw.call(
        draw.array((*draw.broadcastable_to(batch), n, k)), draw.array((*draw.broadcastable_to(batch), k, m))
    )


def _product_shape(a: Any, b: Any) -> ArrayType:
    leading = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return (*leading, a.shape[-2], b.shape[-1]), np.result_type(a, b)


@primitive(
    [
        lambda g, out, a, b: summed_product(g, b.mT, a.shape),
        lambda g, out, a, b: summed_product(a.mT, g, b.shape),
    ],
    shape=_product_shape,
    batch=lambda node, size, a, b: matmul(*aligned(node, (a, b), cores=(2, 2))),
    sums=True,
    holomorphic=True,
    domain=ANY,
    example=_matrices_example,
)
def matmul_p(a: Any, b: Any) -> Any:
    """Operands have at least two axes."""
    return quick.matmul(a, b)


def product(a: Any, b: Any) -> Any:
    """`a @ b` for rules and composed primitives, which is faster on arrays."""
    return matmul_p(a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else quick.matmul(a, b)


@op
def matmul(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix product `a @ b`. Leading axes are a batch, and broadcast.

    Args:
        a: Shape `(..., n, k)`, or a vector of shape `(k,)`.
        b: Shape `(..., k, m)`, or a vector of shape `(k,)`.

    Returns:
        Shape `(..., n, m)`, without `n` if `a` is a vector and without `m` if `b` is one.

    Examples:
        >>> tg.matmul(tg.ones(5, 2, 3), tg.ones(3, 4)).shape
        (5, 2, 4)
    """
    if is_sparse(a) or is_sparse(b):
        return spmm(a, b)
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
        raise ValueError(
            f"cannot multiply matrices of shapes {a.shape} and {b.shape}: the inner sizes must match"
        )
    if (a.ndim == 2 and b.ndim == 2) or (a.ndim >= 2 and b.ndim > 2):
        return matmul_p(a, b)
    if b.ndim > 2:
        return matmul_p(a.reshape(1, len(a)), b).squeeze(-2)
    rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])  # One large product beats a batch of small ones.
    return matmul_p(rows, b if b.ndim == 2 else b.reshape(len(b), 1)).reshape(a.shape[:-1] + b.shape[1:])


@op
def dot(a: TensorLike, b: TensorLike) -> Tensor:
    """As in NumPy: sum over the last axis of `a` and the second last, or only, axis of `b`."""
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    if b.ndim <= 2:
        return matmul(a, b)
    columns = moveaxis(b, -2, 0).reshape(b.shape[-2], math.prod(b.shape[:-2]) * b.shape[-1])
    return matmul(a, columns).reshape(*a.shape[:-1], *b.shape[:-2], b.shape[-1])


@op
def outer(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix of all products `a[i] * b[j]`, after both are flattened."""
    return asarray(a).reshape(-1, 1) * asarray(b).reshape(1, -1)


@op
def tensordot(a: TensorLike, b: TensorLike, axes: Any = 2, *, dims: Any = None) -> Tensor:
    """Sum over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""
    a, b = asarray(a), asarray(b)
    if dims is not None:
        axes = dims
    pair: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    mine = normalize_axis_tuple(pair[0], a.ndim)
    theirs = normalize_axis_tuple(pair[1], b.ndim)
    if [a.shape[axis] for axis in mine] != [b.shape[axis] for axis in theirs]:
        raise ValueError(f"axes {mine} of shape {a.shape} do not match axes {theirs} of shape {b.shape}")
    count, length = len(mine), math.prod(a.shape[axis] for axis in mine)
    a, b = moveaxis(a, mine, range(-count, 0)), moveaxis(b, theirs, range(count))
    rows, columns = a.shape[: a.ndim - count], b.shape[count:]
    return (a.reshape(*rows, length) @ b.reshape(length, math.prod(columns))).reshape(rows + columns)


@op
def inner(a: TensorLike, b: TensorLike) -> Tensor:
    """Sum products over the last axes of `a` and `b`. The other axes of `a` come first in the result."""
    return tensordot(a, b, (-1, -1) if np.ndim(a) and np.ndim(b) else 0)


@op
def vecdot(a: TensorLike, b: TensorLike, axis: int = -1) -> Tensor:
    """Dot products along one axis, with the others broadcast. A complex `a` is conjugated."""
    rows = moveaxis(conjugated(asarray(a)), axis, -1)[..., None, :]
    columns = moveaxis(b, axis, -1)[..., None]
    return (rows @ columns)[..., 0, 0]


@op
def vdot(a: TensorLike, b: TensorLike) -> Tensor:
    """The dot product of two flattened tensors. A complex `a` is conjugated."""
    return vecdot(asarray(a).ravel(), asarray(b).ravel())


@op
def kron(a: TensorLike, b: TensorLike) -> Tensor:
    """The Kronecker product: a block `a[i, j] * b` for each element of `a`."""
    a, b = with_axes(a, np.ndim(b)), with_axes(b, np.ndim(a))
    product = a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * b.ndim]
    return product.reshape([n * m for n, m in zip(a.shape, b.shape, strict=True)])


@op
def cross(a: TensorLike, b: TensorLike, *, axis: int = -1) -> Tensor:
    """The cross products of vectors of length 3 along an axis, with the other axes broadcast."""
    a, b = moveaxis(a, axis, -1), moveaxis(b, axis, -1)
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise ValueError(f"cross needs vectors of 3 along axis {axis}, not {a.shape[-1]} and {b.shape[-1]}")
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], axis)


def _distance_gradient(g: Any, points: Any, others: Any) -> Any:
    """2 * sum over j of g[i, j] * (points[i] - others[j]), centred so that a large offset does not cancel."""
    centre = points.sum(axis=0) / max(len(points), 1)
    return 2 * (g.sum(axis=1, keepdims=True) * (points - centre) - product(g, others - centre))


def _points_example(draw: Any) -> Any:
    n, k, width = draw.shape(min_dims=3, max_dims=3, min_side=1)
    return draw.call(draw.array((n, width)), draw.array((k, width)))


@primitive(
    [lambda g, out, x, y: _distance_gradient(g, x, y), lambda g, out, x, y: _distance_gradient(g.T, y, x)],
    expand=lambda x, y: np.square(x[:, None] - y).sum(axis=2),
    shape=lambda x, y: ((len(x), len(y)), np.result_type(x, y)),
    example=_points_example,
)
def squared_distances(x: Any, y: Any) -> Any:
    """From each row of `x` to each row of `y`, by differences: expanding the square would cancel."""
    from scipy.spatial.distance import cdist

    return cdist(x, y, "sqeuclidean").astype(np.result_type(x, y))
