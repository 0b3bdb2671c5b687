"""The binomial distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from .. import ops
from ..core.tensor import Tensor, TensorLike
from . import constraints
from .distribution import Ranges
from .families import Trials, log_likelihood, one_of
from .utils import broadcast_all, derived, expanded, in_float64, log_beta, weighted


def _log_mass(logits: Tensor, n: Tensor, k: Tensor) -> Tensor:
    return log_likelihood(logits, k, n - k) - log_beta(k + 1, n - k + 1) - n.log1p()


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    arg_constraints: ClassVar[Ranges] = {
        "total_count": constraints.nonnegative_integer,
        **Trials.arg_constraints,
    }
    has_enumerate_support = True

    def __init__(
        self,
        total_count: TensorLike = 1,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given, self.total_count = broadcast_all(one_of(probs, logits), total_count)
        super().__init__(None if probs is None else given, None if logits is None else given, validate_args)

    @derived
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * self._failure

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = expanded(self.probs.detach(deliberate=True), self._extended_shape(sample_shape))
        return ops.binomial(self.total_count, probs)

    def log_prob(self, value: TensorLike) -> Tensor:
        return self._log_prob(self._value(value))

    def _log_prob(self, k: Tensor) -> Tensor:
        return in_float64(_log_mass, self.logits, self.total_count, k)

    def entropy(self) -> Tensor:
        log_probs = self._log_prob(self.enumerate_support(expand=False))
        return -weighted(log_probs.exp(), log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        count = int(self.total_count.max())
        if count != int(self.total_count.min()):
            raise NotImplementedError("the values of a Binomial can be listed only for one total_count")
        return self._enumerated(ops.arange(count + 1, dtype=self._param.dtype), expand)
