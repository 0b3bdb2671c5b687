"""The lines of a text file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..limits import MAX_LINE_LENGTH

if TYPE_CHECKING:
    import polars as pl

_BLOCK_LENGTH = 2**23  # In characters.


def read_lines(path: Path, encoding: str | None) -> Iterator[pl.Series]:
    """In blocks, so that a file over a limit is not read to its end. There is at least one block."""
    with path.open("rb") as raw:
        encoding = encoding or json.detect_encoding(raw.read(4))  # UTF-8, unless a byte-order mark says.
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        first_line = 1
        while (block := file.read(_BLOCK_LENGTH) + file.readline(MAX_LINE_LENGTH + 1)) or first_line == 1:
            lines = _split(block, first_line, path, encoding)
            yield lines
            first_line += len(lines)


def _split(block: str, first_line: int, path: Path, encoding: str) -> pl.Series:
    import polars as pl

    try:
        data = block.removesuffix("\n").encode()
    except UnicodeEncodeError as error:  # Only the stand-ins for bytes that were not decoded can fail.
        above = block[: error.start].split("\n")
        raise ValueError(
            f"{path}, line {first_line + len(above) - 1}, character {len(above[-1]) + 1}: this is not "
            f"{encoding} text; save the table as CSV in UTF-8, or name its encoding, as in --encoding cp1252"
        ) from None
    lines: pl.Series = pl.Series([data]).cast(pl.String).str.split("\n")[0]
    if len(too_long := (lines.str.len_chars() > MAX_LINE_LENGTH).arg_true()):
        line = first_line + too_long[0]
        raise ValueError(f"{path}, line {line}: over the limit of {MAX_LINE_LENGTH:,} characters")
    # Fixed-width exports pad with NUL.
    return lines.str.replace_all("\0", "", literal=True) if "\0" in block else lines
