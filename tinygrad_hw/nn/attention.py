"""Scaled dot-product attention, and its multi-head layer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ..core.dispatch import composed
from ..core.dtypes import is_floating
from ..core.graph import Shape
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, broadcast_to, concatenate, where, zeros
from . import init
from .blockwise import attend, attend_with_weights
from .linear import Linear, linear
from .masks import Masks
from .module import Module
from .settings import check_divides
from .weights import Placement, floating, new_parameter


def _as_bias(mask: TensorLike, like: Tensor, true_blocks: bool) -> Tensor:
    """A mask as something to add to the scores."""
    mask = asarray(mask)
    if mask.dtype.kind not in "bf":
        raise TypeError(f"an attention mask holds booleans, or floats to add to the scores, not {mask.dtype}")
    if is_floating(mask.dtype):
        return asarray(mask, like.dtype)
    return where(mask if true_blocks else ~mask, -math.inf, zeros(dtype=like.dtype))


def causal_bias(queries: int, keys: int, dtype: Any) -> Tensor:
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


def _prepared(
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
    bias = None if attn_mask is None else _as_bias(attn_mask, query, true_blocks=False)
    return attend(*_prepared((query, key, value), bias, dropout_p, is_causal, scale))


class MultiheadAttention(Module):
    """Attention by several heads, each on its own projection of the query, the key and the value.

    Each head computes `softmax(q @ k.mT / sqrt(head_dim) + mask) @ v`. Their results are concatenated and
    go through one more linear layer, `out_proj`.

    Args:
        embed_dim: The number of features of the query and of the result.
        num_heads: The number of heads. It must divide `embed_dim`.
        dropout: The probability of dropping an attention weight in training.
        bias: Whether the projections add a bias.
        add_bias_kv: Append one learned key and value to every sequence.
        add_zero_attn: Append a key and a value of zeros to every sequence.
        kdim: The number of features of the key, by default `embed_dim`.
        vdim: The number of features of the value, by default `embed_dim`.
        batch_first: Take and return (batch, length, features), not (length, batch, features).
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> attention = nn.MultiheadAttention(8, num_heads=2, batch_first=True)
        >>> x = tg.randn(3, 5, 8)
        >>> result, weights = attention(x, x, x)
        >>> result.shape, weights.shape
        ((3, 5, 8), (3, 5, 5))
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        check_divides(num_heads=num_heads, embed_dim=embed_dim)
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.head_dim = embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        packed = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = new_parameter(3 * embed_dim, embed_dim, **placement) if packed else None
        if not packed:
            self.q_proj_weight = new_parameter(embed_dim, embed_dim, **placement)
            self.k_proj_weight = new_parameter(embed_dim, self.kdim, **placement)
            self.v_proj_weight = new_parameter(embed_dim, self.vdim, **placement)
        self.in_proj_bias = new_parameter(3 * embed_dim, **placement) if bias else None
        self.bias_k = self.bias_v = None
        if add_bias_kv:
            self.bias_k = init.xavier_normal_(new_parameter(1, 1, embed_dim, **placement))
            self.bias_v = init.xavier_normal_(new_parameter(1, 1, embed_dim, **placement))
        self.out_proj = Linear(embed_dim, embed_dim, bias, **placement)
        for weight in self.parameters(recurse=False):
            if weight.ndim == 2:
                init.xavier_uniform_(weight)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: TensorLike,
        key: TensorLike,
        value: TensorLike,
        key_padding_mask: TensorLike | None = None,
        need_weights: bool = True,
        attn_mask: TensorLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Attend from each query to the keys.

        The batch axis may be left out. In a boolean mask True hides a key, and a float mask is added to
        the scores.

        Args:
            query: Shape (queries, batch, embed_dim), or with `batch_first` (batch, queries, embed_dim).
            key: Shape (keys, batch, kdim), or likewise with the batch first.
            value: Shape (keys, batch, vdim), or likewise with the batch first.
            key_padding_mask: Shape (batch, keys).
            need_weights: Return the attention weights. Without them, memory is linear in the length.
            attn_mask: Shape (queries, keys) or (batch * num_heads, queries, keys).
            average_attn_weights: Average the returned weights over the heads.
            is_causal: Hide later keys, with or without a mask.

        Returns:
            The result, shaped like `query`, and the weights or None. The weights have shape
            (batch, queries, keys), or unless averaged (batch, num_heads, queries, keys).
        """
        inputs = self._project(query, key, value)
        ndim = inputs[0].ndim
        if ndim not in (2, 3) or any(x.ndim != ndim for x in inputs):
            shapes = [np.shape(x) for x in (query, key, value)]
            raise ValueError(f"query, key and value need 3 axes each, or 2 without a batch, not {shapes}")
        if ndim == 2:
            inputs = [x[None] for x in inputs]
        elif not self.batch_first:
            inputs = [x.swapaxes(0, 1) for x in inputs]
        q, k, v = inputs
        bias = self._bias(q, k, attn_mask, key_padding_mask)
        if is_causal and (self.bias_k is not None or self.add_zero_attn):  # All queries see the added keys.
            later, is_causal = causal_bias(q.shape[1], k.shape[1], q.dtype), False
            bias = later if bias is None else bias + later
        k, v = self._extended(k, self.bias_k), self._extended(v, self.bias_v)
        if bias is not None and (added := k.shape[1] - bias.shape[-1]):
            bias = concatenate([bias, zeros(*bias.shape[:-1], added, dtype=bias.dtype)], -1)
        q, k, v = (x.reshape(*x.shape[:2], self.num_heads, self.head_dim).swapaxes(1, 2) for x in (q, k, v))
        dropout_p = self.dropout * self.training
        if need_weights:
            result, weights = attend_with_weights(*_prepared((q, k, v), bias, dropout_p, is_causal))
        else:
            result, weights = scaled_dot_product_attention(q, k, v, bias, dropout_p, is_causal), None
        result = self.out_proj(result.swapaxes(1, 2).flatten(2))
        if ndim == 2:
            result = result[0]
        elif not self.batch_first:
            result = result.swapaxes(0, 1).copy()
        if weights is None:
            return result, None
        if average_attn_weights:
            weights = weights.mean(axis=1)
        return result, weights[0] if ndim == 2 else weights

    def _project(self, query: TensorLike, key: TensorLike, value: TensorLike) -> list[Tensor]:
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:
            return list(linear(query, packed, bias).chunk(3, -1))  # One large product beats three.
        weights: Sequence[Tensor]
        if packed is None:
            weights = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        else:
            weights = packed.chunk(3)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        return list(map(linear, (query, key, value), weights, biases))

    def _bias(
        self, q: Tensor, k: Tensor, mask: TensorLike | None, padding: TensorLike | None
    ) -> Tensor | None:
        """The sum of the masks, to broadcast against (batch, heads, queries, keys)."""
        batch, queries, _ = q.shape
        keys = k.shape[1]
        if len(k) != batch:
            raise ValueError(f"the query has a batch of {batch} but the key of {len(k)}; see `batch_first`")
        parts = []
        if mask is not None:
            mask = _as_bias(mask, q, true_blocks=True)
            common, per_head = (queries, keys), (batch * self.num_heads, queries, keys)
            if mask.shape not in (common, per_head):
                raise ValueError(f"attn_mask has shape {mask.shape}, not {common} or {per_head}")
            parts.append(mask if mask.ndim == 2 else mask.reshape(batch, -1, queries, keys))
        if padding is not None:
            padding = _as_bias(padding, q, true_blocks=True)
            if padding.shape != (batch, keys) and (batch, padding.shape) != (1, (keys,)):
                raise ValueError(f"key_padding_mask has shape {padding.shape}, not {(batch, keys)}")
            parts.append(padding.reshape(batch, 1, 1, keys))
        return sum(parts[1:], parts[0]) if parts else None

    def _extended(self, x: Tensor, learned: Tensor | None) -> Tensor:
        """Keys or values, with those that `add_bias_kv` and `add_zero_attn` put at the end."""
        extra = [] if learned is None else [learned]
        if self.add_zero_attn:
            extra.append(zeros(dtype=x.dtype))
        rows = [broadcast_to(row, (len(x), 1, x.shape[2])) for row in extra]
        return concatenate([x, *rows], 1) if rows else x
