"""Architectures, as plain compositions of the public interface."""

from . import isolet, isolet_tuned
from .cnn import mnist_cnn
from .digits import digit_classifier
from .gpt import GPT, next_token_loss
from .gpt2 import from_gpt2
from .heart import HeartClassifier
from .pinn import Field, Laplacian

__all__ = [
    "GPT", "Field", "HeartClassifier", "Laplacian", "digit_classifier", "from_gpt2", "isolet", "isolet_tuned",
    "mnist_cnn", "next_token_loss",
]  # fmt: skip
