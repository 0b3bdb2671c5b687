"""What `np.name(tensor)` does where NumPy's defaults are not those of `tg.name`."""

from __future__ import annotations

from typing import Any

from ...core.dispatch import register_as
from ...core.tensor import Tensor
from .. import creation
from ..linalg import least_squares, matrices
from ..linalg.decompositions import mirrored


@register_as("numpy.linalg.cholesky")
def _cholesky(a: Tensor, *, upper: bool = False) -> Tensor:
    """NumPy reads one triangle."""
    a = matrices.as_matrices(a, "cholesky")
    return matrices.cholesky(mirrored(a.mH if upper else a), upper=upper)


@register_as("numpy.linalg.pinv")
def _pinv(a: Tensor, rcond: Any = 1e-15, *, rtol: Any = ...) -> Tensor:
    return least_squares.pinv(a, rcond if rtol is ... else rtol)


@register_as("numpy.full")
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    return creation.full(shape, fill_value, dtype or creation.asarray(fill_value).dtype)


@register_as("numpy.zeros")
def _zeros(shape: Any, dtype: Any = None) -> Tensor:
    return _full(shape, 0.0, dtype)


@register_as("numpy.ones")
def _ones(shape: Any, dtype: Any = None) -> Tensor:
    return _full(shape, 1.0, dtype)


@register_as("numpy.linalg.eigh")
def _eigh(a: Tensor, UPLO: str = "L") -> matrices.EighResult:
    return matrices.eigh(a, UPLO.upper())


@register_as("numpy.linalg.eigvalsh")
def _eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    return matrices.eigvalsh(a, UPLO.upper())


@register_as("numpy.linalg.eig")
def _eig(a: Tensor) -> matrices.EigResult:
    """NumPy's results are real if the matrix and all its eigenvalues are."""
    values, vectors = matrices.eig(a)
    if a.is_complex() or values.imag.any():
        return matrices.EigResult(values, vectors)
    return matrices.EigResult(values.real.copy(), vectors.real.copy())


@register_as("numpy.linalg.eigvals")
def _eigvals(a: Tensor) -> Tensor:
    return _eig(a).eigenvalues
