"""The negative binomial distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from ..ops.rng.gamma_sampling import log_standard_gamma
from . import constraints
from .distribution import Ranges
from .families import Trials, log_likelihood, one_of
from .utils import broadcast_all, in_float64, log_beta


def _log_mass(logits: Tensor, n: Tensor, k: Tensor) -> Tensor:
    n_or_one = where(k == 0, 1, n)  # No successes come in one order, also where n is 0.
    return log_likelihood(logits, k, n) - log_beta(k + 1, n_or_one) - (n_or_one + k).log()


class NegativeBinomial(Trials):
    """The number of successes before `total_count` failures, which need not be a whole number."""

    arg_constraints: ClassVar[Ranges] = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: TensorLike,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given, self.total_count = broadcast_all(one_of(probs, logits), total_count)
        super().__init__(None if probs is None else given, None if logits is None else given, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().relu()

    @property
    def variance(self) -> Tensor:
        return self.mean / self._failure

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        log_rate = log_standard_gamma(self.total_count, self._extended_shape(sample_shape)) + self.logits
        return ops.poisson(log_rate.exp().detach(deliberate=True)).astype(self._param.dtype)

    def log_prob(self, value: TensorLike) -> Tensor:
        return in_float64(_log_mass, self.logits, self.total_count, self._value(value))
