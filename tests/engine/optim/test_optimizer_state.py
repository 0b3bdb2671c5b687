"""Resetting, moving and loading an optimiser's state."""

import collections
import copy

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import optim

RESETS = {
    "clear": lambda opt, w: opt.state.clear(),
    "replace": lambda opt, w: setattr(opt, "state", collections.defaultdict(dict)),
    "pop": lambda opt, w: opt.state.pop(w),
    "clear one": lambda opt, w: opt.state[w].clear(),
    "replace one": lambda opt, w: opt.state.__setitem__(w, {}),
}


def stepper(opt, w):
    def step():
        opt.zero_grad()
        (w**4).sum().backward()
        opt.step()

    return step


def leaf(values=(1.0, 2.0)):
    return tg.tensor(values, requires_grad=True)


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
@pytest.mark.parametrize("reset", RESETS)
@pytest.mark.parametrize("build", [optim.Adam, lambda weights: optim.SGD(weights, 0.01, 0.9, 0.5)])
def test_removed_state_starts_afresh(build, reset, wrap):
    opt = build([w := leaf()])
    step = wrap(stepper(opt, w))
    step(), step()
    RESETS[reset](opt, w)
    fresh = stepper(build([twin := leaf(w.tolist())]), twin)
    step(), step(), fresh(), fresh()
    np.testing.assert_allclose(w.tolist(), twin.tolist(), rtol=1e-12)


def test_state_can_move_to_a_new_parameter():
    opt, steady = optim.Adam([old := leaf()]), stepper(optim.Adam([twin := leaf()]), twin)
    stepper(opt, old)(), steady()
    stored = opt.state[old]
    del opt.state[old]
    opt.param_groups[0]["params"][0] = new = leaf(old.tolist())
    opt.state[new] = stored
    stepper(opt, new)(), steady()
    assert new.tolist() == twin.tolist() and old not in opt.state


def test_state_that_was_set_aside_can_come_back():
    opt = optim.SGD([w := leaf()], 0.01, 0.5)
    stepper(opt, w)()
    aside, opt.state = opt.state, {}
    assert opt.state[w]["step"] == 0
    opt.state = aside
    assert opt.state[w]["momentum_buffer"].tolist() == [4, 32]


def test_a_copy_has_state_of_its_own():
    opt = optim.SGD([w := leaf()], 0.01)
    other, twin = copy.deepcopy((opt, w))
    other.momentum = 0.5
    stepper(other, twin)()
    assert other.state[twin]["step"] == 1 and not opt.state[w]


def test_saved_settings_are_used():
    saved = optim.AdamW([leaf()], weight_decay=0.5).state_dict()
    (opt := optim.Adam([w := leaf()])).load_state_dict(saved)
    stepper(opt, w)(), stepper(optim.AdamW([twin := leaf()], weight_decay=0.5), twin)()
    assert w.tolist() == twin.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(optim.SGD([leaf()]).state_dict()), "not those of Adam"),
        (lambda saved: saved["state"][0].update(mu_product=1.0), "mu_product"),
        (lambda saved: saved["param_groups"][0].update(differentiable=True), "differentiable"),
        (lambda saved: saved.update(state={"0": saved["state"][0]}), "no saved group lists"),
    ],
)
def test_what_would_go_unused_is_refused(change, message):
    change(saved := optim.Adam([leaf()], lr=5).state_dict())
    with pytest.raises(ValueError, match=message):
        (opt := optim.Adam([leaf()], lr=1)).load_state_dict(saved)
    assert opt.lr == 1
