"""The half-Cauchy distribution."""

from __future__ import annotations

import math

from ..core.tensor import Tensor, TensorLike
from .cauchy import Cauchy
from .folded import Folded


class HalfCauchy(Folded):
    """The distribution of `abs(x)`, where `x` is from `Cauchy(0, scale)`."""

    _family = Cauchy

    @property
    def mean(self) -> Tensor:
        return self.scale * math.inf

    @property
    def variance(self) -> Tensor:
        return self.mean

    def cdf(self, value: TensorLike) -> Tensor:
        return (self._value(value) / self.scale).atan() * (2 / math.pi)

    def icdf(self, value: TensorLike) -> Tensor:
        return abs((self._floats(value) * (math.pi / 2)).tan()) * self.scale
