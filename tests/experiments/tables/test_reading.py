import re

import numpy as np
import pytest

from tinygrad_hw.experiments.tables.problem import Choices, pose_problem
from tinygrad_hw.experiments.tables.reading import layout, table, text
from tinygrad_hw.experiments.tables.reading.categories import Categories
from tinygrad_hw.experiments.tables.reading.header import Expected
from tinygrad_hw.experiments.tables.reading.table import Format, read_table

HEADER = "size,colour,count,label"
ROWS = [
    f"{i * 1.25 + 0.5},{('red', 'dark blue', 'green')[i % 3]},{i * 7 % 5},{('no', 'yes')[i % 2]}"
    for i in range(30)
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def with_line(number, line):
    lines = CLEAN.splitlines()
    lines[number - 1] = line
    return "\n".join(lines)


@pytest.fixture
def pose(write):
    return lambda content, format=None, **choices: pose_problem(
        read_table(write(content), format), Choices(**choices)
    )


def meaning(problem):
    columns = [
        (v.keys, v.codes.tolist()) if isinstance(v, Categories) else v.tolist()
        for v in problem.columns.values()
    ]
    return columns, problem.classes.keys, problem.y.tolist()


SAVED_OTHERWISE = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and no header": "\n".join(ROWS).replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 5),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces": CLEAN.replace(",", "  , "),
    "spaces around quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "letter case": CLEAN.replace("yes", "YES", 3).replace("red", "Red", 2).replace("size", "SIZE"),
    "full stops": CLEAN.replace("yes", "yes.", 4),
    "empty rows": CLEAN.replace("\n", "\n\n   \n,,,\n", 4),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + ",\n".join(ROWS),
    "trailing separator in header": CLEAN.replace("\n", ",\n", 1),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\nRows:,30,,\n" + CLEAN,
    "title with commas": "Sizes, colours, and counts\n" + CLEAN,
    "title and no header": "|1x3 Cross validator\n" + "\n".join(ROWS),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "no header": "\n".join(ROWS),
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_a_file_saved_otherwise_means_the_same(pose, form):
    assert meaning(pose(SAVED_OTHERWISE[form])) == meaning(pose(CLEAN))


def test_the_clean_file(pose):
    problem = pose(CLEAN)
    assert problem.columns["size"][:3].tolist() == [0.5, 1.75, 3]
    assert problem.columns["colour"].keys == ["dark blue", "green", "red"]
    assert (problem.target, problem.classes.labels, problem.y[:2].tolist()) == (
        "label",
        ["no", "yes"],
        [0, 1],
    )


@pytest.mark.parametrize("gap", ["", " ", "NA", "?", "n/a", "NaN", "NULL"])
@pytest.mark.parametrize("line", [2, 9])
def test_gaps(pose, gap, line):
    problem = pose(with_line(line, f"{gap},{gap},{gap},no"))
    assert np.flatnonzero(np.isnan(problem.columns["size"])).tolist() == [line - 2]
    assert np.flatnonzero(~problem.columns["colour"].present).tolist() == [line - 2]


def test_a_row_with_no_target_is_left_out(pose):
    assert pose(with_line(4, "1,red,2,?")).rows.tolist() == [0, 1, *range(3, 30)]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (with_line(7, "tall,red,1,no"), "line 7, column 'size': 'tall' is not a number"),
        ("Title\n\n" + with_line(7, "1,red,few,no"), "line 9, column 'count': 'few' is not a number"),
        (with_line(3, '1,"a\nb",1,no').replace("\n5.5,", "\nx,"), "line 7, column 'size': 'x'"),
        (with_line(7, "1_0,red,1,no"), "line 7, column 'size': '1_0'"),
        (with_line(7, '"1,5",red,1,no'), "line 7, column 'size': '1,5'"),
        (with_line(7, "inf,red,1,no"), "line 7, column 'size': 'inf' is too large"),
        (with_line(7, "1,red"), "line 7 ends at column 2, but the table has 4"),
        (with_line(7, "1,5,red,1,no"), "line 7 ends at column 5"),
        (with_line(7, '1,red,1,"no'), "line 7: a quote is left open"),
        (with_line(1, "size,size,count,label"), "columns 1 and 2 are both named 'size'"),
        (with_line(7, "1,r\xe9d,1,no").encode("cp1252"), "line 7, character 4: this is not utf-8"),
        (HEADER, "no rows"),
        ("\n \n", "is empty"),
        ("\n".join([HEADER, *ROWS[:5]]), "training needs 10"),
        (CLEAN.replace("yes", "no"), "same in every row"),
        (CLEAN.replace(",", " "), "one column"),
    ],
)
def test_a_fault_is_named(pose, content, named):
    with pytest.raises(ValueError, match=re.escape(named)):
        pose(content)


def test_a_stray_word_far_down_is_found(pose):
    with pytest.raises(ValueError, match="line 3002, column 'size': 'oops'"):
        pose("\n".join([HEADER, *ROWS * 100, "oops,red,1,no"]))


