"""The sine, the cosine and the inverse tangent on vector registers. LLVM's call C for one lane at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

# pi / 2 in parts. All but the last have 33 bits, so their products with a count below 2**20 are exact.
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_FARTHEST = 2.0**20
_ROUNDER = 1.5 * 2**52  # Adding it rounds a float64 to an integer, which the low bits then hold.


def _series(x: Any, coefficients: Sequence[float]) -> Any:
    """The coefficients go from the constant term up."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x.multiply_add(total, coefficient)
    return total


def _reduced(x: Any) -> tuple[Any, Any]:
    """The nearest whole number of quarter turns, in the low bits of an integer, and the angle beyond it."""
    rest = x.astype(np.float64)
    shifted = rest.multiply_add(2 / math.pi, _ROUNDER)
    turns = shifted - _ROUNDER
    for part in _HALF_PI:
        rest = turns.multiply_add(-part, rest)
    return shifted.view(np.int64).astype(f"i{x.dtype.itemsize}"), rest.astype(x.dtype)


def _shifted_sine(x: Any, quarters: int) -> Any:
    """sin(x + quarters * pi / 2). A sine and a cosine of one angle share all but the last instructions."""
    turns, angle = _reduced(x)
    square, terms = angle * angle, range(1, 5 if x.dtype.itemsize == 4 else 9)
    tail = _series(square, [(-1) ** n / math.factorial(2 * n + 1) for n in terms])
    sine = np.copysign((angle * square).multiply_add(tail, angle), angle)
    cosine = _series(square, [(-1) ** n / math.factorial(2 * n) for n in (0, *terms, terms.stop)])
    turns = turns + quarters
    chosen = np.where((turns & 1) == 0, sine, cosine)
    return np.where((turns & 2) == 0, chosen, -chosen)


def sin(x: Any) -> Any:
    """By a series. Only angles too large to reduce accurately go to C."""
    return _shifted_sine(x, 0).patched(abs(x) > _FARTHEST, lambda: x.intrinsic("sin"))


def cos(x: Any) -> Any:
    """The sine, a quarter of a turn on."""
    return _shifted_sine(x, 1).patched(abs(x) > _FARTHEST, lambda: x.intrinsic("cos"))


def arctan2(y: Any, x: Any) -> Any:
    """By a series in the smaller operand over the larger, which is then moved to its octant."""
    smaller, larger = np.minimum(abs(x), abs(y)), np.maximum(abs(x), abs(y))
    ratio: Any = np.where(smaller == larger, (larger != 0).astype(x.dtype), smaller / larger)
    # Turned back by a twelfth of a turn, the tangent is within tan(pi / 12) of 0, where the series is quick.
    is_steep = ratio > 2 - math.sqrt(3)
    small: Any = np.where(is_steep, ratio.multiply_add(math.sqrt(3), -1) / (ratio + math.sqrt(3)), ratio)
    square, terms = small * small, range(1, 6 if x.dtype.itemsize == 4 else 14)
    angle = (small * square).multiply_add(_series(square, [(-1) ** n / (2 * n + 1) for n in terms]), small)
    angle = np.where(is_steep, angle + math.pi / 6, angle)
    angle = np.where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    return np.copysign(np.where(np.copysign(1, x) < 0, math.pi - angle, angle), y)
