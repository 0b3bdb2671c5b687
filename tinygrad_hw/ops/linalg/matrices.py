"""The functions of `tg.linalg`, composed from the primitives in `solvers` and `decompositions`."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ..contractions.products import matmul
from ..creation import as_floats, asarray
from ..movement.diagonals import triu
from ..movement.shape import broadcast_to, concatenate, expand_dims, moveaxis
from ..pointwise.elementwise import where
from ..reducing.norms import vector_norm
from . import decompositions, solvers


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


class EighResult(NamedTuple):
    """Ascending eigenvalues, and the eigenvectors as columns in the same order."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class EigResult(NamedTuple):
    """Complex eigenvalues in no particular order, and the eigenvectors as columns in the same order."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    """The matrix is `Q @ R`, where `Q` has orthonormal columns and `R` is upper triangular."""

    Q: Tensor
    R: Tensor


class SVDResult(NamedTuple):
    """The left singular vectors as columns, the singular values, and the right vectors as rows."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def as_matrices(a: TensorLike, function: str, square: bool = True) -> Tensor:
    """An operand as floats, whose last two axes must be matrices. Errors name the `function`."""
    a = as_floats(a)
    if a.ndim < 2 or (square and a.shape[-2] != a.shape[-1]):
        kind = "square matrices" if square else "matrices"
        raise LinAlgError(f"{function} needs {kind} on the last two axes, not shape {a.shape}")
    return a


def _solved(solver: Any, a: Tensor, b: TensorLike, **settings: Any) -> Tensor:
    b = as_floats(b)
    # PyTorch also takes a vector for each matrix. Where `b` fits as matrices too, NumPy's reading holds.
    is_vector = b.ndim == 1 or (b.shape == a.shape[:-1] and b.shape[-2] != a.shape[-1])
    columns = b[..., None] if is_vector else b
    if columns.shape[-2:-1] != a.shape[-1:]:
        raise ValueError(
            f"cannot solve matrices of shape {a.shape} for shape {b.shape}: the numbers of rows must match. "
            "For a batch of vectors, pass b[..., None]."
        )
    solution: Tensor = solver(a, columns, **settings)
    return solution[..., 0] if is_vector else solution


@composed
def solve(a: TensorLike, b: TensorLike, *, left: bool = True) -> Tensor:
    """The `x` with `a @ x == b`.

    Args:
        a: Square matrices of shape `(..., n, n)`.
        b: Matrices of shape `(..., n, k)`, or else one vector of shape `(n,)`, or one for each matrix.
        left: If False, solve `x @ a == b` for matrices `b` instead.

    Returns:
        Shape `(..., n)` for a vector, and otherwise `(..., n, k)`.

    Examples:
        >>> tg.linalg.solve([[2.0, 0.0], [0.0, 4.0]], [2.0, 2.0])
        tensor([1. , 0.5], dtype=float64)
    """
    a = as_matrices(a, "solve")
    if not left:
        return solve(a.mT, as_matrices(b, "solve", square=False).mT).mT
    return _solved(solvers.solve, a, b)


@composed
def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    *,
    lower: bool = False,
    upper: bool = True,
    unit_diagonal: bool = False,
    unitriangular: bool = False,
    left: bool = True,
) -> Tensor:
    """`solve`, reading only the upper triangle of `a`; or the lower, with `lower=True` or `upper=False`.

    With `unit_diagonal`, or PyTorch's `unitriangular`, the diagonal counts as ones.
    """
    a, lower = as_matrices(a, "solve_triangular"), lower or not upper
    if unit_diagonal or unitriangular:
        a = where(np.eye(a.shape[-1], dtype=bool), 1, a)
    if not left:
        return solve_triangular(a.mT, as_matrices(b, "solve_triangular", square=False).mT, lower=not lower).mT
    return _solved(solvers.solve_triangular, a, b, lower=lower)


@composed
def inv(a: TensorLike) -> Tensor:
    """The inverse of each square matrix. To apply an inverse, `solve` is faster and more accurate."""
    return asarray(solvers.inverse(as_matrices(a, "inv")))


@composed
def det(a: TensorLike) -> Tensor:
    """The determinant of each square matrix."""
    return solvers.det(as_matrices(a, "det"))


@composed
def slogdet(a: TensorLike) -> SlogdetResult:
    """The sign of each determinant and the logarithm of its size, which does not overflow."""
    return SlogdetResult(*solvers.slogdet(as_matrices(a, "slogdet")))


