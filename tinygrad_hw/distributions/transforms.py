"""Invertible functions that know their Jacobians, for `TransformedDistribution`."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import ops
from ..core.graph import Shape
from ..core.internals import frozen, value_of
from ..core.tensor import Tensor, TensorLike
from ..ops.creation import as_floats, asarray
from ..ops.pointwise.activations import softplus
from . import constraints
from .utils import derived, expanded, inside_unit_interval, sum_rightmost

__all__ = [
    "AffineTransform", "ComposeTransform", "ExpTransform", "IndependentTransform", "PowerTransform",
    "SigmoidTransform", "SoftplusTransform", "TanhTransform", "Transform", "identity_transform",
]  # fmt: skip


class Transform:
    """An invertible function. A subclass defines `_call`, `_inverse` and `log_abs_det_jacobian`.

    Args:
        cache_size: With 1, the inverse of the latest result is the input that it came from. That is
            exact where the function saturates, as tanh does.

    Attributes:
        domain: The constraint on inputs. Its `event_dim` says how many axes the function mixes.
        codomain: The constraint on results.
        bijective: Whether it is one to one.
    """

    domain: constraints.Constraint = constraints.real
    codomain: constraints.Constraint = constraints.real
    bijective = False
    _cache_size = 0
    _cached: tuple[Tensor, Tensor, Tensor] | None = None  # An input, its result, and that before any write.

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, not {cache_size}")
        super().__init__()  # A subclass may be a module too.
        self._cache_size = cache_size

    @derived
    def event_dim(self) -> int:
        """How many trailing axes the function mixes."""
        return self.domain.event_dim

    @derived
    def sign(self) -> Tensor | int:
        """1 where an elementwise function rises, and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    @property
    def inv(self) -> Transform:
        """The inverse transform."""
        return _InverseTransform(self)

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same transform, with this `cache_size`."""
        new = copy.copy(self)
        new._cache_size, new._cached = cache_size, None
        return new

    def __call__(self, x: Tensor) -> Tensor:
        """Apply the function."""
        y = self._call(x)
        if self._cache_size:
            self._cached = x.copy(), y, frozen(y)
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        if self._cached is not None:
            x, latest, unchanged = self._cached
            if y is latest and value_of(y) is value_of(unchanged):
                return x
        return self._inverse(y)

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _call(x)")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _inverse(y)")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log(abs(det(dy / dx)))` for each event, where `y` is the result for `x`."""
        raise NotImplementedError(f"{type(self).__name__} must define log_abs_det_jacobian(x, y)")

    def forward_shape(self, shape: Shape) -> Shape:
        """The shape of the result, for an input of this shape."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """The shape of the input, for a result of this shape."""
        return shape

    def _key(self) -> tuple[Any, ...]:
        """What two equal transforms of one class have in common."""
        return (id(self),)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Transform) or type(other) is not type(self):
            return False
        return len(self._key()) == len(other._key()) and all(map(_are_equal, self._key(), other._key()))

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _are_equal(a: Any, b: Any) -> bool:
    return a is b or bool(ops.array_equal(a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else a == b)


class _InverseTransform(Transform):
    def __init__(self, forward: Transform) -> None:
        super().__init__()
        self._forward = forward
        self.domain, self.codomain, self.bijective = forward.codomain, forward.domain, forward.bijective

    @derived
    def sign(self) -> Tensor | int:
        return self._forward.sign

    @property
    def inv(self) -> Transform:
        return self._forward

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._forward.with_cache(cache_size).inv

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._forward(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Shape) -> Shape:
        return self._forward.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._forward.forward_shape(shape)

    def _key(self) -> tuple[Any, ...]:
        return (self._forward,)


def _with_event_dim(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    more = event_dim - constraint.event_dim
    return constraints.independent(constraint, more) if more > 0 else constraint


class ComposeTransform(Transform):
    """The transforms in `parts`, applied from first to last."""

    def __init__(self, parts: Iterable[Transform], cache_size: int = 0) -> None:
        super().__init__()
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]
        self.bijective = all(part.bijective for part in self.parts)
        if self.parts:
            needed = gained = 0  # Axes of an event: at the start, and since then.
            for part in self.parts:
                needed = max(needed, part.domain.event_dim - gained)
                gained += part.codomain.event_dim - part.domain.event_dim
            self.domain = _with_event_dim(self.parts[0].domain, needed)
            self.codomain = _with_event_dim(self.parts[-1].codomain, needed + gained)

    @derived
    def sign(self) -> Tensor | int:
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform(self.parts, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        return self.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        event_dim = self.domain.event_dim
        total = x.new_zeros(x.shape[: x.ndim - event_dim])
        for count, part in enumerate(self.parts, 1):
            result = y if count == len(self.parts) else part(x)
            more = event_dim - part.domain.event_dim
            total = total + sum_rightmost(part.log_abs_det_jacobian(x, result), more)
            x, event_dim = result, more + part.codomain.event_dim
        return total

    def forward_shape(self, shape: Shape) -> Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.inv.forward_shape(shape)

    def _key(self) -> tuple[Any, ...]:
        return tuple(self.parts)


identity_transform = ComposeTransform([])


class IndependentTransform(ComposeTransform):
    """`base_transform`, with `reinterpreted_batch_ndims` more axes in an event."""

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__([base_transform], cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = self.parts[0], reinterpreted_batch_ndims
        self.domain = constraints.independent(self.domain, reinterpreted_batch_ndims)
        self.codomain = constraints.independent(self.codomain, reinterpreted_batch_ndims)

    @property
    def inv(self) -> Transform:
        return IndependentTransform(self.base_transform.inv, self.reinterpreted_batch_ndims)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return IndependentTransform(self.base_transform, self.reinterpreted_batch_ndims, cache_size)


class _Rising(Transform):
    """An elementwise function that rises everywhere, and has no parameters."""

    bijective = True
    sign = 1

    def _key(self) -> tuple[Any, ...]:
        return ()


class ExpTransform(_Rising):
    """`y = exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return ops.exp(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Rising):
    """`y = sigmoid(x)`, kept from rounding to 0 or 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        y = ops.sigmoid(x)
        return inside_unit_interval(y, y.dtype)

    def _inverse(self, y: Tensor) -> Tensor:
        y = as_floats(y)
        return inside_unit_interval(y, y.dtype).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -softplus(x) - softplus(-x)


class TanhTransform(_Rising):
    """`y = tanh(x)`. Give `cache_size=1` if `log_prob` is to take draws that may round to -1 or 1."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return ops.tanh(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.arctanh(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * (math.log(2) - x - softplus(-2 * x))


class SoftplusTransform(_Rising):
    """`y = log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return (-ops.expm1(-y)).log() + y

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -softplus(-x)


