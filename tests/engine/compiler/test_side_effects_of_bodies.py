"""The function of a scan, a vmap or a checkpoint is traced once, so its side effects are refused."""

import functools
import logging
import re

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler.capture import bodies

TRANSFORMS = {
    "scan": lambda function, xs: tg.scan(lambda carry, x: (carry, function(x)), None, xs)[1],
    "vmap": lambda function, xs: tg.vmap(function)(xs),
    "checkpoint": lambda function, xs: tg.checkpoint(function)(xs),
}


class Cell(nn.Module):
    def __init__(self, misdeed):
        self.h, self.losses, self.rng, self.misdeed = tg.zeros(()), [], np.random.default_rng(0), misdeed

    def forward(self, x):
        self.misdeed(self, x)
        return x


def keep_state(self, x):
    self.h = self.h + x


def leave_a_loss(self, x):
    self.aux = x.sum()


MISDEEDS = [
    (keep_state, "changes self.h"),
    (leave_a_loss, "sets self.aux"),
    (lambda self, x: self.losses.append(x), "changes self.losses"),
    (lambda self, x: np.random.rand(), "draws random numbers from np.random"),
    (lambda self, x: self.rng.normal(), "draws random numbers from self.rng"),
]


@pytest.mark.parametrize(("misdeed", "cause"), MISDEEDS, ids=[cause for _, cause in MISDEEDS])
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "compiled"])
def test_refusal(wrap, transform, misdeed, cause):
    cell = Cell(misdeed)
    model, before = nn.Sequential(nn.Tanh(), cell), dict(vars(cell))
    np.random.seed(0)
    with pytest.raises(tg.TraceError, match=cause) as caught:
        wrap(lambda xs: TRANSFORMS[transform](model, xs))(tg.ones(3, requires_grad=True))
    line = misdeed.__code__.co_firstlineno + (misdeed.__name__ != "<lambda>")
    assert f'File "{__file__}", line {line}\n' in str(caught.value)
    assert list(map(id, vars(cell).values())) == list(map(id, before.values())) and not cell.losses
    assert np.random.rand() == np.random.RandomState(0).rand()
    assert cell.rng.random() == np.random.default_rng(0).random()


def test_what_a_step_has_made_is_outside_its_scan():
    def step(xs):
        seen = []
        return tg.scan(lambda carry, x: (carry, seen.append(x)), None, xs)

    with pytest.raises(tg.TraceError, match=r"tg.scan cannot trace its function: it changes seen"):
        tg.jit(step)(tg.ones(3))


def test_a_counter_is_refused_only_where_it_would_be_wrong():
    calls = 0

    def count(x):
        nonlocal calls
        calls += 1
        return x * calls

    assert [tg.checkpoint(count)(tg.ones(())).item() for _ in range(2)] == [1, 2]
    with pytest.raises(tg.TraceError, match="changes calls"):
        tg.vmap(count)(tg.ones(3))
    assert calls == 2


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_harmless_effects(transform, capsys, caplog):
    scale = functools.cache(lambda: 2.0)
    noisy = tg.primitive()(lambda x: x + 0 * np.random.rand())

    def function(x):
        print("traced")
        logging.getLogger("model").warning("traced")
        parts = {"scaled": noisy(x) * scale()}
        parts["shifted"] = parts["scaled"] + len(re.split(r"\s+>", "a >b"))
        return parts["shifted"]

    assert transform(function, tg.ones(2)).tolist() == [4, 4]
    assert capsys.readouterr().out == "traced\n" and caplog.messages == ["traced"]


def test_the_engines_own_bodies_are_not_watched(monkeypatch):
    monkeypatch.setattr(bodies, "call_body", lambda *args: pytest.fail("it is watched"))
    lstm = nn.LSTM(2, 3)
    lstm(tg.ones(4, 1, 2))[0].sum().backward()
    assert all(parameter.grad is not None for parameter in lstm.parameters())


def test_a_carry_may_be_updated_and_returned():
    def step(carry, x):
        carry["total"] = carry["total"] + x
        return carry, None

    assert tg.scan(step, {"total": tg.zeros(())}, tg.ones(3))[0]["total"].item() == 3


def test_a_write_to_an_argument_of_a_checkpoint_is_not_lost():
    with pytest.raises(tg.TraceError, match=r"sets cache\['keys'\]"):
        tg.checkpoint(lambda x, cache: cache.setdefault("keys", x * 2))(tg.ones(2), {})


def test_a_checkpoint_may_keep_a_constant():
    class Masked(nn.Module):
        mask = None

        def forward(self, x):
            if self.mask is None:
                self.mask = tg.arange(3) * 2.0
            return x * self.mask

    layer, x = tg.checkpoint(Masked()), tg.ones(3, requires_grad=True)
    for _ in range(2):
        layer(x).sum().backward()
    assert x.grad.tolist() == [0, 4, 8]
