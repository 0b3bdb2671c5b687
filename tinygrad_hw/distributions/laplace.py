"""The Laplace distribution."""

from __future__ import annotations

import math

from ..core.tensor import Tensor
from ..ops.pointwise.elementwise import where
from .families import LocationScale


class Laplace(LocationScale):
    """The distribution whose density is `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    _standard_variance = 2.0
    _standard_entropy = 1 + math.log(2)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -abs(z) - math.log(2)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        tail = where(z < 0, z, -z).exp() / 2  # Unlike abs, this has a gradient at 0.
        return where(z < 0, tail, 1 - tail)

    def _standard_icdf(self, p: Tensor) -> Tensor:
        left = (2 * where(p < 0.5, p, 1 - p)).log()
        return where(p < 0.5, left, -left)
