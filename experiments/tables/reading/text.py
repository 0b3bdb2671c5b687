"""The lines of a text file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..limits import MAX_LINE_LENGTH

_BLOCK_LENGTH = 2**20  # In characters.
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_UNDECODED = re.compile("[\udc80-\udcff]")


def encoding_of(path: Path, named: str | None) -> str:
    """What a byte-order mark says, or else the named one, or else UTF-8."""
    with path.open("rb") as file:
        unicode = json.detect_encoding(file.read(4))
    return unicode if unicode in _MARKED else named or unicode


def read_lines(path: Path, encoding: str) -> Iterator[pl.Series]:
    """In blocks, so that a file over a limit is not read to its end."""
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        first_line = 1
        while block := file.read(_BLOCK_LENGTH) + file.readline(MAX_LINE_LENGTH + 1):
            if not block.isascii() and (fault := _UNDECODED.search(block)):
                above = block[: fault.end()].split("\n")
                raise ValueError(
                    f"{path}, line {first_line + len(above) - 1}, character {len(above[-1])}: this is not "
                    f"{encoding} text; name its encoding, as in --encoding cp1252 or --encoding utf-8"
                )
            lines = pl.Series(block.removesuffix("\n").split("\n"), dtype=pl.String)
            if len(too_long := (lines.str.len_chars() > MAX_LINE_LENGTH).arg_true()):
                line = first_line + too_long[0]
                raise ValueError(f"{path}, line {line}: over the limit of {MAX_LINE_LENGTH:,} characters")
            # Fixed-width exports pad with NUL.
            yield lines.str.replace_all("\0", "", literal=True) if "\0" in block else lines
            first_line += len(lines)
