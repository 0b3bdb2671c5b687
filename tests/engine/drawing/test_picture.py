import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageFont

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing.layout.text import printable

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
@example(" … ")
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
assert not {"graphviz", "matplotlib", "PIL", "wasmtime"} & set(sys.modules)
tg.manual_seed(0)
model = tg.nn.Sequential(*(tg.nn.Linear(3, 3) for _ in range(5)), tg.nn.Tanh())
for extension in ("svg", "dot", "png", "pdf"):
    tg.draw(model, tg.ones(2, 3)).save(f"{sys.argv[1]}/graph.{extension}")
# Modules that are still held at exit are emptied one by one, Wasmtime before the one that uses it.
sys.held = sys.modules["tinygrad_hw.drawing.layout.graphviz"], sys.modules["wasmtime._ffi"]
"""


def test_fresh_processes_without_system_graphviz_quietly_write_the_same_bytes(tmp_path):
    def files(seed):
        environment = os.environ | {"PATH": "", "PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", SCRIPT, str(tmp_path / seed)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return {path.name: path.read_bytes() for path in (tmp_path / seed).iterdir()}

    assert files("1") == files("2")


FORKING = """
import os, resource, sys
import tinygrad_hw as tg
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
draw = lambda: tg.draw(tg.nn.Tanh(), tg.ones(2)).svg
first = draw()
if (child := os.fork()) == 0:
    os._exit(draw() != first)
sys.exit(os.waitpid(child, 0)[1] != 0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits addresses and forks")
def test_svg_needs_no_home_nor_many_addresses_and_survives_a_fork():
    environment = os.environ | {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", FORKING], env=environment, capture_output=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, b"")


def test_threads_draw_at_once():
    def svg(count):
        return tg.draw(lambda x: [x + i for i in range(count)], tg.ones(2)).svg

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(svg, [1, 2, 3] * 8)) == [svg(1), svg(2), svg(3)] * 8


@pytest.mark.filterwarnings("error")
def test_steps_and_foreign_names_are_drawn_in_silence(capfd, caplog, tmp_path):
    w = tg.tensor([0.5, -2.0], requires_grad=True, name="$重み_$ שלום 🙂")
    for step in tg.backward_steps((w * w).sin().sum()):
        assert "Step" in step.picture.svg
    step.save(tmp_path / "step.png")
    step.save(tmp_path / "step.pdf")
    assert capfd.readouterr() == ("", "") and not caplog.records


def test_a_png_has_the_size_and_colours_of_the_svg_whatever_matplotlibs_style(picture, tmp_path):
    with matplotlib.rc_context({"savefig.bbox": "tight", "savefig.pad_inches": 1, "text.usetex": True}):
        image = Image.open(picture.save(tmp_path / "g.png")).convert("RGB")
    size = map(float, ElementTree.fromstring(picture.svg).get("viewBox").split()[2:])
    assert image.size == pytest.approx([2 * side for side in size], abs=1)
    colors = {"#" + bytes(color).hex() for _, color in image.getcolors(1 << 24)}
    assert {"#dcedf9", "#fdf0d0", "#d6f2e8", "#1f2328"} <= colors


def span_of(text):
    """From left to right, in a viewer that has only DejaVu Sans and takes no notice of `textLength`."""
    name = "DejaVuSans-Bold.ttf" if text.get("font-weight") else "DejaVuSans.ttf"
    font = ImageFont.truetype(str(Path(matplotlib.get_data_path(), "fonts", "ttf", name)), 1000)
    width = font.getlength(text.text) * float(text.get("font-size")) / 1000
    assert len(text.text) == 1 or float(text.get("textLength")) >= width - 0.1
    return float(text.get("x")) - width / 2, float(text.get("x")) + width / 2


def test_text_fits_its_shape_and_overprints_nothing():
    class WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW(nn.Sequential):
        pass

    model = WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW(nn.Linear(2, 3), nn.LayerNorm(3))
    picture = tg.draw(model, tg.ones(4, 2, name="m" * 50), gradients=True)
    groups = {group.get("id"): group for group in ElementTree.fromstring(picture.svg).iterfind(".//{*}g")}
    shapes = [name for name, group in groups.items() if group.get("class").startswith("node")]
    for name in shapes:
        outline = groups[name.removesuffix("_caption")][1]
        xs = [float(x) for x in re.findall(r"([\d.]+),", outline.get("points") or outline.get("d"))]
        ends = {}
        for text in groups[name].iterfind("{*}text"):
            left, right = span_of(text)
            assert ends.get(text.get("y"), min(xs)) < left and right < max(xs)
            ends[text.get("y")] = right
    assert len(shapes) > 8
