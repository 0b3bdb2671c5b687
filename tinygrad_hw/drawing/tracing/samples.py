"""A few elements of an array: enough for a histogram, and too few to weigh on memory."""

from __future__ import annotations

import functools

import numpy as np

from ...core.graph import Array

SAMPLE_SIZE = 512


def sample_of(array: Array) -> Array:
    """A copy of all the elements, or else of some that are taken at random, the same ones each time."""
    if array.size <= SAMPLE_SIZE:
        return array.flatten()
    places = _places(array.size)
    return array.take(places) if array.flags.c_contiguous else array.flat[places]  # `take` would copy it all.


@functools.lru_cache(maxsize=64)
def _places(size: int) -> Array:
    """Even steps would not do: they can fall on one channel every time."""
    return np.sort(np.random.default_rng(0).choice(size, SAMPLE_SIZE, replace=False))
