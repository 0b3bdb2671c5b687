"""Quotes as people write them, put into the standard form that the parser needs.

A quote opens a cell if only spaces stand before it. Anywhere else it is a character, as in `5" nail`.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

_INSIDE = '(?:[^"]|"")*'


def join_quoted_lines(lines: pl.Series, separator: str) -> tuple[NDArray[np.intp], pl.Series, int | None]:
    """The line where each record starts, and its text with standard quotes.

    The third result is the line of the first record whose quote is left open. The records stop before it.
    """
    import polars as pl

    if _are_standard(lines, separator).all():
        return np.arange(1, len(lines) + 1), lines, None
    is_start = np.r_[True, ~_ends_inside_quotes(lines, separator)[:-1]]
    starts = np.flatnonzero(is_start) + 1
    groups = pl.DataFrame({"text": lines, "record": is_start.cumsum()}).set_sorted("record")
    texts = groups.group_by("record", maintain_order=True).agg("text")["text"].list.join("\n")

    odd = (~_are_standard(texts, separator)).arg_true()
    odd_texts = texts.gather(odd)
    # A quote that swallows other rows is closed by the next cell's opening one, or by none.
    closed = _record(f' *"{_INSIDE}" *|{_unquoted(separator)}', separator)
    swallowing = odd.filter(odd_texts.str.contains("\n") & ~odd_texts.str.contains(closed))
    texts = texts.scatter(odd, _standardised(odd_texts, separator))
    if len(swallowing):
        return starts[: swallowing[0]], texts[: swallowing[0]], int(starts[swallowing[0]])
    return starts, texts, None


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _are_standard(texts: pl.Series, separator: str) -> pl.Series:
    has_quotes = texts.str.contains('"', literal=True)
    if not has_quotes.any():
        return ~has_quotes
    return texts.str.contains(_record(f'"{_INSIDE}"|[^"{separator}]*', separator))


def _record(cell: str, separator: str) -> str:
    return f"^(?:(?:{cell})[{separator}])*(?:{cell})$"


def _unquoted(separator: str) -> str:
    return f' *(?:[^ "{separator}][^{separator}]*)?'


def _ends_inside_quotes(lines: pl.Series, separator: str) -> NDArray[np.bool_]:
    after_quote = f'"(?:[^"{separator}][^{separator}]*)?'
    cell = f' *"{_INSIDE}{after_quote}|{_unquoted(separator)}'
    left_open = f'(?:(?:{cell})[{separator}])* *"{_INSIDE}$'
    # Whether a line ends inside quotes if it starts outside them, and if it starts inside.
    opens = lines.str.contains(f"^{left_open}").to_numpy()
    stays = lines.str.contains(f"^{_INSIDE}(?:$|{after_quote}[{separator}]{left_open})").to_numpy()
    # So it keeps the state, flips it, or sets it. What counts are the flips since it was last set.
    flips = np.r_[0, np.cumsum(opens & ~stays)]
    last_set = np.maximum.accumulate(np.where(opens == stays, np.arange(1, len(lines) + 1), 0))
    return np.asarray((np.r_[False, opens][last_set] + flips[1:] - flips[last_set]) % 2 == 1)


def _standardised(texts: pl.Series, separator: str) -> list[str]:
    with_quote = re.compile(
        f'(?<![^{separator}]) *+(?:"({_INSIDE}+)"?|(?=[^"{separator}]*"))([^{separator}]*)'
    )

    def requoted(cell: re.Match[str]) -> str:
        return quoted((cell[1] or "").replace('""', '"') + cell[2])

    return [with_quote.sub(requoted, text) for text in texts]
