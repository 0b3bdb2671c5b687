# Written by tests/typing/stubs.py. Change the Python source, and run that again.
# ruff: noqa: E501, RUF022, RUF100

"""`tg.linalg`: NumPy's linear algebra, on the last two axes of any batch of matrices."""

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops.matrices import EighResult, SlogdetResult
from ..ops.reductions import Axis

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vecdot",
    "vector_norm",
]
LinAlgError = np.linalg.LinAlgError

def cholesky(a: TensorLike, *, upper: builtins.bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.T` equal to the symmetric part of `a`."""

def cross(
    a: TensorLike, b: TensorLike, *, axis: builtins.int = -1, dim: builtins.int = -1, dims: builtins.int = -1
) -> Tensor:
    """The cross products of vectors of length 3 along an axis, with the other axes broadcast."""

def det(a: TensorLike) -> Tensor:
    """The determinant of each square matrix."""

def eigh(a: TensorLike, UPLO: str | None = None) -> EighResult:
    """Ascending eigenvalues and their vectors: of the symmetric part, or of triangle "L" or "U" mirrored."""

def eigvalsh(a: TensorLike, UPLO: str | None = None) -> Tensor:
    """The eigenvalues that `eigh` gives, in ascending order."""

def inv(a: TensorLike) -> Tensor:
    """The inverse of each square matrix. To apply an inverse, `solve` is faster and more accurate."""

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

def pinv(a: TensorLike, rtol: builtins.float | None = None) -> Tensor:
    """The pseudo-inverse. Singular values below `rtol` times the largest count as 0."""

def qr(a: TensorLike, mode: str = "reduced") -> Any:
    """A `QRResult` in the modes "reduced" and "complete", and R alone in mode "r"."""

def slogdet(a: TensorLike) -> SlogdetResult:
    """The sign of each determinant and the logarithm of its size, which does not overflow."""

def solve(a: TensorLike, b: TensorLike) -> Tensor:
    """The `x` with `a @ x == b`.

    Args:
        a: Square matrices of shape `(..., n, n)`.
        b: One vector of shape `(n,)`, or matrices of shape `(..., n, k)`.

    Returns:
        Shape `(..., n)` for a vector, and otherwise `(..., n, k)`.

    Examples:
        >>> tg.linalg.solve([[2.0, 0.0], [0.0, 4.0]], [2.0, 2.0])
        tensor([1. , 0.5], dtype=float64)
    """

def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    *,
    lower: builtins.bool = False,
    upper: builtins.bool = True,
    unit_diagonal: builtins.bool = False,
) -> Tensor:
    """`solve`, reading only the upper triangle of `a`; or the lower, with `lower=True` or `upper=False`."""

def svd(a: TensorLike, full_matrices: builtins.bool = True, compute_uv: builtins.bool = True) -> Any:
    """An `SVDResult`, with the singular values descending; or with `compute_uv=False`, those alone."""

def svdvals(a: TensorLike) -> Tensor:
    """The singular values of each matrix, in descending order."""

def vecdot(
    a: TensorLike, b: TensorLike, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
) -> Tensor:
    """Dot products along one axis, with the others broadcast."""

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
