"""The gamma distribution, and chi-squared, which is a case of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.gamma_sampling import log_standard_gamma
from . import constraints
from .distribution import Distribution, Ranges
from .utils import (
    broadcast_all,
)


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
        a, x = self.concentration, self._value(value, self.rate)
        return a * self.rate.log() + special.xlogy(a - 1, x) - self.rate * x - a.lgamma()

    def cdf(self, value: TensorLike) -> Tensor:
        return special.gammainc(self.concentration, self.rate * self._value(value, self.rate))

    def entropy(self) -> Tensor:
        a = self.concentration
        return a + a.lgamma() + (1 - a) * a.digamma() - self.rate.log()


class Chi2(Gamma):
    """The distribution of a sum of `df` squares of standard normal draws."""

    def __init__(self, df: TensorLike, validate_args: bool | None = None) -> None:
        super().__init__(broadcast_all(df)[0] / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return 2 * self.concentration
