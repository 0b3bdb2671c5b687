"""The watcher on this interpreter, and beside threads, debuggers and signals."""

import argparse
import dis
import os
import signal
import subprocess
import sys
import threading
import types
import warnings

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.compiler.capture import self_test
from tinygrad_hw.compiler.capture.interpreter import Effect, instructions
from tinygrad_hw.compiler.capture.operations import Operations

X = np.ones(2)


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_objects(constant)


@pytest.mark.parametrize("module", [argparse, dis, threading])
def test_operands_lie_within_the_frame(module):
    with open(module.__file__, encoding="utf-8") as file:
        top = compile(file.read(), module.__file__, "exec")
    for code in code_objects(top):
        variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
        for instruction in filter(None, instructions(code).values()):
            assert instruction.kind is not Effect.UNKNOWN
            least = 0 if instruction.kind in (Effect.CELL, Effect.SET_CELL) else variables
            assert least <= instruction.start <= instruction.stop <= variables + code.co_stacksize


def test_an_unknown_instruction_is_refused():
    async def wait(x):
        await x

    with pytest.raises(tg.TraceError, match="GET_AWAITABLE"):
        tg.jit(lambda x: wait(x).send(None))(X)


def test_instructions_with_long_arguments():
    holder = types.SimpleNamespace(**{f"a{i}": 1 for i in range(300)})
    step = tg.jit(
        eval("lambda x: x * (" + " + ".join(f"h.{name}" for name in vars(holder)) + ")", {"h": holder})
    )
    assert step(X)[0].item() == 300
    holder.a299 = 2
    assert step(X)[0].item() == 301


def test_a_blind_watcher_fails_the_self_test(monkeypatch):
    monkeypatch.setattr(Operations, "_read_cell", lambda *args: None)
    self_test.check_interpreter.cache_clear()
    with pytest.raises(tg.TraceError, match="self-test missed the use of cell"):
        tg.jit(lambda x: x)(X)


def test_a_trace_function_goes_on_getting_its_events():
    def step(x):
        return x * 2

    lines, previous = [], sys.gettrace()

    def debugger(frame, event, argument):
        if frame.f_code is step.__code__:
            lines.append(event)
            return debugger

    sys.settrace(debugger)
    try:
        tg.jit(step)(X)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(previous)
    assert lines == ["call", "line", "return"]


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="it needs a signal")
def test_a_signal_handler_is_no_part_of_a_function():
    received = []
    previous = signal.signal(signal.SIGUSR1, lambda number, frame: received.append(number))
    try:
        assert tg.vmap(lambda x: signal.raise_signal(signal.SIGUSR1) or x)(tg.ones(2)).tolist() == [1, 1]
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert received == [signal.SIGUSR1]


@pytest.mark.skipif(sys.version_info < (3, 13), reason="it needs warnings.deprecated")
@pytest.mark.filterwarnings("ignore:old")
def test_a_deprecated_function_is_watched():
    box = [2.0]
    step = tg.jit(warnings.deprecated("old")(lambda x: x * box[0]))
    assert step(X)[0].item() == 2
    box[0] = 5.0
    assert step(X)[0].item() == 5


def in_another_thread(action):
    """An op during which another thread acts. The function of an op is not watched."""

    @tg.primitive()
    def pause(x):
        thread = threading.Thread(target=action)
        thread.start(), thread.join()
        return x

    return pause


def test_the_draws_of_another_thread_stand():
    draws = []
    pause = in_another_thread(lambda: draws.append(np.random.rand()))
    np.random.seed(0)
    assert tg.jit(lambda x: pause(x) * (np.random.rand() if x.ndim > 1 else 2))(X).tolist() == [2, 2]
    with pytest.raises(tg.TraceError, match="random numbers"):
        tg.jit(lambda x: pause(x) * np.random.rand())(X)
    assert [*draws, np.random.rand()] == np.random.RandomState(0).rand(len(draws) + 1).tolist()


def test_a_refusal_undoes_only_its_own_writes():
    history, table = [], {}
    pause = in_another_thread(lambda: (history.append("theirs"), table.update(theirs=1)))

    def step(x):
        history.append("ours"), table.update(ours=1)
        return pause(x)

    with pytest.raises(tg.TraceError, match="changes history"):
        tg.jit(step)(X)
    assert history == ["theirs"] and table == {"theirs": 1}


def test_another_thread_may_run_the_same_code():
    holder = types.SimpleNamespace(scale=2.0)

    def scaled(x, pause):
        return pause(x) * holder.scale

    pause = in_another_thread(lambda: scaled(1, abs))
    step = tg.jit(lambda x: scaled(x, pause))
    assert step(X)[0].item() == 2
    holder.scale = 5.0
    assert step(X)[0].item() == 5


@pytest.mark.skipif(os.name != "posix", reason="it needs a symbolic link")
def test_a_prefix_that_is_a_link(tmp_path):
    (tmp_path / "link").symlink_to(sys.base_prefix)
    program = f"""
import dataclasses, sys
sys.base_prefix = sys.base_exec_prefix = {str(tmp_path / "link")!r}
import tinygrad_hw as tg
from tinygrad_hw.compiler.capture.owners import Owner, owner_of
assert owner_of(vars(dataclasses)) is Owner.PYTHON
config = dataclasses.make_dataclass("Config", ["scale"])(1)
assert tg.jit(lambda x: x * dataclasses.replace(config, scale=2).scale)(tg.ones(())).item() == 2
"""
    subprocess.run([sys.executable, "-c", program], check=True)
