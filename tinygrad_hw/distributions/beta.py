"""The beta distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.rng.gamma_sampling import log_standard_gamma
from . import constraints
from .dirichlet import Dirichlet
from .distribution import Distribution, Ranges
from .utils import broadcast_all, in_float64, inside_unit_interval, log_beta


def _log_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - log_beta(a, b)


class Beta(Distribution):
    """The density is in proportion to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`."""

    arg_constraints: ClassVar[Ranges] = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self, concentration1: TensorLike, concentration0: TensorLike, validate_args: bool | None = None
    ) -> None:
        self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        super().__init__(self.concentration1.shape, validate_args=validate_args)

    @property
    def _dirichlet(self) -> Dirichlet:
        """The distribution of `[x, 1 - x]`."""
        return Dirichlet(ops.stack([self.concentration1, self.concentration0], -1), validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self.concentration1 / (self.concentration1 + self.concentration0)

    @property
    def mode(self) -> Tensor:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Tensor:
        total = self.concentration1 + self.concentration0
        return self.mean * self.concentration0 / (total * (total + 1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        a, b, shape = self.concentration1, self.concentration0, self._extended_shape(sample_shape)
        log_odds = log_standard_gamma(a, shape) - log_standard_gamma(b, shape)
        return inside_unit_interval(log_odds.sigmoid(), np.result_type(a.dtype, b.dtype))

    def log_prob(self, value: TensorLike) -> Tensor:
        return in_float64(_log_density, self.concentration1, self.concentration0, self._value(value))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
