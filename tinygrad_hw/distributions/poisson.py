"""The Poisson distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops import special
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all, expanded, in_float64


def _log_mass(rate: Tensor, count: Tensor) -> Tensor:
    return special.xlogy(count, rate) - rate - (count + 1).lgamma()


class Poisson(Distribution):
    """The distribution of counts of independent events, whose mean is `rate`."""

    arg_constraints: ClassVar[Ranges] = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer

    def __init__(self, rate: TensorLike, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return ops.poisson(expanded(self.rate.detach(deliberate=True), self._extended_shape(sample_shape)))

    def log_prob(self, value: TensorLike) -> Tensor:
        return in_float64(_log_mass, self.rate, self._value(value))
