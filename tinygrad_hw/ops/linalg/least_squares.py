"""What the singular values decide: ranks, condition numbers, pseudo-inverses and least squares."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...core.writes import stop_gradient
from ..creation import as_floats, asarray, zeros
from ..movement.shape import broadcast_to
from ..movement.splitting import atleast_2d
from ..pointwise.elementwise import maximum, where
from . import solvers
from .lu_factors import is_singular
from .matrices import as_matrices, inv, matrix_norm, svdvals


class LstsqResult(NamedTuple):
    """`residuals` holds each column's squared error. It is empty unless there are more rows than unknowns."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _largest(values: Tensor) -> Tensor:
    """The first of the singular values, or 0 if there are none."""
    return values[..., :1].sum(-1)


def _relative_tolerance(a: Tensor, rtol: Any, atol: Any) -> Any:
    """By default it is what rounding explains, unless an absolute one is given."""
    if rtol is not None:
        return rtol
    rounding = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
    return rounding if atol is None else where(asarray(atol) > 0, 0.0, rounding)


def _rank(values: Tensor, rtol: Any, atol: Any) -> Tensor:
    limit = _largest(values) * rtol
    limit = limit if atol is None else maximum(limit, atol)
    return (values > limit[..., None]).sum(-1)


@composed
def matrix_rank(
    a: TensorLike,
    tol: TensorLike | None = None,
    hermitian: bool = False,
    *,
    atol: TensorLike | None = None,
    rtol: TensorLike | None = None,
) -> Tensor:
    """How many singular values exceed both `atol`, or `tol`, and `rtol` times the largest.

    `hermitian` promises that `a` is, and changes no result.
    """
    a = stop_gradient(as_matrices(atleast_2d(a), "matrix_rank", square=hermitian))
    if tol is not None:
        atol, rtol = tol, 0.0 if rtol is None else rtol
    return _rank(svdvals(a), _relative_tolerance(a, rtol, atol), atol)


@composed
def pinv(
    a: TensorLike,
    rtol: TensorLike | None = None,
    hermitian: bool = False,
    *,
    atol: TensorLike | None = None,
    rcond: TensorLike | None = None,
) -> Tensor:
    """The pseudo-inverse. Singular values up to `atol`, or `rtol` times the largest, count as 0.

    `rcond` is another name for `rtol`. `hermitian` promises that `a` is, and changes no result.
    """
    a = as_matrices(a, "pinv", square=hermitian)
    cutoff = _relative_tolerance(a, rcond if rtol is None else rtol, atol)
    if atol is not None:
        largest = _largest(svdvals(stop_gradient(a)))
        cutoff = maximum(cutoff, atol / where(largest > 0, largest, 1))
    return solvers.pinv(a, cutoff)


@composed
def cond(a: TensorLike, p: Any = None) -> Tensor:
    """The condition number of each matrix, in the norm `p` of `matrix_norm`, by default 2."""
    a = as_matrices(a, "cond", square=p not in (None, 2, -2))
    if not a.shape[-2] * a.shape[-1]:
        return svdvals(a).sum(-1)
    if p in (None, 2, -2):
        values = svdvals(a)
        largest, smallest = values[..., 0], values[..., -1]
        ratio = smallest / largest if p == -2 else largest / smallest
        return where(largest == 0, 0 if p == -2 else math.inf, ratio)
    singular = is_singular(a)
    inverse = inv(where(singular[..., None, None], solvers.identity_like(a), a))
    return where(singular, math.inf, matrix_norm(a, p) * matrix_norm(inverse, p))


@composed
def lstsq(
    a: TensorLike, b: TensorLike, rcond: float | None = None, *, driver: str | None = None
) -> LstsqResult:
    """The shortest `x` that brings `a @ x` closest to `b`.

    Args:
        a: Matrices of shape `(..., m, n)`, of any rank.
        b: Vectors of shape `(..., m)`, or matrices of shape `(..., m, k)`.
        rcond: Singular values up to this share of the largest count as 0. By default rounding decides.
        driver: One of PyTorch's. It only chooses which of the other results are left empty.

    Examples:
        >>> tg.linalg.lstsq([[1.0], [1.0]], [1.0, 3.0]).solution.round(6)
        tensor([2.], dtype=float64)
    """
    if driver not in (None, "gels", "gelsy", "gelsd", "gelss"):
        raise ValueError(f"lstsq's driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', not {driver!r}")
    a, b = as_matrices(a, "lstsq", square=False), as_floats(b)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    columns = b[..., None] if is_vector else b
    if columns.shape[-2:-1] != a.shape[-2:-1]:
        raise LinAlgError(f"lstsq needs as many rows in both operands, not shapes {a.shape} and {b.shape}")
    if rcond is not None and rcond < 0:  # LAPACK's way to ask for the machine's precision.
        rcond = float(np.finfo(a.dtype).eps)
    rtol = _relative_tolerance(a, rcond, None)
    solution, values = solvers.pinv(a, rtol) @ columns, svdvals(a)
    values = broadcast_to(values, solution.shape[:-2] + values.shape[-1:])
    nothing = zeros(0, dtype=values.dtype)
    residuals = nothing
    if a.shape[-2] > a.shape[-1] and driver != "gelsy":
        errors = a @ solution - columns
        residuals = (errors.conj() * errors).real.sum(-2)
    return LstsqResult(
        solution[..., 0] if is_vector else solution,
        residuals,
        zeros(0, dtype=np.int64) if driver == "gels" else _rank(values, rtol, None),
        nothing if driver in ("gels", "gelsy") else values,
    )
