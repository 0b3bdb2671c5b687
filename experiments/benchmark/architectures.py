"""What the wide and the spectral suite time: one step of each research architecture."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw.models import bert, fno, gpt, kan, llama, mamba, moe, resnet, s4d, unet

from . import networks
from .memory import on_pytorch


class Kit:
    """One library's version of the model files and of the random data."""

    def __init__(self, library: Any) -> None:
        self.library, self.nn, self.functional = library, library.nn, library.nn.functional
        self.random = np.random.default_rng(0)

    def load(self, file: ModuleType) -> Any:
        return file if self.library is tg else on_pytorch(file)

    def floats(self, *shape: int) -> Any:
        return self.library.tensor(self.random.standard_normal(shape, np.float32))

    def integers(self, count: int, *shape: int) -> Any:
        return self.library.tensor(self.random.integers(0, count, shape))

    def slope(self, y: Any, x: Any) -> Any:
        """The differentiable gradient of a sum, which the two libraries spell differently."""
        if self.library is tg:
            return tg.gradients(y.sum(), x, create_graph=True)
        return self.library.autograd.grad(y.sum(), x, create_graph=True)[0]


class Problem(NamedTuple):
    model: Any
    function: Callable[..., Any]  # From the batch to one number: in training, the loss.
    batch: tuple[Any, ...]


class Architecture(NamedTuple):
    title: str
    build: Callable[[Kit], Problem]
    steps: int  # In one timed run.
    trains: bool = True
    random: bool = False  # A step draws random numbers.
    # The first steps, whose losses the engines must agree on. By the fifth, ResNet has learnt its batch by
    # heart, and rounding alone moves the loss that is left by 0.1%.
    checked: int = 3
    inductor_options: dict[str, Any] | None = None  # For `torch.compile`.


def _supervised(model: Any, criterion: Callable[..., Any], *batch: Any) -> Problem:
    """The last tensor of the batch is the target, and the others are the model's arguments."""
    return Problem(model, lambda *tensors: criterion(model(*tensors[:-1]), tensors[-1]), batch)


def _language(kit: Kit, model: Any, vocabulary: int, *shape: int) -> Problem:
    tokens, targets = kit.integers(vocabulary, *shape), kit.integers(vocabulary, *shape)
    return _supervised(model, kit.load(gpt).next_token_loss, tokens, targets)


def _resnet18(kit: Kit) -> Problem:
    model = kit.load(resnet).ResNet(classes=10)
    return _supervised(model, kit.functional.cross_entropy, kit.floats(32, 3, 32, 32), kit.integers(10, 32))


def _minilm(kit: Kit) -> Problem:
    encoder, head = kit.load(bert).SentenceEncoder(), kit.nn.Linear(384, 4)
    lengths = 32 + kit.integers(33, 16, 1)
    mask = (kit.library.arange(64) < lengths).long()

    def loss(tokens: Any, mask: Any, labels: Any) -> Any:
        return kit.functional.cross_entropy(head(encoder(tokens, mask)), labels)

    batch = kit.integers(30522, 16, 64), mask, kit.integers(4, 16)
    return Problem(kit.nn.ModuleList([encoder, head]), loss, batch)


def _gpt(kit: Kit) -> Problem:
    return _language(kit, kit.load(gpt).GPT(65, context=64, width=128, heads=4, layers=4), 65, 12, 64)


def _llama(kit: Kit) -> Problem:
    model = kit.load(llama).Llama(512, context=128, width=128, hidden=352, heads=4, key_heads=2, layers=4)
    return _language(kit, model, 512, 8, 128)


def _mamba(kit: Kit) -> Problem:
    return _language(kit, kit.load(mamba).mamba_language_model(65, width=64, layers=2), 65, 8, 64)


def _kan(kit: Kit) -> Problem:
    layer = kit.load(kan).KANLayer
    model = kit.nn.Sequential(layer(784, 64), layer(64, 10))
    return _supervised(model, kit.functional.cross_entropy, kit.floats(64, 784), kit.integers(10, 64))


def _unet(kit: Kit) -> Problem:
    model = kit.load(unet).DiffusionUNet(channels=32)
    return Problem(model, model.loss, (kit.floats(8, 3, 32, 32),))


def _lstm_lm(kit: Kit) -> Problem:
    return _language(kit, kit.load(networks).WordLSTM(2000, width=200), 2000, 35, 20)


def _lstm_cells(kit: Kit) -> Problem:
    model = kit.load(networks).StackedCells(hidden=51)
    return _supervised(model, kit.functional.mse_loss, kit.floats(50, 64, 1), kit.floats(50, 64, 1))


