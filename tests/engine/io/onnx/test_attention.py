"""Attention chooses its method by length, but an exported graph must serve every length."""

import tinygrad_hw as tg
from tinygrad_hw import nn


def test_an_exported_layer_takes_any_length(exported, assert_matches):
    layer, x = nn.TransformerEncoderLayer(4, 2, 4).eval(), tg.randn(300, 1, 4)
    run = exported(lambda x: layer(x, is_causal=True), x[:5])
    assert_matches(run(x.numpy()), layer(x, is_causal=True))
