"""Reading the columns of an array or a data frame, by the same rules as those of a file."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .features import Features, read_as
from .reading.column import LARGEST, Numbers, TextColumn, Values
from .reading.kinds import read_feature
from .reading.timestamps import Order

_GAPS = {"None", "<NA>", "NaT"}  # How Python's and pandas' missing values print.


def with_own_cells(x: Any) -> Any:
    """A data frame with text or dates as one of objects, since NumPy has no other type for all its cells."""
    dtypes = getattr(x, "dtypes", ()) if hasattr(x, "columns") else ()
    return x.astype(object) if any(getattr(dtype, "kind", None) in ("m", "M", "O") for dtype in dtypes) else x


def read_array(x: NDArray[Any], names: Sequence[str], order: Order | None) -> dict[str, Values]:
    """Each column as numbers, dates or categories. Text that differs in nearly every row is left out."""
    columns: dict[str, Values] = {}
    for name, cells in zip(names, x.T, strict=True):
        if not _has_text(cells):
            columns[name] = _numbers(name, cells)
        elif (values := read_feature(name, _text(name, cells, order), is_alone=True).values) is not None:
            columns[name] = values
    return columns


def array_columns(
    x: NDArray[Any], names: Sequence[str], features: Features, order: Order | None
) -> dict[str, Values]:
    """The columns that a model uses, each as the kind that it was in training."""
    cells = dict(zip(names, x.T, strict=True))
    return {
        name: _numbers(name, cells[name]) if kind is None else read_as(kind, _text(name, cells[name], order))
        for name, kind in features.kinds.items()
    }


def _has_text(cells: NDArray[Any]) -> bool:
    if cells.dtype.kind != "O":
        return cells.dtype.kind not in "biufm"
    return any(map(_is_text, cells))


def _is_text(cell: object) -> bool:
    """Dates count, since they are read as they print. So do pandas' periods."""
    is_dated = hasattr(cell, "strftime") and not _is_gap(cell)
    return is_dated or isinstance(cell, str | np.datetime64)


def _is_gap(cell: object) -> bool:
    return not isinstance(cell, str) and str(cell) in _GAPS


def _text(name: str, cells: NDArray[Any], order: Order | None = None) -> TextColumn:
    starts = (getattr(cell, "start_time", cell) for cell in cells)  # A week of pandas prints as two dates.
    texts = ("" if _is_gap(cell) else str(cell).replace("\0", "") for cell in starts)
    return TextColumn(
        pl.Series(texts, dtype=pl.String),
        place=lambda row: f"X, row {row}, column {name}",
        date_order=order,
        decimal=".",
        offers_flags=False,
    )


def _number(cell: Any) -> float:
    if _is_gap(cell):
        return np.nan
    return float(cell / np.timedelta64(1, "s") if isinstance(cell, timedelta | np.timedelta64) else cell)


def _numbers(name: str, cells: NDArray[Any]) -> Numbers:
    if _has_text(cells):
        return _text(name, cells).numbers()
    values = np.array(list(map(_number, cells)) if cells.dtype.kind in "Om" else cells, float)
    if (huge := np.abs(values) > LARGEST).any():
        row = int(huge.argmax())
        raise ValueError(f"X, row {row}, column {name}: {values[row]} is too large; use NaN for a gap")
    return values
