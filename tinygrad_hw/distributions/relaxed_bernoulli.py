"""A continuous relaxation of the Bernoulli distribution."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.tensor import Tensor, TensorLike
from ..ops.creation import asarray
from ..ops.pointwise.activations import softplus
from ..ops.rng.sampling import open_uniform
from . import constraints
from .families import Trials
from .utils import inside_unit_interval


class RelaxedBernoulli(Trials):
    """Draws between 0 and 1, which tend to those of `Bernoulli` as the `temperature` falls to 0."""

    support = constraints.unit_interval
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
        noise = open_uniform(self._extended_shape(sample_shape)).logit().astype(self._param.dtype)
        return inside_unit_interval(((self.logits + noise) / self.temperature).sigmoid(), noise.dtype)

    def log_prob(self, value: TensorLike) -> Tensor:
        x = self._value(value)
        x = inside_unit_interval(x, x.dtype)
        log_x, log_rest = x.log(), (-x).log1p()
        noise = self.temperature * (log_x - log_rest) - self.logits
        return self.temperature.log() - softplus(noise) - softplus(-noise) - log_x - log_rest
