"""The web page, in a real browser where it needs one."""

import gc
import html
import pickle
import shutil
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing.explorer.panels import histogram
from tinygrad_hw.drawing.tracing.samples import sample_of

OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"


class Block(nn.Module):
    def __init__(self):
        self.up = nn.Linear(8, 32)
        self.drop = nn.Dropout(0.25)
        self.down = nn.Linear(32, 8)

    def forward(self, x):
        return x + self.down(self.drop(self.up(x).relu()))


class Tower(nn.Module):
    def __init__(self):
        self.blocks = nn.ModuleList(Block() for _ in range(6))
        self.head = nn.Linear(8, 3)
        self.side = nn.Linear(8, 1)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return {"logits": self.head(x), "value": self.side(x)}


def tower(**options):
    tg.manual_seed(0)
    return tg.draw(Tower(), tg.randn(40, 8), **options)


def irregular(count, reach=3):
    """A function of so many ops, in which nothing repeats."""
    plan = np.random.default_rng(0).integers(0, 10**6, (count, 2)).tolist()

    def function(x):
        values = [x]
        for kind, back in plan:
            last, other = values[-1], values[-1 - back % min(len(values), reach)]
            unary, binary = (tg.tanh, tg.sin, tg.cos, tg.abs), (tg.add, tg.subtract, tg.maximum)
            values.append(unary[kind % 4](last) if kind % 7 < 4 else binary[kind % 3](last, other))
        return values[-1]

    return function


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE.split())


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1200, "height": 900})


@pytest.fixture
def show(tab, tmp_path):
    """Opens a saved page. The test fails if that has an error, or asks for anything but itself."""
    problems = []
    watchers = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.is_navigation_request() or problems.append(request.url),
    }
    for event, watcher in watchers.items():
        tab.on(event, watcher)

    def show(picture, **options):
        tab.goto(picture.save(tmp_path / "page.html", **options).as_uri())
        tab.wait_for_selector("body[aria-busy=false]")
        return tab

    yield show
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert problems == []


def item(page, name):
    return page.get_by_role("treeitem", name=name, exact=True)


def names(page, selector=".item"):
    return page.eval_on_selector_all(selector, "items => items.map(item => item.ariaLabel)")


def click(page, name):
    """On a vertex, or on the title of an open box."""
    page.keyboard.press("0")
    item(page, name).locator("xpath=./*[@class='vertex'] | ./*/*[@class='caption']").first.click()


def go_to(page, words):
    page.fill("#search", words)
    page.press("#search", "Enter")


def fill_of(page, name):
    return item(page, name).locator("path").first.get_attribute("fill")


def test_the_first_view_opens_what_the_picture_does(show):
    shown = names(show(tower(depth=2)))
    assert {"x", "blocks.0: Block", "blocks.0.up: Linear", "blocks.1…5: Block x5", "head: Linear"} <= {*shown}
    assert "blocks.1: Block" not in shown and "blocks.0.up.weight" not in shown and "head.weight" in shown
    assert names(show(tower(depth=0))) == ["x", "Tower", "output['logits']", "output['value']"]


def test_boxes_open_and_close_in_any_combination(show):
    page = show(tower(depth=1))
    first = names(page)
    for name in ("blocks.0…5: Block x6", "blocks.4: Block", "blocks.1: Block", "blocks.4.up: Linear"):
        click(page, name)
    assert {"blocks.4.up.weight", "blocks.1.down: Linear", "blocks.2: Block"} <= {*names(page)}
    click(page, "blocks.4: Block")
    assert "blocks.4.up: Linear" not in names(page) and "blocks.1.up: Linear" in names(page)
    page.get_by_text("Reset").click()
    assert names(page) == first


