"""Activations that replace or shrink small values."""

from __future__ import annotations

from dataclasses import dataclass

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, where
from ...ops.checks import require
from ...ops.creation import as_floats
from ..module import Module
from .functions import written_back


@composed
def threshold(input: TensorLike, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`x` where it is above `threshold`, and `value` elsewhere."""
    x = asarray(input)
    return written_back(input, where(x <= threshold, value, x), inplace)


@composed
def hardshrink(input: TensorLike, lambd: float = 0.5) -> Tensor:
    """0 within `lambd` of 0, and `x` elsewhere."""
    x = asarray(input)
    return where(abs(x) <= lambd, 0, x)


@composed
def softshrink(input: TensorLike, lambd: float = 0.5) -> Tensor:
    """Soft thresholding, `sign(x) * max(abs(x) - lambd, 0)`."""
    require(lambd >= 0, "softshrink needs a lambd of at least 0", lambd)
    x = as_floats(input)
    return where(abs(x) <= lambd, 0, where(x > 0, x - lambd, x + lambd))


@composed
def tanhshrink(input: TensorLike) -> Tensor:
    """`x - tanh(x)`."""
    x = as_floats(input)
    return x - x.tanh()


@dataclass(eq=False)
class Threshold(Module):
    """`x` where it is above `threshold`, and `value` elsewhere."""

    threshold: float
    value: float
    inplace: bool = False

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return threshold(x, self.threshold, self.value, self.inplace)


@dataclass(eq=False)
class Hardshrink(Module):
    """0 within `lambd` of 0, and `x` elsewhere."""

    lambd: float = 0.5

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return hardshrink(x, self.lambd)


@dataclass(eq=False)
class Softshrink(Module):
    """Soft thresholding, `sign(x) * max(abs(x) - lambd, 0)`."""

    lambd: float = 0.5

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return softshrink(x, self.lambd)


class Tanhshrink(Module):
    """`x - tanh(x)`."""

    def forward(self, x: TensorLike) -> Tensor:
        """Apply the activation. The result has the shape of `x`."""
        return tanhshrink(x)
