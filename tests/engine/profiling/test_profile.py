"""`tg.profile` names the right places, counts the right arithmetic, and leaves nothing changed."""

import inspect
import random
import threading
import types

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import pipeline
from tinygrad_hw.profiling import Profile, Row, profiler

F = nn.functional
both = pytest.mark.parametrize("compile", [lambda f: f, tg.jit], ids=["eager", "jit"])


@pytest.fixture(autouse=True)
def few_calls(monkeypatch):
    monkeypatch.setattr(profiler, "SECONDS", 0)
    tg.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*(nn.Sequential(nn.Linear(8, 8), nn.Tanh()) for _ in range(3)))
        self.norm, self.dropout, self.head = nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 2)

    def forward(self, x):
        return self.head(self.dropout(self.norm(self.blocks(x))))


def training(model, opt):
    def step(x, scale=1.0):
        opt.zero_grad()
        loss = (model(x) * scale).square().mean()
        loss.backward()
        opt.step()
        return loss

    return step


def arithmetic(report):
    return {(row.path, row.op, row.phase): row.operations for row in report.rows if row.operations}


def by_phase(report):
    return [sum(row.operations for row in report.rows if row.phase == x) for x in ("forward", "backward")]


@both
def test_a_training_step_has_rows_by_module_op_and_phase(compile):
    model = Net()
    report = tg.profile(compile(training(model, optim.AdamW(model.parameters()))), tg.randn(4, 8), scale=2.0)
    block, head = 2 * 4 * 8 * 8, 2 * 4 * 8 * 2
    assert arithmetic(report) == {
        **{(f"Net.blocks.{i}.0", "linear", "forward"): block for i in range(3)},
        **{(f"Net.blocks.{i}.0", "linear", "backward"): block * (2 if i else 1) for i in range(3)},
        ("Net.head", "linear", "forward"): head,
        ("Net.head", "linear", "backward"): 2 * head,
    }
    line = f"test_profile.py:{inspect.getsourcelines(training)[1] + 3}"
    sites = {(row.path, row.phase) for row in report.rows}
    assert {("AdamW.step", "update"), (line, "forward"), (line, "backward"), ("(Python)", "")} <= sites
    assert {row.path.partition(":")[0] for row in report.rows if ":" in row.path} == {"test_profile.py"}
    assert {row.module for row in report.rows if row.path == "Net.head"} == {model.head}
    assert {row.group for row in report.rows if row.path == "Net.blocks.1.0"} == {"Net.blocks.0-2.0"}
    assert sum(row.share for row in report.rows) == pytest.approx(1)
    assert all(row.share >= 0 for row in report.rows)
    assert sum(report.by_op().values()) == pytest.approx(report.seconds)
    inside = sum(row.seconds for row in report.rows if row.path.startswith("Net.blocks."))
    assert report.by_module()["Net.blocks"] == pytest.approx(inside)


@both
@pytest.mark.parametrize("fails", [False, True])
def test_training_goes_on_as_if_nothing_had_been_profiled(compile, fails):
    def run(profiles):
        tg.manual_seed(0)
        random.seed(0)
        model, x = Net(), tg.randn(4, 8)
        opt = optim.AdamW(model.parameters())
        schedule, step = optim.lr_scheduler.ExponentialLR(opt, 0.5), compile(training(model, opt))
        row = model.head.weight.detach()[0]
        step(x)

        def whole():
            step(x)
            schedule.step()
            model.eval()
            random.random()
            if fails:
                raise KeyError("no such batch")

        if profiles and fails:
            with pytest.raises(KeyError, match="no such batch"):
                tg.profile(whole)
        elif profiles:
            tg.profile(whole)
        gradients = [p.grad.tolist() for p in model.parameters()]
        schedule.step()
        loss = step(x).item()
        weights = [value.tolist() for value in (row, *model.state_dict().values())]
        compilations = getattr(step, "compilations", 0)
        return gradients, loss, weights, opt.lr, schedule.last_epoch, random.random(), compilations

    assert run(profiles=True) == run(profiles=False)


def test_what_only_a_later_call_changes_is_put_back():
    average, calls = tg.zeros(3), []

    def step():
        calls.append(None)
        if len(calls) == 4:
            average.add_(1)

    tg.profile(step)
    assert len(calls) == 5
    assert average.tolist() == [0, 0, 0]


@both
@pytest.mark.parametrize(
    ("function", "shapes", "forward"),
    [
        (lambda a, b: a @ b, [(2, 3, 4), (2, 4, 5)], 2 * 2 * 3 * 4 * 5),
        (lambda x, w: F.conv2d(x, w, groups=2), [(2, 4, 5, 5), (6, 2, 3, 3)], 2 * (2 * 6 * 9) * (2 * 9)),
        (F.conv_transpose1d, [(2, 4, 5), (4, 3, 2)], 2 * (2 * 4 * 5) * (3 * 2)),
        (F.scaled_dot_product_attention, [(2, 5, 4)] * 3, 2 * 2 * (2 * 5 * 5 * 4)),
    ],
    ids=["matmul", "convolution", "transposed", "attention"],
)
def test_arithmetic_is_the_textbook_count(compile, function, shapes, forward):
    operands = [tg.randn(*shape, requires_grad=True) for shape in shapes]

    def step():
        loss = function(*operands).square().sum()
        return tg.gradients(loss, operands)

    assert by_phase(tg.profile(compile(step))) == [forward, 2 * forward]


