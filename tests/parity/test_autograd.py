"""`tg.autograd` beside `torch.autograd`."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree

torch = pytest.importorskip("torch")


def two(x, y):
    return x.sin() * y.sum(), (x * x).sum() * y


def one(x, y):
    return (x.exp().sum() * y**3).sum()


def second_order(t, x, y):
    firsts = t.autograd.grad(two(x, y), [x, y], [x * x, y], create_graph=True)
    return t.autograd.grad(sum((first**2).sum() for first in firsts), (x, y))


def several_backward(t, x, y):
    shared = x.tanh()
    t.autograd.backward([shared * 2, (shared * y.sum()).sum()], [x.detach(), None])
    t.autograd.backward(one(x, y), inputs=[y])
    return x.grad, y.grad


def switches(t, x, y):
    with t.inference_mode():
        inferred = x * 2
    with t.set_grad_enabled(False), t.set_grad_enabled(True):
        recorded = x * 2
    t.set_grad_enabled(False)
    unrecorded = x * 2
    t.set_grad_enabled(True)
    decorated = t.set_grad_enabled(False)(t.sin)
    return inferred, recorded, unrecorded, decorated(x), t.inference_mode(lambda: x * 2)(), x * 2


CALLS = [
    second_order,
    several_backward,
    switches,
    lambda t, x, y: t.autograd.grad(x.sin(), x, t.ones_like(x)),
    lambda t, x, y: t.autograd.grad(x.sum() * y.detach().sum(), [x, y], allow_unused=True),
    lambda t, x, y: t.autograd.grad((x * x).sum(), [x, y], materialize_grads=True)[1].detach(),
    lambda t, x, y: t.autograd.grad(x * x, x, t.eye(3).double(), is_grads_batched=True),
    lambda t, x, y: t.autograd.Variable(x * 2),
    lambda t, x, y: t.autograd.functional.jacobian(two, (x, y)),
    lambda t, x, y: t.autograd.functional.jacobian(t.sin, x, create_graph=True),
    lambda t, x, y: t.autograd.functional.hessian(one, (x, y)),
    lambda t, x, y: t.autograd.functional.vjp(two, (x, y), (x, y)),
    lambda t, x, y: t.autograd.functional.vjp(one, (x, y)),
    lambda t, x, y: t.autograd.functional.jvp(two, (x, y), (x, y)),
    lambda t, x, y: t.autograd.functional.hvp(one, (x, y), (x, y)),
    lambda t, x, y: t.autograd.functional.vhp(lambda x: one(x, y), x, x, create_graph=True),
]


def described(result):
    def describe(x):
        return x if x is None else (x.detach().numpy().round(9).tolist(), x.requires_grad)

    return tree.map_leaves(describe, result)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
def test_the_same_results(call, wrap):
    def leaves(t):
        return [t.tensor(np.array(x), requires_grad=True) for x in ([0.1, -0.7, 1.3], [0.4, 2.0])]

    ours = wrap(lambda x, y: call(tg, x, y))(*leaves(tg))
    assert described(ours) == described(call(torch, *leaves(torch)))


def test_an_unused_input_is_an_error():
    x, y = tg.ones(1, requires_grad=True), tg.ones(1, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"input 1.*allow_unused"):
        tg.autograd.grad(x * 2, [x, y])


class Holder(tg.nn.Module):
    def __init__(self, part):
        self.part = part


@pytest.mark.parametrize(
    "hold",
    [
        Holder,
        lambda held: (setattr(model := tg.nn.Module(), "part", held), model.state_dict()),
        lambda held: setattr(tg.nn.Sequential(), "part", held),
        lambda held: tg.nn.Linear(1, 1).add_module("part", held),
        lambda held: tg.nn.Sequential(held) if callable(held) else tg.nn.ParameterList([held]),
        lambda held: (tg.nn.ModuleDict if callable(held) else tg.nn.ParameterDict)({"part": held}),
        lambda held: (setattr(model := tg.nn.Module(), "parts", [held]), list(model.parameters())),
    ],
)
@pytest.mark.parametrize("held", [torch.nn.Linear(1, 1), torch.nn.Parameter(torch.ones(1))])
def test_pytorchs_weights_are_refused(hold, held):
    with pytest.raises(TypeError, match="PyTorch object"):
        hold(held)


def test_einops_layers_for_pytorch_become_ours():
    from einops.layers.torch import Rearrange, Reduce

    model = tg.nn.Sequential(Rearrange("(a b) -> a b", a=2), Reduce("a b -> b", "max"))
    assert model(tg.arange(6)).tolist() == [3, 4, 5]
    assert isinstance(Holder(Rearrange("a -> a")).part, tg.nn.Module)
