"""The multinomial distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .. import ops
from ..core.tensor import Tensor, TensorLike
from . import constraints
from .binomial import Binomial
from .families import Choices
from .utils import derived, in_float64, weighted


def _log_mass(logits: Tensor, counts: Tensor) -> Tensor:
    orders = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
    return orders + weighted(counts, logits.log_softmax(-1)).sum(-1)


class Multinomial(Choices):
    """How often each class comes up in `total_count` draws. `log_prob` takes the total from its value."""

    def __init__(
        self,
        total_count: int = 1,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int | np.integer):
            raise NotImplementedError("a Multinomial's total_count must be one int for the whole batch")
        self.total_count = int(total_count)
        super().__init__(probs, logits, validate_args)

    @derived
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        counts = ops.zeros(self._extended_shape(sample_shape), dtype=np.int64)
        classes = self._classes((self.total_count, *sample_shape)).moveaxis(0, -1)
        return counts.scatter_add(-1, classes, ops.ones_like(classes)).astype(self._param.dtype)

    def log_prob(self, value: TensorLike) -> Tensor:
        return in_float64(_log_mass, self.logits, self._value(value))

    def entropy(self) -> Tensor:
        n, probs = self.total_count, self.probs
        counts = ops.arange(n + 1, dtype=probs.dtype).reshape(-1, *[1] * probs.ndim)
        chances = Binomial(n, probs, validate_args=False).log_prob(counts).exp()
        repeats = (chances * (counts + 1).lgamma()).sum((0, -1))
        return n * self._entropy_of_choice() - math.lgamma(n + 1) + repeats
