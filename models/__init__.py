"""Architectures, as plain compositions of the public interface."""

from . import isolet, isolet_tuned
from .bert import SentenceEncoder
from .cnn import mnist_cnn
from .digits import digit_classifier
from .fno import fourier_operator
from .gpt import GPT, next_token_loss
from .gpt2 import from_gpt2
from .heart import HeartClassifier
from .kan import KANLayer
from .llama import Llama
from .mamba import mamba_language_model
from .moe import MixtureOfExperts
from .pinn import Field, Laplacian
from .resnet import ResNet
from .unet import DiffusionUNet

__all__ = [
    "GPT", "DiffusionUNet", "Field", "HeartClassifier", "KANLayer", "Laplacian", "Llama", "MixtureOfExperts",
    "ResNet", "SentenceEncoder", "digit_classifier", "fourier_operator", "from_gpt2", "isolet",
    "isolet_tuned", "mamba_language_model", "mnist_cnn", "next_token_loss",
]  # fmt: skip
