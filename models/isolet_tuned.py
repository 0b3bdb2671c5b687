"""What the ISOLET study's architectures need to learn well, and a design of our own."""

from __future__ import annotations

import math

from numpy.typing import ArrayLike

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn

from . import isolet
from .isolet import FEATURES, LETTERS, Squash


class GaussianKernel(nn.Module):
    """exp(-beta x), like `nn.NegExp`, but it learns the logarithm of beta, which keeps beta positive."""

    def __init__(self, beta: float) -> None:
        self.log_beta = nn.Parameter(tg.tensor(math.log(beta), tg.float32))

    def forward(self, x: Tensor) -> Tensor:
        return tg.exp(-self.log_beta.exp() * x)


def svm_like(rows: ArrayLike, templates: int = 260) -> nn.Sequential:
    """The SVM-like network, started so that it can learn.

    Between standardised rows, half the squared distance is about the number of features. With the study's
    beta near 1, every activation is therefore 0 and no gradient flows.
    """
    return isolet.svm_like(rows, templates, kernel=lambda: GaussianKernel(0.5 / FEATURES))


def triple_layer(squash: Squash = nn.Tanh) -> nn.Sequential:
    """Four times as wide as the study's, which cuts the error on the validation rows by a sixth."""
    return isolet.triple_layer(160, 160, squash)


class Committee(nn.ModuleList):
    """The mean of its members' outputs. Train them one at a time, so that they make different mistakes."""

    def forward(self, x: Tensor | ArrayLike) -> Tensor:
        return tg.stack([member(x) for member in self]).mean(axis=0)


def gelu_committee(members: int = 3, hidden: int = 512, dropout: float = 0.1) -> Committee:
    """Our own design: a few wide networks of one hidden layer, whose probabilities are averaged."""
    return Committee(
        nn.Sequential(
            nn.Linear(FEATURES, hidden),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, LETTERS),
            nn.Softmax(),
        )
        for _ in range(members)
    )
