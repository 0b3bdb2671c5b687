"""The Dirichlet distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.pointwise.elementwise import where
from ..ops.rng.gamma_sampling import log_standard_gamma
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all, in_float64, inside_unit_interval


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
        return in_float64(_log_density, self.concentration, self._value(value))

    def entropy(self) -> Tensor:
        return in_float64(lambda a: cross_entropy(a, a), self.concentration)


def _log_normaliser(a: Tensor) -> Tensor:
    return a.lgamma().sum(-1) - a.sum(-1).lgamma()


def _log_density(a: Tensor, x: Tensor) -> Tensor:
    return special.xlogy(a - 1, x).sum(-1) - _log_normaliser(a)


def cross_entropy(a: Tensor, b: Tensor) -> Tensor:
    """Minus the mean log-density for the concentration `b`, over draws for the concentration `a`."""
    mean_logs = a.digamma() - a.sum(-1, keepdims=True).digamma()
    return _log_normaliser(b) - ((b - 1) * mean_logs).sum(-1)
