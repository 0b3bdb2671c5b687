"""Layers that are written as ONNX's own operators."""

import numpy as np
import onnx
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


def with_random_weights(layer):
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    return layer


@pytest.mark.parametrize(
    ("make", "operator"),
    [
        (nn.ReLU, "Relu"),
        (lambda: nn.LeakyReLU(0.3), "LeakyRelu"),
        (nn.Softplus, "Softplus"),
        (lambda: nn.Softmax(1), "Softmax"),
        (lambda: nn.LogSoftmax(-1), "LogSoftmax"),
        (lambda: nn.LayerNorm(4), "LayerNormalization"),
        (lambda: nn.LayerNorm((3, 4), eps=0.1, bias=False), "LayerNormalization"),
    ],
)
def test_a_layer_is_one_operator(exported, assert_matches, tmp_path, make, operator):
    layer, x = with_random_weights(make()), tg.randn(5, 3, 4)
    tg.export_onnx(layer, x[:2], tmp_path / "layer.onnx")
    written = [node.op_type for node in onnx.load(tmp_path / "layer.onnx").graph.node]
    assert [op for op in written if op != "Identity"] == [operator]
    x[0, 0, 0] = np.nan
    assert_matches(exported(layer, x[1:3])(x.numpy()), layer(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LayerNorm(4, elementwise_affine=False),
        lambda: nn.LayerNorm(4).double(),
        lambda: nn.GroupNorm(1, 3),
        lambda: nn.InstanceNorm1d(3, affine=True),
        lambda: nn.RMSNorm(4),
        lambda: nn.PReLU(3),
    ],
)
def test_their_relatives_keep_their_meaning(exported, assert_matches, make):
    layer = with_random_weights(make())
    x = tg.randn(5, 3, 4).astype(next(layer.parameters(), tg.ones(1)).dtype)
    assert_matches(exported(layer, x[:2])(x.numpy()), layer(x))
