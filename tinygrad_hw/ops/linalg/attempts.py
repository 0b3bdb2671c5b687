"""PyTorch's `_ex` forms, which report the matrices that they fail on, and do not raise.

`info` is 0 for each matrix that succeeded, and otherwise the row, counted from 1, at which it failed.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.dispatch import composed
from ...core.primitive import primitive
from ...core.tensor import Tensor, TensorLike
from ...core.writes import stop_gradient
from ..checks import require
from ..pointwise.elementwise import where
from .decompositions import hermitian_part
from .lu_factors import first_zero_pivot, lu_factor
from .matrices import as_matrices, cholesky, inv, solve
from .solvers import identity_like, square_example


class CholeskyAttempt(NamedTuple):
    """The factors, which are NaN where `info` is not 0."""

    L: Tensor
    info: Tensor


class InverseAttempt(NamedTuple):
    """The inverses, which are NaN where `info` is not 0."""

    inverse: Tensor
    info: Tensor


class SolveAttempt(NamedTuple):
    """The solutions, which are NaN where `info` is not 0."""

    result: Tensor
    info: Tensor


class LUAttempt(NamedTuple):
    """What `lu_factor` gives, and the place of the first zero pivot."""

    LU: Tensor
    pivots: Tensor
    info: Tensor


@primitive(core=(2,), shape=lambda a: (a.shape[:-2], np.int32), takes_complex=True, example=square_example)
def cholesky_info(a: Any) -> Any:
    """The order of the first leading minor that is not positive definite, or 0."""
    from scipy.linalg import get_lapack_funcs

    info, factorise = np.zeros(a.shape[:-2], np.int32), get_lapack_funcs("potrf", (a,))
    for index in np.ndindex(info.shape) if a.size else ():
        info[index] = factorise(hermitian_part(a[index]), lower=True)[1]
    return info


def _with_identities(a: Tensor, info: Tensor, check_errors: bool) -> Tensor:
    """With the identity for each matrix that would raise, unless it is meant to."""
    return a if check_errors else where(info[..., None, None] == 0, a, identity_like(a))


def _nan_where_failed(result: Tensor, info: Tensor, axes: int = 2) -> Tensor:
    return where(info[..., *[None] * axes] == 0, result, math.nan)


def _singularity(a: Tensor) -> Tensor:
    return first_zero_pivot(lu_factor(stop_gradient(a)).LU)


@composed
def cholesky_ex(a: TensorLike, *, upper: bool = False, check_errors: bool = False) -> CholeskyAttempt:
    """`cholesky`, with an `info` that is not 0 for each matrix that is not positive definite."""
    a = as_matrices(a, "cholesky_ex")
    info = cholesky_info(a)
    return CholeskyAttempt(
        _nan_where_failed(cholesky(_with_identities(a, info, check_errors), upper=upper), info), info
    )


@composed
def inv_ex(a: TensorLike, *, check_errors: bool = False) -> InverseAttempt:
    """`inv`, with an `info` that is not 0 for each singular matrix."""
    a = as_matrices(a, "inv_ex")
    info = _singularity(a)
    return InverseAttempt(_nan_where_failed(inv(_with_identities(a, info, check_errors)), info), info)


@composed
def solve_ex(a: TensorLike, b: TensorLike, *, left: bool = True, check_errors: bool = False) -> SolveAttempt:
    """`solve`, with an `info` that is not 0 for each singular matrix."""
    a = as_matrices(a, "solve_ex")
    info = _singularity(a)
    result = solve(_with_identities(a, info, check_errors), b, left=left)
    is_vector = np.ndim(b) == 1 or result.ndim < a.ndim
    return SolveAttempt(_nan_where_failed(result, info, 1 if is_vector else 2), info)


@composed
def lu_factor_ex(a: TensorLike, *, pivot: bool = True, check_errors: bool = False) -> LUAttempt:
    """`lu_factor`, with an `info` that is not 0 for each matrix whose `U` has a 0 on its diagonal."""
    packed, pivots = lu_factor(a, pivot=pivot)
    info = first_zero_pivot(packed)
    if check_errors:
        require(info == 0, "lu_factor_ex found a singular matrix")
    return LUAttempt(packed, pivots, info)
