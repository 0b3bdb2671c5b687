"""The categorical distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.creation import asarray
from . import constraints
from .families import Choices
from .utils import derived, expanded


class Categorical(Choices):
    """A position along the last axis of `probs` or `logits`, which need not be normalised.

    Examples:
        >>> policy = tg.distributions.Categorical(logits=tg.zeros(4, 3))
        >>> policy.log_prob(policy.sample()).shape
        (4,)
    """

    has_enumerate_support = True
    _draws_vectors = False

    @derived
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return ops.full(self._batch_shape, math.nan, self._param.dtype)

    @property
    def mode(self) -> Tensor:
        return self._param.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._classes(sample_shape)

    def log_prob(self, value: TensorLike) -> Tensor:
        classes = asarray(self._checked(asarray(value)), np.int64)
        shape = np.broadcast_shapes(classes.shape, self._batch_shape)
        logits = self.logits[(None,) * (len(shape) - len(self._batch_shape))]
        return ops.take_along_axis(logits, expanded(classes, shape)[..., None], -1)[..., 0].copy()

    def entropy(self) -> Tensor:
        return self._entropy_of_choice()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ops.arange(self._num_events), expand)

    # For mixtures. A compiled step guards the attributes that an object from outside reads of itself.

    def _average(self, x: Tensor, axis: int) -> Tensor:
        """The expectation of `x`, which has the classes along a negative `axis`."""
        return (self.probs[(..., *[None] * (-1 - axis))] * x).sum(axis)

    def _log_average(self, logs: Tensor) -> Tensor:
        """`log(_average(exp(logs), -1))`."""
        return (logs + self.logits.log_softmax(-1)).logsumexp(-1)
