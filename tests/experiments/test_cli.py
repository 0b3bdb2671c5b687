import io
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tinygrad_hw.experiments.commands.terminal import progress_bar


def test_help_loads_nothing_heavy():
    script = """
import sys
from tinygrad_hw.experiments.cli import main
for command in ([], ["demo"], ["heart"], ["isolet"]):
    assert main([*command, "--help"]) == 0
assert not (loaded := {"llvmlite", "matplotlib", "scipy"} & set(sys.modules)), loaded
"""
    result = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("--seed") == result.stdout.count("--out") == 3


def test_the_version(command):
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", command("--version").out)


def test_no_command_lists_the_commands(command):
    result = command("")
    assert result.status == 0 and all(name in result.out for name in ("demo", "heart", "isolet"))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("trian", "trian"),
        ("demo --sed 1", "--sed"),
        ("demo --seed -1", "--seed"),
        ("demo --seed", "--seed"),
        ("heart --rate 0", "--rate"),
        ("heart --rate nan", "--rate"),
        ("heart --leak inf", "--leak"),
        ("heart --threshold 50", "--threshold"),
        ("heart --threshold nan", "--threshold"),
        ("heart --l1 0", "--l1"),
        ("heart --iterations many", "--iterations"),
        ("heart --dtype float16", "--dtype"),
        ("heart --case 1,2", "13 numbers"),
        ("heart --case 1,two", "'two'"),
        ("heart --train-rows 303", "leaves none to test"),
        ("heart --folds 304", "2 to 303 folds"),
        ("heart --initial-weights absent.json", "absent.json"),
        ("isolet --trials 0", "--trials"),
        ("isolet --workers 0", "--workers"),
        ("isolet --recipe best", "'published', 'tuned'"),
        ("isolet --squash relu", "'tanh', 'logistic'"),
        ("isolet --only cnn", "single-layer"),
        ("isolet --validate", "over 1560 training rows"),
    ],
)
def test_a_bad_flag_takes_one_line_and_writes_nothing(made_up_data, refused, line, named):
    assert named in refused(line)
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["demo", "heart", "isolet"])
@pytest.mark.parametrize("out", ["notes.txt", "notes.txt/inside"])
def test_a_file_is_not_taken_for_the_folder(made_up_data, refused, name, out):
    Path("notes.txt").write_text("mine")
    assert "notes.txt" in refused(f"{name} --out {out}")
    assert Path("notes.txt").read_text() == "mine"


def test_a_name_that_the_output_cannot_encode_stops_nothing(command, monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252", write_through=True))
    assert command("draw single-layer -o 猫.dot").status == 0
    assert rb"\u732b.dot" in written.getvalue() and Path("猫.dot").exists()


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_gets_a_progress_bar(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar("Training", 7) as show:
        show(7)
    out, err = capsys.readouterr()
    assert not out and ("7/7" in err if terminal else not err)


def test_the_demo_learns_checks_and_draws(command):
    result = command("demo --out here")
    assert (result.status, result.err) == (0, "")
    assert float(re.search(r"held-out digits: ([\d.]+)%", result.out)[1]) >= 96
    assert "gradient" in result.out.lower()
    assert sorted(path.name for path in Path("here").iterdir()) == ["curves.png", "graph.svg"]
    assert "pixels" in "".join(ElementTree.parse("here/graph.svg").getroot().itertext())
    assert Path("here/curves.png").read_bytes().startswith(b"\x89PNG")
