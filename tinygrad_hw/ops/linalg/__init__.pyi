# Written by tests/typing/stubs.py. Change the Python source, and run that again.
# ruff: noqa: E501, RUF022, RUF100

"""`tg.linalg`: NumPy's and PyTorch's linear algebra, on the last two axes of any batch of matrices."""

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_hw.core.tensor import Tensor, TensorLike
from tinygrad_hw.ops.linalg.attempts import CholeskyAttempt, InverseAttempt, LUAttempt, SolveAttempt
from tinygrad_hw.ops.linalg.least_squares import LstsqResult
from tinygrad_hw.ops.linalg.lu_factors import LUFactorResult, LUResult
from tinygrad_hw.ops.linalg.matrices import EighResult, EigResult, SlogdetResult
from tinygrad_hw.ops.reducing.reductions import Axis

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_solve",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "inv_ex",
    "logdet",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vander",
    "vecdot",
    "vector_norm",
]
LinAlgError = np.linalg.LinAlgError

def cholesky(a: TensorLike, *, upper: builtins.bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.mH` equal to the symmetric, or Hermitian, part of `a`."""

def cholesky_ex(
    a: TensorLike, *, upper: builtins.bool = False, check_errors: builtins.bool = False
) -> CholeskyAttempt:
    """`cholesky`, with an `info` that is not 0 for each matrix that is not positive definite."""

def cholesky_inverse(factor: TensorLike, upper: builtins.bool = False) -> Tensor:
    """`inv(a)`, given `cholesky(a, upper=upper)`."""

def cholesky_solve(b: TensorLike, factor: TensorLike, upper: builtins.bool = False) -> Tensor:
    """`solve(a, b)`, given `cholesky(a, upper=upper)`. As in PyTorch, `b` comes first."""

def cond(a: TensorLike, p: Any = None) -> Tensor:
    """The condition number of each matrix, in the norm `p` of `matrix_norm`, by default 2."""

def cross(
    a: TensorLike, b: TensorLike, *, axis: builtins.int = -1, dim: builtins.int = -1, dims: builtins.int = -1
) -> Tensor:
    """The cross products of vectors of length 3 along an axis, with the other axes broadcast."""

def det(a: TensorLike) -> Tensor:
    """The determinant of each square matrix."""

def diagonal(
    x: TensorLike, *, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1
) -> Tensor:
    """`tg.diagonal`, by default of the last two axes."""

def eig(a: TensorLike) -> EigResult:
    """The eigenvalues of each square matrix, and eigenvectors of length 1. Both are always complex."""

def eigh(a: TensorLike, UPLO: str | None = None) -> EighResult:
    """Ascending eigenvalues and their vectors: of the Hermitian part, or of triangle "L" or "U" mirrored."""

def eigvals(a: TensorLike) -> Tensor:
    """The eigenvalues that `eig` gives."""

def eigvalsh(a: TensorLike, UPLO: str | None = None) -> Tensor:
    """The eigenvalues that `eigh` gives, in ascending order."""

def householder_product(a: TensorLike, tau: TensorLike) -> Tensor:
    """The first columns of a product of reflections `I - tau[i] * outer(v, v.conj())`.

    Each `v` is a column of `a` below the diagonal, with a 1 on the diagonal, as LAPACK's `geqrf` leaves it.
    """

def inv(a: TensorLike) -> Tensor:
    """The inverse of each square matrix. To apply an inverse, `solve` is faster and more accurate."""

def inv_ex(a: TensorLike, *, check_errors: builtins.bool = False) -> InverseAttempt:
    """`inv`, with an `info` that is not 0 for each singular matrix."""

def logdet(a: TensorLike) -> Tensor:
    """The logarithm of each determinant, without overflow. It is NaN where a real one is negative."""

def lstsq(
    a: TensorLike, b: TensorLike, rcond: builtins.float | None = None, *, driver: str | None = None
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

def lu(a: TensorLike, *, pivot: builtins.bool = True) -> LUResult:
    """`P`, `L` and `U` with `P @ L @ U == a`, for matrices of any shape."""

def lu_factor(a: TensorLike, *, pivot: builtins.bool = True) -> LUFactorResult:
    """The LU factorisation of each matrix, in the packed form that `lu_solve` takes."""

def lu_factor_ex(
    a: TensorLike, *, pivot: builtins.bool = True, check_errors: builtins.bool = False
) -> LUAttempt:
    """`lu_factor`, with an `info` that is not 0 for each matrix whose `U` has a 0 on its diagonal."""

def lu_solve(
    LU: TensorLike,
    pivots: TensorLike,
    b: TensorLike,
    *,
    left: builtins.bool = True,
    adjoint: builtins.bool = False,
) -> Tensor:
    """`solve(a, b, left=left)` for matrices `b`, given `lu_factor(a)`. `adjoint` solves for `a.mH`."""

def lu_unpack(LU: TensorLike, pivots: TensorLike) -> LUResult:
    """The three factors, from what `lu_factor` gives."""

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

def matrix_exp(a: TensorLike) -> Tensor:
    """The exponential of each square matrix: the sum of `matrix_power(a, k) / k!`."""

def matrix_norm(
    x: TensorLike,
    ord: Any = "fro",
    axis: Any = (-2, -1),
    keepdims: builtins.bool = False,
    *,
    dim: Any = (-2, -1),
    dims: Any = (-2, -1),
    keepdim: builtins.bool = False,
) -> Tensor:
    """The norm of each matrix on two axes. `ord` is "fro", "nuc", or 1, 2 or infinity with either sign."""

def matrix_power(a: TensorLike, n: builtins.int) -> Tensor:
    """Each square matrix to the whole power `n`. A negative power is that of the inverse."""

def matrix_rank(
    a: TensorLike,
    tol: TensorLike | None = None,
    hermitian: builtins.bool = False,
    *,
    atol: TensorLike | None = None,
    rtol: TensorLike | None = None,
) -> Tensor:
    """How many singular values exceed both `atol`, or `tol`, and `rtol` times the largest.

    `hermitian` promises that `a` is, and changes no result.
    """

def matrix_transpose(x: TensorLike) -> Tensor:
    """A view with the last two axes exchanged, which is also `x.mT`."""

def multi_dot(matrices: Sequence[TensorLike]) -> Tensor:
    """The product of several matrices, from left to right."""

def norm(
    x: TensorLike,
    ord: Any = None,
    axis: Any = None,
    keepdims: builtins.bool = False,
    *,
    dim: Any = None,
    dims: Any = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """`matrix_norm` if an order is given for two axes, and otherwise `vector_norm`."""

def outer(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix of all products `a[i] * b[j]`, after both are flattened."""

def pinv(
    a: TensorLike,
    rtol: TensorLike | None = None,
    hermitian: builtins.bool = False,
    *,
    atol: TensorLike | None = None,
    rcond: TensorLike | None = None,
) -> Tensor:
    """The pseudo-inverse. Singular values up to `atol`, or `rtol` times the largest, count as 0.

    `rcond` is another name for `rtol`. `hermitian` promises that `a` is, and changes no result.
    """

def qr(a: TensorLike, mode: str = "reduced") -> Any:
    """A `QRResult` in the modes "reduced" and "complete", and R alone in mode "r"."""

def slogdet(a: TensorLike) -> SlogdetResult:
    """The sign of each determinant and the logarithm of its size, which does not overflow."""

def solve(a: TensorLike, b: TensorLike, *, left: builtins.bool = True) -> Tensor:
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

def solve_ex(
    a: TensorLike, b: TensorLike, *, left: builtins.bool = True, check_errors: builtins.bool = False
) -> SolveAttempt:
    """`solve`, with an `info` that is not 0 for each singular matrix."""

def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    *,
    lower: builtins.bool = False,
    upper: builtins.bool = True,
    unit_diagonal: builtins.bool = False,
    unitriangular: builtins.bool = False,
    left: builtins.bool = True,
) -> Tensor:
    """`solve`, reading only the upper triangle of `a`; or the lower, with `lower=True` or `upper=False`.

    With `unit_diagonal`, or PyTorch's `unitriangular`, the diagonal counts as ones.
    """

def svd(a: TensorLike, full_matrices: builtins.bool = True, compute_uv: builtins.bool = True) -> Any:
    """An `SVDResult`, with the singular values descending; or with `compute_uv=False`, those alone."""

def svdvals(a: TensorLike) -> Tensor:
    """The singular values of each matrix, in descending order."""

def tensordot(a: TensorLike, b: TensorLike, axes: Any = 2, *, dims: Any = None) -> Tensor:
    """Sum over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""

def tensorinv(a: TensorLike, ind: builtins.int = 2) -> Tensor:
    """The inverse of `a` as a matrix whose rows are its first `ind` axes. The other axes come first."""

def tensorsolve(
    a: TensorLike,
    b: TensorLike,
    axes: Sequence[builtins.int] | None = None,
    *,
    dims: Sequence[builtins.int] | None = None,
) -> Tensor:
    """The `x` with `tensordot(a, x, x.ndim) == b`, once any `axes`, or `dims`, of `a` are moved last."""

def trace(x: TensorLike, *, offset: builtins.int = 0) -> Tensor:
    """The sum along a diagonal of the last two axes."""

def vander(x: TensorLike, N: builtins.int | None = None) -> Tensor:
    """The powers 0 to `N - 1` of each element, along a new last axis. By default the result is square."""

def vecdot(
    a: TensorLike, b: TensorLike, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
) -> Tensor:
    """Dot products along one axis, with the others broadcast. A complex `a` is conjugated."""

def vector_norm(
    x: TensorLike,
    ord: builtins.float = 2,
    axis: Axis = None,
    keepdims: builtins.bool = False,
    *,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over some axes, or its limit for 0 and the infinities."""
