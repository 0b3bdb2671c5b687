"""Hooks get PyTorch's arguments, in its order, and what they return has the same effect."""

import numpy as np
import pytest

import tinygrad_hw as tg

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook")


def plain(value):
    if isinstance(value, tuple | list):
        return [plain(x) for x in value]
    return np.round(value.tolist(), 4).tolist() if hasattr(value, "shape") else value


def build(library):
    class Pair(library.nn.Module):
        def __init__(self):
            super().__init__()
            self.w = library.nn.Parameter(library.tensor([2.0, 3.0]))

        def forward(self, x, y, scale=1.0):
            return x * self.w * scale, (x + y) * self.w, "text", self.w * 5

    return Pair()


def add_hooks(model, note):
    def pre(module, args, kwargs):
        note("pre with kwargs", args)
        return args, {"scale": 3.0}

    def backward(module, grad_input, grad_output):
        note("backward", grad_input, grad_output)
        return tuple(None if g is None else g * 2 for g in grad_input)

    return [
        model.register_forward_pre_hook(pre, with_kwargs=True),
        model.register_forward_pre_hook(lambda m, args: (args[0] + 1, args[1]), prepend=True),
        model.register_forward_hook(lambda m, args, out: (out[0] * 2, *out[1:])),
        model.register_forward_hook(lambda m, a, k, out: note("post", a, k["scale"], out), with_kwargs=True),
        model.register_full_backward_hook(backward),
        model.register_full_backward_hook(lambda m, gi, go: note("first", gi, go), prepend=True),
        model.register_full_backward_pre_hook(lambda m, go: (go[0] + 1, *go[1:])),
        model.w.register_hook(lambda g: g * 10),
        model.w.register_hook(lambda g: note("weight", g)),
    ]


def run(library, wrap, tracked):
    model, log = build(library), {}

    def note(key, *values):
        log[key] = values

    @wrap
    def step(x, y):
        model.zero_grad()
        first, second, *_ = model(x, y)
        second.register_hook(lambda g: g - 3)
        second.register_hook(lambda g: note("second", g))
        (first * second).sum().backward()

    handles, outcomes = add_hooks(model, note), []
    for i in range(5):
        if i == 3:
            for handle in handles:
                handle.remove()
            log.clear()
        x = library.tensor([1.0, float(i)], requires_grad=tracked)
        step(x, library.tensor([4.0, 5.0]))
        weight = log.pop("weight", None)  # Nothing orders a leaf among the other branches.
        outcomes.append(plain([list(log.items()), weight, x.grad, model.w.grad]))
    return outcomes


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("tracked", [True, False])
def test_as_in_pytorch(torch, wrap, tracked):
    assert run(tg, wrap, tracked) == run(torch, lambda f: f, tracked)
