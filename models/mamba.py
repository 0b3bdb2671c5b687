"""Mamba: a state-space model whose decay and gain depend on the input, with a Python loop over time."""

from __future__ import annotations

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


class MambaBlock(nn.Module):
    """A short causal convolution and a selective scan, gated and added to the input.

    Args:
        width: The number of features at each position. The scan runs on twice as many channels.
        states: The size of each channel's state.
        rank: The width of the bottleneck through which the input sets the time step.
    """

    def __init__(self, width: int, states: int = 16, rank: int = 4) -> None:
        super().__init__()
        channels = 2 * width
        self.norm = nn.RMSNorm(width, 1e-5)
        self.expand = nn.Linear(width, 2 * channels)
        self.convolution = nn.Conv1d(channels, channels, kernel_size=4, padding=3, groups=channels)
        self.time_step = nn.Sequential(nn.Linear(channels, rank), nn.Linear(rank, channels), nn.Softplus())
        self.write_and_read = nn.Linear(channels, 2 * states)
        self.log_rates = nn.Parameter(tg.randn(channels, states) / 4)
        self.skip = nn.Parameter(tg.ones(channels))
        self.contract = nn.Linear(channels, width)

    def _scan(self, x: Tensor) -> Tensor:
        step = self.time_step(x)
        write, read = self.write_and_read(x).chunk(2, -1)
        decays = tg.exp(-step[..., None] * self.log_rates.exp())  # (batch, time, channel, state)
        gains = (step * x)[..., None] * write[:, :, None]
        state, outputs = tg.zeros_like(gains[:, 0]), []
        for decay, gain, weights in zip(decays.unbind(1), gains.unbind(1), read.unbind(1), strict=True):
            state = decay * state + gain
            outputs.append((state * weights[:, None]).sum(-1))
        return tg.stack(outputs, 1) + self.skip * x

    def forward(self, x: Tensor) -> Tensor:
        """Transform `x`, of shape (batch, length, width). The shape is kept."""
        signal, gate = self.expand(self.norm(x)).chunk(2, -1)
        causal = self.convolution(signal.swapaxes(1, 2))[..., : x.shape[1]].swapaxes(1, 2)
        return x + self.contract(self._scan(F.silu(causal)) * F.silu(gate))


def mamba_language_model(vocabulary: int, width: int = 64, layers: int = 2) -> nn.Sequential:
    """From tokens (batch, length) to the logits of each next one, (batch, length, vocabulary)."""
    blocks = (MambaBlock(width) for _ in range(layers))
    return nn.Sequential(nn.Embedding(vocabulary, width), *blocks, nn.Linear(width, vocabulary))