@both
def test_a_scan_counts_its_body_for_each_item(compile):
    cell, first = nn.Linear(4, 4), tg.randn(3, 4, requires_grad=True)

    def step(xs):
        last, _ = tg.scan(lambda h, x: (cell(h).tanh() + x, None), first, xs)
        last.sum().backward()

    once = 2 * 3 * 4 * 4
    assert by_phase(tg.profile(compile(step), tg.randn(7, 3, 4))) == [7 * once, 2 * 7 * once]


@both
def test_transforms_count_each_product_once(compile):
    layer, x = nn.Linear(4, 4), tg.randn(3, 4)
    assert tg.profile(compile(tg.vmap(layer)), x).operations == 2 * 3 * 4 * 4
    assert tg.profile(compile(lambda: tg.checkpoint(layer)(x))).operations == 2 * 3 * 4 * 4


@both
def test_a_mapped_gradient_is_backward_work(compile):
    layer = nn.Linear(4, 4)
    gradients = tg.vmap(tg.grad(lambda x: layer(x).tanh().sum()))
    assert by_phase(tg.profile(compile(gradients), tg.randn(3, 4))) == [2 * 3 * 4 * 4] * 2


def test_an_eager_function_may_call_jitted_modules_and_methods():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = tg.jit(nn.Linear(4, 5)), nn.Linear(5, 6)

        @tg.jit
        def finish(self, x):
            return self.second(x)

    model = Model()
    report = tg.profile(lambda x: model.finish(model.first(x).relu()).sum().backward(), tg.randn(3, 4))
    counts = arithmetic(report)
    assert counts["Model.first", "linear", "forward"] == 2 * 3 * 4 * 5
    assert counts["Model.second", "linear", "forward"] == 2 * 3 * 5 * 6
    assert ("Model.first", "linear", "backward") in counts
    assert {"relu", "(between kernels)"} <= report.by_op().keys()


def test_a_loop_counts_every_step():
    w = tg.randn(4, 4)
    assert tg.profile(tg.jit(lambda x: x @ w).loop, tg.randn(5, 3, 4)).operations == 5 * 2 * 3 * 4 * 4


@both
def test_an_op_that_numpy_runs_has_a_row(compile):
    @tg.primitive()
    def median(x):
        return np.median(x)

    assert "median" in tg.profile(compile(lambda x: median(x * 2)), tg.randn(5)).by_op()


def test_separate_models_of_one_class_have_separate_paths():
    first, second = nn.Linear(2, 3), nn.Linear(3, 4)
    report = tg.profile(lambda x: nn.ReLU()(second(first(x))), tg.randn(1, 2))
    assert arithmetic(report) == {("Linear", "linear", "forward"): 12, ("Linear#2", "linear", "forward"): 24}
    assert "ReLU" in report.by_op()


def test_only_profiled_code_has_timers(monkeypatch):
    timed = []

    def observe(name, result):
        if name == "link":
            timed.append("readcyclecounter" in result.text)

    monkeypatch.setattr(pipeline, "observers", [observe])
    step = tg.jit(lambda x: x + 1)
    tg.profile(step, tg.ones(3))
    step(tg.ones(3))
    assert timed == [True, False]


def test_repeated_blocks_print_as_one_line():
    layer = nn.Linear(1, 1)
    rows = [Row(f"Net.{i}", "linear", "forward", 1e-3, 0.02, 2 * 10**7, layer, "Net.0-29") for i in range(30)]
    rows += [Row(f"a.py:{i}", "add", "forward", 1e-3, 0.02, 0, None, f"a.py:{i}") for i in range(20)]
    lines = [" ".join(line.split()) for line in str(Profile(rows, 3)).splitlines()]
    assert lines[0] == "50.0 ms a call (mean of 3), 0.6 GFLOP at 12.0 GFLOP/s"
    assert "Net.0-29 linear forward 30.0 ms 60.0% 20.0" in lines
    assert "(9 more) 9.00 ms 18.0%" in lines
    assert "add 20.0 ms 40.0% 40.0%" in lines


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"not tg.profile\(step\(x\)\)"):
        tg.profile(tg.ones(2))
    with pytest.raises(TypeError, match="is a class"):
        tg.profile(Net, tg.ones(2))
    with pytest.raises(RuntimeError, match="being traced"):
        tg.vmap(lambda x: tg.profile(tg.exp, x))(tg.ones(2))


def test_a_model_that_the_step_cannot_reach_keeps_what_another_thread_does_to_it():
    mine, others = tg.zeros(1), tg.zeros(1)
    asked, done = threading.Event(), threading.Event()

    def train():
        asked.wait()
        others.add_(1)
        done.set()

    def step():
        mine.add_(1)
        asked.set()
        done.wait()

    threading.Thread(target=train, daemon=True).start()
    tg.profile(step)
    assert (mine.item(), others.item()) == (0, 1)


def test_a_tensor_in_an_imported_module_is_put_back():
    package = types.ModuleType("package")
    package.inner = types.ModuleType("inner")
    package.inner.total = tg.zeros(1)
    tg.profile(lambda: package.inner.total.add_(1))
    assert package.inner.total.item() == 0
