"""Hooks under the compiler and the transforms. tests/parity compares their arguments with PyTorch's."""

import copy
import pickle
import types

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

WRAPS = pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "jit"])


def double(module, args, output):
    return output * 2


def test_the_guards_notice_hooks_that_come_and_go():
    model, other, x = nn.Sequential(nn.ReLU()), nn.ReLU(), tg.ones(())
    step = tg.jit(model)
    for _ in range(3):
        assert step(x).item() == 1
        with model[0].register_forward_hook(double):
            assert step(x).item() == 2
        other.register_forward_hook(double)
    assert step.compilations == 2


def test_the_guards_notice_a_leafs_hooks_and_what_they_read():
    class Scale:
        factor = 2

        def __call__(self, gradient):
            return gradient * self.factor

    w, x, scale = tg.ones((), requires_grad=True), tg.ones((), requires_grad=True), Scale()
    step = tg.jit(lambda x: (w * x).backward())

    def gradients():
        w.grad = x.grad = None
        step(x)
        return w.grad.item(), x.grad.item()

    assert gradients() == (1, 1)
    with w.register_hook(scale):
        assert gradients() == (2, 1)
        scale.factor = 3
        with x.register_hook(scale.__call__):
            assert gradients() == (3, 3)
    assert gradients() == (1, 1)


@WRAPS
@pytest.mark.parametrize("inner", [lambda f: f, tg.checkpoint, tg.jit], ids=["plain", "checkpoint", "jit"])
def test_backward_hooks_survive_a_replay(wrap, inner):
    layer, seen = nn.Identity(), types.SimpleNamespace()
    layer.register_full_backward_hook(
        lambda module, into, out: setattr(seen, "out", out[0]) or (into[0] * 5,)
    )

    @inner
    def forward(x):
        y = layer(x * 2)
        y.register_hook(lambda gradient: gradient * 3)
        return y + 1

    x = tg.ones((), requires_grad=True)
    wrap(lambda: forward(x).backward())()
    assert (x.grad.item(), seen.out.item()) == (30, 3)


@pytest.mark.parametrize("inner", [tg.checkpoint, tg.jit])
def test_a_hook_on_an_argument_that_is_a_leaf(inner):
    x = tg.ones((), requires_grad=True)
    inner(lambda x: x.register_hook(tg.negative) and x * 2)(x).backward()
    assert x.grad.item() == -2


def test_forward_hooks_in_scan_and_vmap():
    layer, seen = nn.ReLU(), []
    layer.register_forward_hook(double)
    assert tg.vmap(lambda x: layer(x))(tg.ones(2)).tolist() == [2, 2]
    layer.register_forward_hook(lambda module, args, output: seen.append(output))
    with pytest.raises(tg.TraceError, match="changes seen"):
        tg.scan(lambda carry, x: (carry, layer(x)), None, tg.ones(2))


def test_a_hook_that_could_not_be_repeated_raises():
    def hooked(x):
        y = x * 2
        y.register_hook(lambda gradient: gradient * x)
        return y

    x, seen = tg.tensor([1.0, 2.0], requires_grad=True), []
    assert tg.vmap(tg.grad(hooked))(x).tolist() == [2, 4]
    with pytest.raises(RuntimeError, match="inside scan or vmap"):
        tg.vmap(hooked)(x).sum().backward()
    with pytest.raises(RuntimeError, match="inside a compiled call"):
        tg.jit(hooked)(x).sum().backward()
    with pytest.raises(tg.TraceError, match="adds a hook"):
        tg.jit(lambda: x.register_hook(abs) and None)()
    x.register_hook(seen.append)
    with pytest.raises(tg.TraceError, match="changes"):
        tg.jit(lambda: x.sum().backward())()
    assert not seen


def test_copies_have_hooks_and_handles_of_their_own():
    layer = nn.ReLU()
    layer.handle = layer.register_forward_hook(double)
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert other(tg.ones(())).item() == 2
        other.handle.remove()
        assert (other(tg.ones(())).item(), layer(tg.ones(())).item()) == (1, 2)


def test_always_call():
    layer, outputs = nn.Linear(2, 2), []
    layer.register_forward_hook(lambda module, args, output: outputs.append("plain"))
    layer.register_forward_hook(lambda module, args, output: outputs.append(output), always_call=True)
    with pytest.raises(ValueError, match="Linear"):
        layer(tg.ones(3))
    assert outputs == [None]
