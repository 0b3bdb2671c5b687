"""Variants of the matrix product: with a term added, and for batches of vectors."""

from __future__ import annotations

import numpy as np

from ...core.dispatch import op
from ...core.dtypes import NUMBERS, conjugated, is_inexact
from ...core.tensor import Tensor, TensorLike
from ..creation import asarray
from ..movement.shape import broadcast_to
from .products import matmul, outer


def _is(factor: TensorLike, number: int) -> bool:
    return type(factor) in NUMBERS and bool(factor == number)


def _added(x: TensorLike, product: Tensor, beta: TensorLike, alpha: TensorLike) -> Tensor:
    x = broadcast_to(x, product.shape)
    term = product if _is(alpha, 1) else product * alpha
    total = term
    if not _is(beta, 0):  # Or else `x` may hold anything, even NaN.
        total = term + (x if _is(beta, 1) else x * beta)
    if not is_inexact(product.dtype) and total.dtype != np.result_type(x.dtype, product.dtype):
        raise TypeError(
            f"beta and alpha do not fit tensors of {product.dtype}, and PyTorch would round them; "
            "convert the tensors with .float() first"
        )
    return total


def _product(name: str, a: TensorLike, b: TensorLike, ndims: tuple[int, int]) -> Tensor:
    a, b = asarray(a), asarray(b)
    if (a.ndim, b.ndim) != ndims:
        raise ValueError(f"{name} multiplies tensors with {ndims} axes, not shapes {a.shape} and {b.shape}")
    return matmul(a, b)


@op
def addmm(
    x: TensorLike, mat1: TensorLike, mat2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`beta * x + alpha * (mat1 @ mat2)`, for two matrices. With `beta=0`, the values of `x` are not read."""
    return _added(x, _product("addmm", mat1, mat2, (2, 2)), beta, alpha)


@op
def addmv(
    x: TensorLike, mat: TensorLike, vec: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` for a matrix and a vector."""
    return _added(x, _product("addmv", mat, vec, (2, 1)), beta, alpha)


@op
def baddbmm(
    x: TensorLike, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` for each pair from two batches of matrices."""
    return _added(x, _product("baddbmm", batch1, batch2, (3, 3)), beta, alpha)


@op
def addbmm(
    x: TensorLike, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` with the sum of the products of two batches of matrices."""
    products = _product("addbmm", batch1, batch2, (3, 3))
    return _added(x, products.sum(0, dtype=products.dtype), beta, alpha)


@op
def addr(
    x: TensorLike, vec1: TensorLike, vec2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` with the outer product of two vectors."""
    return _added(x, outer(vec1, vec2), beta, alpha)


@op
def matvec(a: TensorLike, v: TensorLike) -> Tensor:
    """The product of each matrix in a batch with its vector. The batches broadcast."""
    return matmul(a, asarray(v)[..., None])[..., 0]


@op
def vecmat(v: TensorLike, a: TensorLike) -> Tensor:
    """The product of each vector in a batch, conjugated, with its matrix. The batches broadcast."""
    return matmul(conjugated(asarray(v))[..., None, :], a)[..., 0, :]