# Follows the drawn curves from end to end, by their places on the screen alone.
READ_PICTURE = """() => {
  const vertices = [...document.querySelectorAll(".vertex > path:first-child")].map((outline) =>
    ({ id: outline.closest(".item").id, box: outline.getBoundingClientRect() }));
  const holder = ({ x, y }, slack) => vertices.find(({ box }) =>
    x > box.left - slack && x < box.right + slack && y > box.top - slack && y < box.bottom + slack)?.id;
  const pieces = [...document.querySelectorAll(".edge > path:first-child")].map((line) => {
    const at = (share) => {
      const { x, y } = line.getPointAtLength(share * line.getTotalLength());
      return new DOMPoint(x, y).matrixTransform(line.getScreenCTM());
    };
    const isThrough = [0.2, 0.35, 0.5, 0.65].some((share) => holder(at(share), -3));
    return { start: at(0), end: at(1), isThrough };
  });
  const ends = ({ end }) => holder(end, 0.5) ? [holder(end, 0.5)] :
    pieces.filter(({ start }) => Math.hypot(start.x - end.x, start.y - end.y) < 0.3).flatMap(ends);
  const drawn = pieces.flatMap((piece) =>
    holder(piece.start, 0.5) ? ends(piece).map((end) => `${holder(piece.start, 0.5)} ${end}`) : []);
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const overlaps = vertices.filter((a) => vertices.some((b) => a !== b && meet(a.box, b.box))).length;
  const shownAs = (item) => {
    let shown = item;
    for (let box = item; box; box = box.parent) if (!box.open) shown = box;
    return `item${shown.number}`;
  };
  let root = document.querySelector(".item").item.parent;
  const all = (item) => [item, ...item.children.flatMap(all)];
  const real = all(root).flatMap((a) => a.targets.map((b) => [shownAs(a), shownAs(b)]));
  return { drawn, real: real.filter(([a, b]) => a !== b).map((pair) => pair.join(" ")), overlaps,
           through: pieces.filter((piece) => piece.isThrough).length };
}"""


@pytest.mark.parametrize("direction", ["TB", "LR"])
@pytest.mark.parametrize("is_flat", [False, True])
def test_whatever_is_open_the_curves_are_the_edges_and_nothing_overlaps(show, direction, is_flat):
    flat = tg.draw(irregular(120, reach=5), tg.ones(20), direction=direction)
    page, rng = show(flat if is_flat else tower(direction=direction)), np.random.default_rng(0)
    for _ in range(3):
        for _ in range(2):
            closed = names(page, "[aria-expanded=false]")
            go_to(page, closed[rng.integers(len(closed))])
            page.press("#stage", "Enter")
        read = page.evaluate(READ_PICTURE)
        assert set(read["drawn"]) == set(read["real"]) != set()
        assert (read["overlaps"], read["through"]) == (0, 0)


def test_search_looks_inside_closed_boxes(show):
    page = show(tower(depth=0))
    page.fill("#search", "RELU")
    assert page.inner_text("#panel h2") == "6 found"
    go_to(page, "blocks.3 relu")
    assert "blocks.3: Block" in page.inner_text("#panel nav")
    place, room = item(page, "relu").bounding_box(), page.locator("#stage").bounding_box()
    assert room["y"] < place["y"] < room["y"] + room["height"] and 0 < place["x"] < room["width"]
    page.fill("#search", "no such thing")
    assert page.inner_text("#panel h2") == "0 found"


def test_only_the_paths_of_the_chosen_node_stay_lit(show):
    page = show(tower(depth=1))
    go_to(page, "head")
    assert names(page, ".item:has(> .vertex[opacity='0.4'])") == ["side: Linear", "output['value']"]
    assert (
        page.locator(".edge > path[stroke-width='1.8']").count() == 5
    )  # The border of Tower cuts two of three.


def test_the_panel_gives_shapes_settings_source_and_histograms(show):
    page = show(tower(gradients=True))
    go_to(page, "blocks.2.drop")
    text = page.inner_text("#panel")
    assert "p=0.25" in text and "float32 (40, 32)" in text and "a sample of 512 of 1,280" in text
    assert "test_explorer.py:" in text and "return x + self.down(self.drop(self.up(x).relu()))" in text
    for kind in ("values", "gradients"):
        assert sum(map(int, page.locator(f"#panel .{kind} rect").all_text_contents())) == 512


def test_colours_follow_gradients_parameters_and_time(show):
    model, x = Tower(), tg.randn(4, 8)
    rows = [(model.side, "forward", 0.009), (model.head, "backward", 0.00001)]
    profile = tg.profiling.Profile(
        [tg.profiling.Row("", "linear", *row, 0, 0, layer, "") for layer, *row in rows], 1
    )
    page = show(tg.draw(model, x, depth=1, gradients=True), profile=profile)

    def band(name):
        legend = page.eval_on_selector_all(
            "#legend span", "all => all.map(x => [x.style.background, x.innerText])"
        )
        return dict(legend)[f"rgb{tuple(bytes.fromhex(fill_of(page, name)[1:]))}"]

    assert (band("side: Linear"), band("head: Linear")) == ("≥ 30%", "≥ 0.03%")
    assert "9.00 ms" in item(page, "side: Linear").text_content()
    page.select_option("#coloring", "parameters")
    assert (band("blocks.0…5: Block x6"), band("head: Linear")) == ("≥ 30%", "≥ 0.3%")
    page.select_option("#coloring", "gradient")
    assert band("head: Linear") == "≥ 1"
    assert show(tower()).locator("option:disabled").all_text_contents() == ["gradient size", "time"]


