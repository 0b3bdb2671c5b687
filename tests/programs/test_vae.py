"""A variational autoencoder: gradients through a random draw, and a layer with two results."""

import math

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F


class VAE(nn.Module):
    def __init__(self, pixels, latent=2):
        self.encoder = nn.Sequential(nn.Linear(pixels, 24), nn.Tanh(), nn.Linear(24, 2 * latent))
        self.decoder = nn.Sequential(nn.Linear(latent, 24), nn.Tanh(), nn.Linear(24, pixels))

    def forward(self, x):
        """The negative evidence lower bound, for each row."""
        mean, log_variance = self.encoder(x).chunk(2, dim=-1)
        code = mean + tg.randn_like(mean) * tg.exp(log_variance / 2)
        surprise = F.binary_cross_entropy_with_logits(self.decoder(code), x, reduction="none").sum(-1)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1) / 2
        return surprise + divergence


def test_it_learns_to_generate_four_patterns(minimise):
    patterns = np.eye(4, dtype=np.float32).repeat(4, axis=1)
    x, model = tg.tensor(patterns.repeat(16, axis=0)), VAE(16)
    losses = minimise(lambda: model(x).mean(), model.parameters(), steps=300, lr=0.02)

    # Nothing can beat the data's entropy, and a decoder that ignores its code pays 9 nats.
    assert math.log(4) < losses[-50:].mean() < 3
    samples = model.decoder(tg.randn(200, 2)).numpy() > 0
    shares = (samples[:, None] == patterns).all(axis=-1).mean(axis=0)
    assert shares.min() > 0.1 and shares.sum() > 0.8


def test_each_call_draws_new_noise_and_the_seed_repeats_it(wrap):
    model, x = VAE(16), tg.ones(5, 16)
    bound = wrap(model)
    tg.manual_seed(1)
    first, second = bound(x).numpy(), bound(x).numpy()
    assert (first != second).all()
    tg.manual_seed(1)
    np.testing.assert_allclose([model(x).numpy(), model(x).numpy()], [first, second], rtol=1e-5)
