"""The function of a scan, a vmap or a checkpoint is traced once, so its side effects are refused."""

import ctypes
import functools
import io
import itertools
import logging
import pdb
import random
import re
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler.capture import body_watcher
from tinygrad_hw.compiler.capture.reach import Reach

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


CASES = [
    pytest.param(is_compiled, transform, misdeed, cause, id=f"{is_compiled}-{transform}-{cause}")
    for is_compiled, transform, (misdeed, cause) in itertools.product([False, True], TRANSFORMS, MISDEEDS)
    if is_compiled or transform != "checkpoint" or "draws" not in cause  # That one draws on each call.
]


@pytest.mark.parametrize(("is_compiled", "transform", "misdeed", "cause"), CASES)
def test_refusal(is_compiled, transform, misdeed, cause):
    cell, wrap = Cell(misdeed), tg.jit if is_compiled else lambda function: function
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
    monkeypatch.setattr(body_watcher, "call_body", lambda *args: pytest.fail("it is watched"))
    lstm = nn.LSTM(2, 3)
    lstm(tg.ones(4, 1, 2))[0].sum().backward()
    assert all(parameter.grad is not None for parameter in lstm.parameters())


def test_a_carry_may_be_updated_and_returned():
    def step(carry, x):
        carry["total"] = carry["total"] + x
        return carry, None

    assert tg.scan(step, {"total": tg.zeros(())}, tg.ones(3))[0]["total"].item() == 3


def test_a_write_to_an_argument_of_a_checkpoint_is_not_lost(same):
    def branches(xs, cache):
        xs[0] = xs[0] * xs[1]
        cache["layers"].append({"keys": xs[0].tanh(), "note": cache.pop("note")})
        return xs[0] + xs[1]

    def gradient(function, x):
        def loss(x):
            xs, cache = [x, x], {"layers": (layers := []), "note": "kept"}
            y = function(xs, cache=cache)
            assert xs[1] is x and [*cache] == ["layers"] and cache["layers"] is layers
            assert layers[0]["note"] == "kept"
            return (y * xs[0] * layers[0]["keys"]).sum()

        return tg.grad(loss)(x)

    x, checked = tg.tensor([0.5, -1.0]), functools.partial(gradient, tg.checkpoint(branches))
    same([checked(x), tg.jit(checked)(x), tg.vmap(checked)(x)], [gradient(branches, x)] * 3)


@pytest.mark.parametrize("around", [tg.jit, tg.vmap])
def test_a_checkpoints_write_to_an_argument_is_seen_around_it(around):
    kept, keep = [], tg.checkpoint(lambda x, kept: kept.append(x * 2) or x)
    with pytest.raises(tg.TraceError, match="changes kept"):
        around(lambda x: keep(x, kept))(tg.ones(2))
    assert not kept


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


def test_a_checkpoint_may_have_effects():
    numbers, rng, x = itertools.count(1), random.Random(0), tg.ones((), dtype=float, requires_grad=True)
    with ThreadPoolExecutor(1) as pool:
        function = tg.checkpoint(
            lambda x: x * x * next(numbers) * rng.random() * pool.submit(abs, -1).result()
        )
        twin = random.Random(0)
        for n in (1, 2):
            x.grad, scale = None, n * twin.random()
            (y := function(x)).backward()
            assert (y.item(), x.grad.item()) == pytest.approx((scale, 2 * scale))


def test_a_checkpoint_may_store_what_needs_no_graph(same):
    kept, w = types.SimpleNamespace(), tg.tensor([1.0, 2.0], requires_grad=True)

    def function(x):
        weights = (x * w).softmax()
        kept.weights, kept.row, kept.x, kept.given = weights.detach(), weights.detach()[1:], x.detach(), x
        kept.largest = weights.argmax()
        return weights[0]

    for values in ([1.0, 2.0], [3.0, -1.0]):
        x = tg.tensor(values, requires_grad=True)
        tg.checkpoint(function)(x).backward()
        expected = (x * w).softmax().detach()
        same([kept.weights, kept.row, kept.x, kept.largest], [expected, expected[1:], x, expected.argmax()])
        same(tg.jit(lambda: kept.weights * 2)(), expected * 2)
        same(tg.grad(lambda x: (x * kept.weights).sum())(x), expected)
        assert kept.given is x


