"""Draws from distributions with parameters. Gradients reach a location or a scale through the draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.dispatch import op
from ..core.tensor import Tensor, TensorLike
from .checks import require
from .creation import asarray
from .elementwise import greater
from .indexing import check_range
from .random import Generator, rand, randn
from .sorting import searchsorted, topk


def _noise(
    draw: Callable[..., Tensor],
    size: Any,
    dtype: DTypeLike | None,
    generator: Generator | None,
    *parameters: Any,
) -> Tensor:
    """By default, with the shape and dtype that the parameters have together."""
    floats = [x.dtype for x in parameters if not isinstance(x, float) and getattr(x, "dtype", None) == "f8"]
    shape = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size
    return draw(
        shape, dtype=np.result_type(np.float32, *floats) if dtype is None else dtype, generator=generator
    )


@op
def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: Any = None,
    dtype: DTypeLike | None = None,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Random floats between `low` and `high`. By default, `size` is the shape that those broadcast to."""
    noise = _noise(rand, size, dtype, generator, low, high)
    return asarray(noise * (high - low) + low, noise.dtype)


@op
def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    dtype: DTypeLike | None = None,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Random floats from a normal distribution. By default, `size` is the shape of the parameters."""
    require(np.greater_equal(std, 0), "a standard deviation must be at least 0")
    noise = _noise(randn, size, dtype, generator, mean, std)
    return asarray(noise * std + mean, noise.dtype)


@op
def bernoulli(
    p: Any, size: Any = None, dtype: DTypeLike | None = None, *, generator: Generator | None = None
) -> Tensor:
    """1 with probability `p`, and otherwise 0."""
    p = asarray(p) if isinstance(p, list | tuple) else p
    require((p >= 0) & (p <= 1), "bernoulli's probabilities must be between 0 and 1")
    noise = _noise(rand, size, None, generator, p)
    return greater(p, noise).astype(noise.dtype if dtype is None else dtype)


@op
def multinomial(
    weights: TensorLike, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Positions along the last axis, each drawn with a probability in proportion to its weight."""
    require(num_samples >= 1, "multinomial's num_samples must be at least 1", num_samples)
    weights = asarray(weights, np.float64).detach()
    needed = 1 if replacement else num_samples
    usable = (weights >= 0) & weights.isfinite()
    unusable = ~usable.all(-1) | ((weights > 0).sum(-1) < needed)
    message = f"multinomial needs finite weights, none negative and at least {needed} positive in each row"
    check_range(unusable.astype(np.int64), low=0, high=1, message=message)
    if needed > 1:  # A race, in which each position arrives after an exponential wait.
        waits = -(-rand(weights.shape, dtype=np.float64, generator=generator)).log1p()
        return topk(weights / waits, num_samples).indices
    totals = weights.cumsum(-1)
    marks = rand(*weights.shape[:-1], num_samples, dtype=np.float64, generator=generator) * totals[..., -1:]
    return searchsorted(totals, marks, "right")