def test_a_real_profile_of_a_jitted_step_finds_its_modules(show):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 2)), tg.ones(4, 8)
    profile = tg.profile(tg.jit(lambda x: model(x).square().sum().backward()), x)
    page = show(tg.draw(model, x), profile=profile)
    go_to(page, "0: Linear")
    assert "s forward" in page.inner_text("#panel") and "s backward" in page.inner_text("#panel")


def test_a_training_steps_profile_goes_to_the_right_model_and_to_the_optimiser(show):
    first, second, x = nn.Linear(4, 4), nn.Linear(4, 1), tg.ones(2, 4)
    optimizer = tg.optim.SGD(second.parameters(), lr=0.1)

    def step(x):
        (loss := second(first(x)).sum()).backward()
        optimizer.step()
        return loss

    rows = tg.profile(step, x).rows
    seconds = [2.0 if row.module is second else 3.0 if row.phase == "update" else 0.0 for row in rows]
    profile = tg.profiling.Profile([row._replace(seconds=n) for row, n in zip(rows, seconds, strict=True)], 1)
    assert "2.00 s forward" in show(tg.draw(second, x), profile=profile).inner_text("#panel")
    go_to(page := show(tg.draw(step, x), profile=profile), "SGD")
    assert "3.00 s update" in page.inner_text("#panel") and page.locator("#panel figure").count() == 0


def test_the_present_view_is_saved_as_svg(show):
    page = show(tower(depth=1, title="A tower"))
    go_to(page, "blocks.3.up.weight")
    with page.expect_download() as download:
        page.get_by_text("Save SVG").click()
    texts = [
        x.text for x in ElementTree.parse(download.value.path()).iter("{http://www.w3.org/2000/svg}text")
    ]
    assert {"A tower", "weight", "relu", "head: Linear"} <= set(texts) and texts.count("relu") == 1


def test_the_mouse_pans_and_zooms_without_opening_anything(show):
    page = show(tower(depth=0))
    before = item(page, "Tower").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 120, before["y"] + 70, steps=3)
    page.mouse.up()
    page.mouse.move(0, 0)  # The outline is thicker under the pointer.
    moved = before | {"x": before["x"] + 100, "y": before["y"] + 50}
    assert item(page, "Tower").bounding_box() == pytest.approx(moved, abs=1)
    page.dispatch_event("#stage", "wheel", {"deltaY": -100, "ctrlKey": True})
    assert item(page, "Tower").bounding_box()["width"] > 1.2 * before["width"]


def test_the_keyboard_is_enough(show):
    page = show(tower(depth=0))
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "Shift+Enter"):
        page.keyboard.press(key)
    assert "blocks.5.down.bias" in names(page)
    page.keyboard.press("ArrowLeft")
    assert "blocks.5: Block" not in names(page)
    page.keyboard.type("/side\n")
    assert page.inner_text("#panel h2") == "side: Linear"
    page.keyboard.press("Escape")
    assert page.inner_text("#panel h2") == "The whole graph"


def test_the_slider_goes_through_the_backward_steps(show):
    x, w = tg.tensor(2.0, requires_grad=True, name="x"), tg.tensor(-3.0, requires_grad=True, name="w")
    steps = tg.backward_steps(w * x + x)
    page = show(steps)
    assert page.inner_text("#caption") == "Step 1 of 4: add"
    assert "grad 1" in item(page, "x").text_content() and "grad" not in item(page, "w").text_content()
    page.locator("#slider").fill("1")
    assert "grad -2" in item(page, "x").text_content() and "adds -3" in page.inner_text("#panel")
    page.keyboard.press("[")
    assert "grad" not in item(page, "w").text_content()
    assert show(steps[2]).inner_text("#caption") == f"Step 3 of 4: {steps[2].name}"


