"""The Gumbel distribution."""

from __future__ import annotations

import math

import numpy as np

from ..core.tensor import Tensor
from .families import LocationScale


class Gumbel(LocationScale):
    """The distribution of maxima, whose `cdf` is `exp(-exp(-(x - loc) / scale))`."""

    _standard_variance = math.pi**2 / 6
    _standard_entropy = 1 + np.euler_gamma

    @property
    def mean(self) -> Tensor:
        return self.loc + np.euler_gamma * self.scale

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z - (-z).exp()

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return (-(-z).exp()).exp()

    def _standard_icdf(self, p: Tensor) -> Tensor:
        return -(-p.log()).log()
