"""The geometric distribution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops import special
from ..ops.rng.sampling import open_uniform
from . import constraints
from .families import Trials, log_likelihood


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            self._require(constraints.positive, self.probs, "the parameter `probs`")

    @property
    def mean(self) -> Tensor:
        return self._failure / self.probs

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self._param)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach(deliberate=True)
        with np.errstate(divide="ignore"):
            waits = open_uniform(self._extended_shape(sample_shape)).log() / (-probs).log1p()
        return waits.floor().astype(probs.dtype)

    def log_prob(self, value: TensorLike) -> Tensor:
        return self._log_prob(self._value(value))

    def entropy(self) -> Tensor:
        return -self._log_prob(self.mean)  # It is linear in the count.

    def _log_prob(self, count: Tensor) -> Tensor:
        if self._has_logits:
            return log_likelihood(self.logits, count.new_ones(()), count)
        return special.xlog1py(count, -self.probs) + self.probs.log()
