"""Holding rows out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Rows

STRATUM = 20  # How many rows, next to each other by their quantity, share their draws.


def hold_out(
    rows: Rows, y: NDArray[Any], share: float, seed: int, stratum: int = STRATUM
) -> tuple[Rows, Rows]:
    """The rows kept and those held out, both shuffled. Each gets its share of every class or range of `y`.

    Whole numbers in `y` are classes, and each of those keeps at least one row.
    """
    random = np.random.default_rng([seed, len(rows)])
    rows = random.permutation(rows)
    order = np.argsort(y[rows], kind="stable")
    if y.dtype.kind != "i":
        # Every fifth row by value could be every Monday. Within a class, chance orders them.
        order = order[np.lexsort((order, np.arange(len(rows)) // stratum))]
    is_held = np.empty(len(rows), bool)
    is_held[order] = np.diff(np.floor(np.arange(len(rows) + 1) * share + random.random())) > 0
    classes = y[rows] if y.dtype.kind == "i" else np.zeros(len(rows), int)
    emptied = np.bincount(classes, ~is_held) == 0
    present, first = np.unique(classes, return_index=True)
    is_held[first[emptied[present]]] = False
    return rows[~is_held], rows[is_held]
