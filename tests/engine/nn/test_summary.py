import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


class Tagger(nn.Module):
    def __init__(self):
        self.recurrent = nn.LSTM(3, 4, batch_first=True)
        self.heads = [nn.Sequential(nn.Linear(4, 4), nn.Dropout()), nn.Linear(4, 4)]
        self.heads[1].weight = self.heads[0][0].weight
        self.spare = nn.ModuleList([nn.BatchNorm1d(4)])
        self.seen = []

    def forward(self, x, scale=1.0):
        self.seen.append(x.shape)
        states, _ = self.recurrent(x * scale)
        return {"tags": self.heads[0](self.heads[0](states)), "last": self.heads[1](states[:, -1])}


def test_the_table():
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 10))
    model[0].requires_grad_(False)
    assert str(tg.summary(model, np.ones((2, 1, 8, 8)))).splitlines() == [
        "layer    kind         input         output        parameters",
        "------------------------------------------------------------",
        "(model)  Sequential   (2, 1, 8, 8)  (2, 10)            1,498",
        "0        Conv2d       (2, 1, 8, 8)  (2, 4, 6, 6)          40",
        "1        BatchNorm2d  (2, 4, 6, 6)  (2, 4, 6, 6)           8",
        "2        Flatten      (2, 4, 6, 6)  (2, 144)               0",
        "3        Linear       (2, 144)      (2, 10)            1,450",
        "------------------------------------------------------------",
        "1,498 parameters, 1,458 trainable; 9 in buffers",
    ]


def test_several_results_repeated_calls_shared_weights_and_unused_layers():
    summary = tg.summary(Tagger(), tg.ones(2, 5, 3), scale=np.ones(3, np.float32))
    layers = {layer.path: layer for layer in summary.layers}
    assert (layers[""].inputs, layers[""].outputs) == (((2, 5, 3), (3,)), ((2, 5, 4), (2, 4)))
    assert layers["recurrent"].outputs == ((2, 5, 4), (1, 2, 4), (1, 2, 4))
    assert [layers[path].calls for path in ("heads.0.0", "heads.1", "spare", "spare.0")] == [2, 1, 0, 0]
    assert "Linear (2 calls)" in str(summary)
    assert summary.parameters == 4 * 4 * (3 + 4 + 2) + 16 + 4 + 4 + 8


def test_depth_counts_modules_and_not_dots():
    summary = tg.summary(Tagger(), tg.ones(2, 5, 3), depth=1)
    assert [layer.path for layer in summary.layers] == ["", "recurrent", "heads.0", "heads.1", "spare"]


def test_nothing_changes():
    model = Tagger()
    model.heads[1] = norm = nn.BatchNorm1d(4)
    attributes, x = [set(vars(module)) for module in model.modules()], tg.randn(2, 5, 3)
    tg.manual_seed(1)
    tg.summary(model, x)
    drawn = tg.rand(3).tolist()
    tg.manual_seed(1)
    assert drawn == tg.rand(3).tolist()
    assert not norm.running_mean.numpy().any() and norm.num_batches_tracked.item() == 0
    assert model.seen == [] and [set(vars(module)) for module in model.modules()] == attributes


def test_a_compiled_model_is_not_compiled_again():
    model, x = nn.Sequential(nn.Linear(3, 2)), tg.ones(1, 3)
    compiled = tg.jit(model)
    compiled(x), tg.summary(model, x), compiled(x)
    assert compiled.compilations == 1


def test_errors_name_the_cause():
    model = nn.Sequential(nn.Linear(3, 4), nn.Linear(5, 2))
    with pytest.raises(ValueError, match=r"\(1, 4\).*\(2, 5\).*layer 1"):
        tg.summary(model, tg.ones(1, 3))
    assert "forward" not in vars(model[1])
    with pytest.raises(ValueError, match="0 or more"):
        tg.summary(model, tg.ones(1, 3), depth=-1)
    with pytest.raises(TypeError, match=r"takes an nn\.Module"):
        tg.summary(lambda x: x, tg.ones(1))
