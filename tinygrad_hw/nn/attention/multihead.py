"""Attention by several heads, as a layer and as a function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, broadcast_to, concatenate, zeros
from .. import init
from ..linear import Linear, linear
from ..module import Module
from ..settings import check_divides
from ..weights import Placement, new_parameter
from .blockwise import attend_with_weights
from .dot_product import as_bias, causal_bias, prepared, scaled_dot_product_attention


def _project(
    inputs: Sequence[TensorLike], packed: Tensor | None, separate: Sequence[Any], bias: Tensor | None
) -> list[Tensor]:
    """The query, the key and the value, by the thirds of one packed weight or else by three separate ones."""
    query, key, value = inputs
    if packed is not None and query is key is value:
        return list(linear(query, packed, bias).chunk(3, -1))  # One large product beats three.
    biases = [None] * 3 if bias is None else bias.chunk(3)
    return list(map(linear, inputs, separate if packed is None else packed.chunk(3), biases))


def _bias(
    q: Tensor, k: Tensor, heads: int, mask: TensorLike | None, padding: TensorLike | None
) -> Tensor | None:
    """The sum of the masks, to broadcast against (batch, heads, queries, keys)."""
    batch, queries, _ = q.shape
    keys = k.shape[1]
    if len(k) != batch:
        raise ValueError(f"the query has a batch of {batch} but the key of {len(k)}; see `batch_first`")
    parts = []
    if mask is not None:
        mask = as_bias(mask, q, true_blocks=True)
        common, per_head = (queries, keys), (batch * heads, queries, keys)
        if mask.shape not in (common, per_head):
            raise ValueError(f"attn_mask has shape {mask.shape}, not {common} or {per_head}")
        parts.append(mask if mask.ndim == 2 else mask.reshape(batch, -1, queries, keys))
    if padding is not None:
        padding = as_bias(padding, q, true_blocks=True)
        if padding.shape != (batch, keys) and (batch, padding.shape) != (1, (keys,)):
            raise ValueError(f"key_padding_mask has shape {padding.shape}, not {(batch, keys)}")
        parts.append(padding.reshape(batch, 1, 1, keys))
    return sum(parts[1:], parts[0]) if parts else None


def _extended(x: Tensor, learned: TensorLike | None, add_zeros: bool) -> Tensor:
    """Keys or values, with those that `add_bias_kv` and `add_zero_attn` put at the end."""
    extra = [] if learned is None else [asarray(learned, x.dtype)]
    if add_zeros:
        extra.append(zeros(dtype=x.dtype))
    rows = [broadcast_to(row, (len(x), 1, x.shape[2])) for row in extra]
    return concatenate([x, *rows], 1) if rows else x


class _Heads(NamedTuple):
    """All that follows the projection of the inputs."""

    num_heads: int
    bias_k: TensorLike | None
    bias_v: TensorLike | None
    add_zeros: bool
    dropout_p: float
    out_proj: Callable[[Tensor], Tensor]
    batch_first: bool

    def attend(
        self,
        inputs: list[Tensor],
        key_padding_mask: TensorLike | None,
        need_weights: bool,
        attn_mask: TensorLike | None,
        average_attn_weights: bool,
        is_causal: bool,
    ) -> tuple[Tensor, Tensor | None]:
        ndim = inputs[0].ndim
        if ndim not in (2, 3) or any(x.ndim != ndim for x in inputs):
            counts = [x.ndim for x in inputs]
            raise ValueError(f"query, key and value need 3 axes each, or 2 without a batch, not {counts}")
        if ndim == 2:
            inputs = [x[None] for x in inputs]
        elif not self.batch_first:
            inputs = [x.swapaxes(0, 1) for x in inputs]
        q, k, v = inputs
        bias = _bias(q, k, self.num_heads, attn_mask, key_padding_mask)
        if is_causal and (self.bias_k is not None or self.add_zeros):  # All queries see the added keys.
            later, is_causal = causal_bias(q.shape[1], k.shape[1], q.dtype), False
            bias = later if bias is None else bias + later
        k, v = _extended(k, self.bias_k, self.add_zeros), _extended(v, self.bias_v, self.add_zeros)
        if bias is not None and (added := k.shape[1] - bias.shape[-1]):
            bias = concatenate([bias, zeros(*bias.shape[:-1], added, dtype=bias.dtype)], -1)
        head_dim = q.shape[2] // self.num_heads
        q, k, v = (x.reshape(*x.shape[:2], self.num_heads, head_dim).swapaxes(1, 2) for x in (q, k, v))
        if need_weights:
            result, weights = attend_with_weights(*prepared((q, k, v), bias, self.dropout_p, is_causal))
        else:
            result, weights = scaled_dot_product_attention(q, k, v, bias, self.dropout_p, is_causal), None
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


@composed
def multi_head_attention_forward(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: TensorLike | None,
    in_proj_bias: TensorLike | None,
    bias_k: TensorLike | None,
    bias_v: TensorLike | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: TensorLike,
    out_proj_bias: TensorLike | None,
    training: bool = True,
    key_padding_mask: TensorLike | None = None,
    need_weights: bool = True,
    attn_mask: TensorLike | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: TensorLike | None = None,
    k_proj_weight: TensorLike | None = None,
    v_proj_weight: TensorLike | None = None,
    static_k: TensorLike | None = None,
    static_v: TensorLike | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`nn.MultiheadAttention` as a function of its weights, for inputs of shape (length, batch, features).

    With `use_separate_proj_weight`, the three `_proj_weight`s take the place of `in_proj_weight`. `static_k`
    and `static_v`, of shape (batch * num_heads, keys, head_dim), replace the projected key and value.
    """
    check_divides(num_heads=num_heads, embed_dim=embed_dim_to_check)
    if np.shape(query)[-1:] != (embed_dim_to_check,):
        raise ValueError(f"a query of shape {np.shape(query)} does not have {embed_dim_to_check} features")
    packed = None if use_separate_proj_weight or in_proj_weight is None else asarray(in_proj_weight)
    separate = (q_proj_weight, k_proj_weight, v_proj_weight)
    if packed is None and any(weight is None for weight in separate):
        raise ValueError("pass in_proj_weight, or use_separate_proj_weight with all three of its weights")
    inputs = _project(
        (query, key, value), packed, separate, None if in_proj_bias is None else asarray(in_proj_bias)
    )
    for place, static in ((1, static_k), (2, static_v)):
        if static is not None:
            inputs[place] = asarray(static).swapaxes(0, 1).reshape(-1, *inputs[0].shape[1:])
    out_proj = functools.partial(linear, weight=out_proj_weight, bias=out_proj_bias)
    heads = _Heads(num_heads, bias_k, bias_v, add_zero_attn, dropout_p if training else 0.0, out_proj, False)
    return heads.attend(inputs, key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal)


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
        packed = self.in_proj_weight
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight) if packed is None else ()
        inputs = _project((query, key, value), packed, separate, self.in_proj_bias)
        added = (self.bias_k, self.bias_v, self.add_zero_attn)
        dropout_p = self.dropout if self.training else 0.0
        heads = _Heads(self.num_heads, *added, dropout_p, self.out_proj, self.batch_first)
        return heads.attend(
            inputs, key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
        )