def test_the_fixes_that_messages_offer(pose):
    stray = with_line(7, "tall,red,1,no")
    assert np.isnan(pose(stray, Format(missing=("Tall",))).columns["size"][5])
    assert np.isnan(pose(with_line(7, "-999,red,1,no"), Format(missing=("-999",))).columns["size"][5])
    assert "tall" in pose(stray, categorical=["size"]).columns["size"].keys
    assert "size" not in pose(stray, ignore=["1"]).columns
    accented = with_line(7, "1,r\xe9d,1,no").encode("cp1252")
    assert "r\xe9d" in pose(accented, Format(encoding="cp1252")).columns["colour"].keys


def test_many_words_among_numbers_are_announced(pose):
    reading = pose(CLEAN.replace(",4,", ",4 or more,")).readings["count"]
    assert isinstance(reading.values, Categories) and "'4 or more'" in reading.remark


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        (["1,234.5", "1,234", "7"], None, [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "1 234,5"], None, [1234.5, 1234, 1234.5]),
        (["0,125", "1,234"], None, [0.125, 1.234]),
        (["$5.50", "50%", "\u22122", "1e3"], None, [5.5, 0.5, -2, 1000]),
        (["1,234", "7"], ",", [1.234, 7]),
        (["1,234", "7"], ".", [1234, 7]),
    ],
)
def test_ways_to_write_numbers(write, cells, decimal, numbers):
    path = write("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    assert read_table(path, Format(decimal=decimal)).column(0).numbers().tolist() == numbers


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_doubtful_mark_is_settled_by_another_column_or_refused(write, cell):
    with pytest.raises(ValueError, match=r"line 3, column 'x'.*--decimal"):
        read_table(write(f"x;y\n7;1\n{cell};2\n")).column(0).numbers()
    settled = read_table(write(f"x;y\n7;1,5\n{cell};2\n")).column(0).numbers()
    assert settled[1] == (1.234 if "," in cell else 1234)


@pytest.mark.parametrize(
    ("first", "rows", "is_header"),
    [
        ("shape,colour", ["round,red", "flat,blue"] * 5, True),
        ("round,blue", ["round,red", "flat,blue"] * 5, False),
        ("0,1,2,3", ["5.5,1,8,0", "2.5,7,3,1"] * 5, True),
        ("town,2020,2021,2022,2023", ["a,5,1,8,0", "b,2,7,3,1"] * 5, True),
        ("400,415,445,class", ["5.5,1,8,a", "2.5,7,3,b"] * 10, True),
        ("400,415,445,a", ["5.5,1,8,a", "2.5,7,3,b"] * 10, False),
        ("?,4,oops,0", ["5.5,1,8,0", "2.5,7,3,1"] * 5, False),
        (",x,y", ["0,1.5,a", "1,2.5,b"] * 5, True),
    ],
)
def test_telling_a_header_from_a_row(write, first, rows, is_header):
    assert len(read_table(write("\n".join([first, *rows])))) == len(rows) + (not is_header)


def test_ids_are_left_out_and_measurements_are_not(pose):
    rows = [["n", "PatientId", "name", "salary", "y"]]
    rows += [[i + 1, 1000 + i * i, f"person {i}", 20_000 + 37 * i * i, i % 2] for i in range(40)]
    assert list(pose(rows).columns) == ["salary"]
    assert list(pose(rows, numeric=["n"]).columns) == ["n", "salary"]


@pytest.mark.parametrize(
    ("values", "task", "labels"),
    [
        ([0.5, 1.5], None, ["0.5", "1.5"]),
        ([10, 9, -1, "9.0", 9], None, ["-1", "9", "10"]),
        ([0.5, 1.5, 2.5], None, None),
        (range(0, 300, 10), None, None),
        ([1, 2, 3], "regression", None),
    ],
)
def test_the_task_follows_the_target(pose, values, task, labels):
    classes = pose([["x", "y"], *([i % 7, values[i % len(values)]] for i in range(60))], task=task).classes
    assert (classes and classes.labels) == labels


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (table, "MAX_BYTES", 100),
        (table, "MAX_LINES", 29),
        (table, "MAX_CELLS", 119),
        (layout, "MAX_COLUMNS", 3),
        (text, "MAX_LINE_LENGTH", 10),
    ],
)
def test_limits_are_checked_before_the_rows_are_parsed(write, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(ValueError, match="limit"):
        read_table(write(with_line(7, "ragged")))


def test_a_first_row_with_many_gaps_is_no_title(write):
    read = read_table(write("\n".join(["Fruit,,,", ",,,yes", *ROWS])))
    assert (len(read), read.layout.titles, read.layout.has_header) == (31, [1], False)


def test_the_target_cannot_be_ignored(pose):
    with pytest.raises(ValueError, match="column 'label' is the target, but --ignore names it"):
        pose(CLEAN, ignore=["label"])


def test_words_among_numbers_are_named_in_a_target_and_in_a_column_left_out(pose):
    rows = [f"{i % 7},{f'<{i}' if i % 5 == 0 else i / 2},{('1', '2', 'many')[i % 3]}" for i in range(60)]
    problem = pose("\n".join(["size,dose,count", *rows]))
    assert problem.readings["dose"].values is None
    assert "such as '<0'" in problem.readings["dose"].remark
    assert "such as 'many'" in problem.reason


WORDS = "shape,colour,kind\n" + "".join(
    f"{('round', 'flat')[i % 2]},{('red', 'blue', 'green')[i % 3]},{('Pear', 'Plum')[i % 5 < 2]}\n"
    for i in range(20)
)


@pytest.mark.parametrize("content", [WORDS, CLEAN])
@pytest.mark.parametrize(
    "title",
    ["Fruit, by shape, in May", "Fruit, by shape, in May, 2024", "A, b, c\nD, e, f", "A,b,c,d,e"],
)
def test_a_title_as_wide_as_the_table_is_never_its_header(write, content, title):
    names = content.partition("\n")[0].split(",")
    assert read_table(write(f"{title}\n\n{content}")).names == names
    assert read_table(write(f"{title}\n{content}"), expected=Expected(frozenset(names[-1:]))).names == names


@pytest.mark.parametrize(
    "content", ["Fruit, by shape, in spring\n" + WORDS, with_line(2, "mm,name,pieces,answer")]
)
def test_two_lines_that_could_each_be_the_header(write, content):
    with pytest.raises(ValueError, match="lines 1 and 2 both look like a header"):
        read_table(write(content))
    assert read_table(write(content), Format(header=True)).lines[0] == 2


def labelled(labels):
    return [["x", "y"], *([i % 7, labels[i % len(labels)]] for i in range(60))]


@pytest.mark.parametrize(
    ("values", "choices", "labels"),
    [
        (["1.1", "1.10", "1.2"], {"task": "classification"}, ["1.1", "1.10", "1.2"]),
        (["1.1", "1.10", "beta"], {}, ["1.1", "1.10", "beta"]),
        (["01", "1", "1", "1.0"], {"categorical": ["y"]}, ["01", "1"]),
        (["0.50", "1.25"], {}, ["0.50", "1.25"]),
        (["EU", "NA", "AS", ""], {}, ["AS", "EU", "NA"]),
        (["Na", "Cl"], {}, ["Cl", "Na"]),
        (["APAC", "NA", "LATAM"], {"categorical": ["y"]}, ["APAC", "LATAM", "NA"]),
        (["EU", "NA", "AS"], {"format": Format(missing=("NA",))}, ["AS", "EU"]),
        (["male", "female"] * 5 + ["NA"], {}, ["female", "male"]),
        (["cat", "dog"] * 5 + ["nan"], {}, ["cat", "dog"]),
        (["0", "1", "NA"], {}, ["0", "1"]),
    ],
)
def test_labels_that_could_be_one_or_a_gap(pose, values, choices, labels):
    assert pose(labelled(values), **choices).classes.labels == labels


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (["1.1", "1.10"], "line 3, column 'y': '1.10' is the same number as '1.1'"),
        (["1.1", "1.2", "1.3", "1.10"], "'1.10' is the same number as '1.1'"),
        (["1E3", "1000", "7"], "'1000' is the same number as '1E3'"),
        (["APAC", "NA", "LATAM"], "line 3, column 'y': 'NA' may be a class or a gap"),
        (["null", "missense"], "'null' may be a class or a gap"),
        (["EU", "AS"] * 5 + ["NA"], "'NA' may be a class or a gap"),
    ],
)
def test_labels_in_doubt_are_refused(pose, values, named):
    with pytest.raises(ValueError, match=re.escape(named)):
        pose(labelled(values))


