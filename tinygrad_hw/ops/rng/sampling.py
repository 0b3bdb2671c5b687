"""Draws from distributions with parameters. Gradients reach a location or a scale through the draw."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import op, register_as
from ...core.dtypes import is_complex
from ...core.methods import check_device
from ...core.primitive import Domain, primitive
from ...core.tensor import CreationOptions, Tensor, TensorLike
from ..checks import require
from ..creation import as_floats, asarray
from ..movement.indexing import check_range
from ..pointwise.elementwise import greater
from ..reducing.sorting import searchsorted, topk
from .random import Generator, rand, randint, randn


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


def _in_each_part(offset: Any, noise: Tensor) -> Any:
    """A real offset moves both parts of a complex draw."""
    return offset * (1 + 1j) if is_complex(noise.dtype) and not np.iscomplexobj(offset) else offset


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
    return asarray(noise * (high - low) + _in_each_part(low, noise), noise.dtype)


@op
def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    dtype: DTypeLike | None = None,
    *,
    generator: Generator | None = None,
    device: Any = None,
) -> Tensor:
    """Random floats from a normal distribution. By default, `size` is the shape of the parameters."""
    check_device(device)
    require(np.greater_equal(std, 0), "a standard deviation must be at least 0")
    noise = _noise(randn, size, dtype, generator, mean, std)
    return asarray(noise * std + _in_each_part(mean, noise), noise.dtype)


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
    targets = rand(*weights.shape[:-1], num_samples, dtype=np.float64, generator=generator) * totals[..., -1:]
    return searchsorted(totals, targets, "right")


def open_uniform(shape: Any, generator: Generator | None = None) -> Tensor:
    """Uniform float64 draws that are neither 0 nor 1, so that every quantile of them is finite."""
    return rand(shape, dtype=np.float64, generator=generator).maximum(2.0**-54)


def _count_at(cdf: Callable[..., Any], u: Any, mean: Any, variance: Any, skew: Any, *parameters: Any) -> Any:
    """The least count whose `cdf` reaches `u`, by steps from Cornish and Fisher's estimate."""
    from scipy import special

    z = special.ndtri(u)
    estimate = np.maximum(np.round(mean + np.sqrt(variance) * z + skew * (z * z - 1) / 6), 0)
    counts, u, *flat = (np.array(x).ravel() for x in np.broadcast_arrays(estimate, u, *parameters))
    for step in (1, -1):
        moving = np.flatnonzero(counts < 2.0**53)  # Beyond that, a step would change nothing.
        for _ in range(32):  # The estimate is within a few counts.
            tried = counts[moving] + min(step, 0)
            reached = (tried >= 0) & (cdf(tried, *(x[moving] for x in flat)) >= u[moving])
            moving = moving[reached if step < 0 else ~reached]
            if not moving.size:
                break
            counts[moving] += step
    return counts.reshape(np.shape(estimate))


@primitive(
    elementwise=True,
    random=True,
    example=lambda draw: draw.elementwise_call([Domain(0.01, 0.99), Domain(0, 50)]),
)
def _poisson(u: Any, rate: Any) -> Any:
    from scipy import special

    return _count_at(special.pdtr, u, rate, rate, 1, rate)


@primitive(
    elementwise=True,
    random=True,
    example=lambda draw: draw.elementwise_call([Domain(0.01, 0.99), Domain(0, 50), Domain(0, 1)]),
)
def _binomial(u: Any, count: Any, p: Any) -> Any:
    from scipy import special

    def cdf(k: Any, n: Any, p: Any) -> Any:
        return np.where(k < n, special.betainc(np.maximum(n - k, 1), np.maximum(k, 0) + 1, 1 - p), 1)

    return _count_at(cdf, u, count * p, count * p * (1 - p), 1 - 2 * p, count, p)


@op
def poisson(rate: TensorLike, generator: Generator | None = None) -> Tensor:
    """A count from the Poisson distribution of each rate, as a float."""
    rate = as_floats(rate)
    require(rate >= 0, "poisson's rates must be at least 0")
    return _poisson(open_uniform(rate.shape, generator), rate.astype(np.float64)).astype(rate.dtype)


@op
def binomial(count: TensorLike, prob: TensorLike, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials that each have the probability `prob`, as a float."""
    count, prob = asarray(count, np.float64), as_floats(prob)
    require((count >= 0) & (count == count.floor()), "binomial's counts must be whole numbers of at least 0")
    require((prob >= 0) & (prob <= 1), "binomial's probabilities must be between 0 and 1")
    u = open_uniform(np.broadcast_shapes(count.shape, prob.shape), generator)
    return _binomial(u, count, prob.astype(np.float64)).astype(prob.dtype)


def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """`randint` in the shape, and by default the dtype, of `x`."""
    options.setdefault("dtype", x.dtype)
    return randint(low, high, x.shape, generator=generator, **options)


# What the methods that fill a tensor, such as `exponential_`, write to it.


@register_as("Tensor.exponential")
def _exponential_like(x: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws from the exponential distribution of rate `lambd`."""
    require(lambd > 0, "an exponential distribution's rate must be positive", lambd)
    return -open_uniform(x.shape, generator).log() / lambd


@register_as("Tensor.cauchy")
def _cauchy_like(
    x: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Draws from the Cauchy distribution, half of which are within `sigma` of the median."""
    require(sigma > 0, "a Cauchy distribution's sigma must be positive", sigma)
    return (math.pi * (open_uniform(x.shape, generator) - 0.5)).tan() * sigma + median


@register_as("Tensor.log_normal")
def _log_normal_like(
    x: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Draws whose logarithms are normal, with this mean and standard deviation."""
    require(std > 0, "a log-normal distribution's std must be positive", std)
    return normal(mean, std, x.shape, np.float64, generator=generator).exp()


@register_as("Tensor.geometric")
def _geometric_like(x: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Numbers of trials up to and including the first success, which has the probability `p`."""
    require((p > 0) & (p < 1), "a geometric distribution's p must be between 0 and 1", p)
    waits: Tensor = open_uniform(x.shape, generator).log() / np.log1p(-p)
    return waits.ceil().astype(x.dtype)


@register_as("Tensor.random")
def _random_like(
    x: Tensor, low: int | None = None, /, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Whole numbers from `low` up to, but not including, `to`. One bound alone is the upper one.

    With none, they go from 0 to the last that the dtype holds without a gap.
    """
    if low is not None or to is not None:
        return randint(low or 0, to, x.shape, x.dtype, generator=generator)
    if x.dtype.kind in "fb":
        count = 2 ** (np.finfo(x.dtype).nmant + 1) if x.dtype.kind == "f" else 2
    else:
        count = np.iinfo(x.dtype).max + 1
    if count <= 2**53:
        return randint(0, count, x.shape, x.dtype, generator=generator)
    upper = randint(0, count >> 32, x.shape, x.dtype, generator=generator)
    return upper * 2**32 + randint(0, 2**32, x.shape, x.dtype, generator=generator)
