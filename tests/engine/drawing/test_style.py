from xml.etree import ElementTree

import pytest
from PIL import Image

import tinygrad_hw as tg
from tinygrad_hw import nn


def net():
    return nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))


def place_of(picture, kind):
    text = ElementTree.fromstring(picture.svg).find(f".//{{*}}g[@class='node {kind}']/{{*}}text")
    return float(text.get("x")), float(text.get("y"))


@pytest.mark.parametrize(("direction", "along"), [("LR", 0), ("TB", 1)])
def test_the_direction_is_followed(direction, along):
    picture = tg.draw(lambda x: x.tanh(), tg.ones(40), direction=direction)
    start, end = place_of(picture, "input"), place_of(picture, "output")
    assert start[along] < end[along] and start[1 - along] == pytest.approx(end[1 - along], abs=1)
    assert f"rankdir={direction}" in picture.dot


def test_a_title_is_text_above_everything(drawn):
    picture = tg.draw(net(), tg.ones(4, 2), title='<b>"Net" & co</b>')
    assert drawn(picture).footer == ['<b>"Net" & co</b>']
    first, *others = (
        float(text.get("y")) for text in ElementTree.fromstring(picture.svg).iterfind(".//{*}text")
    )
    assert first < min(others)


def test_parameters_can_be_hidden_unless_they_are_marked(drawn):
    model = net()
    assert drawn(model, tg.ones(4, 2)).titles("parameter")
    assert not drawn(model, tg.ones(4, 2), show_parameters=False).titles("parameter")
    marked = {model[0].bias.node: "look"}
    assert len(drawn(model, tg.ones(4, 2), show_parameters=False, marked=marked).titles("parameter")) == 1


def test_names_paths_and_classes_can_be_replaced(drawn):
    rename = {"0": "Hidden", "Linear": "Dense", "x": "features"}
    parsed = drawn(net(), tg.ones(4, 2, name="x"), depth=1, rename=rename)
    assert parsed.titles("module") == ["1: Dense", "Hidden", "Sequential"]
    assert parsed.titles("input") == ["features"]


def test_the_dark_theme_has_light_text_on_a_dark_page(tmp_path):
    picture = tg.draw(net(), tg.ones(4, 2), theme="dark", gradients=True)
    assert max(Image.open(picture.save(tmp_path / "g.png")).convert("RGB").getpixel((1, 1))) < 40
    for text in ElementTree.fromstring(picture.svg).iterfind(".//{*}text"):
        assert max(bytes.fromhex(text.get("fill")[1:])) > 150


def test_steps_take_the_style(drawn):
    loss = net()(tg.ones(4, 2)).sum()
    for step in tg.backward_steps(loss, title="Back", show_parameters=False, theme="dark")[::3]:
        parsed = drawn(step.picture)
        assert parsed.footer[0] == "Back" and not parsed.titles("parameter")


@pytest.mark.parametrize("wrong", [{"direction": "up"}, {"theme": "blue"}, {"title": 3}, {"rename": ["a"]}])
def test_a_wrong_option_is_named(wrong):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(wrong))} "):
        tg.draw(tg.ones(2), **wrong)
