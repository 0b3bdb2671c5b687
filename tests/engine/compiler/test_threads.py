"""The thread pool, and compiled steps under load."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import tuning
from tinygrad_hw.compiler.runtime import function
from tinygrad_hw.core import parallelism
from tinygrad_hw.nn import functional as F


@pytest.fixture
def threads():
    yield tg.set_num_threads
    tg.set_num_threads(parallelism.MAX_THREADS)


def train(seed=0):
    """Some steps of a model that is large enough for threads to share its kernels."""
    tg.manual_seed(seed)
    model = nn.Sequential(
        nn.Conv1d(3, 20, 5), nn.GELU(), nn.Flatten(), nn.Linear(20 * 33, 131), nn.Linear(131, 7)
    )
    opt, x, y = optim.Adam(model.parameters()), tg.randn(280, 3, 37), tg.randint(0, 7, 280)

    @tg.jit
    def step(x, y):
        opt.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        opt.step()
        return loss

    assert "partitions" in step.kernels(x[:70], y[:70])
    return lambda: step.loop(x, y, batch_size=70).tolist() + model[0].weight.ravel().tolist()


def test_results_do_not_depend_on_the_number_of_threads(threads):
    threads(1)
    alone = train()()
    threads(4)
    assert train()() == alone


def test_callers_in_several_threads_share_the_pool():
    expected, runs = [train(seed)() for seed in range(4)], [train(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda run: run(), runs)) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_step_runs_after_a_fork():
    expected, run, context = train()(), train(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(run()))
    child.start()
    assert results.get(timeout=60) == expected == run()
    child.join()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
@pytest.mark.parametrize(
    "limit",
    [
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
        "os.environ['OMP_NUM_THREADS'] = '1'",
        "tg.set_num_threads(1)",
    ],
)
def test_a_limit_starts_no_thread(limit):
    script = f"""
import os, tinygrad_hw as tg
{limit}
x = tg.ones(300, 300)
before = len(os.listdir("/proc/self/task"))
assert tg.jit(tg.matmul)(x, x)[0, 0].item() == 300
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"0\n"


V1, V2 = "4:memory:/\n3:cpu,cpuacct:/docker/abc\n0::/", "0::/pods/one"


@pytest.mark.parametrize(
    ("groups", "files", "count"),
    [
        (V2, {"cpu.max": "250000 100000"}, 3),
        (V2, {"pods/cpu.max": "400000 100000", "pods/one/cpu.max": "max 100000"}, 4),
        (V2, {"pods/cpu.max": "400000 100000", "pods/one/cpu.max": "5000 100000"}, 1),
        (V2, {"pods/two/cpu.max": "100000 100000"}, 24),
        (V1, {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "50000"}, 2),
        (V1, {"cpu/docker/abc/cpu.cfs_quota_us": "-1", "cpu/docker/abc/cpu.cfs_period_us": "50000"}, 24),
        (None, {}, 24),
    ],
)
def test_a_cpu_quota_counts(monkeypatch, tmp_path, groups, files, count):
    for name, text in (files | ({"own": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(parallelism, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(parallelism, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(24), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert tg.get_num_threads() == count


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([1, 2, 5, 16, 17, 40, 67]), min_size=3, max_size=3),
    st.permutations(range(3)),
    st.sampled_from(["f4", "f8", "i2", "?"]),
)
def test_any_kernel_can_be_shared_and_any_array_transposed(shape, order, dtype):
    def moved(x):
        y = x.permute(order)
        return y, y + y, y.max(axis=0), tg.concatenate([y, y[::-1]]), (y * 1) @ (y * 1).mT

    x = tg.randint(0, 3, shape).astype(dtype)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "GRAIN", 0.01)
        for compiled, eager in zip(tg.jit(moved)(x), moved(x), strict=True):
            np.testing.assert_array_equal(compiled.numpy(), eager.numpy(), strict=True)


def test_many_shapes_stay_within_a_bounded_cache(monkeypatch):
    monkeypatch.setattr(function, "MAX_VERSIONS", 4)
    step, programs = tg.jit(lambda x: x + 1), []
    with warnings.catch_warnings(action="ignore"):
        for size in range(1, 200):
            programs.append(weakref.ref(step.find((np.zeros(size),), {})[0].program._library))
    gc.collect()
    assert sum(program() is not None for program in programs) <= tuning.KEPT_LIBRARIES


def test_dropped_versions_free_their_buffers_without_the_cycle_collector(monkeypatch):
    monkeypatch.setattr(function, "MAX_VERSIONS", 1)
    w = tg.ones(3)
    step = tg.jit(lambda x: w.add_(x.exp().sum()))
    gc.disable()
    try:
        program = step.find((np.zeros(2),), {})[0].program
        control = weakref.ref(program.once)
        del program
        step(np.zeros(3))
        assert control() is None
    finally:
        gc.enable()


def test_threads_compile_and_call_one_function_at_once():
    total, w = tg.zeros((), dtype=np.float64), tg.ones(3)

    def count(x):
        total.add_(x.sum())
        return x[:, None] * w

    step, scale = tg.jit(count), tg.jit(lambda x: x[:, None] * w)

    def work(size):
        return all(f(np.ones(size)).tolist() == [[1] * 3] * size for f in [step, scale] * 50)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, [1, 2, 3, 4] * 2))
    assert total.item() == 50 * 20


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_is_in_a_step():
    inside, leave = threading.Event(), threading.Event()

    @tg.primitive()
    def wait_if_negative(x):
        if x < 0:
            inside.set(), leave.wait()
        return x

    step, context = tg.jit(lambda x: wait_if_negative(x) * 2), multiprocessing.get_context("fork")
    step(np.array(1.0))
    results, caller = context.Queue(), threading.Thread(target=step, args=(np.array(-1.0),))
    caller.start(), inside.wait()
    child = context.Process(target=lambda: results.put([step(np.ones(n)).sum().item() for n in ((), 1)]))
    child.start(), leave.set(), caller.join()
    try:
        assert results.get(timeout=60) == [2, 2]
    finally:
        child.kill(), child.join()


