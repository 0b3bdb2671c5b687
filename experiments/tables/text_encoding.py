"""Choosing the encoding of a new file, where the training file's had to be named."""

from __future__ import annotations

import codecs
import json
from collections.abc import Collection
from pathlib import Path

from .reading.cells import plain

_CHUNK = 2**18


def choose_encoding(path: Path, remembered: str, words: Collection[str]) -> str | None:
    """`remembered`, or None for a file in UTF-8 or with a byte-order mark, which needs no name.

    Nearly any bytes are valid cp1252, but other text is hardly ever valid UTF-8. A short file can be both, so
    the reading that shows more of the model's `words` wins.
    """
    with path.open("rb") as file:
        start = file.read(_CHUNK)
    unicode = json.detect_encoding(start)  # UTF-8, unless the first bytes say otherwise.

    def words_found(encoding: str) -> int:
        text = plain(start.decode(encoding, errors="replace"))
        return sum(word in text for word in words if not word.isascii())

    if _is_valid(path, unicode) and words_found(unicode) >= words_found(remembered):
        return None
    return remembered


def _is_valid(path: Path, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True
