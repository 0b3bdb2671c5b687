import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing.layout import scale
from tinygrad_hw.drawing.tracing.backward import size_of
from tinygrad_hw.nn import functional as F

ROWS = np.random.default_rng(0).standard_normal((7, 5)).astype(np.float32)
COLORS = dict(scale.LEGEND)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def tower(layers=12):
    tg.manual_seed(0)
    return nn.Sequential(*(nn.Sequential(nn.Linear(5, 5), nn.Sigmoid()) for _ in range(layers)))


@pytest.mark.parametrize(
    ("factor", "color"), [(0, "0"), (1e-30, "< 1e-8"), (3e-4, "≥ 1e-4"), (5, "≥ 1"), (1e30, "≥ 1e4")]
)
def test_the_colour_is_that_of_the_gradients_size_in_the_legend(drawn, factor, color):
    picture = drawn(lambda x: (x * factor).sum(), ROWS, gradients=True)
    assert picture["x"].fill == COLORS[color] and f"grad size {factor:.2g}" in picture["x"].lines
    assert set(COLORS) <= set(picture.footer)


def test_sizes_are_those_of_a_real_backward_pass_which_can_still_be_run(drawn):
    layer = nn.Linear(5, 5)
    loss = (layer(ROWS).tanh() ** 2).sum()
    picture = drawn(loss, gradients=True)
    assert layer.weight.grad is None
    loss.backward()
    assert picture["weight"].lines[-1] == f"grad size {np.sqrt((layer.weight.grad.numpy() ** 2).mean()):.2g}"


def test_after_backward_the_pass_is_repeated_if_the_inputs_are_still_there(drawn):
    layer, x = nn.Linear(5, 5), tg.tensor(ROWS)
    loss = layer(x).tanh().sum()
    before = tg.draw(loss, gradients=True).dot
    loss.backward()
    assert tg.draw(loss, gradients=True).dot == before
    with pytest.raises(RuntimeError, match="already freed"):
        loss.backward()


def test_otherwise_the_kept_gradients_show_and_the_picture_says_so(drawn):
    layer = nn.Linear(5, 5)
    loss = layer(ROWS).tanh().sum()
    loss.backward()
    picture = drawn(loss, gradients=True)
    assert picture.saying("grad size") == ["bias", "sum", "weight"]
    assert any("retain_graph" in line for line in picture.footer)


def test_a_folded_repeat_shows_its_first_and_last_gradient_and_takes_the_worst_colour(drawn):
    weight = drawn(tower(), ROWS, gradients=True)["weight"]
    first, last = map(float, weight.lines[-1].removeprefix("grad size ").split(" … "))
    assert first < 1e-8 and last > 1e-2 and weight.fill == COLORS["< 1e-8"]


def test_outputs_that_sum_to_one_still_send_a_gradient_back(drawn):
    picture = drawn(nn.Sequential(nn.Linear(5, 5), nn.Softmax()), ROWS, gradients=True)
    assert picture["weight"].fill in (COLORS["≥ 0.01"], COLORS["≥ 1"])


@pytest.mark.parametrize("eager", [False, True])
def test_only_the_first_nan_is_marked(drawn, eager):
    def function(x):
        return (x.tanh().log() * 2).exp().sum()

    x = tg.tensor(ROWS, requires_grad=True)
    picture = drawn(function(x), gradients=True) if eager else drawn(function, x, gradients=True)
    assert picture.saying("first") == picture.saying("first NaN") == ["log"]


def test_an_overflow_is_marked_but_a_masks_infinity_is_not(drawn):
    assert drawn(lambda x: (x * 1e3).exp().sum(), ROWS, gradients=True).saying("first infinity") == ["exp"]
    masked = drawn(lambda x: x.masked_fill(x > 2, -np.inf).softmax(), ROWS, gradients=True)
    assert masked.saying("first") == []


def test_a_rule_that_makes_an_infinity_is_marked(drawn):
    picture = drawn(lambda x: (x * 0).sqrt().sum(), ROWS, gradients=True)
    assert picture.saying("first infinity in a gradient") == ["sqrt"]


