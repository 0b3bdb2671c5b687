"""What a cell means: a gap, a number or a word."""

from __future__ import annotations

import re
import unicodedata

import polars as pl

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})

# Digits grouped in thousands, or in India's lakhs, by the decimal mark that goes with them.
_GROUPED = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}([, '\u2019]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2012\u2013\u2014", "-"))
_DOLLARS = "us|ca?|au?|nz|hk|mx|r|s"
_CURRENCY_NAMES = r"usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|brl|kr\.?|zł|kč"
CURRENCY = re.compile(rf"(?:\b(?:{_DOLLARS}))?\$|[¢-¥฿\u20a0-\u20c0]|\b(?:{_CURRENCY_NAMES})(?!\w)", re.I)
_SIMPLE = re.compile(r"-?\d[\d.,]*")  # A quick way past the costlier patterns.
_NEGATIVE = re.compile(r"\((.+)\)|-(.+)|(.+)-")


def plain(cell: str) -> str:
    """The same for spellings that differ in letter case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(". ")


def plain_cells(cells: pl.Series) -> pl.Series:
    """`plain` of each. Most need only lower case."""
    unusual = cells.str.contains("[^ -~€£À-Þà-ÿ]|  ").arg_true()
    texts = cells.str.to_lowercase().str.strip_chars_start(" ").str.strip_chars_end(". ")
    return texts.scatter(unusual, list(map(plain, cells.gather(unusual)))) if len(unusual) else texts


def plain_name(name: str) -> str:
    """The same for bill_length, Bill Length and billLength."""
    return plain(name).replace("_", "").replace(" ", "")


def number(cell: str, decimal: str) -> float | None:
    """None unless the cell is a number when read with this decimal mark."""
    other = "," if decimal == "." else "."
    text = unicodedata.normalize("NFKC", cell).strip()
    if "_" in text:  # Python would read 2024_01 as a number.
        return None
    if not _SIMPLE.fullmatch(text):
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


def bare_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """`number` of each cell that is written as a program would write it, and null for the others."""
    if decimal == ",":
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(float, strict=False)


def amounts(cells: pl.Series, decimal: str) -> pl.Series:
    """`number` of each cell in one of the commonest forms, such as $1,234.50, and null for the others."""
    other = "," if decimal == "." else "."
    digits = rf"[+-]?(?:[1-9][0-9]{{0,2}}(?:[{other} ][0-9]{{3}})+|[0-9]+)(?:[{decimal}][0-9]*)?"
    fits = cells.str.contains(rf"^\s*(?:[$€£]\s?{digits}|{digits}\s?[$€£%]?)\s*$")
    found = cells.zip_with(fits, cells.clear(1))
    values = bare_numbers(found.str.replace_all(f"[^0-9{decimal}-]", ""), decimal)
    return values / (1 + 99 * found.str.contains("%", literal=True).cast(int))


def timedeltas(cells: pl.Series) -> pl.Series:
    """The seconds in each cell that is a duration as pandas writes it, such as 2 days 03:04:05, or null."""
    parts = cells.str.extract_groups(r"^\s*(-?\d{1,5}) days? \+?(\d\d):(\d\d):(\d\d)(?:\.(\d{1,9}))?\s*$")
    *clock, fraction = parts.struct.unnest().get_columns()
    days, hours, minutes, seconds = (part.cast(float, strict=False) for part in clock)
    nanoseconds = fraction.fill_null("").str.pad_end(9, "0").cast(float, strict=False)
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds + nanoseconds / 1e9


def are_surely_words(texts: pl.Series) -> pl.Series:
    """Which `plain` cells are no numbers, at a glance: most names, ids and dates. `number` tells the rest."""
    letters = (
        rf"^(?:[^a-z:/_]|[\d.,]e[\d+\-\u2010-\u2212]|nan|inf|inity|(?:{_DOLLARS})\$|{_CURRENCY_NAMES})*$"
    )
    return ~texts.str.contains(letters) | texts.str.contains(r"\d-\d|\.\d\d?\.\d")


def decimal_marks(cell: str) -> list[str]:
    """The marks under which the cell is a number: both for 12 and for 1,234."""
    return [mark for mark in ".," if number(cell, mark) is not None]


def is_number(cell: str) -> bool:
    return any(number(cell, mark) is not None for mark in ".,") and plain(cell) not in MISSING


def is_word(cell: str) -> bool:
    return all(number(cell, mark) is None for mark in ".,") and plain(cell) not in MISSING


def shown(text: str, most: int = 40) -> str:
    """Short, and with no character that a terminal would act on."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[: most + 1])
    return text if len(text) <= most else f"{text[: most - 3]}..."
