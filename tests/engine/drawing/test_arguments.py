"""What `draw` takes, and the names that it finds."""

from collections import UserDict, namedtuple
from dataclasses import dataclass

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

X = tg.ones(20, 4)


@pytest.mark.parametrize("view", ["forward", "kernels"])
def test_keyword_inputs(drawn, view):
    def model(x, *, mask, depth, subject=1):
        return x * mask + depth * subject

    picture = drawn(tg.draw(model, X, mask=X + 1, subject=2, kwargs={"depth": X + 2}, view=view))
    assert picture.titles("input") == ["depth", "mask", "x"]


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="no option 'dept'"):
        tg.draw(X, dept=1)


def test_nested_inputs_and_outputs(drawn):
    @dataclass
    class Batch:
        image: tg.Tensor
        extras: UserDict

    Result = namedtuple("Result", "logits states")

    def model(batch):
        return Result(batch.image + batch.extras["mask"], [batch.image.exp()])

    picture = drawn(model, Batch(X, UserDict(mask=X + 1)))
    assert picture.titles("input") == ["batch.extras['mask']", "batch.image"]
    assert picture.titles("output") == ["output.logits", "output.states[0]"]


def test_modules_are_named_after_variables_attributes_and_keys(drawn):
    encoder, heads = nn.Linear(4, 4), {"left": nn.Linear(4, 4)}

    class Trainer:
        def __init__(self):
            self.critic = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1))

        def score(self, x, extra):
            return self.critic[1](extra(heads["left"](encoder(x))))

    picture = drawn(Trainer().score, X, nn.Linear(4, 4), depth=0)
    assert picture.titles("module") == [
        f"{x}: Linear" for x in ("critic.1", "encoder", "extra", "heads.left")
    ]


def test_a_pytorch_module_is_drawn_as_it_is(drawn):
    torch = pytest.importorskip("torch")
    blocks = [torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh()) for _ in range(5)]
    model = torch.nn.Sequential(*blocks)
    picture = drawn(model, torch.ones(20, 4), gradients=True)
    assert picture.saying("x5") and picture.saying("Tanh") and picture.saying("grad size")
    assert all(weight.grad is None for weight in model.parameters())


def test_a_weight_can_be_marked_before_the_model_runs(drawn):
    layer = nn.Linear(4, 2)
    picture = drawn(layer, X, marked={layer.bias.node: "look"})
    assert picture.saying("look") == ["bias"] and picture.titles("parameter") == ["bias", "weight"]
