"""The distribution of a function of a draw."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from . import constraints
from .distribution import Distribution
from .independent import Independent
from .transforms import ComposeTransform, Transform
from .utils import derived, sum_rightmost


class TransformedDistribution(Distribution):
    """The distribution of draws from `base_distribution` after `transforms`, from first to last.

    Examples:
        >>> D = tg.distributions
        >>> squashed = D.TransformedDistribution(D.Normal(20.0, 1.0), D.TanhTransform(cache_size=1))
        >>> bool(squashed.log_prob(squashed.rsample()).isfinite())
        True
    """

    _parts = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Iterable[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        if not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError("`transforms` must be a Transform, or a list of them")
        whole, base = ComposeTransform(self.transforms), base_distribution
        base_shape, mixed = base.batch_shape + base.event_shape, whole.domain.event_dim
        if len(base_shape) < mixed:
            raise ValueError(f"the transforms mix {mixed} axes, but a draw has the shape {base_shape}")
        shape = tuple(whole.forward_shape(base_shape))
        if (needed := tuple(whole.inverse_shape(shape))) != base_shape:
            base = base.expand(needed[: len(needed) - len(base.event_shape)])
        if mixed > len(base.event_shape):
            base = Independent(base, mixed - len(base.event_shape))
        self.base_dist = base
        split = len(base.batch_shape)
        super().__init__(shape[:split], shape[split:], validate_args)

    @derived
    def has_rsample(self) -> bool:
        return self.base_dist.has_rsample

    @derived
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        last = self.transforms[-1].codomain
        more = len(self._event_shape) - last.event_dim
        return constraints.independent(last, more) if more > 0 else last

    def _transformed(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        x = self.base_dist.sample(sample_shape)
        for transform in self.transforms:
            x = transform(x)
            # This also bypasses the cache of a transform with parameters, whose inverse has a gradient.
            if x.requires_grad:
                x = x.detach(deliberate=True)
        return x

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._transformed(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: TensorLike) -> Tensor:
        y, event_dim = self._value(value), len(self._event_shape)
        stretches = []
        for transform in reversed(self.transforms):
            x = transform.inv(y)
            more = event_dim - transform.codomain.event_dim
            stretches.append(sum_rightmost(transform.log_abs_det_jacobian(x, y), more))
            y, event_dim = x, more + transform.domain.event_dim
        return functools.reduce(ops.subtract, stretches, self.base_dist.log_prob(y))

    def cdf(self, value: TensorLike) -> Tensor:
        x = ComposeTransform(self.transforms).inv(self._floats(value))
        return self._flipped(self.base_dist.cdf(x))

    def icdf(self, value: TensorLike) -> Tensor:
        return self._transformed(self.base_dist.icdf(self._flipped(self._floats(value))))

    def _flipped(self, p: Tensor) -> Tensor:
        """A falling function turns a probability into its complement."""
        sign = ComposeTransform(self.transforms).sign
        if isinstance(sign, int):
            return p if sign > 0 else 1 - p
        return where(sign > 0, p, 1 - p)
