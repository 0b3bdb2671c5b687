import math
import pathlib
import random
from itertools import pairwise
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.path import Path
from matplotlib.transforms import Bbox

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing.layout.clearing import Clearing
from tinygrad_hw.drawing.layout.geometry import along, rounded
from tinygrad_hw.drawing.layout.text import Cell


def points_of(element):
    if element.tag.endswith("ellipse"):
        return [(float(element.get("cx")), float(element.get("cy")))]
    pairs = (element.get("points") or element.get("d")).replace("M", "").replace("C", " ").split()
    return [tuple(map(float, pair.split(","))) for pair in pairs]


def bounds_of(element):
    return Path(points_of(element)).get_extents()


def ink_of(text):
    x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
    width = float(text.get("textLength", size / 2))
    return Bbox.from_extents(x - width / 2, y - 0.7 * size, x + width / 2, y)


class Page:
    """Where things are in a picture's SVG."""

    def __init__(self, picture):
        root = ElementTree.fromstring(picture.svg)
        self.width, self.height = map(float, root.get("viewBox").split()[2:])
        self.smallest_text = min(float(text.get("font-size")) for text in root.iterfind(".//{*}text"))
        self.vertices, self.titles, self.edges, self.heads = {}, {}, [], []
        for group in root.iterfind("{*}g/{*}g"):
            name, role = group.get("id"), group.get("class")
            if role == "edge":
                points = points_of(group[0])
                line = Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1))
                self.edges.append((group.get("data-from"), group.get("data-to"), line))
                self.heads.append([bounds_of(head) for head in group.iterfind("{*}polygon")])
            elif role.startswith("node") and role != "node caption":
                self.vertices[name], self.titles[name] = bounds_of(group[1]), group.findtext("{*}text")

    @property
    def points_on_a4(self):
        short, long = sorted((self.width, self.height))
        return self.smallest_text * min(539 / short, 785 / long)

    def middles(self, title):
        boxes = [box for name, box in self.vertices.items() if title in (self.titles[name] or "")]
        return [((box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2) for box in boxes]

    def check(self):
        """Each line joins its own two vertices, has one head, and keeps out of the others."""
        for (source, target, line), heads in zip(self.edges, self.heads, strict=True):
            first, last = line.vertices[[0, -1]]
            near = [self.vertices[end].padded(16) for end in (source, target)]
            assert any(
                near[0].contains(*a) and near[1].contains(*b) for a, b in [(first, last), (last, first)]
            )
            assert len(heads) == 1 and heads[0].overlaps(near[1])
            for name, box in self.vertices.items():
                assert name in (source, target) or not line.intersects_bbox(box.padded(-3), filled=False)
        boxes = list(self.vertices.values())
        assert all(box.count_overlaps(boxes) <= 1 for box in boxes)
        assert all(
            box.x0 > 0 and box.x1 < self.width and box.y0 > 0 and box.y1 < self.height for box in boxes
        )


def chain(count=14):
    return nn.Sequential(*(each for n in range(count) for each in (nn.Linear(n + 2, n + 3), nn.Tanh())))


class Fan(nn.Module):
    def __init__(self):
        self.members = nn.ModuleList(nn.Linear(2, 2) for _ in range(20))

    def forward(self, x):
        return tg.stack([member(x) for member in self.members]).mean(0)


def hourglass(x, levels=4, lateral=lambda x: x):
    if levels == 0:
        return x.exp().sqrt()
    skip = x.sin()
    return tg.maximum(hourglass(skip.cos(), levels - 1, lateral), lateral(skip)).tanh()


@pytest.mark.parametrize("direction", [None, "TB", "LR"])
@pytest.mark.parametrize("model", [chain, Fan, lambda: hourglass], ids=["chain", "fan", "hourglass"])
def test_a_picture_fits_a_page(model, direction):
    page = Page(tg.draw(model(), tg.ones(30, 2), depth=1, fold=False, direction=direction))
    page.check()
    assert 1 / 3 <= page.width / page.height <= 3 and page.points_on_a4 >= 6
    assert direction is None or (page.width > page.height) == (direction == "LR")


@pytest.mark.parametrize(("direction", "along"), [(None, 1), ("LR", 0)])
def test_lanes_read_in_order(direction, along):
    places = Page(tg.draw(chain(), tg.ones(3, 2), depth=1, fold=False, direction=direction)).middles(": ")
    moves = [(b[along] - a[along], b[1 - along] - a[1 - along]) for a, b in pairwise(places)]
    assert all((on > 0 and abs(aside) < 10) or (on < 0 and aside > 30) for on, aside in moves)
    assert any(on < 0 for on, _ in moves)


def test_a_box_goes_on_in_the_next_lane(drawn):
    model = nn.Sequential(nn.Tanh(), chain())
    parsed = drawn(model, tg.ones(3, 2), depth=2, fold=False)
    assert parsed.saying("continued") == ["1: Sequential"]
    Page(parsed.picture).check()


@pytest.mark.parametrize("lateral", [lambda x: x, tg.abs], ids=["direct", "lateral"])
def test_nested_skips_are_level_between_the_arms_of_a_u(lateral):
    page = Page(tg.draw(lambda x: hourglass(x, 3, lateral), tg.ones(40), fold=False))
    page.check()
    down, up = page.middles("sin"), page.middles("maximum")[::-1]
    assert [y for _, y in down] == pytest.approx(sorted(y for _, y in up), abs=1)
    assert max(x for x, _ in down) < min(x for x, _ in up)


def test_residual_blocks_under_a_long_skip_make_no_u():
    def residual(x):
        first = x = x.exp()
        for _ in range(3):
            x = x + x.sin().cos()
        return x * first

    page = Page(tg.draw(residual, tg.ones(40), fold=False))
    assert all(a[1] < b[1] for a, b in zip(page.middles("sin"), page.middles("cos"), strict=True))


def test_two_levels_make_a_u_and_an_embedding_for_all_does_not_spoil_it():
    def conditioned(x, time):
        time, skips = time.exp(), []
        for _ in range(2):
            skips.append(x := (x.cos() * time).sin())
        x = x.sqrt().tanh()
        for _ in range(2):
            x = tg.maximum(x, skips.pop()).abs() * time
        return x

    page = Page(tg.draw(conditioned, tg.ones(40), tg.ones(40), fold=False))
    page.check()
    down, up = page.middles("sin"), page.middles("maximum")[::-1]
    assert [y for _, y in down] == pytest.approx([y for _, y in up], abs=1)


def test_a_label_moves_away_from_a_line():
    block, line = [[Cell("(3, 4)", 10, "#000000")]], along(rounded([(50, 0), (50, 200)]))
    lines = np.vstack([line, along(rounded([(0, 100), (200, 100)]))])
    clearing = Clearing((200, 200), lines, taken=[])
    assert clearing.place(block, (70, 40), line) == (70, 40)
    x, y = clearing.place(block, (70, 100), line)
    assert 60 < x < 75 and 6 < abs(y - 100) < 20


def test_the_dot_text_has_the_title_and_the_theme():
    name = 'color="#ffffff"'
    dot = tg.draw(tg.ones(2, name=name), title="Heading", theme="dark").dot
    assert ">Heading<" in dot and 'bgcolor="#ffffff"' not in dot and "color=&quot;#ffffff&quot;" in dot


def test_the_gallery_is_readable_on_a4():
    files = sorted(pathlib.Path(__file__).parents[3].glob("docs/images/gallery/*.svg"))
    pages = {file.name: Page(SimpleNamespace(svg=file.read_text(encoding="utf-8"))) for file in files}
    assert pages and [name for name, page in pages.items() if page.points_on_a4 < 6] == []


def test_wrapped_steps_share_one_layout():
    loss = chain()(tg.ones(3, 2)).sum()
    steps = tg.backward_steps(loss, depth=1, fold=False)
    first, last = Page(steps[0].picture), Page(steps[-1].picture)
    assert first.middles("") == last.middles("") and first.height < 3 * first.width


def test_a_caption_steps_aside_for_an_edge():
    root = ElementTree.fromstring(tg.draw(chain(2), tg.ones(3, 2), depth=1, rename={"Sequential": "N"}).svg)
    x, _ = points_of(root.find(".//{*}g[@class='edge']/{*}path"))[0]
    inks = [ink_of(text) for text in root.iterfind(".//{*}g[@class='node caption']/{*}text")]
    assert inks and not any(ink.containsx(x) for ink in inks)


class Tangle(nn.Module):
    """Random nested modules and loops, which read values from far back."""

    def __init__(self, rng, depth):
        kinds = [lambda: nn.Linear(2, 2), nn.Tanh, *[lambda: Tangle(rng, depth - 1)] * (depth > 0)]
        self.layers = nn.ModuleList(rng.choice(kinds)() for _ in range(rng.randint(2, 6)))
        self.reads = [(-1 - int(rng.expovariate(2)), rng.randint(0, 2 * n + 1)) for n in range(6)]
        self.rounds = rng.choice([1, 1, 4])

    def forward(self, x):
        values = [x]
        for layer, (first, second) in zip(self.layers, self.reads, strict=False):
            x = values[max(first, -len(values))]
            for _ in range(1 if isinstance(layer, Tangle) else self.rounds):
                x = layer(x).sin()
            values.append(x * values[second] if second < len(values) else x)
        return math.prod(values[-2:])


@pytest.mark.parametrize("seed", range(6))
def test_random_models_keep_their_edges_clear(seed):
    rng = random.Random(seed)
    view = rng.choice(["forward", "backward"])
    page = Page(tg.draw(Tangle(rng, 2), tg.ones(30, 2), depth=2, view=view))
    page.check()
    assert 1 / 3 <= page.width / page.height <= 3
