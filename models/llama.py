"""A Llama: rotary positions, grouped queries, a gated feed-forward network, and a cache for decoding."""

from __future__ import annotations

from collections.abc import Sequence

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F

EPSILON = 1e-5
Cache = tuple[Tensor, Tensor]  # One layer's keys and values, each (batch, head, context, feature).


class RotaryAttention(nn.Module):
    """Causal attention that turns each query and key through angles in proportion to its position."""

    cos: Tensor
    sin: Tensor

    def __init__(self, width: int, heads: int, key_heads: int, context: int, base: float = 1e5) -> None:
        super().__init__()
        self.features = width // heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, key_heads * self.features, bias=False)
        self.value = nn.Linear(width, key_heads * self.features, bias=False)
        self.output = nn.Linear(width, width, bias=False)
        frequencies = base ** -(tg.arange(0, self.features, 2).float() / self.features)
        angles = tg.outer(tg.arange(context).float(), frequencies)
        self.register_buffer("cos", angles.cos(), persistent=False)
        self.register_buffer("sin", angles.sin(), persistent=False)

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, self.features)).swapaxes(1, 2)

    def _rotated(self, x: Tensor, positions: Tensor | None) -> Tensor:
        rows = slice(x.shape[2]) if positions is None else positions
        cos, sin = self.cos[rows], self.sin[rows]
        real, imaginary = x.chunk(2, -1)
        return tg.cat([real * cos - imaginary * sin, imaginary * cos + real * sin], -1)

    def forward(self, x: Tensor, positions: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        """Attend over `x`, (batch, length, width), and with a cache also over what came before it."""
        query = self._rotated(self._heads(self.query(x)), positions)
        key = self._rotated(self._heads(self.key(x)), positions)
        value = self._heads(self.value(x))
        visible = None
        if cache is not None and positions is not None:
            keys, values = cache
            keys[:, :, positions] = key
            values[:, :, positions] = value
            key, value, visible = keys, values, tg.arange(keys.shape[2]) <= positions[:, None]
        gathered = F.scaled_dot_product_attention(
            query, key, value, attn_mask=visible, is_causal=visible is None, enable_gqa=True
        )
        return self.output(gathered.swapaxes(1, 2).flatten(2))


class LlamaBlock(nn.Module):
    """Attention and then SwiGLU, each as `x + branch(norm(x))`."""

    def __init__(self, width: int, hidden: int, heads: int, key_heads: int, context: int) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(width, EPSILON)
        self.attention = RotaryAttention(width, heads, key_heads, context)
        self.mlp_norm = nn.RMSNorm(width, EPSILON)
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor, positions: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        """Transform `x`, of shape (batch, length, width). The shape is kept."""
        x = x + self.attention(self.attention_norm(x), positions, cache)
        normalised = self.mlp_norm(x)
        return x + self.down(F.silu(self.gate(normalised)) * self.up(normalised))


class Llama(nn.Module):
    """A decoder-only transformer, whose token embedding is also its output layer.

    The cache has a fixed size and the positions are a tensor, so one compiled function decodes every token.

    Args:
        vocabulary: The number of different tokens.
        context: The longest sequence that it takes.
        width: The number of features at each position.
        hidden: The width of the feed-forward networks.
        heads: The number of query heads. Each gets an even share of `width`.
        key_heads: The number of key and value heads. It must divide `heads`.
        layers: The number of blocks.

    Examples:
        >>> from tinygrad_hw.models import Llama
        >>> model = Llama(vocabulary=20, context=8, width=16, hidden=24, heads=4, key_heads=2, layers=1)
        >>> caches = model.empty_caches()
        >>> with tg.no_grad():
        ...     logits = model(tg.tensor([[3, 1, 4]]), tg.arange(3), caches)
        ...     logits = model(logits[:, -1:].argmax(-1), tg.tensor([3]), caches)
        >>> logits.shape
        (1, 1, 20)
    """

    def __init__(
        self, vocabulary: int, context: int, width: int, hidden: int, heads: int, key_heads: int, layers: int
    ) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(
            LlamaBlock(width, hidden, heads, key_heads, context) for _ in range(layers)
        )
        self.norm = nn.RMSNorm(width, EPSILON)
        self.cache_shape = (key_heads, context, width // heads)
        nn.init.normal_(self.tokens.weight, std=width**-0.5)  # The first logits then have a spread near 1.

    def empty_caches(self, batch: int = 1) -> list[Cache]:
        """Room for each block's keys and values, over the whole context."""
        shape, weight = (batch, *self.cache_shape), self.tokens.weight
        return [(weight.new_zeros(shape), weight.new_zeros(shape)) for _ in self.blocks]

    def forward(
        self, tokens: Tensor, positions: Tensor | None = None, caches: Sequence[Cache] | None = None
    ) -> Tensor:
        """From tokens (batch, length) to the logits of each next one, (batch, length, vocabulary).

        With `caches`, the tokens are stored there at `positions`, (length,), and see all earlier ones.
        """
        if caches is not None and positions is None:
            raise ValueError("a cache needs the tokens' positions; for a prompt, pass tg.arange(length)")
        x = self.tokens(tokens)
        for index, block in enumerate(self.blocks):
            x = block(x, positions, None if caches is None else caches[index])
        return F.linear(self.norm(x), self.tokens.weight)
