"""A residual network for images. At the default sizes, it is ResNet-18."""

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_hw import Tensor, nn


def _normalised(channels_in: int, channels_out: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """The normalisation has a bias, so the convolution needs none."""
    convolution = nn.Conv2d(channels_in, channels_out, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out))


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions, added to the input. A 1x1 convolution fits the input to a new shape."""

    def __init__(self, channels_in: int, channels_out: int, stride: int = 1) -> None:
        super().__init__()
        self.first = _normalised(channels_in, channels_out, 3, stride)
        self.second = _normalised(channels_out, channels_out, 3)
        same_shape = channels_in == channels_out and stride == 1
        self.shortcut = nn.Identity() if same_shape else _normalised(channels_in, channels_out, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        """Transform `x`, of shape (batch, channels, height, width)."""
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


class ResNet(nn.Module):
    """Classifies colour images of any size.

    Args:
        classes: The number of classes.
        widths: The channels of each stage. Each stage after the first halves the height and the width.
        blocks: The number of residual blocks in a stage.

    Examples:
        >>> from tinygrad_hw.models import ResNet
        >>> ResNet(classes=10, widths=(4, 8))(tg.randn(2, 3, 16, 16)).shape
        (2, 10)
    """

    def __init__(self, classes: int, widths: Sequence[int] = (64, 128, 256, 512), blocks: int = 2) -> None:
        super().__init__()
        channels = widths[0]
        self.stem = nn.Sequential(_normalised(3, channels, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, padding=1))
        self.stages = nn.Sequential()
        for index, width in enumerate(widths):
            entry = ResidualBlock(channels, width, stride=2 if index else 1)
            self.stages.append(
                nn.Sequential(entry, *(ResidualBlock(width, width) for _ in range(blocks - 1)))
            )
            channels = width
        self.head = nn.Linear(channels, classes)

    def forward(self, images: Tensor) -> Tensor:
        """From images (batch, 3, height, width) to logits (batch, classes)."""
        return self.head(self.stages(self.stem(images)).mean((2, 3)))