FORK_WHILE_COMPILING = """
import os, threading
import tinygrad_hw as tg
import logging

x, tracing, forking = tg.ones(300, 300), threading.Event(), threading.Event()
tg.jit(tg.matmul)(x, x)  # It starts the pool.

@tg.primitive()
def pause(x):
    tracing.set()
    forking.wait()
    threading.Event().wait(0.1)  # By now the fork waits for this compilation.
    logging.getLogger("step")
    return x

compiler = threading.Thread(target=tg.jit(lambda x: pause(x) @ x), args=[x])
compiler.start()
tracing.wait()
forking.set()
if (child := os.fork()) == 0:
    os._exit(int(tg.jit(lambda x: x @ x + 1)(x)[0, 0].item() != 301))
compiler.join()
print(os.waitpid(child, 0)[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_fork_while_another_thread_compiles():
    command = [sys.executable, "-c", FORK_WHILE_COMPILING]
    assert subprocess.run(command, capture_output=True, check=True, timeout=120).stdout == b"0\n"


@pytest.mark.parametrize("wrap", [tg.jit, lambda function: function], ids=["compiled", "eager"])
def test_another_thread_trains_during_a_trace(wrap):
    w, pending = tg.ones(20), [True]
    train = wrap(lambda: w.add_(1) * tg.rand())
    train()

    @tg.primitive()
    def meanwhile(x):
        while pending and pending.pop():
            with ThreadPoolExecutor(1) as pool:
                pool.submit(train).result()
        return x

    def predict(x):
        return meanwhile(x * w + tg.rand(20)) + w + tg.rand(20)

    step, x = tg.jit(predict), tg.ones(20)
    step(x)
    assert w.tolist() == [3] * 20
    train()
    results = []
    for each in (step, predict):
        tg.manual_seed(0)
        results.append([each(x).tolist(), each(x).tolist()])
    assert results[0] == results[1]


@pytest.mark.parametrize(("rows", "is_shared"), [(200, False), (2000, True)])
def test_an_update_stays_on_the_core_that_has_just_read_a_small_weight(rows, is_shared):
    weight = tg.randn(rows, 512)

    @tg.jit
    def step(x):
        weight.copy_((weight + weight[:, :16].sum() * x).tanh())

    *_, update = step.find((tg.randn(512),), {})[0].program.statements
    assert bool(update.parallel) is is_shared
