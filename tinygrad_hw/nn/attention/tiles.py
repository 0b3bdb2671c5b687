"""Attention on one tile of queries and keys at a time, in memory that is linear in the length.

The same code runs on arrays, with Python's loops, and on tensors, with scans that the compiler keeps rolled.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import kernels
from ...core.primitive import Domain, primitive
from ...core.row_blocks import row_blocks
from ...core.tensor import Tensor
from ...ops import broadcast_to, zeros
from ...ops.reducing.reductions import max_p, total, unbroadcast
from ...transforms import scan
from .masks import Masks

_QUERIES, _KEYS = -2, -1  # The axes of the scores.
_COMPILED = 2**23  # Multiplications for the scores, from which eager code compiles. About a millisecond.


def _sweep(
    step: Callable[..., Any], carry: Any, matrices: Sequence[Any], masks: Masks, axis: int, side: int
) -> tuple[Any, list[Any]]:
    """Run `carry, results = step(carry, masks, *matrices)` on `side` rows at a time, and join the results.

    The matrices' rows go with this axis of the scores.
    """
    length = matrices[0].shape[-2]
    if length <= side:
        return step(carry, masks, *matrices)  # type: ignore[no-any-return]
    pieces, end = [], 0
    if isinstance(matrices[0], Tensor) and length >= 2 * side:
        end = length - length % side
        whole = [x[..., :end, :] for x in matrices]
        carry, results = _scanned(step, carry, whole, masks.span(axis, slice(end)), axis, side)
        pieces.append(results)
    for start in range(end, length, side):
        span = slice(start, start + side)
        carry, results = step(carry, masks.span(axis, span), *(x[..., span, :] for x in matrices))
        pieces.append(results)
    return carry, [np.concatenate(x, -2) if len(x) > 1 else x[0] for x in zip(*pieces, strict=True)]


def _scanned(
    step: Callable[..., Any], carry: Any, matrices: Sequence[Any], masks: Masks, axis: int, side: int
) -> tuple[Any, list[Any]]:
    """`_sweep` as a scan, for whole tiles."""

    def tiles(x: Tensor, axis: int) -> Any:
        return x.unflatten(axis, (x.shape[axis] // side, side)).moveaxis(axis - 1, 0)

    def visit(carry: Any, item: Any) -> Any:
        rows, own = item
        return step(carry, masks._replace(**own), *rows)

    varying = {name: tiles(x, axis) for name, x in _present(masks).items() if x.shape[axis] > 1}
    carry, stacked = scan(visit, carry, ([tiles(x, -2) for x in matrices], varying))
    return carry, [x.moveaxis(0, -3).flatten(-3, -2) for x in stacked]


def _zeros(like: Any, columns: int) -> Any:
    shape = (*like.shape[:-1], columns)
    return zeros(shape, dtype=like.dtype) if isinstance(like, Tensor) else np.zeros(shape, like.dtype)


def _present(masks: Masks) -> dict[str, Any]:
    return {name: x for name, x in masks._asdict().items() if x is not None}


def _as_kernels(function: Callable[..., Any]) -> Callable[..., Any]:
    """On arrays of round lengths, run it as compiled code. One kernel serves any size of the first axis."""

    @functools.wraps(function)
    def call(*operands: Any, **settings: Any) -> Any:
        query, key, *_ = operands
        is_worthwhile = (
            all(type(x) is np.ndarray for x in operands) and query.size * key.shape[-2] >= _COMPILED
        )
        are_round = kernels.is_round(query.shape[-2]) and kernels.is_round(key.shape[-2])
        if not (is_worthwhile and are_round and kernels.are_allowed()) or settings["learns"]:
            return function(*operands, **settings)
        arrays = [np.ascontiguousarray(x if query.ndim > 2 else x[None]) for x in operands]
        has_rows = tuple(x.ndim == arrays[0].ndim and len(x) == len(arrays[0]) for x in arrays)
        types = tuple((x.shape, x.dtype) for x in arrays)
        blocks = row_blocks(function, types, has_rows, tuple(settings.items()), (1,))
        if blocks is None:
            return function(*operands, **settings)
        results = [np.empty(shape, dtype) for shape, dtype in blocks.results]
        blocks.fill(results, arrays)
        return tuple(x if query.ndim > 2 else x[0] for x in results)

    return call


@_as_kernels
def _gradients(*operands: Any, names: Any, side: int, learns: bool) -> Any:
    """For the matrices, and for a bias that `learns`. Each tile's weights are computed again."""
    query, key, value, g_mix, g_mass, top, *parts = operands

    def of_queries(sums: Any, masks: Masks, query: Any, g_mix: Any, g_mass: Any, top: Any) -> Any:
        def of_keys(g_query: Any, masks: Masks, key: Any, value: Any) -> Any:
            weights, drop = np.exp(masks.hide(query @ key.mT) - top), masks.dropout()
            g_scores = weights * (drop(g_mix @ value.mT) + g_mass)
            g_bias = [unbroadcast(g_scores, masks.bias.shape).mT] if learns else []
            return g_query + g_scores @ key, [g_scores.mT @ query, drop(weights).mT @ g_mix, *g_bias]

        g_query, (g_key, g_value, *g_bias) = _sweep(
            of_keys, np.zeros_like(query), [key, value], masks, _KEYS, side
        )
        return [sums[0] + g_key, sums[1] + g_value], [g_query, *(x.mT for x in g_bias)]

    masks, first = Masks(**dict(zip(names, parts, strict=True))), [np.zeros_like(key), np.zeros_like(value)]
    sums, (g_query, *g_bias) = _sweep(of_queries, first, [query, g_mix, g_mass, top], masks, _QUERIES, side)
    return g_query, *sums, *g_bias


