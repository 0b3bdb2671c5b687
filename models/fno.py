"""Fourier neural operators, which map one function on a periodic grid to another."""

from __future__ import annotations

import math

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


def _mixed(spectrum: Tensor, weights: Tensor) -> Tensor:
    return tg.einsum("bim,mio->bom", spectrum, weights)


class FourierLayer(nn.Module):
    """Mixes the channels at each of the lowest frequencies, and at each point.

    So few frequencies are kept that the transform is a product with a table of cosines and one of sines.
    """

    cos: Tensor
    sin: Tensor

    def __init__(self, channels: int, points: int, modes: int) -> None:
        super().__init__()
        self.real = nn.Parameter(tg.randn(modes, channels, channels) / channels)
        self.imaginary = nn.Parameter(tg.randn(modes, channels, channels) / channels)
        self.pointwise = nn.Conv1d(channels, channels, 1)
        angles = tg.outer(tg.arange(points), tg.arange(modes)).float() * (2 * math.pi / points)
        self.register_buffer("cos", angles.cos() * points**-0.5, persistent=False)
        self.register_buffer("sin", angles.sin() * points**-0.5, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Transform `x`, of shape (batch, channels, points). The shape is kept."""
        real, imaginary = x @ self.cos, -(x @ self.sin)
        new_real = _mixed(real, self.real) - _mixed(imaginary, self.imaginary)
        new_imaginary = _mixed(real, self.imaginary) + _mixed(imaginary, self.real)
        return F.gelu(new_real @ self.cos.T - new_imaginary @ self.sin.T + self.pointwise(x))


def fourier_operator(
    inputs: int, outputs: int, points: int, channels: int = 32, modes: int = 16, layers: int = 4
) -> nn.Sequential:
    """From functions (batch, inputs, points) to functions (batch, outputs, points)."""
    body = (FourierLayer(channels, points, modes) for _ in range(layers))
    return nn.Sequential(nn.Conv1d(inputs, channels, 1), *body, nn.Conv1d(channels, outputs, 1))


class SpectralConv2d(nn.Module):
    """Mixes the channels at each of the lowest frequencies of a grid, and drops the higher ones."""

    def __init__(self, channels: int, modes: int) -> None:
        super().__init__()
        self.modes = modes
        # For the positive and the negative frequencies of the rows. Those of the columns are symmetric.
        self.positive, self.negative = (
            nn.Parameter(tg.randn(channels, channels, modes, modes, dtype=tg.complex64) / channels)
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Transform `x`, of shape (batch, channels, rows, columns). Any grid of twice the modes will do."""
        spectrum, m = tg.fft.rfft2(x), self.modes
        mixed = tg.zeros_like(spectrum)
        mixed[:, :, :m, :m] = tg.einsum("bixy,ioxy->boxy", spectrum[:, :, :m, :m], self.positive)
        mixed[:, :, -m:, :m] = tg.einsum("bixy,ioxy->boxy", spectrum[:, :, -m:, :m], self.negative)
        return tg.fft.irfft2(mixed, s=x.shape[-2:])


class FourierOperator2d(nn.Module):
    """From functions (batch, inputs, rows, columns) to functions (batch, outputs, rows, columns).

    Its weights are complex, and do not depend on the grid, so it can be run on a finer one than it learnt on.
    """

    def __init__(
        self, inputs: int, outputs: int, channels: int = 32, modes: int = 12, layers: int = 4
    ) -> None:
        super().__init__()
        self.lift = nn.Conv2d(inputs, channels, 1)
        self.spectral = nn.ModuleList([SpectralConv2d(channels, modes) for _ in range(layers)])
        self.pointwise = nn.ModuleList([nn.Conv2d(channels, channels, 1) for _ in range(layers)])
        self.project = nn.Conv2d(channels, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        """The output functions, on the grid of `x`."""
        x = self.lift(x)
        for spectral, pointwise in zip(self.spectral, self.pointwise, strict=True):
            x = F.gelu(spectral(x) + pointwise(x))
        return self.project(x)