@composed
def cholesky(a: TensorLike, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.mH` equal to the symmetric, or Hermitian, part of `a`."""
    factor = decompositions.cholesky(as_matrices(a, "cholesky"))
    return factor.mH if upper else factor


@composed
def eigh(a: TensorLike, UPLO: str | None = None) -> EighResult:
    """Ascending eigenvalues and their vectors: of the Hermitian part, or of triangle "L" or "U" mirrored."""
    if UPLO not in (None, "L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {UPLO!r}")
    a = as_matrices(a, "eigh")
    if UPLO is not None:
        a = decompositions.mirrored(a if UPLO == "L" else a.mH)
    return EighResult(*decompositions.eigh(a))


@composed
def eigvalsh(a: TensorLike, UPLO: str | None = None) -> Tensor:
    """The eigenvalues that `eigh` gives, in ascending order."""
    return eigh(a, UPLO).eigenvalues


@composed
def eig(a: TensorLike) -> EigResult:
    """The eigenvalues of each square matrix, and eigenvectors of length 1. Both are always complex."""
    return EigResult(*decompositions.eig(as_matrices(a, "eig")))


@composed
def eigvals(a: TensorLike) -> Tensor:
    """The eigenvalues that `eig` gives."""
    return eig(a).eigenvalues


def _completed(columns: Tensor) -> Tensor:
    """Orthonormal columns, with more added to make a square."""
    if columns.shape[-2] == columns.shape[-1]:
        return columns
    rest = decompositions.complement(columns)
    if columns.requires_grad:  # Orthonormalising again changes no value, but ties the rest to the columns.
        rest = rest - columns @ (columns.mH @ rest)
        rest = solve_triangular(cholesky(rest.mH @ rest), rest.mH, lower=True).mH
    return concatenate([columns, rest], -1)


@composed
def qr(a: TensorLike, mode: str = "reduced") -> Any:
    """A `QRResult` in the modes "reduced" and "complete", and R alone in mode "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr's mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    a = as_matrices(a, "qr", square=False)
    rows, columns = a.shape[-2:]
    q, r = decompositions.qr(a[..., :rows])
    if rows < columns:
        r = concatenate([r, q.mH @ a[..., rows:]], -1)
    elif mode == "complete":
        q, r = _completed(q), triu(concatenate([r, a[..., columns:, :]], -2))
    return r if mode == "r" else QRResult(q, r)


@composed
def svd(a: TensorLike, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """An `SVDResult`, with the singular values descending; or with `compute_uv=False`, those alone."""
    u, s, vh = decompositions.svd(as_matrices(a, "svd", square=False))
    if not compute_uv:
        return s
    return SVDResult(_completed(u), s, _completed(vh.mH).mH) if full_matrices else SVDResult(u, s, vh)


@composed
def svdvals(a: TensorLike) -> Tensor:
    """The singular values of each matrix, in descending order."""
    return asarray(svd(a, compute_uv=False))


@composed
def matrix_power(a: TensorLike, n: int) -> Tensor:
    """Each square matrix to the whole power `n`. A negative power is that of the inverse."""
    as_matrices(a, "matrix_power")
    a = inv(a) if n < 0 else asarray(a)
    if n == 0:
        return broadcast_to(solvers.identity_like(a), a.shape).copy()
    result = a.copy()
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ a
    return result


@composed
def multi_dot(matrices: Sequence[TensorLike]) -> Tensor:
    """The product of several matrices, from left to right."""
    if len(matrices) < 2:
        raise ValueError(f"multi_dot needs at least two matrices, not {len(matrices)}")
    return functools.reduce(matmul, map(asarray, matrices))


@composed
def matrix_norm(x: TensorLike, ord: Any = "fro", axis: Any = (-2, -1), keepdims: bool = False) -> Tensor:
    """The norm of each matrix on two axes. `ord` is "fro", "nuc", or 1, 2 or infinity with either sign."""
    x = moveaxis(as_matrices(x, "matrix_norm", square=False), axis, (-2, -1))
    if ord == "fro":
        result = vector_norm(x, 2, (-2, -1))
    elif ord == "nuc":
        result = svdvals(x).sum(-1)
    elif ord in (1, -1, 2, -2, math.inf, -math.inf):
        summed = -2 if abs(ord) == 1 else -1  # Each column for 1, and each row for infinity.
        candidates = svdvals(x) if abs(ord) == 2 else abs(x).sum(summed)
        if not candidates.shape[-1] and ord > 0:
            result = candidates.sum(-1)
        else:
            result = candidates.amax(-1) if ord > 0 else candidates.amin(-1)
    else:
        raise ValueError(f"matrices have no norm of order {ord!r}; for their elements', use vector_norm")
    return expand_dims(result, axis) if keepdims else result


@composed
def norm(x: TensorLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`matrix_norm` if an order is given for two axes, and otherwise `vector_norm`."""
    count = np.ndim(x) if axis is None else np.size(axis)
    if ord is not None and count > 2:
        raise ValueError(f"norm takes an order for one or two axes, not {count}; use vector_norm")
    if ord is not None and count == 2:
        return matrix_norm(x, ord, axis or (0, 1), keepdims)
    return vector_norm(x, 2 if ord is None else ord, axis, keepdims)
