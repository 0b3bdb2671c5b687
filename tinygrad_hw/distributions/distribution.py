"""The base class of distributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ..core.effects import check
from ..core.graph import Shape, no_grad, state
from ..core.tensor import Tensor, TensorLike
from ..ops.creation import asarray
from . import constraints
from .utils import derived, expanded, lazy_property

Ranges = dict[str, constraints.Constraint]


class Distribution:
    """A batch of probability distributions. A draw has the shape `sample_shape + batch_shape + event_shape`.

    A subclass sets its parameters, calls `__init__`, and defines what it can of the methods.

    Args:
        batch_shape: The shape of the batch, whose members are independent and may differ.
        event_shape: The shape of one draw from one member.
        validate_args: Whether parameters and values outside their range raise ValueError. By default they do.

    Attributes:
        arg_constraints: The range of each parameter, by its name.
        support: The range of values.
        has_rsample: Whether `rsample` is defined.
    """

    arg_constraints: ClassVar[Ranges] = {}
    has_rsample = False
    has_enumerate_support = False
    _validate_args = True
    _parts: tuple[str, ...] = ()  # The attributes that hold other distributions, for `expand`.

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, constraint in self.arg_constraints.items():
                if name in self.__dict__ or isinstance(getattr(type(self), name, None), property):
                    self._require(constraint, getattr(self, name), f"the parameter `{name}`")

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Set whether distributions check their parameters and values, where `validate_args` does not say."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args takes True or False, not {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Shape:
        """The shape of the batch of distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> Shape:
        """The shape of one draw from one of them."""
        return self._event_shape

    @derived
    def support(self) -> constraints.Constraint:
        """The set of possible values."""
        return constraints.independent(constraints.dependent, len(self._event_shape))

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws through which no gradient flows."""
        return self.rsample(sample_shape).detach(deliberate=True).copy()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Reparameterised draws, through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def log_prob(self, value: TensorLike) -> Tensor:
        """The logarithm of the density, or of the probability, of each event in `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: TensorLike) -> Tensor:
        """The probability of a draw that is at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: TensorLike) -> Tensor:
        """The quantile of each probability: the inverse of `cdf`."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The entropy in nats, in the shape of the batch."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """All possible values, along a new first axis. Without `expand`, the batch's axes have size 1."""
        raise self._lacks("enumerate_support")

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """The same distribution, with its parameters broadcast to a larger batch."""
        shape, own = tuple(batch_shape), self.__dict__
        if np.broadcast_shapes(shape, self._batch_shape) != shape:
            raise ValueError(f"a batch of shape {self._batch_shape} cannot be expanded to {shape}")
        changed: dict[str, Any] = {}
        for name in self._parts:
            part = getattr(self, name)
            changed[name] = part.expand(shape + part.batch_shape[len(self._batch_shape) :])
        for name, constraint in self.arg_constraints.items():
            if name in own:
                x = asarray(getattr(self, name))
                changed[name] = expanded(x, shape + x.shape[x.ndim - constraint.event_dim :])
        if not changed:
            raise NotImplementedError(
                f"to expand a {type(self).__name__}, list its parameters in `arg_constraints`"
            )
        new = self._get_checked_instance(type(self), _instance)
        kept = {name: x for name, x in own.items() if not self._is_cached(name)}
        new.__dict__.update({**kept, **new.__dict__, **changed, "_batch_shape": shape})
        return new

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_shape={self._batch_shape}, event_shape={self._event_shape})"

    # For subclasses. Published ones call the first three by these names.

    def _get_checked_instance(self, cls: type, _instance: Self | None = None) -> Self:
        return object.__new__(type(self)) if _instance is None else _instance

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Shape:
        if isinstance(sample_shape, int):
            raise TypeError(f"sample_shape must be a sequence of sizes: write ({sample_shape},)")
        return (*sample_shape, *self._batch_shape, *self._event_shape)

    def _validate_sample(self, value: Tensor) -> None:
        split = value.ndim - len(self._event_shape)
        sizes = zip(value.shape[:split][::-1], self._batch_shape[::-1], strict=False)
        if value.shape[split:] != self._event_shape or any(a != b and 1 not in (a, b) for a, b in sizes):
            raise ValueError(
                f"a value of shape {value.shape} does not fit {self!r}: its last axes must be the "
                "event's, and the others must broadcast with the batch's"
            )
        if self.support is not None:
            self._require(self.support, value, "a value")

    def _float_dtype(self) -> np.dtype[Any]:
        """That of the first parameter."""
        if self._parts:
            part: Distribution = getattr(self, self._parts[0])
            return part._float_dtype()
        given = [asarray(getattr(self, name)).dtype for name in self.arg_constraints if name in self.__dict__]
        return next((dtype for dtype in given if dtype.kind == "f"), np.dtype(np.float32))

    def _floats(self, value: TensorLike) -> Tensor:
        """Numbers, integers and booleans take the dtype of the parameters."""
        x = asarray(value)
        return asarray(x, self._float_dtype()) if isinstance(value, float) or x.dtype.kind != "f" else x

    def _value(self, value: TensorLike) -> Tensor:
        return self._checked(self._floats(value))

    def _checked(self, x: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(x)
        return x

    def _require(self, constraint: constraints.Constraint, value: TensorLike, what: str) -> None:
        with no_grad():
            valid = asarray(constraint.check(asarray(value)))
        if state.trace is None and valid.numpy().all():
            return
        message = f"{what} of {type(self).__name__} must satisfy the constraint {constraint!r}"
        if state.trace is None:
            raise ValueError(f"{message}, but is\n{asarray(value)}")
        check(valid, message)

    def _is_cached(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), lazy_property)

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        """Possible values, with the batch's axes after the first."""
        values = values.reshape(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return expanded(values, self._extended_shape([len(values)])) if expand else values

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}")
