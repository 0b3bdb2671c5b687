"""A layer of a Kolmogorov-Arnold network, which learns a curve where a linear layer learns a weight."""

from __future__ import annotations

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


class KANLayer(nn.Module):
    """Each output sums one function of each input: a multiple of SiLU, plus a B-spline.

    Args:
        inputs: The number of input features.
        outputs: The number of output features.
        intervals: The number of pieces of each spline between -1 and 1.
        degree: The degree of those pieces.

    Examples:
        >>> from tinygrad_hw.models import KANLayer
        >>> nn.Sequential(KANLayer(4, 5), KANLayer(5, 1))(tg.randn(3, 4)).shape
        (3, 1)
    """

    knots: Tensor

    def __init__(self, inputs: int, outputs: int, intervals: int = 5, degree: int = 3) -> None:
        super().__init__()
        self.degree, self.spacing = degree, 2 / intervals
        self.base = nn.Linear(inputs, outputs, bias=False)
        self.splines = nn.Linear(inputs * (intervals + degree), outputs, bias=False)
        self.register_buffer("knots", tg.arange(-degree, intervals + degree + 1).float() * self.spacing - 1)

    def basis(self, x: Tensor) -> Tensor:
        """Every B-spline's value at each element of `x`, on a new last axis, by de Boor's recursion."""
        x, knots = x[..., None], self.knots
        values = ((knots[:-1] <= x) & (x < knots[1:])).type_as(x)
        for degree in range(1, self.degree + 1):
            rising = (x - knots[: -degree - 1]) * values[..., :-1]
            falling = (knots[degree + 1 :] - x) * values[..., 1:]
            values = (rising + falling) / (degree * self.spacing)
        return values

    def forward(self, x: Tensor) -> Tensor:
        """From (..., inputs) to (..., outputs)."""
        return self.base(F.silu(x)) + self.splines(self.basis(x).flatten(-2))
