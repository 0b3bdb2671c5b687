"""Making one event of several members of a batch."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.tensor import Tensor, TensorLike
from . import constraints
from .distribution import Distribution
from .utils import derived, sum_rightmost


class Independent(Distribution):
    """A distribution whose events are the last `reinterpreted_batch_ndims` axes of another's batch.

    Examples:
        >>> diagonal = tg.distributions.Independent(tg.distributions.Normal(tg.zeros(4, 3), 1.0), 1)
        >>> diagonal.batch_shape, diagonal.event_shape
        ((4,), (3,))
    """

    _parts = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(batch):
            raise ValueError(
                f"reinterpreted_batch_ndims must be from 0 to {len(batch)} for a batch of shape {batch}, "
                f"not {reinterpreted_batch_ndims}"
            )
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        split = len(batch) - reinterpreted_batch_ndims
        super().__init__(batch[:split], batch[split:] + base_distribution.event_shape, validate_args)

    @derived
    def has_rsample(self) -> bool:
        return self.base_dist.has_rsample

    @derived
    def support(self) -> constraints.Constraint:
        return constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: TensorLike) -> Tensor:
        return sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)
