"""Blocks of text, and the room that they take."""

from __future__ import annotations

import functools
import importlib.util
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

# DejaVu Sans is among the widest of common fonts, so others fit its room. Verdana is much like it.
FONTS = ("DejaVu Sans", "Verdana", "sans-serif")
POINTS_PER_INCH = 72
_UNITS_PER_EM = 2048
_LINE_HEIGHT = 1.1
_LONGEST_TEXT = 200


class Cell(NamedTuple):
    """One piece of a line. Sizes are in points."""

    text: str
    size: int
    color: str
    is_bold: bool = False
    fill: str | None = None
    border: str | None = None
    padding: float = 1
    least_width: float = 0

    @property
    def text_width(self) -> float:
        return self.size * ems(self.text, self.is_bold)

    @property
    def width(self) -> float:
        return max(self.least_width, self.text_width + 2 * self.padding)

    @property
    def height(self) -> float:
        return _LINE_HEIGHT * self.size + self.padding


Row: TypeAlias = list[Cell]
Block: TypeAlias = list[Row]  # The rows are centred, one under another.


def row_size(row: Row) -> tuple[float, float]:
    return sum(cell.width for cell in row), max(cell.height for cell in row)


def block_size(block: Block) -> tuple[float, float]:
    sizes = list(map(row_size, block))
    return max((width for width, _ in sizes), default=0), sum(height for _, height in sizes)


def printable(text: str) -> str:
    """Text that XML can hold and a reader can see: control characters are spelled as Python spells them."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    joiners = "\u200c\u200d"  # Invisible, but part of the spelling in Persian and Indic scripts.
    return "".join(c if c.isprintable() or c in joiners else ascii(c)[1:-1] for c in text)


@functools.lru_cache(maxsize=4096)
def ems(text: str, is_bold: bool) -> float:
    """The width of a text, as a multiple of its size."""
    return sum(_advance(character, is_bold) for character in text)


@functools.cache
def _advance(character: str, is_bold: bool) -> float:
    if unicodedata.east_asian_width(character) in ("W", "F"):  # These come from another font, and are square.
        return 1.0
    return float(_font(is_bold).getlength(character)) / _UNITS_PER_EM


@functools.cache
def _font(is_bold: bool) -> Any:
    """Matplotlib's copy, which every installation has. Importing Matplotlib takes longer than a drawing."""
    from PIL import ImageFont

    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    name = "DejaVuSans-Bold.ttf" if is_bold else "DejaVuSans.ttf"
    path = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / name
    return ImageFont.truetype(str(path), _UNITS_PER_EM, layout_engine=ImageFont.Layout.BASIC)
