"""A Parquet file's columns, each as a CSV file of the same table would have it. `polars` does the reading."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import polars as pl

from ..limits import MAX_CELLS, MAX_COLUMNS, MAX_LINES
from .cells import shown

_SIGNATURE = b"PAR1\x15"  # With the first byte of a page, since a CSV file may have a column named PAR1.
_UNNAMED_INDEX = "__index_level_"


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".parquet" or file.read(len(_SIGNATURE)) == _SIGNATURE


def read_parquet(path: Path) -> tuple[list[str], list[pl.Series]]:
    """The names and the columns. A column of a type that holds no cells, such as a list, keeps that type."""
    # Without this, polars cannot open a file with a zone such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        with path.open("rb") as file:
            _check_size(path, file)
            frame = pl.read_parquet(file)
            pandas = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        columns = _index_first(frame, pandas)
        # polars takes a name such as * for a pattern.
        return [column.name for column in columns], [_as_cells(column.alias("")) for column in columns]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, json.JSONDecodeError) as error:
        cause = shown(str(error).partition("\n")[0], 200)
        raise ValueError(
            f"{path} cannot be read as a Parquet file ({cause}); copy it or write it again"
        ) from error


def holds_cells(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.String, pl.Duration)


def _check_size(path: Path, file: IO[bytes]) -> None:
    scan = pl.scan_parquet(file)
    if not (width := len(scan.collect_schema())):
        raise ValueError(f"{path} is empty")
    if width > MAX_COLUMNS:
        raise ValueError(f"{path} has {width:,} columns, over the limit of {MAX_COLUMNS:,}")
    if scan.select(pl.len()).collect().item() > (most := min(MAX_LINES, MAX_CELLS // width)):
        raise ValueError(f"{path} has over {most:,} rows, the limit for {width:,} columns; use a part of it")


def _index_first(frame: pl.DataFrame, pandas: dict[str, Any]) -> list[pl.Series]:
    """pandas stores its index last, where it would pass for the target. Unnamed row numbers are left out."""
    index = []
    for level in pandas.get("index_columns", ()):
        if isinstance(level, dict):  # A range, of which only the ends are stored.
            numbers = range(level["start"], level["stop"], level["step"])
            if level["name"] not in (None, *frame.columns) and len(numbers) == len(frame):
                index.append(pl.Series(str(level["name"]), numbers))
        elif level in frame.columns:
            column = frame.drop_in_place(level)
            if not level.startswith(_UNNAMED_INDEX):
                index.append(column)
            elif not column.dtype.is_integer():
                index.append(column.alias(""))
    return [*index, *frame.get_columns()]


def _as_cells(column: pl.Series) -> pl.Series:
    match column.dtype:
        case pl.Boolean():
            return column.cast(pl.String).str.to_titlecase()
        case pl.Datetime(time_unit=unit, time_zone=str(zone)) if zone.startswith(("+", "-")):
            in_utc = column.to_physical().cast(pl.Datetime(unit))
            return (in_utc + datetime.strptime(zone, "%z").utcoffset()).dt.to_string() + zone
        case pl.Date() | pl.Datetime() | pl.Time():
            return column.dt.to_string()
        case pl.Categorical() | pl.Enum() | pl.Null():
            return column.cast(pl.String)
        case pl.Binary():  # Some writers do not mark their text as such.
            with suppress(pl.exceptions.ComputeError):
                return column.cast(pl.String)
    return column
