"""What a step leaves behind, and what its callbacks and hooks reach, is what eager code would have."""

import array
import random
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_hw as tg


@pytest.fixture
def w():
    return tg.ones(2, requires_grad=True)


@pytest.fixture
def kept():
    return SimpleNamespace()


def test_a_stored_grad_that_the_step_replaces_is_the_earlier_handle(w, kept):
    @tg.jit
    def step(x):
        kept.grad, w.grad = w.grad, None
        (w * x).sum().backward()

    w.sum().backward()
    for scale in (2.0, 3.0):
        earlier = w.grad
        step(scale)
        assert kept.grad is earlier
    step(4.0)
    assert (kept.grad.tolist(), w.grad.tolist()) == ([3, 3], [4, 4])


def test_a_stored_grad_of_a_new_leaf_is_its_grad(kept):
    @tg.jit
    def step(x):
        leaf = x.clone().requires_grad_()
        leaf.square().sum().backward()
        kept.grad = leaf.grad
        return leaf

    for _ in range(2):
        assert step(tg.ones(2)).grad is kept.grad


def test_a_grad_made_with_its_graph_refuses_a_later_backward(w, kept):
    @tg.jit
    def step():
        w.grad = None
        w.square().sum().backward(create_graph=True)
        kept.grad = w.grad

    step()
    assert kept.grad is w.grad and w.grad.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="create_graph"):
        (w.grad + w).sum().backward()


def test_a_stored_snapshot_of_a_base_that_has_changed_refuses_a_write(w, kept):
    @tg.jit
    def step():
        kept.before = w.detach()
        w.data.add_(1)

    step()
    assert kept.before.tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="has changed since"):
        kept.before.mul_(2)


@pytest.mark.parametrize("clears", [False, True])
def test_a_callback_never_finds_a_stale_grad(w, clears):
    @tg.jit
    def step():
        w.sum().backward()
        tg.callback(lambda: w.grad)
        if clears:
            w.grad = None

    with pytest.raises(tg.TraceError, match=r"uses w\.grad"):
        step()
    assert w.grad is None


def test_a_callback_may_change_an_ndarray_argument_only_after_its_last_use():
    data = np.ones(2)

    def bump():
        data[:] += 1

    def before(x):
        doubled = tg.tensor(2.0) * x
        tg.callback(bump)
        return doubled

    assert tg.jit(before)(data).tolist() == [2, 2]
    with pytest.raises(tg.TraceError, match="callback changes"):
        tg.jit(lambda x: tg.callback(bump) or tg.tensor(2.0) * x)(data)


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda: array.array("i"), lambda state: state.append(0)),
        (lambda: np.random.default_rng(0), lambda state: state.random()),
        (lambda: random.Random(0), lambda state: state.random()),
        (tg.Generator, lambda state: tg.rand(1, generator=state)),
        (lambda: lambda: None, lambda state: setattr(state, "seen", True)),
    ],
)
def test_a_hook_may_keep_no_state_in_what_the_step_made(w, make, use):
    @tg.jit
    def step():
        state, y = make(), w * 2
        y.register_hook(lambda g: [use(state), g][1])
        return y.sum()

    with pytest.raises(tg.TraceError, match="all calls would share"):
        step().backward()