def _gcn(kit: Kit) -> Problem:
    nodes, edges, features, classes = 2708, 10556, 1433, 7
    model = kit.load(networks).GraphNetwork(features, 32, classes, neighbourhood=5)
    graph = kit.floats(nodes, features), kit.integers(nodes, edges), kit.integers(nodes, edges)
    return _supervised(model, kit.functional.cross_entropy, *graph, kit.integers(classes, nodes))


def _moe(kit: Kit) -> Problem:
    model = kit.load(moe).MixtureOfExperts(width=128, hidden=256, experts=8, chosen=2)
    return _supervised(model, kit.functional.mse_loss, kit.floats(512, 128), kit.floats(512, 128))


def _fno(kit: Kit) -> Problem:
    model = kit.load(fno).fourier_operator(2, 1, points=256, channels=32, modes=16, layers=4)
    return _supervised(model, kit.functional.mse_loss, kit.floats(20, 2, 256), kit.floats(20, 1, 256))


def _pinn(kit: Kit) -> Problem:
    model = kit.load(networks).mlp((2, *[20] * 8, 1), "tanh")

    def loss(points: Any) -> Any:
        """The residual of Burgers' equation at points (x, t), plus the misfit to data."""
        points = points.detach().requires_grad_()
        u = model(points)[:, 0]
        gradient = kit.slope(u, points)
        u_x, u_t = gradient[:, 0], gradient[:, 1]
        u_xx = kit.slope(u_x, points)[:, 0]
        return (u_t + u * u_x - 0.003 * u_xx).square().mean() + (u - points[:, 0].sin()).square().mean()

    return Problem(model, loss, (kit.floats(2000, 2),))


def _neural_ode(kit: Kit) -> Problem:
    model = kit.load(networks).NeuralODE((2, 64, 64, 2), steps=10)
    return _supervised(model, kit.functional.mse_loss, kit.floats(128, 2), kit.floats(128, 2))


def _decode_small(kit: Kit) -> Problem:
    context = 256
    model = kit.load(llama).Llama(32000, context, width=288, hidden=768, heads=6, key_heads=6, layers=6)
    caches, token, position = model.empty_caches(), kit.integers(32000, 1, 1), kit.library.tensor([0])

    def next_token() -> Any:
        logits = model(token, position, caches)
        token.copy_(logits.argmax(-1))
        position.copy_((position + 1) % context)
        return logits.amax()

    return Problem(model, next_token, ())


def _fno2d(kit: Kit) -> Problem:
    model = kit.load(fno).FourierOperator2d(3, 1, channels=32, modes=12, layers=4)
    return _supervised(model, kit.functional.mse_loss, kit.floats(8, 3, 64, 64), kit.floats(8, 1, 64, 64))


def _s4d(kit: Kit) -> Problem:
    model = kit.load(s4d).S4D(3, 10, width=128, states=64, layers=2)
    return _supervised(model, kit.functional.cross_entropy, kit.floats(8, 1024, 3), kit.integers(10, 8))


# These have complex weights, and each library uses its own FFT.
SPECTRAL = {
    # Inductor fails on a sum of complex gradients once it has put the channels last.
    "fno2d": Architecture(
        "Fourier operator, 8 grids of 64x64", _fno2d, 4, inductor_options={"layout_optimization": False}
    ),
    "s4d": Architecture("S4D, 8 sequences of 1,024", _s4d, 2),
}
ARCHITECTURES = {
    "resnet18": Architecture("ResNet-18, 32 images of 32x32", _resnet18, 2),
    "minilm": Architecture("MiniLM, 16 texts of 64 tokens", _minilm, 1),
    "gpt": Architecture("GPT, 12 texts of 64 tokens", _gpt, 4),
    "llama": Architecture("Llama, 8 texts of 128 tokens", _llama, 3),
    "mamba": Architecture("Mamba, 8 texts of 64 tokens", _mamba, 4),
    "kan": Architecture("KAN 784-64-10, batch 64", _kan, 20),
    "unet": Architecture("diffusion U-Net, 8 images of 32x32", _unet, 3, random=True),
    "lstm_lm": Architecture("LSTM language model, 20 texts of 35 tokens", _lstm_lm, 4),
    "lstm_cells": Architecture("two LSTM cells, 50 steps, batch 64", _lstm_cells, 8),
    "gcn": Architecture("graph network of Cora's size", _gcn, 15),
    "moe": Architecture("2 of 8 experts, 512 rows", _moe, 25),
    "fno": Architecture("Fourier operator, 20 functions of 256 points", _fno, 20),
    "pinn": Architecture("Burgers' equation, 2,000 points", _pinn, 20),
    "neural_ode": Architecture("neural ODE, 10 steps of RK4, batch 128", _neural_ode, 20),
    "decode_small": Architecture("one token from a Llama of 15M parameters", _decode_small, 40, trains=False),
}
