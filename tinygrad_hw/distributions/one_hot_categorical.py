"""Categorical distributions whose draws are one-hot vectors."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from . import constraints
from .families import Choices


class OneHotCategorical(Choices):
    """`Categorical`, with each draw as a vector that has a 1 at its class."""

    support = constraints.one_hot
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return self._one_hot(self._param.argmax(-1))

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._one_hot(self._classes(sample_shape))

    def log_prob(self, value: TensorLike) -> Tensor:
        chosen = self._one_hot(self._value(value).detach(deliberate=True).argmax(-1))
        return where(chosen == 1, self.logits, 0).sum(-1)

    def entropy(self) -> Tensor:
        return self._entropy_of_choice()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ops.eye(self._num_events, dtype=self._param.dtype), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """`OneHotCategorical`, whose `rsample` passes its gradient to `probs` as if the draw were those."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs
        return OneHotCategorical.sample(self, sample_shape) + (probs - probs.detach(deliberate=True))
