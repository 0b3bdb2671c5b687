import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing.dot import printable

MARKUP = [
    "\\",
    "\\N",
    "\\n",
    '"',
    "'",
    "<",
    ">",
    "<b>",
    "&",
    "&amp;",
    "&#0;",
    "{",
    "}",
    "|",
    "]]>",
    "->",
    "--",
    " ",
]
NAMES = st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), min_size=1, max_size=6).map("".join)


@pytest.fixture
def picture():
    return tg.draw(nn.Sequential(nn.Linear(2, 3), nn.ReLU()), tg.ones(4, 2))


@given(NAMES.filter(str.strip))
@example("\ud800\x00\n")
@example("重み שלום 🙂")
def test_any_text_in_a_name_stays_text(drawn, name):
    class Model(nn.Module):
        def forward(self, x):
            return getattr(self, f"m{name}")(x)

    model = Model()
    setattr(model, f"m{name}", nn.Linear(2, 2))
    shown = printable(name)
    parsed = drawn(model, tg.tensor([1.0, 2.0], name=name))
    (tensor,) = [shape for shape in parsed.shapes if shape.kind == "input"]
    assert tensor.lines == [" ".join(shown.split())]
    assert tensor.tooltip.split("\n")[0] == f"input {shown}"
    assert parsed.box_of("weight") == " ".join(f"m{shown}: Linear".split())


def test_only_unprintable_or_endless_text_is_altered():
    assert printable('a\\b "重み" <i>') == 'a\\b "重み" <i>'
    assert printable("a\nb\x00") == "a\\nb\\x00"
    assert printable("a" * 50_000 + "z") == "a" * 100 + "…" + "a" * 99 + "z"


@pytest.mark.parametrize(
    ("name", "start"), [("g.svg", b"<svg"), ("g.dot", b"digraph"), ("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF")]
)
def test_the_extension_picks_the_format(picture, tmp_path, name, start):
    path = tmp_path / "new" / name
    assert picture.save(str(path)) == path
    assert path.read_bytes().startswith(start)


def test_an_unknown_extension_writes_nothing(picture, tmp_path):
    with pytest.raises(ValueError, match=r"'g\.jpg'.*\.svg, \.dot, \.png or \.pdf"):
        picture.save(tmp_path / "g.jpg")
    assert not any(tmp_path.iterdir())


def test_jupyter_gets_the_svg(picture):
    assert picture._repr_svg_() == picture.svg


def test_kinds_differ_without_colour_and_the_background_is_opaque(picture):
    outlines = {}
    for group in ElementTree.fromstring(picture.svg).iterfind(".//{*}g[@class]"):
        drawn_with = [part for part in group if part.get("stroke")]
        outlines[group.get("class")] = tuple(part.tag for part in drawn_with)
        if group.get("class") == "graph":
            assert drawn_with[0].get("fill") == "#ffffff"
    assert len({outlines[f"node {kind}"] for kind in ("input", "parameter", "op", "output")}) == 4


SCRIPT = """
import sys
import tinygrad_hw as tg
assert not {"graphviz", "pygraphviz"} & set(sys.modules)
tg.manual_seed(0)
model = tg.nn.Sequential(*(tg.nn.Linear(3, 3) for _ in range(5)), tg.nn.Tanh())
for extension in ("svg", "dot", "png", "pdf"):
    tg.draw(model, tg.ones(2, 3)).save(f"{sys.argv[1]}/graph.{extension}")
"""


def test_fresh_processes_without_system_graphviz_quietly_write_the_same_bytes(tmp_path):
    def files(seed):
        environment = os.environ | {"PATH": "", "PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", SCRIPT, str(tmp_path / seed)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return {path.name: path.read_bytes() for path in (tmp_path / seed).iterdir()}

    assert files("1") == files("2")
