"""The colours of gradient sizes. The scale is fixed, so that two pictures can be compared."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence

# Blue against orange survives colour blindness, and all are light enough for dark text.
_BOUNDS = (1e-8, 1e-6, 1e-4, 1e-2, 1, 1e2, 1e4)
_COLORS = ("#5fa2d6", "#8fc0e6", "#c3dff3", "#eaf4f4", "#fff8d6", "#fee19b", "#fdb45e", "#f2843a")
_NAMES = ("< 1e-8", "≥ 1e-8", "≥ 1e-6", "≥ 1e-4", "≥ 0.01", "≥ 1", "≥ 100", "≥ 1e4")
_ZERO, _NOT_FINITE = "#b5b9be", "#dba3dc"
_HEALTHY = 1e-2

LEGEND = (("0", _ZERO), *zip(_NAMES, _COLORS, strict=True), ("NaN, inf", _NOT_FINITE))


def color_of(size: float) -> str:
    if not math.isfinite(size):
        return _NOT_FINITE
    return _COLORS[bisect.bisect_right(_BOUNDS, size)] if size else _ZERO


def most_extreme(sizes: Sequence[float]) -> float:
    def distance(size: float) -> float:
        return math.inf if not math.isfinite(size) else abs(math.log(size / _HEALTHY)) if size else 1e6

    return max(sizes, key=distance)


def strip(sizes: Sequence[float], cells: int) -> list[str]:
    """Colours for the rounds of a repeat, from first to last. Each cell shows the worst of its share."""
    cells = min(cells, len(sizes))
    shares = (sizes[i * len(sizes) // cells : (i + 1) * len(sizes) // cells] for i in range(cells))
    return [color_of(most_extreme(share)) for share in shares]
