"""The Weibull distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.rng.sampling import open_uniform
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all, in_float64


class Weibull(Distribution):
    """The distribution of lifetimes that outlast `x` with the chance `exp(-(x / scale) ** concentration)`."""

    arg_constraints: ClassVar[Ranges] = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive
    has_rsample = True

    def __init__(
        self, scale: TensorLike, concentration: TensorLike, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        super().__init__(self.scale.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.scale * (1 + 1 / self.concentration).lgamma().exp()

    @property
    def mode(self) -> Tensor:
        return self._at_hazard((1 - 1 / self.concentration).relu())

    @property
    def variance(self) -> Tensor:
        excess = in_float64(lambda k: (1 + 2 / k).lgamma() - 2 * (1 + 1 / k).lgamma(), self.concentration)
        return self.mean.square() * excess.expm1()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        hazard = -open_uniform(self._extended_shape(sample_shape)).log().astype(self.scale.dtype)
        return self._at_hazard(hazard).maximum(float(np.finfo(self.scale.dtype).tiny))

    def log_prob(self, value: TensorLike) -> Tensor:
        k, z = self.concentration, self._value(value) / self.scale
        return (k / self.scale).log() + special.xlogy(k - 1, z) - z**k

    def cdf(self, value: TensorLike) -> Tensor:
        return -(-((self._value(value) / self.scale) ** self.concentration)).expm1()

    def icdf(self, value: TensorLike) -> Tensor:
        return self._at_hazard(-(-self._floats(value)).log1p())

    def entropy(self) -> Tensor:
        return np.euler_gamma * (1 - 1 / self.concentration) + (self.scale / self.concentration).log() + 1

    def _at_hazard(self, hazard: Tensor) -> Tensor:
        """The value at which the cumulative hazard is this."""
        return self.scale * hazard ** (1 / self.concentration)
