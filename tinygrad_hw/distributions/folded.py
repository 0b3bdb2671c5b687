"""The base of the half-normal and half-Cauchy distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from . import constraints
from .distribution import Distribution
from .families import LocationScale


class Folded(Distribution):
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
        x = self._value(value)
        return where(x < 0, -math.inf, self.base_dist.log_prob(x) + math.log(2))

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)
