import sys

import pytest

import tinygrad_hw as tg
from tinygrad_hw import testing
from tinygrad_hw.experiments.cli import main
from tinygrad_hw.testing import ArchitectureError, Permutation

torch = pytest.importorskip("torch")

X = torch.randn(4, 3, generator=torch.Generator().manual_seed(0))


def normalised():
    return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))


class Branching(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


def test_a_module_is_taken_as_it_is_and_its_layer_is_named():
    model = normalised()
    assert [layer.outputs for layer in tg.summary(model, X).layers] == [((4, 2),)] * 3
    assert "1.bias" in testing.check_gradient_flow(model, X).shapes
    assert testing.check_equivariance(model, X, transform=lambda x: x[torch.randperm(4)])
    with pytest.raises(ArchitectureError) as caught:
        testing.check_batch_independence(model, X)
    assert caught.value.module == "1" and model[1].num_batches_tracked == 0


def test_what_cannot_be_imported_runs_in_pytorch():
    model = Branching(3, 2)
    assert testing.check_equivariance(model, X, transform=Permutation())
    with pytest.raises(ArchitectureError, match="changes position 0"):
        testing.check_causality(lambda x: torch.softmax(x, 1), X)
    model.spare = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(ArchitectureError) as caught:
        testing.check_gradient_flow(model, X)
    assert caught.value.parameters == ("spare",)


def test_its_own_backward_pass_is_checked():
    assert "weight" in testing.check_equivalence(tg.nn.Linear(3, 2), torch.nn.Linear(3, 2), X).shapes
    with pytest.raises(ArchitectureError, match="Square"):
        testing.check_equivalence(Square.apply, torch.square, X)
    with pytest.raises(testing.GradientError, match="Square") as caught:
        testing.check_property(lambda x: Square.apply(x) + 1, "(1)", (1, 2), broadcast=False)
    with pytest.raises(testing.GradientError, match="Square"):
        exec(caught.value.code, {})


def test_the_commands_take_a_module(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "net.py").write_text("from torch.nn import Linear\nnet = Linear(3, 2)")
    assert main(["check", "net.py:net", "4,3", "--independent"]) == 0
    assert "PyTorch's own" in capsys.readouterr().out
    assert main(["draw", "net.py:Linear", "4,3", "--set", "in_features=3", "--set", "out_features=5"]) == 0
    assert "(4, 5)" in (tmp_path / "graph.svg").read_text()
