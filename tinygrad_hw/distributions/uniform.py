"""The uniform distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from ..ops.rng.sampling import open_uniform
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all, derived


class Uniform(Distribution):
    """The uniform distribution from `low` up to, but not including, `high`."""

    arg_constraints: ClassVar[Ranges] = {"low": constraints.real, "high": constraints.real}
    has_rsample = True

    def __init__(self, low: TensorLike, high: TensorLike, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)
        if self._validate_args:
            self._require(constraints.positive, self.high - self.low, "`high - low`")

    @derived
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draw = self.icdf(open_uniform(self._extended_shape(sample_shape)).astype(self.low.dtype))
        return where(draw < self.high, draw, self.low)  # Rounding can reach `high`, which has no density.

    def log_prob(self, value: TensorLike) -> Tensor:
        x = self._value(value)
        return where((self.low <= x) & (x < self.high), -self.entropy(), -math.inf)

    def cdf(self, value: TensorLike) -> Tensor:
        return ((self._value(value) - self.low) / (self.high - self.low)).clip(0, 1)

    def icdf(self, value: TensorLike) -> Tensor:
        return self.low + (self.high - self.low) * value

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
