"""Scaled dot-product attention."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.dispatch import composed
from ...core.dtypes import is_floating
from ...core.graph import Shape
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, broadcast_to, where, zeros
from ..settings import check_divides
from ..weights import floating
from .blockwise import attend
from .masks import Masks


def as_bias(mask: TensorLike, like: Tensor, true_blocks: bool) -> Tensor:
    """A mask as something to add to the scores."""
    mask = asarray(mask)
    if mask.dtype.kind not in "bf":
        raise TypeError(f"an attention mask holds booleans, or floats to add to the scores, not {mask.dtype}")
    if is_floating(mask.dtype):
        return asarray(mask, like.dtype)
    return where(mask if true_blocks else ~mask, -math.inf, zeros(dtype=like.dtype))


def causal_bias(queries: int, keys: int, dtype: Any) -> Tensor:
    """What to add to the scores: 0 up to each query's own position, and -inf after it."""
    return asarray(np.where(np.tri(queries, keys, dtype=bool), 0, -math.inf), dtype)


def _scores_shape(query: Tensor, key: Tensor, value: Tensor, mask: Shape) -> Shape:
    shapes = [x.shape for x in (query, key, value)]
    fault = f"a query of shape {query.shape}, a key of {key.shape} and a value of {value.shape} do not fit"
    if min(map(len, shapes)) < 2 or query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ValueError(f"{fault}: they must be (..., queries, d), (..., keys, d) and (..., keys, any)")
    try:
        scores = (*np.broadcast_shapes(*(shape[:-2] for shape in shapes)), query.shape[-2], key.shape[-2])
    except ValueError:
        raise ValueError(f"{fault}: their batch axes must broadcast") from None
    aligned = zip(reversed(mask), reversed(scores), strict=False)
    if len(mask) > len(scores) or any(size not in (1, full) for size, full in aligned):
        raise ValueError(f"a mask of shape {mask} does not broadcast to the scores, of shape {scores}")
    return scores


def prepared(
    operands: tuple[Tensor, Tensor, Tensor],
    bias: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None = None,
) -> tuple[Tensor, Tensor, Tensor, Masks]:
    """The scaled query, the key and the value, all with the same batch axes, and the masks."""
    shape = _scores_shape(*operands, () if bias is None else bias.shape)
    query, key, value = (
        x if x.shape[:-2] == shape[:-2] else broadcast_to(x, shape[:-2] + x.shape[-2:]) for x in operands
    )
    scale = query.shape[-1] ** -0.5 if scale is None else float(scale)
    return query * scale, key, value, Masks.of(shape, bias, is_causal, dropout_p)


def _repeat_heads(x: Tensor, heads: int) -> Tensor:
    *batch, own, length, width = x.shape
    check_divides(key_heads=own, query_heads=heads)
    repeated = broadcast_to(x[..., None, :, :], (*batch, own, heads // own, length, width))
    return repeated.reshape(*batch, heads, length, width)


@composed
def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    attn_mask: TensorLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`.

    A query that may see no key gets zeros. Memory is linear in the length, in backward too.

    Args:
        query: Shape (..., queries, d).
        key: Shape (..., keys, d).
        value: Shape (..., keys, features).
        attn_mask: Broadcasts to (..., queries, keys). True lets a query see a key, and floats are
            added to the scores.
        dropout_p: The probability of dropping an attention weight. Pass 0 outside training.
        is_causal: Hide from each query the keys after its own position, on top of any mask.
        scale: The factor on the scores, by default `1 / sqrt(d)`.
        enable_gqa: Let each head of the key and the value (axis -3) serve a group of the query's heads.

    Returns:
        Shape (..., queries, features).

    Examples:
        >>> query = key = tg.ones(2, 4)
        >>> F.scaled_dot_product_attention(query, key, tg.tensor([[2.0], [4.0]]), is_causal=True).tolist()
        [[2.0], [3.0]]
    """
    query = floating(query)
    key, value = floating(key, query), floating(value, query)
    if enable_gqa:
        key, value = _repeat_heads(key, query.shape[-3]), _repeat_heads(value, query.shape[-3])
    bias = None if attn_mask is None else as_bias(attn_mask, query, true_blocks=False)
    return attend(*prepared((query, key, value), bias, dropout_p, is_causal, scale))
