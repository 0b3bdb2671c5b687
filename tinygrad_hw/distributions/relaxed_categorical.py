"""A continuous relaxation of the categorical distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..core.tensor import Tensor, TensorLike
from ..ops.creation import asarray
from ..ops.pointwise.elementwise import where
from ..ops.rng.sampling import open_uniform
from . import constraints
from .families import Choices


class RelaxedOneHotCategorical(Choices):
    """The Gumbel softmax: probability vectors, which tend to one-hot ones as the `temperature` falls to 0."""

    support = constraints.simplex
    has_rsample = True

    def __init__(
        self,
        temperature: TensorLike,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = asarray(temperature, self._param.dtype)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = -(-open_uniform(self._extended_shape(sample_shape)).log()).log()
        # The softmax remembers its logits, so `log_prob` stays exact where an element underflows.
        return ((self.logits + noise.astype(self._param.dtype)) / self.temperature).softmax(-1)

    def log_prob(self, value: TensorLike) -> Tensor:
        with np.errstate(divide="ignore"):
            log_x, count = self._value(value).log(), self._num_events
        log_x = where(log_x == -math.inf, math.log(np.finfo(log_x.dtype).tiny), log_x)  # It has underflowed.
        terms = (self.logits - self.temperature * log_x).log_softmax(-1) - log_x
        return (terms + (count - 1) / count * self.temperature.log()).sum(-1) + math.lgamma(count)
