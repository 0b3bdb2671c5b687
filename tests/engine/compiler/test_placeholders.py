"""Tracing on shapes alone gives the same step, and no abstract value outlives the trace."""

import functools
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler.capture.placeholders import Placeholders
from tinygrad_hw.compiler.capture.tracing import trace_step
from tinygrad_hw.core import tree
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.testing.strategies import calls


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # Other tests may have left threads behind.


@pytest.mark.parametrize("name", [name for name in PRIMITIVES if name not in ("solve", "cholesky")])
@settings(max_examples=5)
@given(st.data())
def test_a_placeholder_has_the_shape_and_dtype_of_the_result(name, data):
    primitive, placeholders = PRIMITIVES[name], Placeholders()
    call = data.draw(calls(primitive, data.draw(st.sampled_from(["f4", "f8"]))))
    for operand in tree.select(list(call.operands), np.ndarray):
        placeholders.add_input(operand)
    with np.errstate(all="ignore"):
        results = [
            x(list(call.operands), call.settings)
            for x in (primitive.evaluate, functools.partial(placeholders.evaluate, primitive))
        ]
    real, inferred = ([(x.shape, x.dtype) for x in tree.leaves(result)] for result in results)
    assert inferred == real


def test_a_trace_stores_no_activation():
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.GELU(), nn.Dropout(), nn.Flatten(), nn.Linear(288, 3))
    opt = optim.Adam(model.parameters())

    def step(x, y):
        nn.functional.cross_entropy(tg.checkpoint(model)(x), y).backward()
        opt.step()

    x, y = tg.ones(20_000, 1, 8, 8), tg.zeros(20_000, dtype=np.int64)
    trace_step(step, (x[:2], y[:2]), {})
    tracemalloc.start()
    trace_step(step, (x, y), {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.numpy().nbytes


def test_ops_that_need_values_get_them(same):
    seen = []
    spy = tg.primitive()(lambda x: seen.append(x.tolist()) or x)

    def function(x):
        try:
            return np.linalg.cholesky(x @ x.T), spy(x + 1)
        except BaseException:
            return None

    x = tg.tensor([[2.0, 0.0], [1.0, 3.0]])
    same(tg.jit(function)(x), function(x))
    assert seen == [(x + 1).tolist()] * 3


def test_a_mistake_in_shapes_gives_the_error_of_eager_code():
    def function(x):
        return x * 2 + x.T

    with pytest.raises(ValueError) as eager:
        function(tg.ones(2, 3))
    with pytest.raises(ValueError) as compiled:
        tg.jit(function)(tg.ones(2, 3))
    assert str(compiled.value) == str(eager.value)


def test_caches_keep_no_abstract_value():
    w = tg.ones(3)
    constant, doubled = functools.cache(lambda: tg.arange(3) + 1), functools.cache(lambda: w * 2)
    with pytest.raises(ZeroDivisionError):
        tg.jit(lambda: (constant(), doubled(), 1 / 0))()
    assert constant().tolist() == [1, 2, 3] and doubled().tolist() == [2, 2, 2]


def test_a_module_imported_in_a_step_is_run_eagerly(tmp_path, monkeypatch):
    (tmp_path / "late_weights.py").write_text("import tinygrad_hw as tg\nw = tg.rand(3) + 1")
    monkeypatch.syspath_prepend(tmp_path)

    @tg.jit
    def step(x):
        import late_weights

        return x * late_weights.w

    result = step(tg.ones(3)).tolist()
    assert (
        result == step(tg.ones(3)).tolist() == sys.modules.pop("late_weights").w.tolist() and min(result) >= 1
    )


def test_mapped_scans_draw_as_in_eager_code(like_eager):
    def walk(x):
        return tg.scan(lambda at, _: (at + tg.rand(2), None), x, length=3)[0]

    like_eager(lambda wrap: [wrap(tg.vmap(walk))(tg.ones(4, 2)), tg.rand(2)])


def noisy(x):
    return x + tg.rand(2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tg.vmap(noisy)(tg.vmap(noisy)(x)),
        lambda x: tg.vmap(noisy)(x + tg.scan(lambda at, _: (noisy(at), None), x[0], length=3)[0]),
        lambda x: tg.vmap(tg.vmap(noisy))(x.reshape(2, 2, 2)),
    ],
    ids=["after a vmap", "after a scan", "in a vmap"],
)
def test_each_case_of_a_vmap_draws_its_own_numbers(like_eager, function):
    like_eager(lambda wrap: [wrap(function)(tg.ones(4, 2)), tg.rand(2)])


def test_the_error_of_a_step_holds_no_abstract_value():
    def step(x):
        raise ValueError(x + 1)

    with pytest.raises(ValueError) as raised:
        tg.jit(step)(tg.ones(2))
    assert raised.value.args[0].tolist() == [2, 2]