def test_a_nan_weight_in_a_repeat_is_named(drawn):
    model = tower()
    model[7][0].weight.data[0, 0] = np.nan
    assert drawn(model, ROWS, gradients=True).saying("first NaN (7.0.weight)") == ["weight"]


class Neglectful(nn.Module):
    def __init__(self):
        for name in ("cut", "frozen", "spare", "dead", "fine"):
            setattr(self, name, nn.Linear(5, 5, bias=False))
        self.frozen.weight.requires_grad = False

    def forward(self, x):
        return self.fine(self.frozen(self.cut(x).detach())) + (self.dead(x) - 99).relu()


def test_parameters_without_a_gradient_are_marked_with_the_cause(drawn):
    picture = drawn(Neglectful(), ROWS, gradients=True, depth=1)
    assert picture.saying("no gradient") == ["cut: Linear", "frozen: Linear", "spare.weight"]
    assert picture.saying(": frozen") == ["frozen: Linear"] and picture.saying("unused") == ["spare.weight"]
    assert picture.saying("gradient is 0") == ["dead: Linear"] and picture.saying("dies here") == ["relu"]


def test_a_dead_branch_that_starves_nothing_is_not_marked(drawn):
    assert drawn(lambda x: (x + x.exp() * 0).sum(), ROWS, gradients=True).saying("dies") == []


def test_a_diagnosis_changes_nothing_and_repeats_exactly():
    model = nn.Sequential(nn.Linear(5, 5), nn.BatchNorm1d(5), nn.Dropout())
    model[0].bias.grad, state = np.ones(5), {k: v.tolist() for k, v in model.state_dict().items()}
    tg.manual_seed(0)
    expected = tg.rand(2).tolist()
    tg.manual_seed(0)
    with tg.no_grad():
        assert len({tg.draw(model, ROWS, gradients=True).svg for _ in range(2)}) == 1
    assert tg.rand(2).tolist() == expected and {k: v.tolist() for k, v in model.state_dict().items()} == state
    assert model[0].weight.grad is None and model[0].bias.grad.tolist() == [1] * 5


def test_a_whole_training_step_can_be_diagnosed(drawn):
    layer = nn.Linear(5, 3)
    optimizer = tg.optim.SGD(layer.parameters(), 0.1)

    def step(x, y):
        (loss := F.cross_entropy(layer(x), y)).backward()
        optimizer.step()
        return loss

    assert "linear" in drawn(step, ROWS, np.zeros(7, int), gradients=True).saying("grad size")


def test_a_size_neither_overflows_nor_underflows():
    for value in (1e-30, 1e30):
        assert size_of(np.full(4, value, np.float32)) == pytest.approx(value, rel=1e-6, abs=0)


def test_a_mark_opens_the_way_to_its_node_or_rides_on_the_closed_box(drawn):
    model, x = tower(), tg.tensor(ROWS)
    output = model(x)
    node = output.node.inputs[0]
    while node.primitive.name != "sigmoid":
        node = node.inputs[0]
    (title,) = drawn(output, marked={node: "here"}).saying("here")
    assert title.endswith(".1: Sigmoid")
    assert drawn(output, marked={node: "here"}, depth=0).saying("here (sigmoid in") == ["Sequential"]


@settings(max_examples=25)
@given(st.text())
def test_any_text_can_be_a_mark(drawn, text):
    y = tg.tensor(1.0, requires_grad=True).exp()
    assert sorted(shape.title for shape in drawn(y, marked={y.node: text}).shapes) == [
        "exp",
        "input",
        "output",
    ]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("floor", "tagged"), [(0.0, []), (-np.inf, ["log"])])
def test_an_infinity_in_a_table_of_positions_is_tagged_only_if_it_does_harm(drawn, floor, tagged):
    def biased(x):
        return x + tg.arange(3.0).log().clip(floor, 9)

    picture = drawn(biased, tg.ones(3), gradients=True)
    assert picture.saying("first infinity") == tagged
