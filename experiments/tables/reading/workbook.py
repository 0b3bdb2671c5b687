"""A workbook's sheet as records of text, like those of a CSV file. `python_calamine` does the reading."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

import python_calamine as calamine

from ..limits import LEAST_ROWS
from .cells import decimal_marks, plain_name, shown
from .formulas import uncomputed_cells
from .header import Expected
from .records import Records, from_rows

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Of .xlsx, .xlsb and .ods; of .xls.
_HEADER_ROWS = 50


def is_workbook(path: Path) -> bool:
    """By its content, since many programs call their text exports .xls."""
    return _start(path).startswith(_SIGNATURES)


def read_sheet(
    path: Path, name: str | None, decimal: str, expected: Expected
) -> tuple[str, Records, list[tuple[int, int]]]:
    """The sheet's name, a record for each row, and the line and position of each formula that has no result.

    With no `name`, it is the one sheet that can be meant.
    """
    has_merges = b"opendocument" not in _start(path)  # The library does not read those of .ods files.
    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            names = [_find(path, book.sheet_names, name)] if name else _visible(book)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
    except calamine.CalamineError as error:
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}); unpack it if it is an archive, "
            "or save the table alone as .xlsx or CSV, with no password"
        ) from error
    sheet = _choose(path, [sheet for sheet in sheets if sheet.start], expected)
    rows = [[_text(cell, decimal) for cell in row] for row in sheet.to_python(preserve_errors=True)]
    top, left = sheet.start or (0, 0)
    # A label that is merged down several rows belongs to each. One merged across is a heading.
    for (first, column), (last, last_column) in sheet.merged_cell_ranges if has_merges else ():
        if column == last_column and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    records = from_rows(rows, first_line=top + 1)
    return sheet.name, records, [(line, column - left) for line, column in uncomputed_cells(path, sheet.name)]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


def _visible(book: calamine.CalamineWorkbook) -> list[str]:
    wanted = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == wanted]


def _find(path: Path, names: Sequence[str], wanted: str) -> str:
    if found := [name for name in names if plain_name(name) == plain_name(wanted)]:
        return wanted if wanted in found else found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise ValueError(f"{path} has no sheet '{shown(wanted)}'; it has {_listed(names)}")


def _choose(path: Path, sheets: list[calamine.CalamineSheet], expected: Expected) -> calamine.CalamineSheet:
    def can_train(sheet: calamine.CalamineSheet) -> bool:
        return not expected.is_from_training and sheet.height >= LEAST_ROWS and sheet.width > 1

    def has_names(sheet: calamine.CalamineSheet) -> bool:
        rows = sheet.to_python(nrows=_HEADER_ROWS)
        return any(plain_name(_text(cell, ".")) in expected.names for row in rows for cell in row)

    if not sheets:
        raise ValueError(f"{path} is empty")
    tests: list[Callable[[calamine.CalamineSheet], bool]] = [can_train, has_names]
    for test in tests:
        sheets = list(filter(test, sheets)) or sheets
    if len(sheets) > 1:
        raise ValueError(
            f"{path} has several sheets that could be meant ({_listed([sheet.name for sheet in sheets])}); "
            "name one with --sheet, or with --test-sheet for the --test file"
        )
    return sheets[0]


def _listed(names: Sequence[str]) -> str:
    return shown(", ".join(f"'{name}'" for name in names), 300)


def _text(cell: object, decimal: str) -> str:
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            text = repr(cell).removesuffix(".0")
            # A stored 1.234 is in no doubt, and 1.2340 says so to whatever reads the text.
            is_doubtful = text[-4:-3] == "." and len(decimal_marks(text)) == 2
            return text.replace(".", decimal) + "0" * is_doubtful
        case timedelta():
            return _text(cell.total_seconds(), decimal)
        case calamine.CellError():
            return cell.value
    return str(cell).replace("\0", "")