def test_names_stay_text(show):
    name = """</script><b id="bold">'$title' &amp; <!-- \\ 名"""
    x = tg.tensor([1.0, 2.0], requires_grad=True, name=name)
    page = show(tg.draw(x.exp(), title=name, marked={x.node: name}))
    go_to(page, "</script>")
    assert page.title() == page.inner_text("#panel h2") == page.inner_text(".mark") == name
    assert name in item(page, name).text_content() and page.locator("#bold").count() == 0


def test_two_in_a_notebook_do_not_meet(tab):
    output = tower(depth=0).explore(height=400)._repr_html_()
    tab.set_content(output + output)
    first, second = (tab.frame_locator("iframe").nth(number) for number in range(2))
    item(second, "Tower").click()
    item(second, "head: Linear").wait_for()
    assert item(first, "Tower").get_attribute("aria-expanded") == "false"
    assert html.escape(tower(depth=0).html) in output


def test_five_thousand_ops_without_repeats_make_a_small_file(show, tmp_path):
    page = show(tg.draw(irregular(5000), tg.randn(30, 30)))
    assert (tmp_path / "page.html").stat().st_size < 3_000_000
    go_to(page, "maximum")
    for _ in range(2):
        page.press("#search", "Shift+Enter")
    assert page.inner_text("#panel h2") == "maximum" and len(names(page)) < 150


@pytest.mark.parametrize("view", ["backward", "kernels"])
def test_other_views_can_be_explored(show, view):
    page = show(tg.draw(lambda x: (x * x).tanh().sum(), tg.ones(5, 5), view=view))
    go_to(page, "tanh")
    assert page.inner_text("#panel h2") == {"backward": "tanh backward", "kernels": "tanh"}[view]


def test_a_failure_can_be_found_from_the_first_panel(show):
    with pytest.warns(tg.DrawingWarning):
        page = show(tg.draw(Tower(), tg.ones(2, 5), depth=0))
    page.locator("#panel button").click()
    assert "ValueError" in page.inner_text(".mark") and "blocks.0.up" in page.inner_text("#panel nav")


def test_the_same_graph_gives_the_same_bytes():
    assert (
        tower(gradients=True).html
        == tower(gradients=True).html
        == pickle.loads(pickle.dumps(tower(gradients=True))).html
    )


def test_a_picture_keeps_no_model_or_array_and_does_not_follow_them():
    model, x = Tower(), tg.randn(400, 8)
    picture, before = tg.draw(model, x, gradients=True), tg.draw(model, x, gradients=True).html
    nn.init.zeros_(model.head.weight)
    kept = [weakref.ref(each) for each in (model, model.head.weight, x)]
    del model, x
    gc.collect()
    assert [each() for each in kept] == [None] * 3
    assert picture.html == before and len(pickle.dumps(picture)) < 400 * 32 * 4 * 6


def test_a_histogram_copes_with_any_numbers():
    assert histogram(np.array([0.0, 0.0, 1.0, 4.0]), 4)["bins"] == [2, 0, 0, 0, 0, 1] + [0] * 13 + [1]
    assert "50.0% NaN or infinite" in histogram(np.array([np.nan, -np.inf, 1, 2]), 4)["notes"]
    assert histogram(np.array([np.nan]), 1)["bins"] == []
    assert sum(histogram(np.array([-1.7e308, 1.7e308]), 2)["bins"]) == 2
    assert histogram(np.array([3 + 4j, 1]), 2)["high"] == "5"
    assert histogram(np.array([True, False]), 2)["high"] == "1"
    assert histogram(np.empty(0), 0) is None


def test_a_sample_sees_every_channel():
    channels = np.tile(np.arange(8), (512, 1))
    assert set(sample_of(channels)) == set(sample_of(channels.T)) == set(range(8))


def test_wrong_arguments_are_explained(tmp_path):
    picture, other = tower(), tg.profile(Tower(), tg.ones(2, 8))
    with pytest.raises(ValueError, match="Draw and profile the same model"):
        picture.save(tmp_path / "a.html", profile=other)
    with pytest.raises(ValueError, match=r"end 'a\.svg' in \.html"):
        picture.save(tmp_path / "a.svg", profile=other)
    with pytest.raises(TypeError, match=r"what tg\.profile returns"):
        picture.explore(profile=True)
    with pytest.raises(ValueError, match="number of pixels"):
        picture.explore(height="80%")
    assert list(tmp_path.iterdir()) == []
