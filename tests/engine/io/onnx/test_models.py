import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import models, nn
from tinygrad_hw.nn import functional as F


def floats(*shape, dtype="f4"):
    return lambda rows: np.random.default_rng(rows).normal(size=(rows, *shape)).astype(dtype)


def tokens(rows):
    return np.random.default_rng(rows).integers(0, 11, (rows, 6))


class Tagger(nn.Module):
    def __init__(self):
        self.words, self.lstm = nn.Embedding(11, 4), nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(10, 3)

    def forward(self, x):
        steps, (last, _) = self.lstm(self.words(x))
        return self.head(steps[:, -1]), last


class Generator(nn.Module):
    def __init__(self):
        self.up, self.norm = nn.ConvTranspose2d(2, 4, 3, 2, 1, output_padding=1), nn.GroupNorm(2, 4)

    def forward(self, x):
        x = F.interpolate(F.gelu(self.norm(self.up(x))), scale_factor=2, mode="bilinear")
        return F.adaptive_avg_pool2d(F.max_pool2d(F.pad(x, (1, 2, 0, 1), mode="reflect"), 3, 2, 1), 2)


def trained_cnn():
    model = models.mnist_cnn(2, 8)
    model(floats(1, 28, 28)(4))  # Its running statistics are no longer the first ones.
    return model


MODELS = {
    "MLP": (lambda: models.isolet.triple_layer(8, 8), floats(617)),
    "MLP in float64": (lambda: models.HeartClassifier(dtype="f8"), floats(13, dtype="f8")),
    "compiled MLP": (lambda: tg.jit(nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.SiLU())), floats(3)),
    "RBF network": (lambda: models.isolet.rbf_hybrid(8), floats(617)),
    "CNN": (trained_cnn, floats(1, 28, 28)),
    "generator": (Generator, floats(2, 3, 3)),
    "LSTM": (Tagger, tokens),
    "GRU over a free length": (lambda: nn.GRU(3, 4), floats(2, 3)),
    "GPT": (lambda: models.GPT(11, context=8, width=8, heads=2, layers=2), tokens),
    "encoder": (
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2),
        floats(5, 8),
    ),
}


@pytest.mark.parametrize("example_rows", [1, 4])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_matches_at_other_batch_sizes(exported, assert_matches, name, example_rows):
    build, draw = MODELS[name]
    model = build()
    run = exported(model, draw(example_rows))
    model.eval()
    for rows in (1, 2, 13, 37):
        assert_matches(run(draw(rows)), model(draw(rows)))
