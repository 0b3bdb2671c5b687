"""Counting values: the distinct ones, and those in each bin."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.dispatch import composed, op, register_as
from ...core.dtypes import is_boolean, is_floating, is_integer
from ...core.effects import check
from ...core.internals import concrete_value
from ...core.tensor import Tensor, TensorLike
from ...core.writes import stop_gradient
from ..creation import as_floats, asarray
from ..movement.gathering import take
from ..movement.indexing import check_range
from ..movement.positions import is_unknown_position
from ..movement.scattering import segment_sum
from ..pointwise.elementwise import where
from ..pointwise.mathematics import lerp
from .cumulative import one_axis
from .sorting import searchsorted, sort

_FEW = 32  # Comparing with each of so many values is quicker than a search.


class Histogram(NamedTuple):
    """What `histogram` returns."""

    hist: Tensor
    bin_edges: Tensor


def _with_extras(values: Tensor, *extras: tuple[bool, Any]) -> Any:
    wanted = [asarray(extra) for is_wanted, extra in extras if is_wanted]
    return (values, *wanted) if wanted else values


# These are no targets for NumPy's functions, whose results stay ndarrays: no gradient is wanted of them.


@register_as("Tensor.unique")
@composed
def unique(
    x: TensorLike,
    *,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    equal_nan: bool | None = None,
) -> Any:
    """The distinct elements, or the distinct slices along an axis, in ascending order.

    Args:
        x: The values. The first of several that are equal gets the gradient.
        sorted: Has no effect, since the result is always in order.
        return_index: Also return where each first occurs.
        return_inverse: Also return, for each element or slice of `x`, its position in the result.
        return_counts: Also return how often each occurs.
        axis: The axis whose slices are compared, or None for single elements. Also spelled `dim`.
        equal_nan: Whether all NaNs count as one value, as in NumPy, or each as its own, as in PyTorch.
            It must be given if there are several.

    Returns:
        The values, or a tuple of them and of what else was asked for.

    Examples:
        >>> values, counts = tg.unique(tg.tensor([3, 1, 3]), return_counts=True)
        >>> values.tolist(), counts.tolist()
        ([1, 3], [1, 2])
    """
    x = asarray(x)
    array = concrete_value(x, "unique, which gives a shape that depends on the data,")
    array = array if axis is None else np.atleast_1d(array)
    if equal_nan is None and axis is None and np.isnan(array).sum() > 1:
        raise ValueError(
            "unique counts all NaNs as one value in NumPy, but each as its own in PyTorch. "
            "Pass equal_nan=True for NumPy's, or equal_nan=False for PyTorch's."
        )
    _, first, inverse, counts = np.unique(array, True, True, True, axis, equal_nan=bool(equal_nan))
    inverse = inverse.reshape(x.shape if axis is None else -1)
    extras = (return_index, first), (return_inverse, inverse), (return_counts, counts)
    return _with_extras(take(x, first, axis), *extras)


@op
def unique_consecutive(
    x: TensorLike, return_inverse: bool = False, return_counts: bool = False, axis: int | None = None
) -> Any:
    """The first of each run of equal elements, or of equal slices along an axis. See `unique`."""
    shape = np.shape(x) if axis is None else -1
    x, axis = one_axis(asarray(x), axis)
    array = concrete_value(x, "unique_consecutive, which gives a shape that depends on the data,")
    slices = np.moveaxis(array, axis, 0)
    is_new = np.ones(len(slices), bool)
    is_new[1:] = (slices[1:] != slices[:-1]).any(tuple(range(1, x.ndim)))
    first = np.flatnonzero(is_new)
    inverse = (is_new.cumsum() - 1).reshape(shape)
    counts = np.diff(first, append=len(slices))
    return _with_extras(take(x, first, axis), (return_inverse, inverse), (return_counts, counts))


@op
def bincount(x: TensorLike, weights: TensorLike | None = None, minlength: int = 0) -> Tensor:
    """How often each whole number from 0 up occurs in a vector, or the sum of its weights.

    The result's length depends on the largest number. Under `jit` and `vmap` it is `minlength`, which must
    then be given, and a number that does not fit raises.

    Examples:
        >>> tg.bincount(tg.tensor([1, 1, 3]), minlength=5).tolist()
        [0, 2, 0, 1, 0]
    """
    x = asarray(x)
    if x.ndim != 1 or not (is_integer(x.dtype) or is_boolean(x.dtype)) or minlength < 0:
        raise ValueError(
            f"bincount needs a vector of whole numbers and minlength >= 0, not {x.dtype} of shape {x.shape} "
            f"and minlength={minlength}"
        )
    x = x.astype(np.int64)
    length = minlength
    if len(x) and not (minlength and is_unknown_position(x[0])):
        largest = concrete_value(x, "bincount without minlength, whose shape depends on the data,").max()
        length = max(minlength, int(largest) + 1)
    message = f"bincount cannot count {{}} in {length} bins from 0; jit and vmap need a minlength that fits"
    x = check_range(x, low=0, high=length, message=message)
    return segment_sum(x == x if weights is None else as_floats(weights), x, length)


def _limits(values: Tensor, low: float | None, high: float | None) -> tuple[Tensor, Tensor]:
    """Those given, or else the extremes. An empty range is widened by 1 in all."""
    if low is None or high is None:
        known = values if len(values) else asarray([0, 1], values.dtype)
        start, stop = known.amin(), known.amax()
        check(
            start.isfinite() & stop.isfinite(), "a histogram of NaN or infinities needs to be given a range"
        )
    elif not -math.inf < low <= high < math.inf:
        raise ValueError(f"a histogram's range must be finite and ascending, not from {low} to {high}")
    else:
        start, stop = asarray(low, values.dtype), asarray(high, values.dtype)
    margin = (start == stop).astype(values.dtype) / 2
    return start - margin, stop + margin


def _tally(positions: Tensor, inside: Tensor, weights: Tensor, bins: int) -> Tensor:
    """The last bin also holds its upper edge. What lies outside goes to one more, which is dropped."""
    if bins < 1:
        raise ValueError(f"a histogram needs at least one bin, not {bins}")
    positions = where(inside, positions.clip(0, bins - 1), bins).astype(np.int64)
    return segment_sum(weights, positions, bins + 1)[:bins]


@op
def histc(x: TensorLike, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """The counts in equal bins from `min` to `max`, or over the range of the values if those are equal."""
    values = stop_gradient(as_floats(x).ravel())
    low, high = _limits(values, *((None, None) if min == max else (min, max)))
    if min == max and len(values):  # PyTorch widens an empty range twice as far here.
        margin = (values.amin() == values.amax()).astype(values.dtype) / 2
        low, high = low - margin, high + margin
    inside = (values >= low) & (values <= high)
    positions = ((values - low) * bins / (high - low)).floor()
    return _tally(positions, inside, inside, bins).astype(asarray(x).dtype)


@register_as("Tensor.histogram")
@composed
def histogram(
    x: TensorLike,
    bins: TensorLike,
    range: tuple[float, float] | None = None,
    density: bool = False,
    weights: TensorLike | None = None,
    *,
    weight: TensorLike | None = None,
) -> Histogram:
    """How many values lie in each bin. A bin holds its lower edge, and the last also its upper edge.

    Args:
        x: The values.
        bins: The number of equal bins, or a vector of ascending edges.
        range: The outer edges of equal bins. By default they are the smallest and the largest value.
        density: Whether to scale the result so that its integral is 1.
        weights: What each value counts for. The result is differentiable in these.
        weight: PyTorch's name for `weights`.

    Returns:
        `(hist, bin_edges)`, both as floats.
    """
    values = stop_gradient(as_floats(x).ravel())
    if np.ndim(bins):
        edges = as_floats(bins).copy()
    else:
        low, high = _limits(values, *(range or (None, None)))
        edges = lerp(low, high, np.linspace(0, 1, int(bins) + 1)).astype(values.dtype)  # type: ignore[arg-type]
    inside = (values >= edges[0]) & (values <= edges[-1])
    given = weight if weights is None else weights
    counted = inside if given is None else asarray(given).ravel()
    hist = _tally(searchsorted(edges, values, "right") - 1, inside, counted, len(edges) - 1)
    hist = hist if is_floating(hist.dtype) else hist.astype(values.dtype)
    return Histogram(hist / hist.sum() / edges.diff() if density else hist, edges)


@op
def isin(
    elements: TensorLike, test_elements: TensorLike, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """For each element, whether it is among `test_elements`. `assume_unique` has no effect."""
    elements, known = asarray(elements), asarray(test_elements).ravel()
    if len(known) <= _FEW:
        found = (elements[..., None] == known).any(-1)
    else:
        known = sort(known)
        found = known[searchsorted(known, elements).clip(0, len(known) - 1)] == elements
    return ~found if invert else found
