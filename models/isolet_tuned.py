"""What the ISOLET study's architectures need to learn well, and a design of our own."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn

from . import isolet
from .isolet import FEATURES, LETTERS, Squash

# The data set's notes do not give the order of the features. These runs show in the training rows' means.
SPECTRA, BANDS = 14, 32
SPECTRAL_FEATURES = np.r_[0:320, 480:576, 585:617]
OTHER_FEATURES = np.setdiff1d(np.arange(FEATURES), SPECTRAL_FEATURES)


class GaussianKernel(nn.Module):
    """exp(-beta x), like `nn.NegExp`, but it learns the logarithm of beta, which keeps beta positive."""

    def __init__(self, beta: float) -> None:
        self.log_beta = nn.Parameter(tg.tensor(math.log(beta), tg.float32))

    def forward(self, x: Tensor) -> Tensor:
        """Apply the kernel to each element of `x`, which holds half squared distances."""
        return tg.exp(-self.log_beta.exp() * x)


def svm_like(rows: ArrayLike, templates: int = 260) -> nn.Sequential:
    """The SVM-like network, started so that it can learn.

    Between standardised rows, half the squared distance is about the number of features. With the study's
    beta near 1, every activation is therefore 0 and no gradient flows.
    """
    return isolet.svm_like(rows, templates, kernel=lambda: GaussianKernel(0.5 / FEATURES))


def triple_layer(squash: Squash = nn.Tanh) -> nn.Sequential:
    """Four times as wide as the study's, which errs less on the validation rows."""
    return isolet.triple_layer(160, 160, squash)


class SpeakerNoise(nn.Module):
    """While training, adds to each row a random multiple of another's difference from its letter's mean.

    Those differences are mostly the speaker's, so this makes up new voices for the same letter.
    """

    deviations: Tensor

    def __init__(self, rows: ArrayLike, letters: ArrayLike, strength: float = 0.5) -> None:
        deviations, letters = np.array(rows, np.float32), np.asarray(letters)
        for letter in np.unique(letters):
            deviations[letters == letter] -= deviations[letters == letter].mean(axis=0)
        self.register_buffer("deviations", deviations)
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        """Add noise to rows of shape (..., features) in training. In evaluation, return them as they are."""
        if not self.training:
            return x
        batch = x.shape[:-1]
        others = self.deviations[tg.randint(0, len(self.deviations), batch)]
        return x + self.strength * tg.randn(*batch, 1) * others


class SpectralFilters(nn.Module):
    """Slides filters along the frequencies of a row's spectra, and passes its other features through.

    Each filter keeps only its best match in every `pool` bands, so a higher or lower voice looks much alike.
    """

    def __init__(self, filters: int, pool: int) -> None:
        self.matches = nn.Sequential(
            nn.Unflatten(-1, (SPECTRA, BANDS)),
            nn.Conv1d(SPECTRA, filters, 5, padding=2),
            nn.MaxPool1d(pool),
            nn.GELU(),
            nn.Flatten(-2),
        )
        self.out_features = filters * (BANDS // pool) + len(OTHER_FEATURES)

    def forward(self, x: Tensor) -> Tensor:
        """From (..., 617) to (..., out_features)."""
        return tg.concatenate([self.matches(x[..., SPECTRAL_FEATURES]), x[..., OTHER_FEATURES]], -1)


class Committee(nn.ModuleList):
    """The mean of its members' outputs. Train them one at a time, so that they make different mistakes."""

    def forward(self, x: Tensor | ArrayLike) -> Tensor:
        """Call every member on `x`, and average the results."""
        return tg.stack([member(x) for member in self]).mean(axis=0)


def voice_committee(rows: ArrayLike, letters: ArrayLike) -> Committee:
    """Our own design: a dense network and three convolutional ones, each trained on made-up voices."""
    noise = SpeakerNoise(rows, letters)

    def member(front: nn.Module, features: int, hidden: int) -> nn.Sequential:
        return nn.Sequential(
            noise,
            nn.Dropout(0.15),
            front,
            nn.Linear(features, hidden),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(hidden, LETTERS),
            nn.Softmax(),
        )

    fronts = SpectralFilters(128, pool=8), SpectralFilters(128, pool=8), SpectralFilters(256, pool=BANDS)
    convolutional = [member(front, front.out_features, 256) for front in fronts]
    return Committee([member(nn.Identity(), FEATURES, 512), *convolutional])