def test_a_cell_means_what_it_meant_in_training(write):
    column = read_table(write("x,y\n1,1.10\n2,NA\n3,0.5\n")).column(1)
    assert column.categories(["1.1", "1.10", "na"]).positions_in(["1.1", "1.10", "na"]).tolist() == [1, 2, -1]
    assert column.categories(["", "0.5", "1.1"]).positions_in(["", "0.5", "1.1"]).tolist() == [2, 0, 1]


def test_a_line_of_totals_is_refused_and_a_category_of_that_name_is_not(pose):
    with pytest.raises(ValueError, match="line 32: 'Total' seems to start a line of totals"):
        pose(CLEAN + ",Total,60,\n")
    assert len(pose(WORDS.replace("flat", "total")).rows) == 20


def test_numbers_with_units_are_refused(pose):
    with_units = re.sub(r"(?m)^[\d.]+", r"\g<0> mm", CLEAN)
    with pytest.raises(ValueError, match=re.escape("line 2, column 'size': '0.5 mm' is a number with a")):
        pose(with_units)
    assert "size" not in pose(with_units, ignore=["size"]).columns


def test_spaces_before_a_cell_are_kept_only_inside_quotes(write):
    read = read_table(write('id, note\n" 007", a\n 008,  b \n009,"c,\n d,  e\n"\n'), Format(header=True))
    assert [list(read.column(0)), list(read.column(1))] == [
        [" 007", "008", "009"],
        ["a", "b ", "c,\n d,  e\n"],
    ]
