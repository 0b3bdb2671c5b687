"""Transformer blocks, and stacks of them."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, Unpack, cast

from ...core.dispatch import composed
from ...core.methods import check_device
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray
from .. import functional as F
from .. import init
from ..containers import ModuleList
from ..dropout import Dropout
from ..linear import Linear
from ..module import Module
from ..normalization import LayerNorm
from ..settings import check_choice
from ..weights import Placement
from .dot_product import causal_bias
from .multihead import MultiheadAttention

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu, "gelu": F.gelu}


class _Block(Module):
    """Residual branches: self-attention, attention to the memory in a decoder, and feed-forward."""

    _has_memory = False

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Tensor], Tensor] = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        def attention() -> MultiheadAttention:
            return MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first, **placement)

        def norm() -> LayerNorm:
            return LayerNorm(d_model, layer_norm_eps, bias=bias, **placement)

        if isinstance(activation, str):
            check_choice("activation", activation, _ACTIVATIONS)
            activation = _ACTIVATIONS[activation]
        self.norm_first = norm_first
        self.self_attn = attention()
        if self._has_memory:
            self.multihead_attn = attention()
        self.linear1 = Linear(d_model, dim_feedforward, bias, **placement)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, **placement)
        self.norm1, self.norm2 = norm(), norm()
        self.dropout1, self.dropout2 = Dropout(dropout), Dropout(dropout)
        if self._has_memory:
            self.norm3, self.dropout3 = norm(), Dropout(dropout)
        self.activation = activation

    def _residual(self, x: Tensor, norm: LayerNorm, branch: Callable[[Tensor], Tensor]) -> Tensor:
        return x + branch(norm(x)) if self.norm_first else norm(x + branch(x))

    def _attend_to_self(self, x: TensorLike, mask: Any, padding: Any, is_causal: bool) -> Tensor:
        x = asarray(x, self.linear1.weight.dtype)
        return self._residual(x, self.norm1, lambda x: self._sa_block(x, mask, padding, is_causal=is_causal))

    # The branches have PyTorch's private names, since published subclasses replace them.

    def _sa_block(self, x: Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False) -> Tensor:
        attended, _ = self.self_attn(x, x, x, key_padding_mask, False, attn_mask, is_causal=is_causal)
        return self.dropout1(attended)

    def _ff_block(self, x: Tensor) -> Tensor:
        last_dropout = self.dropout3 if self._has_memory else self.dropout2
        return last_dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))


class TransformerEncoderLayer(_Block):
    """Self-attention and then a feed-forward network, each as `x = norm(x + dropout(branch(x)))`.

    Args:
        d_model: The number of features at each position.
        nhead: The number of attention heads. It must divide `d_model`.
        dim_feedforward: The width of the feed-forward network's hidden layer.
        dropout: The probability of dropout, in training.
        activation: That of the hidden layer: "relu", "gelu" or a function.
        layer_norm_eps: The `eps` of the layer norms.
        batch_first: Take and return (batch, length, d_model), not (length, batch, d_model).
        norm_first: Compute `x + dropout(branch(norm(x)))` instead.
        bias: Whether the linear layers and the norms have biases.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> layer = nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16, batch_first=True)
        >>> layer(tg.randn(3, 5, 8), is_causal=True).shape
        (3, 5, 8)
    """

    def forward(
        self,
        src: TensorLike,
        src_mask: TensorLike | None = None,
        src_key_padding_mask: TensorLike | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        """Transform `src`, keeping its shape. The masks are as in `MultiheadAttention.forward`."""
        x = self._attend_to_self(src, src_mask, src_key_padding_mask, is_causal)
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to an encoder's output, and then a feed-forward network.

    The residual connections and the arguments are those of `TransformerEncoderLayer`.
    """

    _has_memory = True

    def forward(
        self,
        tgt: TensorLike,
        memory: TensorLike,
        tgt_mask: TensorLike | None = None,
        memory_mask: TensorLike | None = None,
        tgt_key_padding_mask: TensorLike | None = None,
        memory_key_padding_mask: TensorLike | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """Transform `tgt`, keeping its shape, given the encoder's output `memory`.

        The `tgt` masks apply to the self-attention, and the `memory` masks to the attention to `memory`.
        Both are as in `MultiheadAttention.forward`.
        """

        def attend_to_memory(x: Tensor) -> Tensor:
            return self._mha_block(x, memory, memory_mask, memory_key_padding_mask, memory_is_causal)

        x = self._attend_to_self(tgt, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._residual(x, self.norm2, attend_to_memory)
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(
        self, x: Tensor, mem: TensorLike, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> Tensor:
        attention = self.multihead_attn
        attended, _ = attention(x, mem, mem, key_padding_mask, False, attn_mask, is_causal=is_causal)
        return self.dropout2(attended)


class _Stack(Module):
    """Copies of one block, which all start with its weights, and then perhaps a norm."""

    def __init__(self, block: Module, num_layers: int, norm: Module | None) -> None:
        self.num_layers = num_layers
        self.layers = ModuleList(copy.deepcopy(block) for _ in range(num_layers))
        self.norm = norm

    def _run(self, x: Any, *args: Any, **kwargs: Any) -> Tensor:
        for block in self.layers:
            x = block(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)  # type: ignore[no-any-return]


class TransformerEncoder(_Stack):
    """A stack of encoder layers.

    Args:
        encoder_layer: The layer to copy. Every copy starts with its weights.
        num_layers: The number of copies.
        norm: A module to apply after the last layer.
        enable_nested_tensor: It picks an implementation in PyTorch, and has no effect here.
        mask_check: Likewise.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self,
        src: TensorLike,
        mask: TensorLike | None = None,
        src_key_padding_mask: TensorLike | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        """Pass `src` through every layer, each with the same masks, and then through the norm."""
        return self._run(src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=is_causal)


class TransformerDecoder(_Stack):
    """A stack of decoder layers.

    Args:
        decoder_layer: The layer to copy. Every copy starts with its weights.
        num_layers: The number of copies.
        norm: A module to apply after the last layer.
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(self, tgt: TensorLike, memory: TensorLike, *masks: Any, **named_masks: Any) -> Tensor:
        """Pass `tgt` through every layer and the norm. The masks are those of `TransformerDecoderLayer`."""
        return self._run(tgt, memory, *masks, **named_masks)


class Transformer(Module):
    """An encoder and a decoder, each ending in a layer norm: `decoder(tgt, encoder(src))`.

    Args:
        d_model: The number of features at each position.
        nhead: The number of attention heads. It must divide `d_model`.
        num_encoder_layers: The depth of the encoder.
        num_decoder_layers: The depth of the decoder.
        dim_feedforward: The width of the feed-forward network's hidden layer.
        dropout: The probability of dropout, in training.
        activation: That of the hidden layer: "relu", "gelu" or a function.
        custom_encoder: A module to use in place of the encoder.
        custom_decoder: A module to use in place of the decoder.
        **named_settings: Further arguments of `TransformerEncoderLayer`, for every layer.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Tensor], Tensor] = F.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        **named_settings: Any,
    ) -> None:
        settings = (dim_feedforward, dropout, activation)
        self.d_model, self.nhead = d_model, nhead
        if custom_encoder is None:
            block: _Block = TransformerEncoderLayer(d_model, nhead, *settings, **named_settings)
            custom_encoder = TransformerEncoder(block, num_encoder_layers, copy.deepcopy(block.norm1))
        if custom_decoder is None:
            block = TransformerDecoderLayer(d_model, nhead, *settings, **named_settings)
            custom_decoder = TransformerDecoder(block, num_decoder_layers, copy.deepcopy(block.norm1))
        self.encoder = cast(TransformerEncoder, custom_encoder)
        self.decoder = cast(TransformerDecoder, custom_decoder)
        for weight in self.parameters():
            if weight.ndim > 1:
                init.xavier_uniform_(weight)

    def forward(
        self,
        src: TensorLike,
        tgt: TensorLike,
        src_mask: TensorLike | None = None,
        tgt_mask: TensorLike | None = None,
        memory_mask: TensorLike | None = None,
        src_key_padding_mask: TensorLike | None = None,
        tgt_key_padding_mask: TensorLike | None = None,
        memory_key_padding_mask: TensorLike | None = None,
        src_is_causal: bool = False,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """Encode `src`, and decode `tgt` against it. The result has the shape of `tgt`.

        The `src` masks apply to the encoder, the `tgt` masks to the decoder's self-attention, and the
        `memory` masks to its attention to the encoder. All are as in `MultiheadAttention.forward`.
        """
        memory = self.encoder(src, src_mask, src_key_padding_mask, src_is_causal)
        masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        return self.decoder(tgt, memory, *masks, tgt_is_causal, memory_is_causal)

    @staticmethod
    @composed
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The mask, to add to the scores, that hides every later position."""
        check_device(device)
        return causal_bias(sz, sz, dtype or "float32")