class _Broadcasting(Transform):
    """An elementwise function whose parameters broadcast with its input."""

    bijective = True

    def forward_shape(self, shape: Shape) -> Shape:
        return np.broadcast_shapes(shape, *map(np.shape, self._key()))

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.forward_shape(shape)


def _parameter(x: TensorLike) -> Tensor | float:
    """A number stays one, so that it does not widen the input."""
    return x if isinstance(x, int | float) else asarray(x)


class AffineTransform(_Broadcasting):
    """`y = loc + scale * x`. The last `event_dim` axes count as one event."""

    def __init__(self, loc: TensorLike, scale: TensorLike, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = _parameter(loc), _parameter(scale)
        self.domain = self.codomain = _with_event_dim(constraints.real, event_dim)

    @derived
    def sign(self) -> Tensor | int:
        return ops.sign(self.scale).astype(np.int8)

    def _call(self, x: Tensor) -> Tensor:
        return ops.multiply(x, self.scale) + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.subtract(y, self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        log_scale = abs(asarray(self.scale, np.result_type(y.dtype, 1.0))).log()
        return sum_rightmost(expanded(log_scale, self.forward_shape(x.shape)), self.event_dim)

    def _key(self) -> tuple[Any, ...]:
        return self.loc, self.scale, self.event_dim


class PowerTransform(_Broadcasting):
    """`y = x ** exponent`, for positive `x`."""

    domain = codomain = constraints.positive

    def __init__(self, exponent: TensorLike, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.exponent = _parameter(exponent)

    @derived
    def sign(self) -> Tensor | int:
        return ops.sign(self.exponent).astype(np.int8)

    def _call(self, x: Tensor) -> Tensor:
        return ops.power(x, self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.power(y, 1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return abs(y / x * self.exponent).log()

    def _key(self) -> tuple[Any, ...]:
        return (self.exponent,)
