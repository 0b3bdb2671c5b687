"""Helpers for writing distributions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from .. import ops
from ..core.graph import Shape
from ..core.tensor import Tensor, TensorLike
from ..ops.creation import asarray
from ..ops.pointwise.elementwise import scale

T = TypeVar("T")

lazy_property = functools.cached_property


class derived(Generic[T]):
    """An attribute that is computed at each use, unless the instance has been given it.

    A kept result would go stale when a parameter is trained, and would hold a graph that backward has freed.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        return self if instance is None else self.compute(instance)  # type: ignore[return-value]

    if TYPE_CHECKING:

        def __set__(self, instance: Any, value: T) -> None: ...


def expanded(x: Tensor, shape: Shape) -> Tensor:
    """A view in this shape, or the tensor itself if it has it."""
    return x if x.shape == shape else x.broadcast_to(shape)


def broadcast_all(*values: TensorLike) -> tuple[Tensor, ...]:
    """Float tensors of one shape. Numbers and integers take the dtype of the first floats, or float32."""
    given = [x if isinstance(x, int | float) else asarray(x) for x in values]
    floats = [x for x in given if not isinstance(x, int | float) and x.dtype.kind == "f"]
    dtype = floats[0].dtype if floats else np.float32
    tensors = [asarray(x, None if any(x is y for y in floats) else dtype) for x in given]
    shape = np.broadcast_shapes(*(x.shape for x in tensors))
    return tuple(expanded(x, shape) for x in tensors)


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities kept one rounding error away from 0 and 1."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clip(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Finite log-odds if `is_binary`, and otherwise finite log-probabilities."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """The sigmoid if `is_binary`, and otherwise the softmax over the last axis."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def sum_rightmost(x: Tensor, count: int) -> Tensor:
    """The sum over the last `count` axes."""
    return x.sum(tuple(range(-count, 0))) if count else x


def weighted(weight: Tensor, value: Tensor) -> Tensor:
    """A product in which a weight of 0 cancels an infinite value."""
    with np.errstate(invalid="ignore"):
        product: Tensor = scale(weight, value)
    return product


def in_float64(formula: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """A formula whose terms grow with its operands and then cancel. The result has the operands' dtype."""
    result = formula(*[asarray(x, np.float64) for x in operands])
    return asarray(result, np.result_type(*[x.dtype for x in operands]))


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    """The logarithm of the beta function."""
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def _standard_normal(shape: Shape, dtype: np.dtype[Any], device: Any = None) -> Tensor:
    """Standard normal draws in any dtype of floats."""
    return asarray(ops.randn(shape, dtype=np.result_type(dtype, np.float32), device=device), dtype)


def inside_unit_interval(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """Draws in a dtype, kept from rounding to 0 or 1, where a density may be infinite."""
    limits = np.finfo(dtype)
    return x.clip(float(limits.tiny), 1 - float(limits.epsneg)).astype(dtype)
