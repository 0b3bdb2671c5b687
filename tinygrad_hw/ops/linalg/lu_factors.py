"""LU factorisation with partial pivoting, and solving with factors that are known."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ...core.dispatch import composed
from ...core.primitive import primitive
from ...core.tensor import Tensor, TensorLike
from ...core.writes import stop_gradient
from ..creation import asarray
from ..movement.diagonals import diagonal, tril, triu
from . import solvers
from .matrices import as_matrices, solve_triangular


class LUResult(NamedTuple):
    """The matrix is `P @ L @ U`: a permutation, a lower triangle with a unit diagonal, and an upper one."""

    P: Tensor
    L: Tensor
    U: Tensor


class LUFactorResult(NamedTuple):
    """Both triangles in one matrix. Row `i` was exchanged with row `pivots[i] - 1`, as in PyTorch."""

    LU: Tensor
    pivots: Tensor


def _pivots_example(draw: Any) -> Any:
    rows = draw.side()
    pivots = draw.indices(rows, (*draw.shape(max_dims=1), draw.integer(1, rows))) + 1
    return draw.call(pivots, rows=rows, dtype=np.dtype(draw.choice("f4", "f8")))


@primitive(
    core=(1,),
    shape=lambda pivots, rows, dtype: ((*pivots.shape[:-1], rows, rows), dtype),
    example=_pivots_example,
)
def permutation_p(pivots: Any, *, rows: int, dtype: np.dtype[Any]) -> Any:
    """The matrix `P` that undoes these exchanges of rows."""
    if pivots.size and not 1 <= pivots.min() <= pivots.max() <= rows:
        raise ValueError(f"pivots count rows from 1 to {rows}, as lu_factor gives them")
    order = np.broadcast_to(np.arange(rows), (*pivots.shape[:-1], rows)).copy()
    for i in range(pivots.shape[-1]):
        others, own = pivots[..., i, None] - 1, order[..., i, None].copy()
        order[..., i, None] = np.take_along_axis(order, others, -1)
        np.put_along_axis(order, others, own, -1)
    return (np.arange(rows)[:, None] == order[..., None, :]).astype(dtype)


def _lu_gradient(g: Any, out: Any, a: Any) -> Any:
    packed, pivots = out
    rows, columns = packed.shape[-2:]
    if not (side := min(rows, columns)):
        return g[0]
    square = packed[..., :side, :side]
    lower, upper = np.tril(square, -1) + solvers.identity_like(square), np.triu(square)

    def through_lower(x: Any) -> Any:
        return solvers.solve_triangular.apply(lower.mT, x, lower=False)

    def through_upper(x: Any) -> Any:
        return solvers.solve_triangular.apply(upper, x.mT, lower=False).mT

    # What lies beyond the square is found from the square's factors, by one triangular solve.
    for_lower = for_upper = g[0][..., :side, :side]
    if rows > side:
        beyond = through_upper(g[0][..., side:, :])
        for_upper = for_upper - packed[..., side:, :].mT @ beyond
    elif columns > side:
        beyond = through_lower(g[0][..., side:])
        for_lower = for_lower - beyond @ packed[..., side:].mT
    whole = through_upper(through_lower(np.tril(lower.mT @ for_lower, -1) + np.triu(for_upper @ upper.mT)))
    if rows != columns:
        whole = np.concatenate([whole, beyond], axis=-2 if rows > side else -1)
    return permutation_p.apply(pivots, rows=rows, dtype=packed.dtype) @ whole


def _lu_example(draw: Any) -> Any:
    """With a clear pivot in each column, so that no step of a finite difference changes it."""
    (a,) = solvers.rectangle_example(draw).operands
    rows, columns = a.shape[-2:]
    return draw.call((a + 9 * np.eye(rows, columns, dtype=a.dtype))[..., draw.permutation(rows), :])


def _lu_shape(a: Any) -> Any:
    return [(a.shape, a.dtype), ((*a.shape[:-2], min(a.shape[-2:])), np.int32)]


@primitive(_lu_gradient, core=(2,), shape=_lu_shape, holomorphic=True, example=_lu_example)
def lu_p(a: Any) -> Any:
    """LAPACK's packed factors, and its pivots, counted from 1."""
    from scipy.linalg import get_lapack_funcs

    packed, pivots = (np.zeros(*kind) for kind in _lu_shape(a))
    factorise = get_lapack_funcs("getrf", (a,))
    for index in np.ndindex(a.shape[:-2]) if a.size else ():
        packed[index], pivots[index], _ = factorise(a[index])
    return packed, pivots + 1


