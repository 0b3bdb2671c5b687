"""How much arithmetic a step's products take, and how fast this machine's BLAS does arithmetic."""

from __future__ import annotations

import timeit

import numpy as np

import tinygrad_hw as tg

from .architectures import Architecture
from .engines import prepare


def operations(work: Architecture) -> int:
    """The multiplications and additions in one step's matrix products and convolutions."""
    return tg.profile(prepare("eager", work), 1).operations


def blas_rate(side: int = 2048, repeats: int = 15) -> float:
    """Operations a second in NumPy's product of two square float32 matrices, at best."""
    a, b, out = np.random.default_rng(0).standard_normal((3, side, side), np.float32)
    return 2 * side**3 / min(timeit.repeat(lambda: np.matmul(a, b, out=out), number=1, repeat=repeats))
