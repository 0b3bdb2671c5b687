import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

ROWS = np.ones((7, 5), np.float32)


class Classifier(nn.Module):
    def __init__(self):
        self.body = nn.Sequential(nn.Linear(5, 6), nn.ReLU(), nn.Dropout())
        self.head = nn.Linear(6, 3, bias=False)

    def forward(self, rows):
        return self.head(self.body(rows)).tanh()


class Restless(nn.Module):
    """Changes all that it can while it runs."""

    def __init__(self):
        self.layer, self.calls, self.history = nn.Linear(5, 5), 0, {"outputs": []}
        self.register_buffer("total", np.zeros(5, np.float32))

    def forward(self, x, fail=False):
        self.calls += 1
        self.last = nn.functional.dropout(self.layer(x))
        self.history["outputs"].append(self.last)
        self.total += self.last.detach().sum(axis=0)
        self.last.sum().backward()
        x += 1
        if fail:
            raise KeyError("broken")
        return self.last + self.total


def test_boxes_nest_by_attribute_path(drawn):
    picture = drawn(Classifier(), ROWS)
    assert picture.box_of("bias") == "body.0: Linear"
    assert picture.box_of("body.0: Linear") == picture.box_of("body.1: ReLU") == "body: Sequential"
    assert picture.box_of("body: Sequential") == picture.box_of("tanh") == "Classifier"
    assert picture.box_of("rows") is None


def test_shapes_and_parameter_counts(drawn):
    picture = drawn(Classifier(), ROWS)
    assert picture.edges >= {("rows", "linear", "(7, 5)"), ("tanh", "output", "(7, 3)")}
    assert picture["Classifier"].lines == ["Classifier", "54 parameters"]
    parameters = sorted(shape.lines for shape in picture.shapes if shape.kind == "parameter")
    assert parameters == [["bias", "(6,)"], ["weight", "(3, 6) = 18"], ["weight", "(6, 5) = 30"]]


def test_a_loss_is_drawn_with_its_model(drawn):
    model = Classifier()
    assert drawn(model(ROWS).sum()).boxes() == drawn(model, ROWS).boxes()


def test_a_model_that_is_gone_still_has_its_boxes_and_counts(drawn):
    picture = drawn(Classifier()(ROWS))
    assert picture["Classifier"].lines == ["Classifier", "54 parameters"]
    assert len(picture.titles("parameter")) == 3


def test_depth_counts_the_levels_that_are_open(drawn):
    assert drawn(Classifier(), ROWS, depth=0).boxes() == []
    picture = drawn(Classifier(), ROWS, depth=1)
    assert picture.boxes() == ["Classifier"]
    assert picture["head: Linear"].lines == ["head: Linear", "weight (3, 6)", "18 parameters"]
    assert ("body: Sequential", "head: Linear", "(7, 6)") in picture.edges


def test_expand_opens_a_module_and_the_way_to_it(drawn):
    picture = drawn(Classifier(), ROWS, depth=0, expand="body.0")
    assert picture.boxes() == ["Classifier", "body.0: Linear", "body: Sequential"]
    with pytest.raises(ValueError, match=r"'tail' names no module.*body, body\.0"):
        tg.draw(Classifier(), ROWS, expand=["head", "tail"])


@pytest.mark.parametrize("depth", [1, 2])
def test_a_shared_weight_appears_once(drawn, depth):
    model = nn.Sequential(nn.Linear(5, 5, bias=False), nn.Linear(5, 5, bias=False))
    model[1].weight = model[0].weight
    picture = drawn(model, ROWS, depth=depth)
    assert picture.titles("parameter") == ["0.weight"]
    assert picture.box_of("0.weight") == "Sequential"
    assert picture["Sequential"].lines[1] == "25 parameters"


def test_dropouts_are_not_tied_together_by_the_random_state(drawn):
    picture = drawn(lambda a, b: [nn.functional.dropout(a), nn.functional.dropout(b)], ROWS, ROWS)
    assert {edge[:2] for edge in picture.edges if edge[1] == "dropout"} == {
        ("a", "dropout"),
        ("b", "dropout"),
    }


def test_tooltips_give_dtype_range_and_line(drawn):
    def double(x):
        return x * 2

    tooltip = drawn(double, np.arange(40.0))["* 2"].tooltip
    line = double.__code__.co_firstlineno + 1
    assert tooltip.split("\n") == ["multiply", "float64 (40,)", "from 0 to 78", f"test_models.py:{line}"]


@pytest.mark.parametrize("fail", [False, True])
def test_drawing_changes_nothing(fail):
    model, x = Restless(), tg.tensor(ROWS)
    model.layer.bias.grad = np.full(5, 3.0)
    attributes = dict(vars(model))
    tg.manual_seed(1)
    next_random = tg.rand(3).tolist()
    tg.manual_seed(1)
    if fail:
        with pytest.raises(KeyError, match="broken"):
            tg.draw(model, x, fail)
    else:
        assert "total" in tg.draw(model, x).svg
    assert tg.rand(3).tolist() == next_random
    assert vars(model) == attributes and model.history == {"outputs": []}
    assert model.total.tolist() == [0] * 5 and x.tolist() == ROWS.tolist()
    assert model.layer.weight.grad is None and model.layer.bias.grad.tolist() == [3] * 5