@pytest.mark.parametrize("around", [tg.jit, tg.vmap])
def test_a_checkpoint_in_a_trace_has_no_values_to_store(around):
    def function(x):
        kept = []
        tg.checkpoint(lambda x: kept.append((x * 2).detach()) or x)(x)
        return kept[0]

    with pytest.raises(tg.TraceError, match="changes kept"):
        around(function)(tg.ones(2))


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_a_cache_may_be_filled(transform):
    class Scaled(nn.Module):
        def __init__(self):
            self.memo = {}

        @functools.cached_property
        def shift(self):
            return tg.ones(()) * 2

        def forward(self, x):
            self.ndim = x.ndim
            if 4 not in self.memo:
                self.memo[4] = 4**0.5
            return x * self.memo[4] + self.shift

    layer, xs = Scaled(), tg.tensor([1.0, 2.0], requires_grad=True)
    for _ in range(2):
        assert transform(layer, xs).tolist() == [4, 6]
    assert layer.memo == {4: 2} and layer.shift.item() == 2


def test_a_body_that_fills_a_cache_writes_to_tensors_once():
    memo, total = {}, tg.zeros(())

    def step(carry, x):
        total.add_(x * memo.setdefault("scale", 2.0))
        carry["sum"] = carry["sum"] + x
        return carry, None

    assert tg.scan(step, {"sum": tg.zeros(())}, tg.ones(3))[0]["sum"].item() == 3 and total.item() == 6


def count_in(state, x):
    state["n"] = state.get("n", 0) + 1
    return x


def double_at_first(state, x):
    is_first, state["started"] = not state, True
    return x * 2 if is_first else x


def scale_by_the_last(state, x):
    last, state["last"] = state.get("last", 1.0), 5.0
    return x * last


@pytest.mark.parametrize("function", [count_in, double_at_first, scale_by_the_last])
@pytest.mark.parametrize("transform", ["scan", "vmap"])
def test_what_a_second_call_would_do_differently_is_no_cache(transform, function):
    state = {}
    with pytest.raises(tg.TraceError, match="sets state"):
        TRANSFORMS[transform](functools.partial(function, state), tg.zeros(3))
    assert not state


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_data_that_a_body_does_not_read_is_not_walked(transform, monkeypatch):
    model, added, add = nn.Sequential(nn.Tanh()), [], Reach.add
    model.records = model[0].records = [{"n": n} for n in range(3)]
    monkeypatch.setattr(Reach, "add", lambda self, value, path: added.append(value) or add(self, value, path))
    transform(model, tg.ones(2))
    assert any(x is model[0] for x in added) and not any(x is model.records[0] for x in added)


def test_a_debugger_in_a_body(capsys):
    def function(x):
        pdb.Pdb(stdin=io.StringIO("continue\n"), stdout=sys.stdout, nosigint=True, readrc=False).set_trace()
        return x * 2

    assert tg.vmap(function)(tg.ones(2)).tolist() == [2, 2]
    assert "unknown debugging event" not in capsys.readouterr().out
    with pytest.raises(tg.TraceError, match="starts a debugger"):
        tg.jit(function)(tg.ones(2))


@pytest.mark.skipif(sys.platform == "win32", reason="it needs the C library's lrand48")
@pytest.mark.parametrize("transform", ["scan", "vmap"])
def test_compiled_code_with_hidden_state_is_refused_whatever_its_name(transform):
    library = ctypes.CDLL(None)
    hidden, pure = library.lrand48, library.abs
    assert TRANSFORMS[transform](lambda x: x * pure(-2), tg.ones(3)).tolist() == [2, 2, 2]
    assert len(set(TRANSFORMS[transform](lambda x: x * pure(-2) + tg.rand(()), tg.ones(3)).tolist())) == 3
    with pytest.raises(tg.TraceError, match=r"another result each time.*\n.*\n.*hidden\(\)"):
        TRANSFORMS[transform](lambda x: x * hidden(), tg.ones(3))
