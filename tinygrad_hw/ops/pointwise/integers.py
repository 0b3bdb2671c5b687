"""Shifts and divisors of whole numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.primitive import Domain
from .ufuncs import declare_ufunc

_WHOLE = Domain(-100, 100, "i")
_PLACES = [_WHOLE, Domain(0, 7, "i")]


def _fits(x: Any, places: Any) -> Any:
    """The processor takes other counts modulo the width, where NumPy shifts every bit out."""
    return (places >= 0) & (places < 8 * x.dtype.itemsize)


def _left_form(x: Any, places: Any) -> Any:
    return np.where(_fits(x, places), np.left_shift(x, places), 0)


def _right_form(x: Any, places: Any) -> Any:
    sign = np.right_shift(np.right_shift(x, 8 * x.dtype.itemsize - 1), 1)
    return np.where(_fits(x, places), np.right_shift(x, places), sign)


left_shift = declare_ufunc(np.left_shift, None, _left_form, domain=_PLACES, doc="`x << y` for each element.")
right_shift = declare_ufunc(
    np.right_shift, None, _right_form, domain=_PLACES, doc="`x >> y` for each element."
)
gcd = declare_ufunc(np.gcd, domain=_WHOLE, doc="The greatest common divisor of each pair of elements.")
lcm = declare_ufunc(np.lcm, domain=_WHOLE, doc="The least common multiple of each pair of elements.")

bitwise_left_shift, bitwise_right_shift = left_shift, right_shift
