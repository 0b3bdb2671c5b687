import pytest

from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.experiments.checker_study import __main__ as checker_study
from tinygrad_hw.experiments.checker_study import trials as checker_trials
from tinygrad_hw.experiments.checker_study.peers import CHECKERS
from tinygrad_hw.experiments.cli import main

PROGRAM = """
import numpy as np
import tinygrad_hw as tg
from tinygrad_hw import nn

cube = tg.primitive(lambda g, out, x: g * x**2, elementwise=True, name="cube")(lambda x: x**3)

class Net(nn.Module):
    def __init__(self, broken=False):
        super().__init__()
        self.layer, self.norm, self.broken = nn.Linear(3, 2), nn.BatchNorm1d(2), broken

    def forward(self, x):
        return self.norm(cube(self.layer(x)) if self.broken else self.layer(x))

def drowned(x):
    return 1e20 + x.sin()

def sine(x):
    return np.sin(x)

def sine_backward(g, x):
    return g * np.cos(x)

def square_forward(x):
    return x * x

def square_backward(g, x):
    return g
"""


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("net.py:Net 4,3 --order 2 --forward --flow", 0, "every parameter receives"),
        ("net.py:Net --shape 4,3 --set broken=True", 1, "cube is wrong for argument 0 in module Net at"),
        ("net.py:Net 4,3 --set broken=false", 0, "gradients match"),
        ("net.py:cube 3", 1, "wrong for argument 0\n"),
        ("net.py:Net 4,3 --independent", 1, "changes row"),
        ("net.py:cube --signature ()", 1, "check_gradients(cube, np.array("),
        ("net.py:sine 3 --backward net.py:sine_backward", 0, "3 values"),
        ("net.py:square_forward 3", 1, "would never run square_backward"),
        ("net.py:square_forward 3 --traced", 0, "3 values"),
        ("net.py:drowned 3", 3, "UNDECIDED"),
        ("net.py:Net", 1, "give a shape"),
        ("net.py:Net 4,5", 1, "error: cannot check net.py:Net"),
        ("gpt --set width=8 --set layers=1 --causal", 0, "no position sees a later one"),
        ("net.py:cube 3 --picture fault.svg", 1, "Wrote fault.svg"),
    ],
)
def test_check(arguments, status, text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(PROGRAM)
    assert main(["check", *arguments.split()]) == status
    assert text in "".join(capsys.readouterr())
    assert (tmp_path / "fault.svg").exists() == ("--picture" in arguments)


def test_a_short_study_raises_no_false_alarm(capsys):
    checker_study.main(examples=120, faults=False)
    assert "120 examples" in (printed := capsys.readouterr().out) and " 0 false alarms" in printed


@pytest.mark.parametrize(("name", "package"), [("PyTorch", "torch"), ("JAX", "jax")])
def test_the_peers_pass_true_rules_and_fail_a_wrong_sign(name, package):
    pytest.importorskip(package)
    counts = checker_trials.tally(CHECKERS[name], checker_trials.faults(PRIMITIVES["multiply"]))
    assert (counts["false alarms"], counts["sign"]) == (0, 2)
