"""The sets in which parameters and values must lie."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..core.tensor import Tensor
from ..ops import linalg
from ..ops.creation import asarray
from ..ops.pointwise.elementwise import where


class Constraint:
    """A set of values. A subclass defines `check`.

    Attributes:
        is_discrete: Whether the set is countable.
        event_dim: How many trailing axes make up one value.
    """

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each value is in the set, in the shape of `value` without its last `event_dim` axes."""
        raise NotImplementedError(f"{type(self).__name__} must define check(value)")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Rule(Constraint):
    """A set that has no parameters."""

    def __init__(
        self, name: str, test: Callable[[Tensor], Tensor], event_dim: int = 0, is_discrete: bool = False
    ) -> None:
        self._name, self._test = name, test
        self.event_dim, self.is_discrete = event_dim, is_discrete

    def check(self, value: Tensor) -> Tensor:
        return self._test(asarray(value))

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> str:
        return self._name


class interval(Constraint):
    """The numbers from `lower_bound` to `upper_bound`, both included."""

    def __init__(self, lower_bound: Any, upper_bound: Any) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def check(self, value: Tensor) -> Tensor:
        return ops.greater_equal(value, self.lower_bound) & ops.less_equal(value, self.upper_bound)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({_shown(self.lower_bound)}, {_shown(self.upper_bound)})"


class half_open_interval(interval):
    """The numbers from `lower_bound` up to, but not including, `upper_bound`."""

    def check(self, value: Tensor) -> Tensor:
        return ops.greater_equal(value, self.lower_bound) & ops.less(value, self.upper_bound)


class integer_interval(interval):
    """The whole numbers from `lower_bound` to `upper_bound`, both included."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        value = asarray(value)
        inside = super().check(value)
        return inside & value.isfinite() & (value == value.floor()) if value.dtype.kind == "f" else inside


class greater_than(Constraint):
    """The numbers above `lower_bound`."""

    def __init__(self, lower_bound: Any) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return ops.greater(value, self.lower_bound)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({_shown(self.lower_bound)})"


class greater_than_eq(greater_than):
    """The numbers from `lower_bound` up."""

    def check(self, value: Tensor) -> Tensor:
        return ops.greater_equal(value, self.lower_bound)


class less_than(Constraint):
    """The numbers below `upper_bound`."""

    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return ops.less(value, self.upper_bound)

    def __repr__(self) -> str:
        return f"less_than({_shown(self.upper_bound)})"


class independent(Constraint):
    """Arrays with `reinterpreted_batch_ndims` more axes, all of whose parts satisfy `base_constraint`."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value).all(tuple(range(-self.reinterpreted_batch_ndims, 0)))

    def __repr__(self) -> str:
        return f"independent({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class multinomial(Constraint):
    """Vectors of counts that add up to at most `upper_bound`."""

    is_discrete = True
    event_dim = 1

    def __init__(self, upper_bound: int) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)

    def __repr__(self) -> str:
        return f"multinomial({self.upper_bound})"


def _shown(bound: Any) -> str:
    """A tensor's value is not known while it is traced."""
    return "a tensor" if issubclass(type(bound), Tensor) else str(bound)


def _is_boolean(x: Tensor) -> Tensor:
    return (x == 0) | (x == 1)


def _is_on_simplex(x: Tensor) -> Tensor:
    # The rounding of a sum grows with its length.
    slack = 1e-6 + math.sqrt(x.shape[-1]) * float(np.finfo(np.result_type(x.dtype, 1.0)).eps)
    return (x >= 0).all(-1) & (abs(x.sum(-1) - 1) < slack)


def _is_lower_triangular(x: Tensor) -> Tensor:
    return (x == x.tril()).all((-2, -1))


def _is_lower_cholesky(x: Tensor) -> Tensor:
    return _is_lower_triangular(x) & (x.diagonal(0, -2, -1) > 0).all(-1)


def _is_symmetric(x: Tensor) -> Tensor:
    return ops.isclose(x, x.mT, atol=1e-6).all((-2, -1))


def _is_positive_definite(x: Tensor) -> Tensor:
    return _is_symmetric(x) & (linalg.eigvalsh(where(x.isfinite(), x, 0)) > 0).all(-1)


dependent: Constraint = _Rule("dependent", lambda x: ops.ones(x.shape, dtype=bool))
real: Constraint = _Rule("real", lambda x: x == x)
real_vector = independent(real, 1)
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
unit_interval = interval(0.0, 1.0)
nonnegative_integer = integer_interval(0, math.inf)
positive_integer = integer_interval(1, math.inf)
boolean: Constraint = _Rule("boolean", _is_boolean, is_discrete=True)
one_hot: Constraint = _Rule("one_hot", lambda x: _is_boolean(x).all(-1) & (x.sum(-1) == 1), 1, True)
simplex: Constraint = _Rule("simplex", _is_on_simplex, 1)
lower_triangular: Constraint = _Rule("lower_triangular", _is_lower_triangular, 2)
lower_cholesky: Constraint = _Rule("lower_cholesky", _is_lower_cholesky, 2)
symmetric: Constraint = _Rule("symmetric", _is_symmetric, 2)
positive_definite: Constraint = _Rule("positive_definite", _is_positive_definite, 2)


def dependent_property(
    method: Callable[[Any], Constraint] | None = None, *, is_discrete: bool = False, event_dim: int = 0
) -> Any:
    """`property`, for a `support` that depends on the parameters. The keywords are that constraint's."""
    return property if method is None else property(method)
