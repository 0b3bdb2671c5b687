import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import models, nn
from tinygrad_hw.compiler.codegen import native

ROWS = np.ones((7, 5), np.float32)


def test_the_backward_graph_runs_from_the_loss_to_what_needs_a_gradient(drawn):
    w = tg.tensor(np.ones((7, 5)), requires_grad=True, name="w")
    picture = drawn(lambda x: (w * x.exp()).relu(), ROWS, view="backward")
    assert {edge[:2] for edge in picture.edges} == {
        ("output.grad", "relu backward"),
        ("relu backward", "* backward"),
        ("* backward", "w.grad"),
    }
    assert picture["relu backward"].lines[1] == "reads result"


def test_a_function_without_weights_is_differentiated_by_its_inputs(drawn):
    assert drawn(lambda x: x.sin(), ROWS, view="backward").titles("input") == ["x.grad"]


def test_a_layer_made_inside_the_function_has_a_backward_graph_too(drawn):
    assert "Linear backward" in drawn(lambda x: nn.Linear(5, 2)(x), ROWS, view="backward").titles("op")


def test_a_jitted_function_or_module_is_drawn_as_its_original():
    def function(x):
        return x.exp().sum()

    for original in (function, nn.Sequential(nn.Linear(5, 3), nn.ReLU())):
        assert tg.draw(tg.jit(original), ROWS).dot == tg.draw(original, ROWS).dot


def test_fused_ops_share_a_kernel(drawn):
    function = tg.jit(lambda x, y: ((x * y).tanh() + 1).exp())
    picture = drawn(function, ROWS, ROWS + 1, view="kernels")
    assert len(function.kernels(ROWS, ROWS + 1).splitlines()) == 1
    assert {picture.box_of(op) for op in ("*", "tanh", "+ 1", "exp")} == {"kernel 0: map"}
    assert {edge[:2] for edge in picture.edges} >= {("x", "*"), ("y", "*"), ("exp", "output")}


def training_step(model, forward=None):
    optimizer = tg.optim.SGD(model.parameters(), lr=0.5)

    @tg.jit
    def step(x):
        optimizer.zero_grad()
        (loss := (forward or model)(x).tanh().sum()).backward()
        optimizer.step()
        return loss

    return step


def test_a_training_step_shows_its_rules_and_updates_and_trains_nothing(drawn):
    layer = nn.Linear(5, 3, bias=False)
    step, before = training_step(layer), layer.weight.tolist()
    picture = drawn(step, ROWS, view="kernels")
    assert {"linear", "tanh backward", "linear backward"} <= set(picture.titles("op"))
    assert picture.titles("output") == ["new weight", "output"]
    assert layer.weight.tolist() == before and layer.weight.grad is None and step.compilations == 0
    assert picture.footer[0].startswith(f"Compiled into {len(step.kernels(ROWS).splitlines())} kernels")


@pytest.mark.parametrize(
    ("model", "shape"),
    [(nn.Sequential(nn.Linear(589, 183), nn.Linear(183, 9)), (71, 589)), (nn.RNN(4, 8), (5, 3, 4))],
)
def test_a_divided_step_and_a_scan_are_wired_from_input_to_new_weights(drawn, monkeypatch, model, shape):
    host = native.host()
    monkeypatch.setattr(native, "host", lambda: host._replace(cores=2))
    step = training_step(model) if len(shape) == 2 else training_step(model, lambda x: model(x)[0])
    picture = drawn(step, tg.randn(*shape), view="kernels")
    assert "[" in step.kernels(tg.randn(*shape))
    reached = {"x"}
    for _ in picture.edges:
        reached |= {edge[1] for edge in picture.edges if edge[0] in reached}
    assert set(picture.titles("output")) <= reached


def test_many_kernels_are_listed_in_order_and_one_can_be_opened(drawn):
    step = training_step(models.GPT(11, width=8, heads=2, layers=1))
    tokens = np.ones((2, 4), int)
    picture = drawn(step, tokens, view="kernels")
    assert picture.titles("omitted") == [] and len(picture.titles("module")) > 60
    numbers = [[int(end.split()[1].strip(":").split("…")[0]) for end in edge[:2]] for edge in picture.edges]
    assert all(before < after for before, after in numbers)
    name = picture.titles("module")[5]
    assert name in drawn(step, tokens, view="kernels", expand=name.split(":")[0]).boxes()


@pytest.mark.parametrize(
    ("arguments", "options", "error", "advice"),
    [
        ((tg.ones(1),), {"view": "side"}, ValueError, "'backward' or 'kernels'"),
        ((tg.ones(1),), {"view": "backward"}, ValueError, "requires_grad"),
        ((tg.ones(1),), {"view": "kernels"}, TypeError, "only a function"),
        ((tg.exp, ROWS), {"view": "kernels", "gradients": True}, ValueError, "no gradients"),
        ((tg.ones(1),), {"marked": {"x": "y"}}, TypeError, "maps nodes to texts"),
    ],
)
def test_a_wrong_call_says_what_to_do(arguments, options, error, advice):
    with pytest.raises(error, match=advice):
        tg.draw(*arguments, **options)
