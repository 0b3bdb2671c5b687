"""The exponential distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.rng.sampling import open_uniform
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all


class Exponential(Distribution):
    """The distribution of waiting times whose mean is `1 / rate`."""

    arg_constraints: ClassVar[Ranges] = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, rate: TensorLike, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.rate)

    @property
    def variance(self) -> Tensor:
        return self.mean.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return -open_uniform(self._extended_shape(sample_shape)).log().astype(self.rate.dtype) / self.rate

    def log_prob(self, value: TensorLike) -> Tensor:
        return self.rate.log() - self.rate * self._value(value)

    def cdf(self, value: TensorLike) -> Tensor:
        return -(-self.rate * self._value(value)).expm1()

    def icdf(self, value: TensorLike) -> Tensor:
        return -(-self._floats(value)).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()
