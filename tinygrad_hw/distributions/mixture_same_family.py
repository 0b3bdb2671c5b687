"""Mixtures of distributions of one kind."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import ops
from ..core.tensor import Tensor, TensorLike
from . import constraints
from .categorical import Categorical
from .distribution import Distribution
from .utils import derived


class _InSomeComponent(constraints.Constraint):
    def __init__(self, supports: constraints.Constraint) -> None:
        self._supports = supports
        self.is_discrete, self.event_dim = supports.is_discrete, supports.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self._supports.check(value.unsqueeze(-1 - self.event_dim)).any(-1)

    def __repr__(self) -> str:
        return repr(self._supports)


class MixtureSameFamily(Distribution):
    """A draw from one of several components, which a categorical draw chooses.

    Args:
        mixture_distribution: The chances of the k components.
        component_distribution: A batch whose last axis holds the k components.
        validate_args: As for `Distribution`.
    """

    _parts = ("component_distribution", "mixture_distribution")

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        mixture, components = mixture_distribution, component_distribution
        if not (isinstance(mixture, Categorical) and isinstance(components, Distribution)):
            raise ValueError("MixtureSameFamily takes a Categorical, and then a Distribution")
        if mixture.param_shape[-1:] != components.batch_shape[-1:]:
            raise ValueError(
                f"the mixture has {mixture.param_shape[-1]} components, which must be the last axis of the "
                f"components' batch_shape {components.batch_shape}. For components that are vectors, "
                "use Independent."
            )
        shape = np.broadcast_shapes(mixture.param_shape, components.batch_shape)
        self.mixture_distribution = mixture if mixture.param_shape == shape else mixture.expand(shape[:-1])
        self.component_distribution = (
            components if components.batch_shape == shape else components.expand(shape)
        )
        self._axis = -1 - len(components.event_shape)
        super().__init__(shape[:-1], components.event_shape, validate_args)

    @derived
    def support(self) -> constraints.Constraint:
        return _InSomeComponent(self.component_distribution.support)

    def _average(self, x: Tensor) -> Tensor:
        return self.mixture_distribution._average(x, self._axis)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        offsets = self.component_distribution.mean - self.mean.unsqueeze(self._axis)
        return self._average(self.component_distribution.variance + offsets.square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        chosen = self.mixture_distribution.sample(sample_shape)[(..., *[None] * -self._axis)]
        draws = self.component_distribution.sample(sample_shape)
        return ops.take_along_axis(draws, chosen, self._axis).squeeze(self._axis).copy()

    def log_prob(self, value: TensorLike) -> Tensor:
        log_probs = self.component_distribution.log_prob(self._for_components(value))
        return self.mixture_distribution._log_average(log_probs)

    def cdf(self, value: TensorLike) -> Tensor:
        return self._average(self.component_distribution.cdf(self._for_components(value)))

    def _for_components(self, value: TensorLike) -> Tensor:
        return self._value(value).unsqueeze(self._axis)
