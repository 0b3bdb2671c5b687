"""Pictures of derivatives."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

PLUMBING = {"copy", "scale", "detach", "constant"}


def titles(picture):
    return {shape.title for shape in picture.shapes}


def slope(y, x):
    return tg.autograd.grad(y, x, tg.ones_like(y), create_graph=True)[0]


def test_nested_derivatives_are_grouped_by_order(drawn):
    picture = drawn(tg.grad(tg.grad(lambda x: x.sin())), tg.tensor(2.0))
    assert picture.boxes() == ["1st derivative by x", "2nd derivative by x"]
    assert picture.box_of("cos") == "1st derivative by x"
    assert picture.titles("op") == ["cos", "negative", "sin", "sin"]


def test_an_eager_graph_is_grouped_too(drawn):
    x = tg.tensor(2.0, requires_grad=True, name="x")
    first = slope(x.sin() * x, x)
    picture = drawn([first, slope(first, x)])
    assert picture.boxes() == ["1st derivative by x", "2nd derivative by x"]
    assert PLUMBING.isdisjoint(titles(picture))


@pytest.mark.parametrize("wrap", [lambda f: f, tg.vmap])
def test_only_the_users_detach_shows(drawn, wrap):
    picture = drawn(wrap(tg.grad(lambda x: (x.detach().cos() * x.exp()).sum())), tg.ones(20))
    assert picture.titles("op").count("detach") == 1
    assert titles(picture) & PLUMBING == {"detach"}


def test_a_forward_derivative_is_of_the_first_order(drawn):
    picture = drawn(lambda x, v: tg.jvp(tg.sin, (x,), (v,)), tg.ones(20), tg.ones(20))
    assert picture.boxes() == ["1st derivative by x"]
    assert {edge[:2] for edge in picture.edges} >= {("x", "cos"), ("cos", "*"), ("v", "*")}


def test_the_derivatives_of_a_network_are_closed_and_named(drawn):
    net = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))

    def residual(x, t):
        u = net(tg.cat([x.requires_grad_(), t.requires_grad_()], 1))
        u_x = slope(u, x)
        return slope(u_x, t) - slope(u_x, x)

    picture = drawn(residual, tg.ones(20, 1), tg.ones(20, 1))
    derivatives = ["1st derivative of u by x", "2nd derivative of u by x", "2nd derivative of u by x, then t"]
    assert picture.titles("module") == [*derivatives, "net: Sequential"]
    assert picture.titles("op") == ["-", "concatenate(·, 1)"]
    assert picture.titles("parameter") == []


def test_a_seed_is_one_constant(drawn):
    layer = nn.Linear(3, 1)
    picture = drawn(tg.grad(lambda x: layer(x).sum()), tg.ones(20, 3))
    assert {edge[0] for edge in picture.edges if edge[1] == "@"} == {"ones", "layer.weight"}
    assert picture.titles("constant") == ["ones"]
