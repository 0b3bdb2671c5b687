"""The Dirichlet distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.elementwise import where
from ..ops.gamma_sampling import log_standard_gamma
from . import constraints
from .distribution import Distribution, Ranges
from .utils import (
    broadcast_all,
    inside_unit_interval,
)


class Dirichlet(Distribution):
    """A distribution of probability vectors, whose mean is in proportion to `concentration`."""

    arg_constraints: ClassVar[Ranges] = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: TensorLike, validate_args: bool | None = None) -> None:
        (self.concentration,) = broadcast_all(concentration)
        if not (shape := self.concentration.shape):
            raise ValueError("`concentration` needs at least one axis, for the classes")
        super().__init__(shape[:-1], shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdims=True)

    @property
    def mode(self) -> Tensor:
        a = self.concentration
        excess = (a - 1).relu()
        corner = (a.argmax(-1)[..., None] == np.arange(a.shape[-1])).astype(a.dtype)
        weights = where((a < 1).all(-1, keepdims=True), corner, excess)
        return weights / weights.sum(-1, keepdims=True)

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, keepdims=True)
        return self.mean * (total - self.concentration) / (total * (total + 1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        logs = log_standard_gamma(self.concentration, self._extended_shape(sample_shape))
        return inside_unit_interval(logs.softmax(-1), self.concentration.dtype)

    def log_prob(self, value: TensorLike) -> Tensor:
        a = self.concentration
        return special.xlogy(a - 1, self._value(value, a)).sum(-1) - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() - ((self.concentration - 1) * self._mean_logs()).sum(-1)

    def _log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_logs(self) -> Tensor:
        """The expected logarithm of each element."""
        return self.concentration.digamma() - self.concentration.sum(-1, keepdims=True).digamma()
