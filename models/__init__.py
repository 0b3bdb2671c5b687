"""Architectures, as plain compositions of the public interface."""

from . import isolet, isolet_tuned
from .bert import SentenceEncoder
from .cnn import mnist_cnn
from .digits import digit_classifier
from .fno import FourierOperator2d, fourier_operator
from .gpt import GPT, next_token_loss
from .gpt2 import from_gpt2
from .heart import HeartClassifier
from .kan import KANLayer
from .llama import Llama
from .mamba import mamba_language_model
from .moe import MixtureOfExperts
from .pinn import Field, Laplacian
from .resnet import ResNet
from .s4d import S4D
from .unet import DiffusionUNet

__all__ = [
    "GPT", "S4D", "DiffusionUNet", "Field", "FourierOperator2d", "HeartClassifier", "KANLayer", "Laplacian",
    "Llama", "MixtureOfExperts", "ResNet", "SentenceEncoder", "digit_classifier", "fourier_operator",
    "from_gpt2", "isolet", "isolet_tuned", "mamba_language_model", "mnist_cnn", "next_token_loss",
]  # fmt: skip
