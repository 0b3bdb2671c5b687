"""A diagonal state-space model (S4D), which convolves each channel with a kernel as long as the sequence."""

from __future__ import annotations

import math

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


class DiagonalStateSpace(nn.Module):
    """Each channel is a linear system `h' = A h + u`, `y = 2 Re(C h) + D u`, with a diagonal, complex `A`.

    The modes come in conjugate pairs, so half of the `states` are stored.
    """

    def __init__(self, channels: int, states: int = 64) -> None:
        super().__init__()
        modes = states // 2
        self.log_step = nn.Parameter(math.log(1e-3) + math.log(100) * tg.rand(channels, 1))
        self.log_damping = nn.Parameter(tg.full((channels, modes), math.log(0.5)).float())
        self.frequency = nn.Parameter(math.pi * tg.arange(modes).float() * tg.ones(channels, 1))
        self.readout = nn.Parameter(tg.randn(channels, modes, dtype=tg.complex64))
        self.skip = nn.Parameter(tg.randn(channels, 1))

    def kernel(self, length: int) -> Tensor:
        """The response to an impulse, of shape (channels, length), if each input is held for one step."""
        poles = tg.complex(-self.log_damping.exp(), self.frequency)
        rates = poles * self.log_step.exp()
        weights = self.readout * (rates.exp() - 1) / poles
        powers = (rates[..., None] * tg.arange(length).float()).exp()
        return 2 * tg.einsum("cm,cml->cl", weights, powers).real

    def forward(self, x: Tensor) -> Tensor:
        """Filter `x`, of shape (batch, channels, length). No output depends on a later input."""
        length = x.shape[-1]
        padded = 2 * length  # Or the end would wrap round to the start.
        spectrum = tg.fft.rfft(x, n=padded) * tg.fft.rfft(self.kernel(length), n=padded)
        return tg.fft.irfft(spectrum, n=padded)[..., :length] + self.skip * x


class S4DBlock(nn.Module):
    """A state-space layer along time, then a gated mixture of the channels, with a residual connection."""

    def __init__(self, width: int, states: int = 64) -> None:
        super().__init__()
        self.filter = DiagonalStateSpace(width, states)
        self.mix = nn.Conv1d(width, 2 * width, 1)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        """Transform `x`, of shape (batch, length, width). The shape is kept."""
        mixed = F.glu(self.mix(F.gelu(self.filter(x.mT))), dim=1)
        return self.norm(x + mixed.mT)


class S4D(nn.Module):
    """Classifies sequences of shape (batch, length, inputs), by the mean of the last block over time."""

    def __init__(
        self, inputs: int, classes: int, width: int = 128, states: int = 64, layers: int = 4
    ) -> None:
        super().__init__()
        self.encoder = nn.Linear(inputs, width)
        self.blocks = nn.Sequential(*(S4DBlock(width, states) for _ in range(layers)))
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        """The logits, of shape (batch, classes)."""
        return self.head(self.blocks(self.encoder(x)).mean(1))
