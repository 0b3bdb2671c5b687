"""A BERT encoder that turns a text into one vector. The default sizes are those of the six-layer MiniLM."""

from __future__ import annotations

from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F

EPSILON = 1e-12  # BERT's, in every normalisation.


class EncoderLayer(nn.Module):
    """Attention and then a feed-forward network, each as `norm(x + branch(x))`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.attention_norm = nn.LayerNorm(width, EPSILON)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.mlp_norm = nn.LayerNorm(width, EPSILON)

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        """Transform `x`, (batch, length, width), attending only where `visible`, (batch, length), is true."""
        query, key, value = (
            project(x).unflatten(-1, (self.heads, -1)).swapaxes(1, 2)  # (batch, head, position, feature)
            for project in (self.query, self.key, self.value)
        )
        gathered = F.scaled_dot_product_attention(query, key, value, attn_mask=visible[:, None, None])
        x = self.attention_norm(x + self.output(gathered.swapaxes(1, 2).flatten(2)))
        return self.mlp_norm(x + self.mlp(x))


class SentenceEncoder(nn.Module):
    """Encodes each token in the light of the whole text, and averages them.

    Args:
        vocabulary: The number of different tokens.
        context: The longest text that it takes.
        width: The number of features at each position, and in the result.
        heads: The number of attention heads. It must divide `width`.
        layers: The number of layers.

    Examples:
        >>> from tinygrad_hw.models import SentenceEncoder
        >>> model = SentenceEncoder(vocabulary=20, context=8, width=12, heads=2, layers=1)
        >>> model(tg.tensor([[3, 1, 4], [5, 9, 0]]), mask=tg.tensor([[1, 1, 1], [1, 1, 0]])).shape
        (2, 12)
    """

    def __init__(
        self, vocabulary: int = 30522, context: int = 512, width: int = 384, heads: int = 12, layers: int = 6
    ) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(context, width)
        self.segments = nn.Embedding(2, width)  # BERT reads pairs of texts. A lone text is the first.
        self.norm = nn.LayerNorm(width, EPSILON)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(layers))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """From tokens (batch, length) to vectors (batch, width). `mask` is 1 on text and 0 on padding."""
        x = self.norm(
            self.tokens(tokens) + self.positions.weight[: tokens.shape[1]] + self.segments.weight[0]
        )
        for layer in self.layers:
            x = layer(x, mask > 0)
        counted = mask[..., None].type_as(x)
        return (x * counted).sum(1) / counted.sum(1)
