"""What PyTorch refuses is refused, and no argument is ignored."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F

pytestmark = pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.avg_pool2d(x[None], 2, divisor_override=0), "divisor_override"),
        (lambda x: F.hardtanh(x, 1, -1), "min_val"),
        (lambda x: nn.Hardtanh(1, -1), "min_val"),
        (lambda x: nn.Dropout(1.5), "between 0 and 1"),
        (lambda x: nn.LSTM(3, 4, 2, 0.5), "bias must be True or False"),
        (lambda x: F.cross_entropy(x, x, ignore_index=0), "ignore_index"),
        (lambda x: F.celu(x, 0), "alpha"),
        (lambda x: F.huber_loss(x, x, delta=0), "delta"),
        (lambda x: F.triplet_margin_loss(x, x, x, margin=-1), "margin"),
        (lambda x: F.gaussian_nll_loss(x, x, -x), "variance"),
        (lambda x: F.binary_cross_entropy(x + 1, x), "predictions"),
        (lambda x: F.binary_cross_entropy(x.sigmoid(), -x), "targets"),
        (lambda x: F.binary_cross_entropy_with_logits(x[:, :1], x[:, :1], x[:, 0]), "would repeat"),
        (lambda x: F.cross_entropy(x, [0, 1], None, False), "positional"),
        (lambda x: nn.NLLLoss(None, False), "positional"),
        (lambda x: F.pad(x, (3, 0), "reflect"), "at most 2"),
        (lambda x: F.pad(x, (4, 0), "circular"), "at most 3"),
        (lambda x: F.pad(x, (1, 0), "replicate", 2), "no use for a value"),
        (lambda x: F.interpolate(x[None], 6, align_corners=True), "align_corners"),
        (lambda x: F.conv1d(x, tg.ones(4, 2, 1), tg.ones(1)), "each of 4 outputs"),
        (lambda x: F.embedding([0], x[0]), "must be a matrix"),
        (lambda x: x.index_add(0, [0, 1], x[0]), r"shape \(2, 3\)"),
        (lambda x: x.index_select(0, [[0, 1]]), "must be a vector"),
        (lambda x: x.scatter_add(0, [[0, 1], [1, 0]], x[:1]), "does not cover"),
        (lambda x: tg.normal(x, -x), "standard deviation"),
        (lambda x: tg.bernoulli(x + 1), "between 0 and 1"),
        (lambda x: tg.multinomial(x, 0), "num_samples"),
    ],
)
def test_it_is_refused(call, message, wrap):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        wrap(call)(tg.full((2, 3), 0.5))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: F.cosine_similarity(x, x[:, :1]), [1, 1]),
        (lambda x: F.cosine_similarity(x, x[0], dim=0), [1, 1]),
        (lambda x: F.normalize(x * tg.eye(2), dim=(0, 1))[0], [0.5**0.5, 0]),
        (lambda x: nn.Softplus(threshold=0.5)(x[0]), [1, 1]),
        (lambda x: F.cosine_embedding_loss(x, x, [0, -1], reduction="none"), [0, 1]),
    ],
)
def test_it_has_pytorchs_value(call, expected, wrap):
    np.testing.assert_allclose(wrap(call)(tg.ones(2, 2)).numpy(), expected, rtol=1e-6)


def test_a_transformer_takes_its_flags_in_pytorchs_order(wrap):
    tg.manual_seed(0)
    model, x = nn.Transformer(4, 1, 1, 1, 4, 0.0), tg.randn(3, 4)
    by_position = wrap(lambda x: model(x, x, *[None] * 6, True))(x)
    assert tg.allclose(by_position, model(x, x, src_is_causal=True), atol=1e-5)