def _attend_rule(g: Any, out: Any, query: Any, key: Any, value: Any, *parts: Any, **settings: Any) -> Any:
    gradients = _gradients(query, key, value, *g[:2], out[2], *parts, **settings)
    return *gradients, *[None] * (len(parts) - settings["learns"])


def _attend_example(draw: Any) -> Any:
    batch = tuple(draw.integer(1, 2) for _ in range(draw.integer(0, 2)))
    queries, keys, width, out = (draw.integer(1, min(draw.max_side, 20)) for _ in range(4))
    matrices = [(queries, width), (keys, width), (keys, out), (queries, keys)]
    operands = [draw.array(batch + shape) for shape in matrices]
    return draw.call(*operands, names=("bias",), side=draw.choice(2, 32), learns=True)


@primitive(_attend_rule, expand=True, domain=Domain(-2, 2), example=_attend_example)
@_as_kernels
@np.errstate(over="ignore")  # Only to minus infinity, in an exponent.
def _attend(query: Any, key: Any, value: Any, *parts: Any, names: Any, side: int, learns: bool) -> Any:
    """With `weights = exp(scores - top)`: their product with the values, their sums, and `top`.

    `top` is each query's highest score, rounded down so that it has no gradient. The `parts` are those of
    `Masks`, with these `names`. With `learns`, the bias has every query and key, and gets a gradient.
    """

    def of_queries(_: None, masks: Masks, query: Any) -> Any:
        def of_keys(sums: Any, masks: Masks, key: Any, value: Any) -> Any:
            mix, mass, before = sums
            scores, axes = masks.hide(query @ key.mT), (query.ndim - 1,)
            top = np.maximum(before, np.floor(max_p.apply(scores, axes=axes, keepdims=True)))
            weights, fade = np.exp(scores - top), np.exp(before - top)
            return [
                mix * fade + masks.dropout()(weights) @ value,
                mass * fade + total(weights, axes),
                top,
            ], []

        mass, mix = (_zeros(query, columns) for columns in (1, value.shape[-1]))
        first = [mix, mass, mass + np.finfo(mass.dtype).min]
        return None, _sweep(of_keys, first, [key, value], masks, _KEYS, side)[0]

    masks = Masks(**dict(zip(names, parts, strict=True)))
    return tuple(_sweep(of_queries, None, [query], masks, _QUERIES, side)[1])


def attend_in_tiles(query: Tensor, key: Tensor, value: Tensor, masks: Masks, side: int) -> tuple[Any, Any]:
    """The numerator and the denominator of attention. The matrices have the same batch axes."""
    learns = masks.bias is not None and masks.bias.requires_grad
    if learns:
        shape = (*masks.bias.shape[:-2], query.shape[-2], key.shape[-2])
        masks = masks._replace(bias=broadcast_to(masks.bias, shape))
    parts = _present(masks)
    mix, mass, _ = _attend(query, key, value, *parts.values(), names=tuple(parts), side=side, learns=learns)
    return mix, mass
