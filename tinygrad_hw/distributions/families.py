"""What several distributions share: a location and a scale, or probabilities and logits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from .. import ops
from ..core.graph import Shape
from ..core.tensor import Tensor, TensorLike
from ..nn.losses.likelihoods import logistic_loss
from ..ops.pointwise.elementwise import where
from ..ops.rng.sampling import open_uniform
from . import constraints
from .distribution import Distribution, Ranges
from .utils import broadcast_all, derived, logits_to_probs, probs_to_logits


class LocationScale(Distribution):
    """The law of `loc + scale * z`. A subclass describes the standard variable z."""

    arg_constraints: ClassVar[Ranges] = {
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    has_rsample = True
    _standard_variance: float
    _standard_entropy: float

    def __init__(self, loc: TensorLike, scale: TensorLike, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_cdf(self, z: Tensor) -> Tensor:
        raise self._lacks("cdf")

    def _standard_icdf(self, p: Tensor) -> Tensor:
        raise self._lacks("icdf")

    def _standard_draw(self, shape: Shape) -> Tensor:
        return self._standard_icdf(open_uniform(shape)).astype(self.loc.dtype)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._standard_variance * self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self._standard_draw(self._extended_shape(sample_shape)) * self.scale

    def log_prob(self, value: TensorLike) -> Tensor:
        z = (self._value(value) - self.loc) / self.scale
        return self._standard_log_prob(z) - self.scale.log()

    def cdf(self, value: TensorLike) -> Tensor:
        return self._standard_cdf((self._value(value) - self.loc) / self.scale)

    def icdf(self, value: TensorLike) -> Tensor:
        return self.loc + self.scale * self._standard_icdf(self._floats(value))

    def entropy(self) -> Tensor:
        return self.scale.log() + self._standard_entropy


def one_of(probs: TensorLike | None, logits: TensorLike | None) -> TensorLike:
    """Whichever was given."""
    if probs is not None and logits is None:
        return probs
    if logits is not None and probs is None:
        return logits
    raise ValueError("give either `probs` or `logits`, and not both")


class Trials(Distribution):
    """A distribution that is given the chance of a success, as `probs` or as `logits`."""

    arg_constraints: ClassVar[Ranges] = {
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }

    def __init__(
        self,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(one_of(probs, logits))
        self._has_logits = probs is None
        if self._has_logits:
            self.logits = given
        else:
            self.probs = given
        super().__init__(given.shape, validate_args=validate_args)

    @derived
    def probs(self) -> Tensor:
        """The probability of a success."""
        return logits_to_probs(self.logits, is_binary=True)

    @derived
    def logits(self) -> Tensor:
        """The log-odds of a success."""
        return probs_to_logits(self.probs, is_binary=True)

    @property
    def param_shape(self) -> Shape:
        """The shape of `probs`."""
        return self._batch_shape

    @property
    def _param(self) -> Tensor:
        return self.logits if self._has_logits else self.probs

    @property
    def _failure(self) -> Tensor:
        """`1 - probs`, without its rounding where there are logits."""
        return (-self.logits).sigmoid() if self._has_logits else 1 - self.probs


def log_likelihood(logits: Tensor, successes: Tensor, failures: Tensor) -> Tensor:
    """Of one sequence of trials with these counts."""
    with np.errstate(invalid="ignore"):
        return -logistic_loss(logits, successes, failures)


class Choices(Distribution):
    """A distribution that is given the chances of classes, along the last axis of `probs` or `logits`."""

    arg_constraints: ClassVar[Ranges] = {
        "probs": constraints.simplex,
        "logits": constraints.real_vector,
    }
    _draws_vectors = True

    def __init__(
        self,
        probs: TensorLike | None = None,
        logits: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(one_of(probs, logits))
        if not given.ndim:
            raise ValueError("`probs` or `logits` needs at least one axis, for the classes")
        self._has_logits = probs is None
        self._num_events = given.shape[-1]
        if self._has_logits:
            self.logits = given.log_softmax(-1)
        else:
            self.probs = given / given.sum(-1, keepdims=True)
        super().__init__(given.shape[:-1], given.shape[-1:] if self._draws_vectors else (), validate_args)

    @derived
    def probs(self) -> Tensor:
        """The probabilities of the classes, which add up to 1."""
        return self.logits.exp()

    @derived
    def logits(self) -> Tensor:
        """The logarithms of the probabilities."""
        return probs_to_logits(self.probs)

    @property
    def param_shape(self) -> Shape:
        """The shape of `probs`."""
        return (*self._batch_shape, self._num_events)

    @property
    def _param(self) -> Tensor:
        return self.logits if self._has_logits else self.probs

    def _classes(self, sample_shape: Sequence[int]) -> Tensor:
        """Drawn positions, in the shape `sample_shape + batch_shape`."""
        shape = self._extended_shape(sample_shape)[: len(sample_shape) + len(self._batch_shape)]
        probs = self.probs.detach(deliberate=True)
        if not (count := math.prod(sample_shape)):
            return ops.zeros(shape, dtype=np.int64)
        return ops.multinomial(probs, count, replacement=True).moveaxis(-1, 0).reshape(shape).copy()

    def _one_hot(self, classes: Tensor) -> Tensor:
        return (classes[..., None] == np.arange(self._num_events)).astype(self._param.dtype)

    def _entropy_of_choice(self) -> Tensor:
        # A masked class has the logit -inf, which must not reach the gradient of its probability.
        logits = self.logits
        return -(self.probs * where(logits == -math.inf, 0, logits)).sum(-1)
