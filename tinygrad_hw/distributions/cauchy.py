"""The Cauchy distribution."""

from __future__ import annotations

import math

from .. import ops
from ..core.tensor import Tensor
from ..ops.pointwise.elementwise import where
from .families import LocationScale


class Cauchy(LocationScale):
    """The Cauchy distribution with median `loc`. Half of its draws are within `scale` of that."""

    _standard_variance = math.inf
    _standard_entropy = math.log(4 * math.pi)

    @property
    def mean(self) -> Tensor:
        return ops.full(self._batch_shape, math.nan, self.loc.dtype)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z.square().log1p() - math.log(math.pi)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return ops.arctan2(1, -z) / math.pi

    def _standard_icdf(self, p: Tensor) -> Tensor:
        left = -1 / (math.pi * where(p < 0.5, p, 1 - p)).tan()  # From the nearer end, to keep the tails.
        return where(p < 0.5, left, -left)
