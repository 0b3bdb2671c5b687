"""A transformer that predicts the next token. At the right sizes, it is GPT-2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


class KeysAndValues(NamedTuple):
    """One layer's part of a cache. Each has the shape (..., head, position, feature)."""

    keys: Tensor
    values: Tensor

    def extended(
        self, keys: Tensor, values: Tensor, start: Tensor | int
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Write from position `start` on. It returns the keys, values and mask to attend with."""
        length, room = keys.shape[-2], self.keys.shape[-2]
        end = start + length
        tg.check(end <= room, f"the cache has room for only {room} tokens; make a longer one")
        self.keys[..., start:end, :] = keys
        self.values[..., start:end, :] = values
        if isinstance(end, int) and length == 1:  # This needs no mask.
            return self.keys[..., :end, :], self.values[..., :end, :], None
        return self.keys, self.values, tg.arange(room) <= tg.arange(length)[:, None] + start


class CausalAttention(nn.Module):
    """Each position gathers from itself and from those before it."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} heads cannot share a width of {width}; make it a multiple of {heads}")
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, cache: KeysAndValues | None = None, start: Tensor | int = 0) -> Tensor:
        """Attend over the positions of `x`, of shape (..., length, width). The shape is kept.

        With a cache, `x` is written to it from position `start` on, and attends to all that is before too.
        """
        query, key, value = (
            part.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3)  # (batch, head, position, feature)
            for part in self.query_key_value(x).chunk(3, -1)
        )
        if cache is None:
            gathered = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        else:
            gathered = F.scaled_dot_product_attention(query, *cache.extended(key, value, start))
        return self.output(gathered.swapaxes(-2, -3).reshape(x.shape))

    def new_cache(self, length: int, batch: Sequence[int] = ()) -> KeysAndValues:
        """Room for the keys and values of `length` positions."""
        weight = self.output.weight
        shape = (*batch, self.heads, length, len(weight) // self.heads)
        return KeysAndValues(weight.new_zeros(shape), weight.new_zeros(shape))


class Block(nn.Module):
    """Causal attention and then a feed-forward network, each as `x + branch(norm(x))`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = CausalAttention(width, heads)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width))

    def forward(self, x: Tensor, cache: KeysAndValues | None = None, start: Tensor | int = 0) -> Tensor:
        """Transform `x`, of shape (..., length, width). The shape is kept. The cache is the attention's."""
        normed = self.attention_norm(x)
        x = x + (self.attention(normed) if cache is None else self.attention(normed, cache, start))
        return x + self.mlp(self.mlp_norm(x))


class GPT(nn.Module):
    """A decoder-only transformer, whose token embedding is also its output layer.

    Args:
        vocabulary: The number of different tokens.
        context: The longest sequence that it takes.
        width: The number of features at each position.
        heads: The number of attention heads. It must divide `width`.
        layers: The number of blocks.

    Examples:
        >>> from tinygrad_hw.models import GPT
        >>> model = GPT(vocabulary=20, context=8, width=16, heads=2, layers=1)
        >>> model(tg.tensor([[3, 1, 4]])).shape
        (1, 3, 20)
        >>> len(model.generate([3, 1], count=5))
        5
    """

    def __init__(
        self, vocabulary: int, context: int = 64, width: int = 96, heads: int = 4, layers: int = 3
    ) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        for embedding in (self.tokens, self.positions):
            nn.init.normal_(embedding.weight, std=width**-0.5)  # The first logits then have a spread near 1.

    def forward(
        self, tokens: Tensor, cache: Sequence[KeysAndValues] | None = None, start: Tensor | int = 0
    ) -> Tensor:
        """From tokens (batch, length) to the logits of each next one, (batch, length, vocabulary).

        Args:
            tokens: With a cache, only those that it does not hold yet.
            cache: One from `new_cache`. The tokens' keys and values are written to it.
            start: The position of the first token, which is how many the cache holds already.
        """
        if (length := tokens.shape[-1]) > self.context:
            raise ValueError(f"got {length} tokens, but the context holds {self.context}; pass the last ones")
        x = self.tokens(tokens) + self.positions(tg.arange(length) + start)
        if cache is None:
            x = self.blocks(x)
        else:
            for block, own in zip(self.blocks, cache, strict=True):
                x = block(x, own, start)
        return F.linear(self.norm(x), self.tokens.weight)  # One matrix reads and writes tokens.

    def new_cache(self, length: int, batch: Sequence[int] = ()) -> list[KeysAndValues]:
        """An empty key-value cache, with room for `length` tokens. `batch` gives any leading axes."""
        return [x.new_cache(length, batch) for x in self.modules() if isinstance(x, CausalAttention)]

    def generate(
        self, prompt: Sequence[int], count: int, temperature: float = 1.0, stop: int | None = None
    ) -> list[int]:
        """Draw `count` tokens to follow the prompt, or fewer if one is `stop`, which is then the last.

        A lower temperature favours the likelier ones. A key-value cache spares computing earlier positions
        again, for as long as the text fits in the context.
        """
        if not len(prompt):
            raise ValueError("the prompt is empty; give at least one token to continue")
        if not temperature > 0:
            raise ValueError(f"the temperature must be above 0, not {temperature}")
        tokens = list(prompt)
        cache, cached = self.new_cache(min(len(tokens) + max(count, 0), self.context)), 0
        with tg.no_grad():
            for _ in range(count):
                if len(tokens) <= self.context:
                    logits = self(tg.tensor(tokens[cached:]), cache, cached)[-1]
                    cached = len(tokens)
                else:  # The window moves, which gives every token another position.
                    logits = self(tg.tensor(tokens[-self.context :]))[-1]
                tokens.append(int(tg.multinomial((logits / temperature).softmax(-1), 1).item()))
                if tokens[-1] == stop:
                    break
        return tokens[len(prompt) :]


def next_token_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy over all positions, in nats."""
    return F.cross_entropy(logits.reshape(-1, logits.shape[-1]), targets.reshape(-1))
