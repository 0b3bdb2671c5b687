"""The absolute values of normal and Cauchy draws."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.elementwise import where
from . import constraints
from .cauchy import Cauchy
from .distribution import Distribution
from .families import LocationScale
from .normal import Normal
from .utils import (
    broadcast_all,
)


class _Folded(Distribution):
    """The distribution of `abs(x)`, where that of `x` is symmetric about 0."""

    support = constraints.nonnegative
    has_rsample = True
    _parts = ("base_dist",)
    _family: type[LocationScale]

    def __init__(self, scale: TensorLike, validate_args: bool | None = None) -> None:
        self.base_dist = self._family(0, scale, validate_args)
        super().__init__(self.base_dist.batch_shape, validate_args=validate_args)

    @property
    def scale(self) -> Tensor:
        """The scale before folding."""
        return self.base_dist.scale

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.scale)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return abs(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: TensorLike) -> Tensor:
        x = self._value(value, self.scale)
        return where(x < 0, -math.inf, self.base_dist.log_prob(x) + math.log(2))

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Folded):
    """The distribution of `abs(x)`, where `x` is normal with mean 0 and standard deviation `scale`."""

    _family = Normal

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)

    def cdf(self, value: TensorLike) -> Tensor:
        return (self._value(value, self.scale) / (self.scale * math.sqrt(2))).erf()

    def icdf(self, value: TensorLike) -> Tensor:
        return broadcast_all(value, self.scale)[0].erfinv() * self.scale * math.sqrt(2)


class HalfCauchy(_Folded):
    """The distribution of `abs(x)`, where `x` is from `Cauchy(0, scale)`."""

    _family = Cauchy

    @property
    def mean(self) -> Tensor:
        return self.scale * math.inf

    @property
    def variance(self) -> Tensor:
        return self.mean

    def cdf(self, value: TensorLike) -> Tensor:
        return (self._value(value, self.scale) / self.scale).atan() * (2 / math.pi)

    def icdf(self, value: TensorLike) -> Tensor:
        return abs((broadcast_all(value, self.scale)[0] * (math.pi / 2)).tan()) * self.scale
