"""The half-normal distribution."""

from __future__ import annotations

import math

from ..core.tensor import Tensor, TensorLike
from .folded import Folded
from .normal import Normal


class HalfNormal(Folded):
    """The distribution of `abs(x)`, where `x` is normal with mean 0 and standard deviation `scale`."""

    _family = Normal

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)

    def cdf(self, value: TensorLike) -> Tensor:
        return (self._value(value) / (self.scale * math.sqrt(2))).erf()

    def icdf(self, value: TensorLike) -> Tensor:
        return self._floats(value).erfinv() * self.scale * math.sqrt(2)
