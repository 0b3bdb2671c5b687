"""A convolutional network for MNIST's digits."""

from __future__ import annotations

from tinygrad_hw import nn


def _stage(channels_in: int, channels_out: int) -> nn.Sequential:
    """Pooling comes straight after the convolution, so that the rest handles a quarter of the pixels."""
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, kernel_size=5, bias=False),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(),
    )


def mnist_cnn(channels: int = 16, hidden: int = 128) -> nn.Sequential:
    """From images of shape (batch, 1, 28, 28) to a logit for each digit."""
    return nn.Sequential(
        _stage(1, channels),  # 12 x 12
        _stage(channels, 2 * channels),  # 4 x 4
        nn.Flatten(),
        nn.Linear(2 * channels * 4 * 4, hidden),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(hidden, 10),
    )
