"""Compiled steps that are kept on disk."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import pipeline, tuning
from tinygrad_hw.compiler.cache import folder as cache_folder
from tinygrad_hw.compiler.cache import keys
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.nn import functional as F

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")


@pytest.fixture(autouse=True)
def verified():
    """In place of the verifier, since a pass that is observed always runs."""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYGRAD_HW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    """It grows by one each time that the passes run."""
    targets, passes = [], pipeline.passes
    monkeypatch.setattr(pipeline, "passes", lambda target: targets.append(target) or passes(target))
    return targets


def double(x):
    return tg.jit(lambda x: 2 * x)(x).tolist()


class Tagger(nn.Module):
    """It has a check, a scan, constants, random numbers and a call of NumPy."""

    def __init__(self):
        super().__init__()
        self.table, self.rnn, self.out = nn.Embedding(9, 8), nn.GRU(8, 8), nn.Linear(8, 9)

    def forward(self, tokens):
        hidden = F.dropout(self.rnn(self.table(tokens))[0], 0.2) + np.linspace(0, 1, 8, dtype="float32")
        return self.out(hidden @ tg.linalg.inv(self.table.weight[:8] + 9 * tg.eye(8)))


def trainer():
    tg.manual_seed(0)
    model = Tagger()
    opt = optim.Adam(model.parameters())

    @tg.jit
    def step(tokens):
        opt.zero_grad()
        loss = F.cross_entropy(model(tokens).reshape(-1, 9), tokens.reshape(-1))
        loss.backward()
        opt.step()
        return loss

    return step


def test_an_equal_step_is_not_compiled_again_and_gives_the_same_bits(compilations):
    tokens = tg.randint(0, 9, (4, 5, 3))
    cold = trainer().loop(tokens).tolist()
    step = trainer()
    assert step.loop(tokens).tolist() == cold
    with pytest.raises(IndexError):
        step(tokens[0] + 9)
    assert len(compilations) == 1
    assert "numpy" in step.kernels(tokens[0])


def test_another_process_finds_the_step_and_imports_no_pass(folder):
    script = """
import sys, tinygrad_hw as tg
tg.manual_seed(0)
print(tg.jit(lambda x: (x @ x).tanh().sum(0)[:2])(tg.randn(300, 300)).tolist())
print("tinygrad_hw.compiler.passes" in sys.modules)
"""
    cold, warm = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert cold.endswith("True\n") and warm == cold.replace("True", "False")


def scaled_by(factor):
    return tg.primitive(scalar=lambda x: x * factor, name="mine")(lambda x: x * factor)


def running_total(reverse=False, factor=1):
    return lambda x: tg.scan(lambda a, b: (a * factor + b, a + b), x[0], x, reverse=reverse)[1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: x + 1, lambda x: x + 2),
        (lambda x: x + np.array([1, 2, 3], "f"), lambda x: x + np.array([1, 2, 4], "f")),
        (lambda x: 1 / (x * 0.0), lambda x: 1 / (x * -0.0)),
        (lambda x: x.exp() - x, lambda x: x - x.exp()),
        (lambda x: x.sum(0), lambda x: x.sum(1)),
        (lambda x: x[:2], lambda x: x[1:]),
        (lambda x: (x + 1, x * 3), lambda x: (x * 3, x + 1)),
        (lambda x: F.leaky_relu(-x, 0.1), lambda x: F.leaky_relu(-x, 0.2)),
        (running_total(), running_total(reverse=True)),
        (running_total(), running_total(factor=2)),
        (scaled_by(2), scaled_by(3)),
        (lambda x: x + scaled_by(2)(tg.ones(3)), lambda x: x + scaled_by(3)(tg.ones(3))),
    ],
)
def test_steps_that_differ_in_one_detail_are_told_apart(same, first, second):
    x = tg.arange(1.0, 10).reshape(3, 3)
    with np.errstate(all="ignore"):
        for function in (first, second, first):
            same(tg.jit(lambda x, function=function: function(x))(x), function(x))


def test_a_users_op_without_a_native_form_is_called_as_it_is_now(compilations):
    for factor in (2, 3):
        op = tg.primitive()(lambda x, factor=factor: x * factor)
        assert tg.jit(lambda x, op=op: op(x) + 1)(tg.ones(1)).item() == factor + 1
    assert len(compilations) == 1


@pytest.mark.parametrize("what", ["cores", "software", "tuning"])
def test_the_key_covers_the_processor_and_the_software(monkeypatch, compilations, what):
    double(tg.ones(1))
    other = native.host()._replace(cores=7)
    changes = {
        "cores": (native, "host", lambda: other),
        "software": (keys, "_software", lambda: "later"),
        "tuning": (tuning, "GRAIN", 1),
    }
    monkeypatch.setattr(*changes[what])
    double(tg.ones(1))
    assert len(compilations) == 2


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-50] + bytes([x[-50] ^ 1]) + x[-49:]]
)
def test_a_damaged_entry_is_replaced(folder, compilations, damage):
    double(tg.ones(1))
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [double(tg.ones(1)) for _ in range(2)] == [[2], [2]]
    assert len(compilations) == 2


def test_one_steps_file_does_not_pass_for_anothers(folder):
    double(tg.ones(1))
    (path,) = folder.iterdir()
    tg.jit(lambda x: 3 * x)(tg.ones(1))
    (other,) = set(folder.iterdir()) - {path}
    other.replace(path)
    assert double(tg.ones(1)) == [2]


@posix_only
def test_the_folder_and_its_files_are_the_users_alone(folder):
    double(tg.ones(1))
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@posix_only
@pytest.mark.parametrize("fault", ["open folder", "open file", "another owner", "pipe"])
def test_what_others_could_have_written_is_not_run(folder, compilations, monkeypatch, fault):
    double(tg.ones(1))
    (path,) = folder.iterdir()
    if fault == "another owner":
        monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    elif fault == "pipe":
        path.unlink()
        os.mkfifo(path, 0o600)
    else:
        (folder if fault == "open folder" else path).chmod(0o777)
    assert double(tg.ones(1)) == [2]
    assert len(compilations) == 2


def test_a_folder_that_cannot_be_made_or_written_is_passed_over(folder, monkeypatch):
    folder.write_text("a file")
    assert double(tg.ones(1)) == [2]
    folder.unlink()

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "replace", refuse)
    assert double(tg.ones(1)) == [2]
    assert not list(folder.iterdir())


def test_an_empty_name_turns_the_cache_off(monkeypatch, compilations, tmp_path):
    monkeypatch.setenv("TINYGRAD_HW_CACHE", "")
    monkeypatch.chdir(tmp_path)
    assert double(tg.ones(1)) == double(tg.ones(1))
    assert len(compilations) == 2 and not list(tmp_path.iterdir())


def test_the_entries_used_longest_ago_make_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache_folder, "MAX_BYTES", 3500)
    cache = cache_folder.Folder.open()
    (folder / "notes.txt").write_bytes(bytes(9000))
    for age, name in enumerate("abc"):
        cache.write(name, bytes(1000))
        os.utime(folder / f"{name}.tgcode", (age, age))
    assert cache.read("a") == bytes(1000)
    cache.write("d", bytes(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "d", "notes"]
