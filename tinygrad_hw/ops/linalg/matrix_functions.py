"""More of `tg.linalg`: the exponential and the logarithm of the determinant, and matrices made of others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...core.dispatch import composed
from ...core.dtypes import conjugated, is_inexact
from ...core.primitive import primitive
from ...core.shapes import like_first
from ...core.tensor import Tensor, TensorLike
from ...core.views import returns_views
from ..creation import as_floats, asarray, ones_like
from ..movement import diagonals
from ..movement.shape import broadcast_to, concatenate, moveaxis
from ..pointwise.elementwise import natural_log
from ..reducing.cumulative import cumprod
from .matrices import as_matrices, inv, slogdet, solve
from .solvers import square_example


def _exp_gradient(g: Any, out: Any, a: Any) -> Any:
    """The exponential of `[[x, e], [0, x]]` holds, at the top right, that of `x` differentiated along `e`."""
    side = a.shape[-1]
    # A large `e` would be scaled down together with `x`, which would then be lost to rounding.
    size = 2 ** np.floor(np.log2(1 + abs(g).sum(axis=(-2, -1), keepdims=True)))
    top, bottom = np.concatenate([a.mT, g / size], axis=-1), np.concatenate([np.zeros_like(g), a.mT], axis=-1)
    return matrix_exp_p.apply(np.concatenate([top, bottom], axis=-2))[..., :side, side:] * size


@primitive(_exp_gradient, core=(2,), shape=like_first, holomorphic=True, example=square_example)
def matrix_exp_p(a: Any) -> Any:
    """SciPy's `expm`. A matrix that is not finite gives NaN."""
    from scipy.linalg import expm

    finite = np.isfinite(a).all(axis=(-2, -1), keepdims=True)
    return np.where(finite, expm(np.where(finite, a, 0)), np.nan).astype(a.dtype)


@composed
def matrix_exp(a: TensorLike) -> Tensor:
    """The exponential of each square matrix: the sum of `matrix_power(a, k) / k!`."""
    return matrix_exp_p(as_matrices(a, "matrix_exp"))


@composed
def logdet(a: TensorLike) -> Tensor:
    """The logarithm of each determinant, without overflow. It is NaN where a real one is negative."""
    sign, size = slogdet(a)
    with np.errstate(all="ignore"):
        return size + natural_log(sign)


@composed
def tensorinv(a: TensorLike, ind: int = 2) -> Tensor:
    """The inverse of `a` as a matrix whose rows are its first `ind` axes. The other axes come first."""
    a = asarray(a)
    rows, columns = a.shape[:ind], a.shape[ind:]
    if ind < 1 or math.prod(rows) != math.prod(columns):
        raise LinAlgError(f"tensorinv needs as many elements in the first {ind} axes of {a.shape} as after")
    return inv(a.reshape(math.prod(rows), math.prod(rows))).reshape(columns + rows)


@composed
def tensorsolve(
    a: TensorLike, b: TensorLike, axes: Sequence[int] | None = None, *, dims: Sequence[int] | None = None
) -> Tensor:
    """The `x` with `tensordot(a, x, x.ndim) == b`, once any `axes`, or `dims`, of `a` are moved last."""
    a, b = asarray(a), asarray(b)
    if moved := axes or dims:
        a = moveaxis(a, moved, range(-len(moved), 0))
    shape = a.shape[b.ndim :]
    if not math.prod(shape) == math.prod(a.shape[: b.ndim]) == b.size:
        raise LinAlgError(f"tensorsolve needs as many unknowns as equations, not shapes {a.shape}, {b.shape}")
    return solve(a.reshape(b.size, b.size), b.ravel()).reshape(shape)


@composed
def vander(x: TensorLike, N: int | None = None) -> Tensor:
    """The powers 0 to `N - 1` of each element, along a new last axis. By default the result is square."""
    x = asarray(x)
    x = x if x.ndim else x[None]
    count = x.shape[-1] if N is None else N
    if count < 1:
        raise ValueError(f"vander needs at least one power, not N={count}")
    column = (x if is_inexact(x.dtype) else x.astype(np.int64))[..., None]
    return cumprod(concatenate([ones_like(column), broadcast_to(column, (*x.shape, count - 1))], -1), -1)


@composed
def householder_product(a: TensorLike, tau: TensorLike) -> Tensor:
    """The first columns of a product of reflections `I - tau[i] * outer(v, v.conj())`.

    Each `v` is a column of `a` below the diagonal, with a 1 on the diagonal, as LAPACK's `geqrf` leaves it.
    """
    a, tau = as_matrices(a, "householder_product", square=False), as_floats(tau)
    rows, columns = a.shape[-2:]
    if not (tau.ndim and rows >= columns >= tau.shape[-1]):
        raise LinAlgError(f"householder_product needs rows >= columns >= factors, not {a.shape}, {tau.shape}")
    eye = np.eye(rows, columns, dtype=a.dtype)
    vectors, result = diagonals.tril(a, -1) + eye, broadcast_to(eye, a.shape).copy()
    for i in reversed(range(tau.shape[-1])):
        v = vectors[..., i, None]
        result = result - (tau[..., i, None, None] * v) @ (conjugated(v).mT @ result)
    return result


@returns_views
@composed
def diagonal(x: TensorLike, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """`tg.diagonal`, by default of the last two axes."""
    return diagonals.diagonal(x, offset, dim1, dim2)


@composed
def trace(x: TensorLike, *, offset: int = 0) -> Tensor:
    """The sum along a diagonal of the last two axes."""
    return diagonal(x, offset=offset).sum(-1)


@returns_views
@composed
def matrix_transpose(x: TensorLike) -> Tensor:
    """A view with the last two axes exchanged, which is also `x.mT`."""
    return asarray(x).mT
