import functools
import io
import itertools
import subprocess
import sys
import time

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import GradientError, check_gradients, check_property, reporting
from tinygrad_hw.testing.search import properties
from tinygrad_hw.testing.search.pasting import Program

SCRIPT = """
import pathlib
import numpy as np
import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import GradientError, check_property
from tinygrad_hw.testing.search import properties
from neighbour import Imported

properties._MOST_SHRINKS = 0

@tg.primitive(lambda g, out, x: g * x, elementwise=True)
def square(x):
    return x * x

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 2)

    def forward(self, x):
        return square(self.linear(x))

class Layer:
    def forward(self, x):
        return 2 * x

    def backward(self, g):
        return g

def local(scale):
    def inner(x: tg.Tensor, power=2):
        return scale * x.detach() ** power
    return inner

net, layer = Net(), Layer()
for i, (function, options) in enumerate([
    (square, {}), (lambda x: np.sin(square(x)), {}), (local(3.0), {}), (net, {}), (Imported(2, 2), {}),
    (net.forward, {"signature": "(n,2)"}), (layer.forward, {"backward": layer.backward}),
    (lambda x: x**3, {"backward": lambda g, x: g * x}), (eval("lambda x: x * x.detach()"), {}),
]):
    try:
        check_property(function, **options)
    except GradientError as error:
        pathlib.Path(f"pasted_{i}.txt").write_text(error.code)
"""
NEIGHBOUR = """
from tinygrad_hw import nn

class Imported(nn.Linear):
    def forward(self, x):
        return super().forward(x.detach())
"""
RUN_ALL = """
import pathlib, sys
from tinygrad_hw.testing import GradientError

for path in pathlib.Path(sys.argv[1]).glob("pasted_*"):
    try:
        exec(path.read_text(), {})
    except GradientError:
        print("failed")
"""


def test_the_code_to_paste_fails_in_another_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").write_text(NEIGHBOUR)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([sys.executable, "-c", RUN_ALL, tmp_path], text=True)
    assert printed.split() == ["failed"] * 9
    assert all("pickle" not in (tmp_path / f"pasted_{i}.txt").read_text() for i in (0, 1, 2, 7))


def scaled(factor):
    return lambda x: factor * x


def test_copied_functions_keep_their_own_variables():
    double, triple = scaled(2), scaled(3)
    functions = [
        lambda x: double(x) + triple(x),
        lambda x: (lambda y: y - x)(1),
        functools.partial(max, np.inf),
    ]
    program = Program()
    program.add(f"copies = {program.spell(functions)}")
    exec(str(program), names := {})
    assert [function(1) for function in names["copies"]] == [5, 0, np.inf]


def broken(x):
    return x * x.detach()


@pytest.mark.parametrize(
    "call",
    [
        lambda: check_property(broken),
        lambda: check_gradients(tg.primitive(lambda g, out, x: g.nothing)(np.sin), 1.0),
        lambda: check_property(lambda x: x.nothing),
        lambda: tg.testing.check_batch_independence(nn.BatchNorm1d(2), tg.randn(3, 2)),
        lambda: tg.testing.check_equivalence(tg.sin, tg.cos, 1.0),
    ],
)
def test_pytest_shows_none_of_our_frames(call, monkeypatch):
    monkeypatch.setattr(properties, "_MOST_SHRINKS", 3)
    with pytest.raises((GradientError, AttributeError)) as caught:
        call()
    shown = str(caught.getrepr(style="short", tbfilter=True))
    places = [line for line in shown.splitlines() if ": in " in line]
    assert places and all("test_reporting.py" in line for line in places), shown


def test_shrinking_stops_when_its_time_is_up_and_passing_ignores_time(monkeypatch):
    expected = check_property(tg.sin, max_examples=5).examples
    monkeypatch.setattr(properties.time, "process_time", itertools.count(step=1000).__next__)
    assert check_property(tg.sin, max_examples=5).examples == expected
    tried, attempt = [], properties.Trial.run
    monkeypatch.setattr(properties.Trial, "run", lambda *a, **k: tried.append(a) or attempt(*a, **k))
    with pytest.raises(GradientError, match="to paste"):
        check_property(lambda x: x.detach() + x)
    assert len(tried) == 2  # The first example, and the same again to explain it.


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(reporting, "_QUIET_SECONDS", 0)

    def slow(x):
        while is_terminal and "evaluations" not in stream.getvalue():
            time.sleep(0.01)
        return x.sin()

    check_gradients(slow, 1.0)
    assert "check_gradients: " in stream.getvalue() if is_terminal else not stream.getvalue()
