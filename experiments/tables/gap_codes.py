"""Finding numbers such as -200 or 9999 that a file seems to use for a missing value."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from .reading.column import Numbers

# Nines, as in 99, 999.9 and 9998, or the largest integer of 15, 16, 31 or 32 bits.
_TYPICAL = re.compile(r"9+[789](\.9+)?|32767|65535|2147483647|4294967295")
_MANY = 10  # Fewer different values may be a scale, such as -1, 0, 1.


def likely_gap_codes(values: Numbers) -> dict[float, int]:
    """Each lowest or highest value that looks like a code and stands apart, with its number of rows."""
    if not (_may_be_low_code(np.fmin.reduce(values)) or _is_typical(np.fmax.reduce(values))):
        return {}
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes = {}
    for may_be_code in (_may_be_low_code, _is_typical):
        while len(distinct) > 2 and may_be_code(distinct[0]) and _stands_apart(distinct, counts):
            codes[float(distinct[0])] = int(counts[0])
            distinct, counts = distinct[1:], counts[1:]
        distinct, counts = distinct[::-1], counts[::-1]
    return codes


def _may_be_low_code(value: float) -> bool:
    return value < 0 and (value % 1 == 0 or _is_typical(value))


def _is_typical(value: float) -> bool:
    return bool(_TYPICAL.fullmatch(f"{abs(value):.15g}"))


def _stands_apart(distinct: Numbers, counts: NDArray[np.intp]) -> bool:
    """Whether the first of these sorted values is no part of the distribution of the others."""
    code, others = distinct[0], distinct[1:]
    distance = abs(others[0] - code)
    has_second_code = len(others) > 2 and _is_typical(others[-1])
    spread = np.ptp(others[:-1] if has_second_code else others)
    if counts[0] == 1:
        return _is_typical(code) and bool(distance > 2 * spread)
    if len(others) < _MANY:
        return bool(distance > 2 * spread)
    if code < 0 <= others.min():  # The only negative value, as -1 is among counts.
        return bool(distance > 1.5 * np.median(np.diff(others)) or counts[0] > 3 * counts[1])
    return bool(distance > spread / 2)
