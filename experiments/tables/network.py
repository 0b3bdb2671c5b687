"""The network: the usual stack of layers or the user's own, behind a step that spreads out the categories."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.core.logits import recall

from ..training import predict
from .features import Features
from .limits import MAX_INPUTS, MAX_WEIGHTS
from .reading.column import Numbers
from .settings import Settings
from .target import Classes, Target

Architecture = Callable[[int, int], nn.Module]  # From the numbers of inputs and outputs.


class TableNetwork(nn.Module):
    """Codes become flags a batch at a time, so many categories take no more memory than few."""

    def __init__(self, features: Features, body: nn.Module, classifies: bool, is_own: bool) -> None:
        self.numbers, sizes = features.number_inputs, features.category_sizes
        self.width = self.numbers + len(sizes)
        self.sources = np.repeat(np.arange(self.numbers, self.width), sizes)
        self.codes = np.array([code for size in sizes for code in range(size)], np.float32)
        self.body, self.classifies, self.is_own = body, classifies, is_own

    def forward(self, x: Tensor) -> Tensor:
        if self.width > self.numbers:
            flags = (x[:, self.sources] == self.codes).astype(x.dtype)
            x = tg.concatenate([x[:, : self.numbers], flags], axis=1) if self.numbers else flags
        output: Tensor = self.body(x)
        if self.classifies and (logits := recall(output)):  # The user's model ends in a sigmoid or a softmax.
            output = logits.compute()
        return output[:, None] if output.ndim == 1 else output


def in_float64(network: TableNetwork) -> TableNetwork:
    """A copy to predict with. In float32, a row's seventh digit would depend on the rest of its batch."""
    return copy.deepcopy(network).double()


def perceptron(settings: Settings, inputs: int, outputs: int) -> nn.Module:
    sizes = list(pairwise([inputs, *settings.hidden, outputs]))
    if (weights := sum((n + 1) * m for n, m in sizes)) > MAX_WEIGHTS:
        raise ValueError(
            f"the network would have {weights:,} weights, over the limit of {MAX_WEIGHTS:,}; "
            "use smaller hidden layers"
        )
    activations: dict[str, Callable[[], nn.Module]] = {
        "leaky-relu": partial(nn.LeakyReLU, settings.leak),
        "relu": nn.ReLU,
        "gelu": nn.GELU,
        "tanh": nn.Tanh,
        "sigmoid": nn.Sigmoid,
    }
    layers = [layer for n, m in sizes for layer in (nn.Linear(n, m), activations[settings.activation]())]
    return nn.Sequential(*layers[:-1])


def start_from_shares(network: TableNetwork, shares: Numbers) -> None:
    """Sets the last bias, or else the first epochs would go to learning that a class is rare."""
    assert isinstance(network.body, nn.Sequential)
    logits = np.log(shares[1:] / shares[0]) if len(shares) == 2 else np.log(shares * len(shares))
    network.body[-1].load_state_dict({"bias": tg.tensor(logits, tg.float32)}, strict=False)


def build_network(
    features: Features, target: Target, settings: Settings, architecture: Architecture | None
) -> TableNetwork:
    if features.inputs > MAX_INPUTS:
        raise ValueError(
            f"the columns and their categories make {features.inputs:,} inputs, over the limit of "
            f"{MAX_INPUTS:,}; leave some columns out"
        )
    outputs, classifies = target.outputs, isinstance(target, Classes)
    if architecture is None:
        return TableNetwork(
            features, perceptron(settings, features.inputs, outputs), classifies, is_own=False
        )
    contract = (
        f"your architecture is called with the numbers of inputs and outputs, here ({features.inputs}, "
        f"{outputs}), and must give an nn.Module from (rows, inputs) to (rows, outputs)"
    )
    try:
        network = TableNetwork(features, architecture(features.inputs, outputs), classifies, is_own=True)
        shape = predict(in_float64(network), np.zeros((3, network.width))).shape
    except Exception as error:
        raise ValueError(f"{contract}, but it raised {type(error).__name__}: {error}") from error
    if shape != (3, outputs):
        raise ValueError(f"{contract}, but for 3 rows it gave shape {shape}")
    return network
