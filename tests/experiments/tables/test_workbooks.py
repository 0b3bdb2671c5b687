import re
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest

from tinygrad_hw.experiments.tables.problem import Choices, pose_problem
from tinygrad_hw.experiments.tables.reading.table import Format, read_table

HEADER = ["size", "colour", "day", "sold"]
ROWS = [
    [1.125 + i, ("red", "blue")[i // 3 % 2], date(2021, 1, 1) + timedelta(5 * i), i % 2 == 0]
    for i in range(30)
]
TABLE = [HEADER, *ROWS]
NOTES = [["column", "meaning"], ["size", "in cm"], ["sold", "within a week"]]


@pytest.fixture
def book(tmp_path):
    def save(change=lambda workbook: None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(workbook)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def meaning(path, **format):
    problem = pose_problem(read_table(path, Format(**format)), Choices())
    size, colour, day = (problem.columns[name] for name in HEADER[:3])
    return size.tolist(), colour.codes.tolist(), day.days.tolist(), problem.classes.keys, problem.y.tolist()


def hide(workbook):
    workbook["old"].sheet_state = "hidden"


def merge(workbook):
    for row in range(2, 32, 3):
        workbook["data"].merge_cells(f"B{row}:B{row + 2}")


SAVED = {
    "plain": {"data": TABLE},
    "titles": {"data": [["Sales"], ["Exported", datetime(2021, 9, 1)], [], *TABLE]},
    "offset": {"data": [[], [], *([None, None, *row] for row in TABLE)]},
    "empty rows": {"data": [HEADER, [], *ROWS[:9], [], [" "], *ROWS[9:], []]},
    "other sheets": {"notes": NOTES, "empty": [], "data": TABLE},
    "a hidden sheet": {"data": TABLE, "old": TABLE[:20], "change": hide},
    "merged labels": {"data": TABLE, "change": merge},
    "text": {
        "data": [HEADER, *([f"{a:.4f}".replace(".", ","), b, f"{c:%d.%m.%Y}", d] for a, b, c, d in ROWS)]
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_a_workbook_means_what_its_csv_does(book, write, form):
    assert meaning(book(**SAVED[form])) == meaning(write(TABLE))


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_stored_number_is_never_taken_for_thousands(book, decimal):
    table = read_table(book(data=[["a", "b"], [1.234, "1,5"], [-2.345, "2,5"]]), Format(decimal=decimal))
    assert table.column(0).numbers().tolist() == [1.234, -2.345]


def test_times_and_durations(book):
    rows = [["a", "b", "c"], [datetime(2021, 3, 4, 18), time(6), timedelta(hours=30)]]
    table = read_table(book(data=rows), Format(header=True))
    days = [table.column(position).date_cells.dates().days[0] for position in (0, 1)]
    assert days == [date(2021, 3, 4).toordinal() + 0.75, 0.25]
    assert table.column(2).numbers() == [30 * 3600]


@pytest.mark.parametrize(
    ("sheets", "format", "named"),
    [
        (
            {"a": TABLE, "b": TABLE},
            None,
            "several sheets that could be meant ('a', 'b'); name one with --sheet",
        ),
        ({"a": TABLE}, Format(sheet="b"), "has no sheet 'b'; it has 'a'"),
        ({"a": []}, None, "is empty"),
        (
            {"a": [[], *TABLE, ["#DIV/0!", *ROWS[0][1:]]]},
            None,
            "sheet 'a', line 33, column 'size': '#DIV/0!'",
        ),
        ({"a": [*TABLE, [*ROWS[0], None, "check"]]}, None, "line 32 ends at column 6, but the table has 4"),
        ({"a": [*TABLE, ["Total", 3]]}, None, "line of totals"),
    ],
)
def test_a_fault_is_named(book, sheets, format, named):
    with pytest.raises(ValueError, match=re.escape(named)):
        pose_problem(read_table(book(**sheets), format), Choices())


def test_a_cell_far_from_the_table_takes_no_memory(book):
    with pytest.raises(ValueError, match="limit"):
        read_table(book(lambda workbook: workbook["data"].cell(1_000_000, 16_000, "x"), data=TABLE))


def test_the_content_tells_a_workbook(book, write, tmp_path):
    content = book(data=TABLE).read_bytes()
    assert meaning(write(content, "book.csv")) == meaning(write(TABLE, "text.xls"))
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", "a,b")
    for path in (tmp_path / "table.zip", write(content[:999], "cut.xlsx")):
        with pytest.raises(ValueError, match="cannot be read as a workbook"):
            read_table(path)


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_formats(samples, write, suffix):
    assert meaning(samples / f"table.{suffix}") == meaning(write(TABLE))


def test_from_sheets_to_predictions(book, write, train, predicted, refused):
    book(notes=NOTES, old=TABLE, new=[HEADER, *ROWS[:4]])
    assert train("book.xlsx --test-sheet new --epochs 1 --eager")["rows"]["test"] == 4
    assert "--sheet" in refused("predict model.safetensors book.xlsx")
    answers = predicted("model.safetensors book.xlsx --sheet 3")
    assert answers == predicted(f"model.safetensors {write(TABLE[:5]).name}")
    assert np.ptp([float(row["probability_TRUE"]) for row in answers]) > 0


@pytest.mark.parametrize(("saved", "is_refused"), [("<v />", True), ("<v>0</v>", True), ("<v>7</v>", False)])
def test_a_formula_with_no_result_is_named(book, tmp_path, saved, is_refused):
    rows = [[None, "twice", *HEADER], *([None, f"=2*C{i}", *row] for i, row in enumerate(ROWS, 2))]
    path = tmp_path / "saved.xlsx"
    with zipfile.ZipFile(book(notes=NOTES, data=rows)) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, re.sub(r"<v ?/>|<v></v>", saved, source.read(name).decode()))
    table = read_table(path)
    assert list(pose_problem(table, Choices(ignore=["twice"])).columns) == HEADER[:3]
    if is_refused:
        with pytest.raises(
            ValueError, match="line 2, column 'twice': this formula was saved without its result"
        ):
            pose_problem(table, Choices())
    else:
        assert set(pose_problem(table, Choices()).columns["twice"]) == {7}