def first_zero_pivot(packed: Tensor) -> Tensor:
    """LAPACK's `info`: the place of the first 0 on the diagonal of `U`, counted from 1, or 0 for none."""
    is_zero = diagonal(packed, 0, -2, -1) == 0
    before = (is_zero.cumsum(-1) == 0).sum(-1)
    return ((before + 1) * is_zero.any(-1)).astype(np.int32)


def is_singular(a: Tensor) -> Tensor:
    """For each matrix, whether `solve` would refuse it."""
    return first_zero_pivot(lu_factor(stop_gradient(a)).LU) > 0


@composed
def lu_factor(a: TensorLike, *, pivot: bool = True) -> LUFactorResult:
    """The LU factorisation of each matrix, in the packed form that `lu_solve` takes."""
    if not pivot:
        raise ValueError("LU without pivoting is unstable, and is not offered; leave out `pivot`")
    return LUFactorResult(*lu_p(as_matrices(a, "lu_factor", square=False)))


@composed
def lu_unpack(LU: TensorLike, pivots: TensorLike) -> LUResult:
    """The three factors, from what `lu_factor` gives."""
    packed = as_matrices(LU, "lu_unpack", square=False)
    rows, side = packed.shape[-2], min(packed.shape[-2:])
    pivots = asarray(pivots)
    if pivots.shape[-1:] != (side,):
        raise LinAlgError(f"factors of shape {packed.shape} need {side} pivots, not shape {pivots.shape}")
    lower = tril(packed[..., :side], -1) + np.eye(rows, side, dtype=packed.dtype)
    return LUResult(permutation_p(pivots, rows=rows, dtype=packed.dtype), lower, triu(packed[..., :side, :]))


@composed
def lu(a: TensorLike, *, pivot: bool = True) -> LUResult:
    """`P`, `L` and `U` with `P @ L @ U == a`, for matrices of any shape."""
    return lu_unpack(*lu_factor(a, pivot=pivot))


@composed
def lu_solve(
    LU: TensorLike, pivots: TensorLike, b: TensorLike, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """`solve(a, b, left=left)` for matrices `b`, given `lu_factor(a)`. `adjoint` solves for `a.mH`."""
    b = as_matrices(b, "lu_solve", square=False)
    if not left:
        return lu_solve(LU, pivots, b.mH, adjoint=not adjoint).mH
    p, lower, upper = lu_unpack(as_matrices(LU, "lu_solve"), pivots)
    if adjoint:
        return p @ solve_triangular(lower.mH, solve_triangular(upper.mH, b, lower=True))
    return solve_triangular(upper, solve_triangular(lower, p.mT @ b, lower=True))


@composed
def cholesky_solve(b: TensorLike, factor: TensorLike, upper: bool = False) -> Tensor:
    """`solve(a, b)`, given `cholesky(a, upper=upper)`. As in PyTorch, `b` comes first."""
    lower = as_matrices(factor, "cholesky_solve")
    lower = lower.mH if upper else lower
    return solve_triangular(lower.mH, solve_triangular(lower, b, lower=True))


@composed
def cholesky_inverse(factor: TensorLike, upper: bool = False) -> Tensor:
    """`inv(a)`, given `cholesky(a, upper=upper)`."""
    factor = as_matrices(factor, "cholesky_inverse")
    return cholesky_solve(solvers.identity_like(factor), factor, upper)
