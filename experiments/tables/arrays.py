"""Reading the columns of an array or a data frame, by the same rules as those of a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Features
from .reading.column import LARGEST, Numbers, TextColumn, Values, pack
from .reading.kinds import read_feature

_GAPS = {"None", "<NA>", "NaT"}  # How Python's and pandas' missing values print.


def read_array(x: NDArray[Any], names: Sequence[str]) -> dict[str, Values]:
    """Each column as numbers or categories. Text that differs in nearly every row is left out."""
    columns: dict[str, Values] = {}
    for name, cells in zip(names, x.T, strict=True):
        if not _has_text(cells):
            columns[name] = _numbers(name, cells)
        elif (values := read_feature(name, _text(name, cells), is_alone=True).values) is not None:
            columns[name] = values
    return columns


def array_columns(x: NDArray[Any], names: Sequence[str], features: Features) -> dict[str, Values]:
    """The columns that a model uses, each as the kind that it was in training."""
    cells = dict(zip(names, x.T, strict=True))
    return {
        name: _numbers(name, cells[name]) if keys is None else _text(name, cells[name]).categories(keys)
        for name, keys in features.kinds.items()
    }


def _has_text(cells: NDArray[Any]) -> bool:
    if cells.dtype.kind != "O":
        return cells.dtype.kind not in "biuf"
    return any(isinstance(cell, str) or hasattr(cell, "isoformat") for cell in cells)


def _is_gap(cell: object) -> bool:
    return not isinstance(cell, str) and str(cell) in _GAPS


def _text(name: str, cells: NDArray[Any]) -> TextColumn:
    texts = ("" if _is_gap(cell) else str(cell).replace("\0", "") for cell in cells)
    return TextColumn(
        [pack(texts)], place=lambda row: f"X, row {row}, column {name}", decimal=".", offers_flags=False
    )


def _numbers(name: str, cells: NDArray[Any]) -> Numbers:
    if _has_text(cells):
        return _text(name, cells).numbers()
    values = np.array(
        [np.nan if _is_gap(cell) else float(cell) for cell in cells] if cells.dtype == object else cells,
        float,
    )
    if (huge := np.abs(values) > LARGEST).any():
        row = int(huge.argmax())
        raise ValueError(f"X, row {row}, column {name}: {values[row]} is too large; use NaN for a gap")
    return values
