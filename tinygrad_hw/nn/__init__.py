"""Modules, layers and losses, with PyTorch's names, arguments and weight layouts."""

from . import functional, init
from .activations import (
    ELU,
    GELU,
    Dropout,
    Identity,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from .containers import ModuleList, Sequential
from .layers import RBF, BetaSoftmax, Bias, Linear, NegExp
from .losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyBitsLoss,
    CrossEntropyLoss,
    EuclideanLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
)
from .module import Module, Parameter

__all__ = [
    "ELU",
    "GELU",
    "RBF",
    "BCELoss",
    "BCEWithLogitsLoss",
    "BetaSoftmax",
    "Bias",
    "CrossEntropyBitsLoss",
    "CrossEntropyLoss",
    "Dropout",
    "EuclideanLoss",
    "Identity",
    "L1Loss",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "MSELoss",
    "Module",
    "ModuleList",
    "NLLLoss",
    "NegExp",
    "Parameter",
    "ReLU",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Tanh",
    "functional",
    "init",
]  # fmt: skip
