"""Products of a SciPy sparse matrix and a tensor. The matrix is a constant, and is never made dense."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.batching import Batch
from ...core.dispatch import op
from ...core.graph import Node
from ...core.primitive import primitive
from ...core.shapes import ArrayType
from ...core.tensor import Tensor
from ..creation import asarray, zeros
from ..movement.indexing import add_rows_p, take_rows_p
from ..movement.shape import moveaxis


def is_sparse(operand: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices. This does not import SciPy."""
    return not isinstance(operand, Tensor) and hasattr(operand, "tocoo")


def _example(draw: Any) -> Any:
    height, width, depth, stored = draw.shape(min_dims=4, max_dims=4, min_side=1)
    places = draw.indices(height, (stored,)), draw.indices(width, (stored,))
    return draw.call(draw.array((stored,)), *places, draw.array((width, depth)), height=height)


def _shape(values: Any, rows: Any, columns: Any, x: Any, height: int) -> ArrayType:
    return (height, x.shape[1]), np.result_type(values, x)


def _by_gathering(values: Tensor, rows: Tensor, columns: Tensor, x: Tensor, *, height: int) -> Tensor:
    terms = values[:, None] * take_rows_p(x, columns)
    return add_rows_p(zeros(height, x.shape[1], dtype=terms.dtype), rows, terms)


def _to_values(g: Any, out: Any, values: Any, rows: Any, columns: Any, x: Any, height: int) -> Any:
    return (np.take(g, rows, 0) * np.take(x, columns, 0)).sum(1)


def _to_dense(g: Any, out: Any, values: Any, rows: Any, columns: Any, x: Any, height: int) -> Any:
    return sparse_product_p.apply(values, columns, rows, g, height=x.shape[0])


def _batch(node: Node, size: int, values: Batch, rows: Batch, columns: Batch, x: Batch, height: int) -> Any:
    width, depth = node.inputs[3].shape
    if not (values.mapped or rows.mapped or columns.mapped):  # The cases become further columns.
        wide = moveaxis(x.value, 0, 1).reshape(width, size * depth)
        product = sparse_product_p(values.value, rows.value, columns.value, wide, height=height)
        return moveaxis(product.reshape(height, size, depth), 1, 0)
    cases = np.arange(size)[:, None]  # Each has a block on the diagonal of one large matrix.
    entries = values.stacked(size), rows.stacked(size) + cases * height, columns.stacked(size) + cases * width
    tall = x.stacked(size).reshape(size * width, depth)
    product = sparse_product_p(*map(Tensor.ravel, entries), tall, height=size * height)
    return product.reshape(size, height, depth)


@primitive(
    [_to_values, None, None, _to_dense],
    expand=_by_gathering,
    shape=_shape,
    batch=_batch,
    sums=True,
    holomorphic=True,
    example=_example,
)
def sparse_product_p(values: Any, rows: Any, columns: Any, x: Any, *, height: int) -> Any:
    """The matrix that has `values` at `(rows, columns)`, times the matrix `x`."""
    from scipy.sparse import coo_array

    dtype = np.result_type(values, x)
    wide = np.float32 if dtype == np.float16 else dtype  # SciPy has no loops for float16.
    matrix = coo_array((values.astype(wide, copy=False), (rows, columns)), shape=(height, len(x)))
    return (matrix @ x.astype(wide, copy=False)).reshape(height, x.shape[1]).astype(dtype, copy=False)


def _times(entries: Any, x: Tensor) -> Tensor:
    """Along the first axis of `x`."""
    if entries.ndim != 2 or entries.shape[1] != len(x):
        raise ValueError(
            f"a sparse matrix of shape {entries.shape} does not fit an axis of {len(x)} elements"
        )
    operands = map(asarray, (entries.data, entries.row, entries.col))
    height = int(entries.shape[0])
    product = sparse_product_p(*operands, x.reshape(len(x), math.prod(x.shape[1:])), height=height)
    return product.reshape(height, *x.shape[1:])


@op
def spmm(a: Any, b: Any) -> Tensor:
    """`a @ b`, where one is a SciPy sparse matrix or array. The operator and `matmul` come here too.

    Args:
        a: Sparse, of shape `(n, k)`; or dense, of shape `(..., k)`.
        b: Dense, of shape `(k,)` or `(..., k, m)`; or sparse, of shape `(k, m)`.

    Returns:
        A dense tensor, in the shape that `matmul` gives. The gradient flows to the dense operand.

    Examples:
        >>> from scipy.sparse import csr_array
        >>> (csr_array([[0, 2], [1, 0]]) @ tg.tensor([3, 4])).tolist()
        [8, 3]
    """
    if is_sparse(a) == is_sparse(b):
        raise TypeError("spmm needs one SciPy sparse matrix and one dense operand; use @ for other pairs")
    x = asarray(b if is_sparse(a) else a)
    axis = -2 if is_sparse(a) and x.ndim > 1 else -1
    # A compiled step guards only what SciPy reads. Without the copy, it would read nothing of a COO matrix.
    entries = a.tocoo(copy=True) if is_sparse(a) else b.tocoo(copy=True).T
    return moveaxis(_times(entries, moveaxis(x, axis, 0)), 0, axis)
