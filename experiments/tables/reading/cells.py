"""What one cell means: a gap, a number or a word."""

from __future__ import annotations

import re
import unicodedata

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})

# Digits grouped in thousands, or in India's lakhs, by the decimal mark that goes with them.
_GROUPED = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}([, '\u2019]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2012\u2013\u2014", "-"))
CURRENCY = re.compile(
    r"(?:\b(?:us|ca?|au?|nz|hk|mx|r|s))?\$|[¢-¥฿\u20a0-\u20c0]"
    r"|\b(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|brl|kr\.?|zł|kč)(?!\w)",
    re.IGNORECASE,
)
# Quick ways past the costlier patterns, for most numbers and most words.
# The underscore matters: Python would read 2024_01 as a number.
_SIMPLE = re.compile(r"[$€£]?(-?\d[\d.,]*%?)")
_NO_NUMBER = re.compile(r"[:/_]|\b(?!infinity)[a-z]{4}", re.IGNORECASE)
_NEGATIVE = re.compile(r"\((.+)\)|-(.+)|(.+)-")


def plain(cell: str) -> str:
    """The same for spellings that differ in letter case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(". ")


def plain_name(name: str) -> str:
    """The same for bill_length, Bill Length and billLength."""
    return plain(name).replace("_", "").replace(" ", "")


def number(cell: str, decimal: str) -> float | None:
    """None unless the cell is a number when read with this decimal mark."""
    other = "," if decimal == "." else "."
    text = unicodedata.normalize("NFKC", cell).strip()
    if simple := _SIMPLE.fullmatch(text):
        text = simple[1]
    elif _NO_NUMBER.search(text):
        return None
    else:
        text = _plain_amount(text)
    text, unit = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(f"[{other} '\u2019]", "", text)
    if other in text:
        return None
    try:
        return float(text.replace(",", ".")) / unit
    except ValueError:
        return None


def _plain_amount(text: str) -> str:
    """With no currency, and a plain minus for the ways of accountants: ($5), 5- and (5)%."""
    text, currencies = CURRENCY.subn("", text.translate(_MINUS_SIGNS))
    text = text.strip().replace(")%", "%)")
    if currencies and text == "-":  # The accounting format's zero.
        return "0"
    negative = _NEGATIVE.fullmatch(text)
    return f"-{''.join(negative.groups('')).strip()}" if negative else text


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
