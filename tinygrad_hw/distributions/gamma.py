"""The gamma distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.rng.gamma_sampling import log_standard_gamma
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all, in_float64


def _log_density(a: Tensor, rate: Tensor, x: Tensor) -> Tensor:
    return a * rate.log() + special.xlogy(a - 1, x) - rate * x - a.lgamma()


def _standard_entropy(a: Tensor) -> Tensor:
    return a + a.lgamma() + (1 - a) * a.digamma()


class Gamma(Distribution):
    """The distribution whose density is in proportion to `x ** (concentration - 1) * exp(-rate * x)`."""

    arg_constraints: ClassVar[Ranges] = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(
        self, concentration: TensorLike, rate: TensorLike, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).relu() / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        dtype = np.result_type(self.concentration.dtype, self.rate.dtype)
        draw = log_standard_gamma(self.concentration, self._extended_shape(sample_shape)).exp() / self.rate
        return draw.astype(dtype).maximum(float(np.finfo(dtype).tiny))

    def log_prob(self, value: TensorLike) -> Tensor:
        return in_float64(_log_density, self.concentration, self.rate, self._value(value))

    def cdf(self, value: TensorLike) -> Tensor:
        return special.gammainc(self.concentration, self.rate * self._value(value))

    def entropy(self) -> Tensor:
        return in_float64(_standard_entropy, self.concentration) - self.rate.log()
