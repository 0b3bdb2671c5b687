"""The different cells of a column, so that each is read once."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..threads import unlocked_property
from .cells import MISSING, are_surely_words, plain_cells


class Distinct:
    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells.unique(maintain_order=True)  # In the order in which they first appear.
        self._rows = cells

    @unlocked_property
    def codes(self) -> NDArray[np.intp]:
        """For each row, a position in `cells`."""
        if len(self.cells) == len(self._rows):
            return np.arange(len(self.cells))
        codes = self._rows.replace_strict(self.cells, np.arange(len(self.cells)), return_dtype=pl.Int64)
        return codes.to_numpy()

    @unlocked_property
    def plain(self) -> pl.Series:
        return plain_cells(self.cells)

    @unlocked_property
    def are_usual_gaps(self) -> NDArray[np.bool_]:
        return self.plain.is_in(MISSING).to_numpy()

    @unlocked_property
    def may_be_numbers(self) -> NDArray[np.bool_]:
        return ~are_surely_words(self.plain).to_numpy()
