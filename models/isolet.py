"""The architectures of Daniel Foreman-Mackey's study of spoken letters.

Each maps 617 features to 26 scores, of which the largest is the answer. The scores are probabilities, for
`nn.CrossEntropyBitsLoss`, except that logistic regression goes with `nn.EuclideanLoss`.
"""

from __future__ import annotations

from collections.abc import Callable

from numpy.typing import ArrayLike

import tinygrad_hw as tg
from tinygrad_hw import nn

FEATURES, LETTERS = 617, 26

# The study's write-up says "sigmoid", but its results come from tanh.
Squash = Callable[[], nn.Module]


def affine(inputs: int, outputs: int) -> list[nn.Module]:
    """The study keeps the bias apart from the product, and starts it differently."""
    return [nn.Linear(inputs, outputs, bias=False), nn.Bias(outputs)]


def logistic_regression(squash: Squash = nn.Tanh) -> nn.Sequential:
    """One affine layer, and then the activation that `squash` makes."""
    return nn.Sequential(*affine(FEATURES, LETTERS), squash())


def single_layer(inputs: int = FEATURES) -> nn.Sequential:
    """One affine layer under a `BetaSoftmax`."""
    return nn.Sequential(*affine(inputs, LETTERS), nn.BetaSoftmax())


def double_layer(hidden: int, squash: Squash = nn.Tanh) -> nn.Sequential:
    """One hidden layer under `single_layer`. The study tries 10, 20, 40 and 80 hidden units."""
    return nn.Sequential(*affine(FEATURES, hidden), squash(), *single_layer(hidden))


def triple_layer(first: int = 40, second: int = 40, squash: Squash = nn.Tanh) -> nn.Sequential:
    """Two hidden layers, of `first` and `second` units, under `single_layer`."""
    return nn.Sequential(
        *affine(FEATURES, first), squash(), *affine(first, second), squash(), *single_layer(second)
    )


def rbf_hybrid(hidden: int = 80, squash: Squash = nn.Tanh) -> nn.Sequential:
    """One hidden layer, whose distances to a template for each letter go into a `BetaSoftmax`."""
    return nn.Sequential(
        *affine(FEATURES, hidden), squash(), nn.RBF(hidden, LETTERS), nn.Bias(LETTERS), nn.BetaSoftmax()
    )


def svm_like(
    rows: ArrayLike, templates: int = 30, kernel: Callable[[], nn.Module] = nn.NegExp
) -> nn.Sequential:
    """A kernel of the distances to templates, under `single_layer`.

    The templates start as a random choice of the training `rows`.
    """
    examples = tg.asarray(rows)
    if examples.shape[1:] != (FEATURES,) or len(examples) < templates:
        raise ValueError(
            f"{templates} templates need at least as many rows of {FEATURES} features to start from, "
            f"but the rows have shape {examples.shape}"
        )
    distances = nn.RBF(FEATURES, templates)
    nn.init.constant_(distances.templates, examples[tg.randperm(len(examples))[:templates]])
    return nn.Sequential(distances, kernel(), *single_layer(templates))
