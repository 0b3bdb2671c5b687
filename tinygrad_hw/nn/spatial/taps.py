"""Weighted sums of a few rows of a table, to which every kind of interpolation comes down.

Result `i` has a tap for each `k`: it adds `weights[k, i] * table[rows[k, i]]`. That is a product with a
sparse matrix, which eager code leaves to SciPy. Compiled code fuses the lookups instead.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.graph import Array
from ...core.primitive import primitive
from ...core.tensor import Tensor
from ...ops import zeros
from ...ops.movement.indexing import add_rows_p, take_rows_p

_NARROW = 4  # NumPy is slow along rows this short, such as the colours of a pixel.


def _sparse_product(weights: Array, to: Array, of: Array, length: int, table: Array) -> Any:
    from scipy.sparse import coo_array

    dtype = np.result_type(table, weights)
    values = weights.ravel().astype(np.promote_types(dtype, np.float32), copy=False)  # SciPy has no float16.
    matrix = coo_array((values, (to.ravel(), of.ravel())), shape=(length, len(table)))
    product = matrix @ table.reshape(len(table), math.prod(table.shape[1:]))
    return product.reshape(length, *table.shape[1:]).astype(dtype, copy=False)


def _results(rows: Array) -> Array:
    return np.broadcast_to(np.arange(rows.shape[1]), rows.shape)


def _along_rows(weights: Tensor, table: Tensor) -> Tensor:
    return weights[(..., *[None] * (table.ndim - 1))]


def _weights_gradient(table: Any, rows: Any, results: Any) -> Any:
    if isinstance(table, Tensor) or isinstance(results, Tensor):
        return (take_rows_p(table, rows) * results).sum(axis=tuple(range(2, table.ndim + 1)))
    table, results = (x.reshape(len(x), math.prod(x.shape[1:])) for x in (table, results))
    if 0 < table.shape[1] <= _NARROW:
        columns = zip(np.ascontiguousarray(table.T), np.ascontiguousarray(results.T), strict=True)
        return sum(column.take(rows) * result for column, result in columns)
    table, results = np.ascontiguousarray(table), np.ascontiguousarray(results)
    return np.stack([np.einsum("ij,ij->i", table.take(tap, axis=0), results) for tap in rows])


def _example(draw: Any, transposed: bool = False) -> Any:
    table = draw.array(draw.shape(min_dims=1, min_side=1))
    rows = draw.indices(len(table), (draw.integer(1, 4), draw.integer(1, 5)))
    if transposed:
        results = draw.array((rows.shape[1], *table.shape[1:]))
        return draw.call(results, rows, draw.array(rows.shape), length=len(table))
    return draw.call(table, rows, draw.array(rows.shape))


def _mix_by_lookups(table: Tensor, rows: Tensor, weights: Tensor) -> Any:
    taps = zip(rows, _along_rows(weights, table), strict=True)
    first, *others = (take_rows_p(table, tap) * weight for tap, weight in taps)
    return sum(others, first)


def _spread_by_adding(results: Tensor, rows: Tensor, weights: Tensor, length: int) -> Any:
    table = zeros(length, *results.shape[1:], dtype=np.result_type(results.dtype, weights.dtype))
    for tap, weight in zip(rows, _along_rows(weights, results), strict=True):
        table = add_rows_p(table, tap, results * weight)
    return table


@primitive(
    [
        lambda g, out, table, rows, weights: _spread(g, rows, weights, table.shape[0]),
        None,
        lambda g, out, table, rows, weights: _weights_gradient(table, rows, g),
    ],
    expand=_mix_by_lookups,
    sums=True,
    example=_example,
)
def mix_rows_p(table: Any, rows: Any, weights: Any) -> Any:
    """For each result, the sum of some rows of the table, each times its weight."""
    return _sparse_product(weights, _results(rows), rows, rows.shape[1], table)


@primitive(
    [
        lambda g, out, results, rows, weights, length: mix_rows_p.apply(g, rows, weights),
        None,
        lambda g, out, results, rows, weights, length: _weights_gradient(g, rows, results),
    ],
    expand=_spread_by_adding,
    sums=True,
    example=lambda draw: _example(draw, transposed=True),
)
def spread_rows_p(results: Any, rows: Any, weights: Any, *, length: int) -> Any:
    """The transpose of `mix_rows`."""
    return _sparse_product(weights, rows, _results(rows), length, results)


def _spread(results: Any, rows: Any, weights: Any, length: int) -> Any:
    return spread_rows_p.apply(results, rows, weights, length=length)
