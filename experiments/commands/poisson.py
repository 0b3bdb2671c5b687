"""`tinygrad-hw poisson`: solving a differential equation with a network's second derivatives."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.models import Field, Laplacian

from ..training import predict
from .options import Eager, Epochs, Out, Seed
from .worked import train_and_save

Floats = NDArray[np.floating]


def solution(points: Floats) -> Floats:
    """u = sin(pi x) sin(2 pi y). Training never sees it."""
    values: Floats = np.sin(np.pi * points[:, 0]) * np.sin(2 * np.pi * points[:, 1])
    return values


def with_source(points: Floats) -> tuple[Floats, Floats]:
    """The points, and what u_xx + u_yy must be at each."""
    return points, -5 * np.pi**2 * solution(points)


def poisson(
    epochs: Epochs = 200, seed: Seed = 0, out: Out = Path("out/poisson"), eager: Eager = False
) -> None:
    """Solve Poisson's equation with a physics-informed network. Needs no download."""
    tg.manual_seed(seed)
    field = Field()
    train, validation = (with_source(tg.rand(count, 2).numpy()) for count in (4096, 256))
    print("Solving u_xx + u_yy = -5 pi^2 sin(pi x) sin(2 pi y) on the unit square, with u = 0 on its edges")

    history = train_and_save(
        Laplacian(field), nn.MSELoss(), train, validation, out, "Poisson's equation",
        epochs=epochs, batch_size=64, peak_rate=0.01, compiled=not eager,
    )  # fmt: skip
    print(f"Mean squared residual at new points: {history.validation_loss[-1]:.1e}")
    grid = np.indices((101, 101)).reshape(2, -1).T / 100
    print(f"Largest error on a 101 x 101 grid: {np.abs(predict(field, grid) - solution(grid)).max():.1e}")
