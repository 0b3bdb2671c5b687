"""The linear algebra that PyTorch also has outside `linalg`, where some of it has other arguments."""

from __future__ import annotations

from typing import NamedTuple

from ...core.dispatch import op
from ...core.tensor import Tensor, TensorLike
from .. import linalg
from ..creation import asarray, zeros
from ..linalg import (
    cholesky_inverse,
    cholesky_solve,
    det,
    logdet,
    lu_unpack,
    matrix_exp,
    matrix_power,
    slogdet,
)
from ..linalg import inv as inverse
from ..linalg.lu_factors import LUFactorResult
from ..linalg.matrices import QRResult, as_matrices
from ..movement.shape import broadcast_to

__all__ = [
    "cholesky", "cholesky_inverse", "cholesky_solve", "det", "inverse", "logdet", "lu", "lu_solve",
    "lu_unpack", "matrix_exp", "matrix_power", "pinverse", "qr", "slogdet", "svd", "triangular_solve",
]  # fmt: skip


class SVDFactors(NamedTuple):
    """The matrix is `U @ diag_embed(S) @ V.mH`."""

    U: Tensor
    S: Tensor
    V: Tensor


class TriangularSolution(NamedTuple):
    """The solution, and a copy of the matrices for each system."""

    solution: Tensor
    cloned_coefficient: Tensor


@op
def cholesky(a: TensorLike, upper: bool = False) -> Tensor:
    """`linalg.cholesky`."""
    return linalg.cholesky(a, upper=upper)


@op
def qr(a: TensorLike, some: bool = True) -> QRResult:
    """`linalg.qr`, which is reduced with `some`, and otherwise complete."""
    return QRResult(*linalg.qr(a, "reduced" if some else "complete"))


@op
def svd(a: TensorLike, some: bool = True, compute_uv: bool = True) -> SVDFactors:
    """Unlike `linalg.svd`, it is reduced by default, and gives `V`, not `Vh`. Unwanted vectors are 0."""
    a = as_matrices(a, "svd", square=False)
    if not compute_uv:
        u, v = (zeros(*a.shape[:-2], side, side, dtype=a.dtype) for side in a.shape[-2:])
        return SVDFactors(u, linalg.svdvals(a), v)
    u, s, vh = linalg.svd(a, full_matrices=not some)
    return SVDFactors(u, s, vh.mH)


@op
def pinverse(a: TensorLike, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a fixed default for its tolerance."""
    return linalg.pinv(a, rcond)


@op
def lu(a: TensorLike, pivot: bool = True, get_infos: bool = False) -> LUFactorResult:
    """`linalg.lu_factor`. For the three factors, use `linalg.lu`."""
    if get_infos:
        raise ValueError("lu gives only the factors and the pivots; for the infos, use linalg.lu_factor_ex")
    return linalg.lu_factor(a, pivot=pivot)


@op
def lu_solve(b: TensorLike, LU: TensorLike, pivots: TensorLike) -> Tensor:
    """`linalg.lu_solve`, with `b` first."""
    return linalg.lu_solve(LU, pivots, b)


@op
def triangular_solve(
    b: TensorLike, a: TensorLike, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> TriangularSolution:
    """`linalg.solve_triangular`, with `b` first. With `transpose`, it solves for `a.mT`."""
    a = asarray(a)
    x = linalg.solve_triangular(
        a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular
    )
    return TriangularSolution(x, broadcast_to(a, x.shape[:-2] + a.shape[-2:]).copy())
