"""A physics-informed network: a function on the unit square, and its Laplacian."""

from __future__ import annotations

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn


class Field(nn.Module):
    """From points of shape (..., 2) to one number each, which is 0 on the square's edges by construction."""

    def __init__(self, hidden: int = 32) -> None:
        self.network = nn.Sequential(
            nn.Linear(2, hidden), nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, 1)
        )

    def forward(self, points: Tensor) -> Tensor:
        """The field's value at each point: from (..., 2) to (...)."""
        x, y = points[..., 0], points[..., 1]
        free = self.network(4 * points - 2)[..., 0]
        return 16 * x * (1 - x) * y * (1 - y) * free


class Laplacian(nn.Module):
    """The sum of a field's second derivatives, at each row of points. Training it trains the field."""

    def __init__(self, field: nn.Module) -> None:
        self.field = field

    def forward(self, points: Tensor) -> Tensor:
        """The trace of the field's Hessian at each point: from (points, 2) to (points,)."""
        hessians = tg.vmap(tg.hessian(self.field))(points)
        return tg.einsum("nii->n", hessians)
