"""Finding the formulas of an .xlsx sheet that were never worked out, which `python_calamine` cannot tell."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

_BOOK = "xl/workbook.xml"
_FORMULA = re.compile(rb"<(\w+:)?f[ />]")
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")


def uncomputed_cells(path: Path, sheet: str) -> list[tuple[int, int]]:
    """Each as its row, counted from 1, and its column, counted from 0."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        if _BOOK not in archive.namelist():
            return []
        book = ElementTree.fromstring(archive.read(_BOOK))
        with archive.open(_part(archive, book, sheet)) as part:
            if not any(map(_FORMULA.search, iter(lambda: part.read(2**20), b""))):  # Far faster than parsing.
                return []
            part.seek(0)
            results = dict(_results(part))
    # XlsxWriter saves 0 for every result, and asks whatever opens the file to work them out.
    is_stale = any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr"))
    if is_stale and set(results.values()) == {"0"}:
        return list(results)
    return [cell for cell, result in results.items() if result is None]


def _part(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    """The name of the sheet's file in the archive."""
    entry = next(x for x in book.iterfind(".//{*}sheet") if x.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(x.attrib["Target"] for x in links if x.get("Id") == link)
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _results(part: IO[bytes]) -> Iterator[tuple[tuple[int, int], str | None]]:
    """Each formula's place and saved result. An empty text is a result."""
    for _, row in ElementTree.iterparse(part):
        if row.tag.endswith("}row"):
            for cell in row.iterfind("{*}c[{*}f]"):
                result = cell.findtext("{*}v")
                if address := _ADDRESS.fullmatch(cell.get("r", "")):
                    place = int(address[2]), _column(address[1])
                    yield place, result if result or cell.get("t") == "str" else None
            row.clear()


def _column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters))) - 1
