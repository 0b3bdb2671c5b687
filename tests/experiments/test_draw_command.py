import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments import gallery
from tinygrad_hw.experiments.cli import main
from tinygrad_hw.experiments.commands.targets import KNOWN_MODELS, example_inputs, load_target

SOURCE = """
from tinygrad_hw import nn

class Net(nn.Module):
    def __init__(self, width=3):
        self.layer = nn.Linear(4, width)

    def forward(self, x):
        return self.layer(x)

class Needy(Net):
    def __init__(self, width):
        super().__init__(width)

instance = Net()

def factory():
    return Net()

def function(x):
    return instance(x)

if __name__ == "__main__":
    raise SystemExit("the script was run")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("net.py").write_text(SOURCE)
    Path("broken.py").write_text("x = 1\n1 / 0\n")


def words(path="graph.svg"):
    return " ".join(ElementTree.parse(path).getroot().itertext())


@pytest.mark.parametrize("name", ["Net", "instance", "factory", "function"])
def test_any_kind_of_target_is_drawn_the_same_each_time(name):
    for out in ("a.svg", "b.svg"):
        assert main(["draw", f"net.py:{name}", "8,4", "-o", out]) == 0
    assert "(8, 3)" in words("a.svg") and Path("a.svg").read_bytes() == Path("b.svg").read_bytes()


def test_flags_style_the_picture():
    flags = "--direction LR --title Small --no-parameters --rename layer=Head --theme dark --depth 2"
    assert main(["draw", "net.py:Net", "8,4", *flags.split(), "-o", "a.dot"]) == 0
    options = {"direction": "LR", "title": "Small", "show_parameters": False, "theme": "dark", "depth": 2}
    expected = tg.draw(load_target("net.py:Net"), tg.ones(8, 4), rename={"layer": "Head"}, **options).dot
    assert Path("a.dot").read_text() == expected and "Head" in expected
    assert main(["draw", "net.py:Net", "8,4", "--rename", "layer"]) == 1


@pytest.mark.parametrize("name", KNOWN_MODELS)
def test_known_models_need_no_shapes(name):
    assert main(["draw", name]) == 0
    assert "parameters" in words()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("gpt 1,5:int65 --set layers=12", "x12"),
        ("net.py:Needy 2x4 --set width=9", "(2, 9)"),
        ("heart --gradients", "grad size"),
        ("heart --view backward", "sigmoid backward"),
        ("heart --view kernels", "Compiled into"),
        ("cnn --depth 0 --expand 1.0", "1.0: Conv2d"),
    ],
)
def test_options_reach_the_picture(arguments, expected):
    assert main(["draw", *arguments.split()]) == 0
    assert expected in words()


def test_a_mismatch_writes_the_picture_and_fails(capsys):
    assert main(["draw", "net.py:Net", "8,5"]) == 1
    assert "net.py, line 9" in capsys.readouterr().err and "does not fit" in " ".join(words().split())


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("resnet", "neither file.py:Name nor one of"),
        ("net.py 8,4", "as in net.py:Net"),
        ("none.py:Net", "no file none.py"),
        ("net.py:Nett 8,4", "it has Net"),
        ("broken.py:x", "ZeroDivisionError: division by zero (broken.py, line 2)"),
        ("net.py:Needy 8,4", "--set NAME=VALUE"),
        ("net.py:instance 8,4 --set width=2", "already built"),
        ("net.py:Net", "give a shape for each input"),
        ("net.py:Net 8 4", "give a shape for each input"),
        ("net.py:Net 8,four", "not a shape"),
        ("net.py:Net 100000,100000", "a small batch is enough"),
        ("heart --set leak", "NAME=VALUE"),
        ("heart -o graph.gif", "end it in .html, .svg"),
        ("heart --expand tail", "names no module"),
    ],
)
def test_a_mistake_takes_one_line_and_writes_nothing(arguments, advice, capsys):
    assert main(["draw", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line and not list(Path().glob("graph.*"))


def test_shapes_give_their_types():
    inputs = example_inputs("", ["(3, 2)", "99:int5", "2:float64", "4:bool", "scalar"])
    assert [x.shape for x in inputs] == [(3, 2), (99,), (2,), (4,), ()]
    assert [x.dtype for x in inputs] == [np.float32, np.int64, np.float64, bool, np.float32]
    assert set(inputs[1].tolist()) == set(range(5))


def test_the_gallery_in_the_docs_is_what_its_command_writes(tmp_path):
    gallery.write_gallery(tmp_path)
    docs = Path(__file__).parents[2] / "docs"
    assert (tmp_path / "gallery.md").read_bytes() == (docs / "gallery.md").read_bytes()
    written, kept = ({path.name for path in (root / "images/gallery").iterdir()} for root in (tmp_path, docs))
    assert written == kept
    assert "the gradient dies here" in words(tmp_path / "images/gallery/svm-published.svg")
    assert "gradient is 0" not in words(tmp_path / "images/gallery/svm-tuned.svg")
