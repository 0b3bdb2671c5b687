"""A denoising diffusion model: a U-Net that tells which noise was added to an image."""

from __future__ import annotations

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


def _convolution(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(
        nn.GroupNorm(8, channels_in), nn.SiLU(), nn.Conv2d(channels_in, channels_out, 3, padding=1)
    )


class TimedBlock(nn.Module):
    """A residual block in which the time shifts each channel."""

    def __init__(self, channels_in: int, channels_out: int, time_features: int) -> None:
        super().__init__()
        self.first = _convolution(channels_in, channels_out)
        self.shift = nn.Linear(time_features, channels_out)
        self.second = _convolution(channels_out, channels_out)
        same_shape = channels_in == channels_out
        self.shortcut = nn.Identity() if same_shape else nn.Conv2d(channels_in, channels_out, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """Transform `x`, (batch, channels, height, width), given `time`, (batch, time_features)."""
        return self.second(self.first(x) + self.shift(time)[..., None, None]) + self.shortcut(x)


class DiffusionUNet(nn.Module):
    """A U-Net with two resolutions, and attention between the pixels of the coarser.

    Args:
        channels: The number of channels at full resolution, a multiple of 8.
        times: The number of noise levels.

    Examples:
        >>> from tinygrad_hw.models import DiffusionUNet
        >>> DiffusionUNet(channels=8).loss(tg.randn(2, 3, 8, 8)).shape
        ()
    """

    signal_power: Tensor  # The share of an image's variance that is left at each time.

    def __init__(self, channels: int = 32, times: int = 1000) -> None:
        super().__init__()
        fine, coarse, features = channels, 2 * channels, 4 * channels
        self.time = nn.Sequential(nn.Embedding(times, features), nn.SiLU())
        self.stem = nn.Conv2d(3, fine, 3, padding=1)
        self.fine_encoder = TimedBlock(fine, fine, features)
        self.downsample = nn.Conv2d(fine, coarse, 3, stride=2, padding=1)
        self.coarse_encoder = TimedBlock(coarse, coarse, features)
        self.attention = nn.TransformerEncoderLayer(
            coarse, 1, 4 * coarse, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
        )
        self.coarse_decoder = TimedBlock(2 * coarse, fine, features)
        self.fine_decoder = TimedBlock(2 * fine, fine, features)
        self.head = nn.Conv2d(fine, 3, 3, padding=1)
        self.register_buffer("signal_power", (1 - tg.linspace(1e-4, 0.02, times).float()).cumprod(0))

    def forward(self, noisy: Tensor, times: Tensor) -> Tensor:
        """The noise in images (batch, 3, height, width) of even sizes, at integer times (batch,)."""
        time = self.time(times)
        fine = self.fine_encoder(self.stem(noisy), time)
        coarse = self.coarse_encoder(self.downsample(fine), time)
        x = self.attention(coarse.flatten(2).swapaxes(1, 2)).swapaxes(1, 2).reshape(coarse.shape)
        x = F.interpolate(self.coarse_decoder(tg.cat([x, coarse], 1), time), scale_factor=2)
        return self.head(self.fine_decoder(tg.cat([x, fine], 1), time))

    def loss(self, images: Tensor) -> Tensor:
        """Add noise of a random level to each image, and return the mean squared error in finding it."""
        times, noise = tg.randint(0, len(self.signal_power), (len(images),)), tg.randn_like(images)
        power = self.signal_power[times].reshape(-1, 1, 1, 1)
        return F.mse_loss(self(power.sqrt() * images + (1 - power).sqrt() * noise, times), noise)
