"""The inverse gamma distribution."""

from __future__ import annotations

import math

from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.pointwise.elementwise import where
from .gamma import Gamma
from .transformed_distribution import TransformedDistribution
from .transforms import PowerTransform


class InverseGamma(TransformedDistribution):
    """The distribution of `1 / x`, where `x` is from `Gamma(concentration, rate)`."""

    base_dist: Gamma

    def __init__(
        self, concentration: TensorLike, rate: TensorLike, validate_args: bool | None = None
    ) -> None:
        super().__init__(Gamma(concentration, rate, validate_args), PowerTransform(-1.0), validate_args)

    @property
    def concentration(self) -> Tensor:
        """That of the gamma distribution."""
        return self.base_dist.concentration

    @property
    def rate(self) -> Tensor:
        """That of the gamma distribution, and the scale of this one."""
        return self.base_dist.rate

    @property
    def mean(self) -> Tensor:
        return _ratio_or_infinity(self.rate, self.concentration - 1)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        return _ratio_or_infinity(self.mean.square(), self.concentration - 2)

    def cdf(self, value: TensorLike) -> Tensor:
        return special.gammaincc(self.concentration, self.rate / self._value(value))

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + 2 * (self.rate.log() - self.concentration.digamma())


def _ratio_or_infinity(x: Tensor, margin: Tensor) -> Tensor:
    """A moment exists only where the concentration is above its order."""
    return where(margin > 0, x / where(margin > 0, margin, 1), math.inf)
