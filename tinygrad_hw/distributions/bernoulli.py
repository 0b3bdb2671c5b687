"""The Bernoulli distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from ..ops.rng.sampling import open_uniform
from . import constraints
from .families import Trials, log_likelihood


class Bernoulli(Trials):
    """1 with the probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        probs = self.probs
        return where(probs == 0.5, math.nan, (probs > 0.5).astype(probs.dtype))

    @property
    def variance(self) -> Tensor:
        return self.probs * self._failure

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach(deliberate=True)
        return (open_uniform(self._extended_shape(sample_shape)) < probs).astype(probs.dtype)

    def log_prob(self, value: TensorLike) -> Tensor:
        x = self._value(value)
        return log_likelihood(self.logits, x, 1 - x)

    def entropy(self) -> Tensor:
        return -log_likelihood(self.logits, self.probs, self._failure)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ops.arange(2, dtype=self._param.dtype), expand)
