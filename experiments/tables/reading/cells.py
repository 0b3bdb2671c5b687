"""What one cell means: a gap, a number or a word."""

from __future__ import annotations

import re
import unicodedata

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})

# Digits grouped in thousands, by the decimal mark that goes with them.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '\u2019]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_SIGNS = str.maketrans("\u2212", "-", "$€£¥")


def plain(cell: str) -> str:
    """The same for spellings that differ in letter case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(". ")


def plain_name(name: str) -> str:
    """The same for bill_length, Bill Length and billLength."""
    return plain(name).replace("_", "").replace(" ", "")


def number(cell: str, decimal: str) -> float | None:
    """None unless the cell is a number when read with this decimal mark."""
    other = "," if decimal == "." else "."
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip()
    text, unit = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(f"[{other} '\u2019]", "", text)
    if other in text or "_" in text:  # Python would read 2024_01 as a number.
        return None
    try:
        return float(text.replace(",", ".")) / unit
    except ValueError:
        return None


def decimal_marks(cell: str) -> list[str]:
    """The marks under which the cell is a number: both for 12 and for 1,234."""
    return [mark for mark in ".," if number(cell, mark) is not None]


def is_number(cell: str) -> bool:
    return plain(cell) not in MISSING and bool(decimal_marks(cell))


def is_word(cell: str) -> bool:
    return plain(cell) not in MISSING and not decimal_marks(cell)


def shown(text: str, most: int = 40) -> str:
    """Short, and with no character that a terminal would act on."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[: most + 1])
    return text if len(text) <= most else f"{text[: most - 3]}..."
