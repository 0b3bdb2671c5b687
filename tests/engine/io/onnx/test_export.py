import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.io.onnx import writing

X = np.linspace(-2, 2, 12, dtype="f4").reshape(4, 3)


class Busy(nn.Module):
    """It changes every kind of state as it runs."""

    def __init__(self):
        self.layers = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout(), nn.Dropout().eval())
        self.register_buffer("seen", tg.zeros())
        self.calls, self.sizes = 0, []

    def forward(self, x):
        self.seen += len(x)
        self.calls += 1
        self.sizes.append(len(x))
        self.last = self.layers(x)
        return self.last + tg.rand() * 0 if self.training else self.last


@pytest.mark.parametrize("through", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_it_exports_inference_and_leaves_the_model_as_it_was(exported, assert_matches, through):
    model = Busy()
    state = {name: x.tolist() for name, x in model.state_dict().items()}
    modes = [module.training for module in model.modules()]
    tg.manual_seed(1)
    run = exported(through(model), X)
    drawn = tg.rand().item()
    tg.manual_seed(1)
    assert drawn == tg.rand().item()
    assert {name: x.tolist() for name, x in model.state_dict().items()} == state
    assert [module.training for module in model.modules()] == modes
    assert (model.calls, model.sizes, hasattr(model, "last")) == (0, [], False)
    assert_matches(run(X), model.eval()(X))


def test_inputs_outputs_and_weights_have_names(tmp_path):
    class Heads(nn.Linear):
        def forward(self, x, extra):
            return {"scores": super().forward(x + extra["shift"]), "best": [x.argmax(), None]}

    tg.export_onnx(Heads(3, 2), (X.tolist(), {"shift": tg.tensor(X)}), tmp_path / "new" / "m.onnx")
    graph = onnx.load(tmp_path / "new" / "m.onnx").graph
    assert [onnx.helper.printable_value_info(x) for x in (*graph.input, *graph.output)] == [
        "%input.0[DOUBLE, batchx3]",
        "%input.1.shift[FLOAT, batchx3]",
        "%output.scores[FLOAT, batchx2]",
        "%output.best.0[INT64, scalar]",
    ]
    assert {"model.weight", "model.bias"} <= {x.name for x in graph.initializer}


def test_a_users_op_is_exported_by_its_parts_or_named_and_the_old_file_stays(
    exported, assert_matches, tmp_path
):
    def cube(x):
        return x * x * x

    for options in ({"expand": True}, {"scalar": cube}):
        assert_matches(exported(tg.primitive(**options)(cube), X)(X[:3]), X[:3] ** 3)
    path, opaque = tmp_path / "m.onnx", tg.primitive(name="tanh")(cube)
    path.write_text("the old model")
    with pytest.raises(tg.ExportError, match=r"(?s)cannot export tanh.*expand=True.*opaque\(row\)"):
        tg.export_onnx(lambda x: tg.scan(lambda h, row: (h, opaque(row)), None, x), X, path)
    assert path.read_text() == "the old model" and list(tmp_path.iterdir()) == [path]


def test_complex_numbers_are_refused_wherever_they_come_from(exported):
    weight = tg.tensor(np.full((3, 2), 1j, "c8"))
    with pytest.raises(tg.ExportError, match=r"(?s)cannot export matmul: .*complex.*x @ weight"):
        exported(lambda x: (x @ weight).abs(), X)
    with pytest.raises(tg.ExportError, match="a complex input or output"):
        exported(lambda x: (x, weight), X)
    with pytest.raises(tg.ExportError, match="complex"):
        exported(tg.abs, X.astype("c16"))


def test_python_may_read_a_weight(exported, assert_matches):
    scale = tg.tensor([3.0, 4.0])
    assert_matches(exported(lambda x: x / tg.linalg.norm(scale).item(), X)(X[:2]), X[:2] / 5)


@pytest.mark.parametrize("token", [-1, 5])
def test_an_index_out_of_range_is_still_an_error(exported, token):
    run = exported(nn.Embedding(5, 2), np.array([1, 2]))
    with pytest.raises(InvalidArgument, match="check_range"):
        run(np.array([0, 1, token]))


@pytest.mark.parametrize("dtype", ["f2", "u1", "i1", "i4"])
def test_narrow_dtypes_keep_their_arithmetic(exported, assert_matches, dtype):
    def model(x):
        return x * 3, x / 300, x < 300, x.max(1), x.sum(0), tg.relu(x), tg.where(x > 50, x, 7)[::-1].T

    x = (np.arange(12).reshape(4, 3) * 10).astype(dtype)
    assert_matches(exported(model, x[:2])(x), model(tg.tensor(x)))


def test_nan_and_large_whole_numbers_survive_reductions_and_sorting(exported, assert_matches):
    def model(x):
        return x.max(1), x.min(0), x.argmax(1), tg.argsort(x)

    for x in (
        [[1, np.nan, np.inf], [np.nan, 2, -np.inf], [3, 3, 1]],
        [[2**31 + 5, 7, 2**60 + 1], [-(2**31) - 9, 1, 2]],
    ):
        assert_matches(exported(model, x, batch_axis=None)(np.array(x)), model(tg.tensor(x)))


def test_large_whole_numbers_are_added_multiplied_and_raised_exactly(exported, assert_matches):
    def model(x):
        small = x % 1000
        return x.sum(), x.sum(0), x[:0].sum(0), x.prod(1), x @ x.T, x.cumsum(1), x**2, x**small, x**0

    x = np.array([[2**60 + 1, 3, 1], [3**20, 3**19, -1]])
    assert_matches(exported(model, x, batch_axis=None)(x), model(tg.tensor(x)))


def test_float64_keeps_its_precision(exported):
    layers = (
        nn.Conv2d(4, 6, (2, 3), (2, 1), 1, (1, 2), 2).double(),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2).double(),
    )

    def model(x):
        small, wide = x.tanh(), x * tg.tensor([1e-60, 1e-3, 1, 3, 1e60], "f8")
        inverses = small.asin(), small.acos(), wide.atan(), tg.arctan2(x, x[::-1])
        return *inverses, wide.erf(), wide.erfc(), nn.functional.gelu(x / 4), *(layer(x) for layer in layers)

    x = np.random.default_rng(0).normal(size=(3, 4, 5, 5))
    for ours, theirs in zip(exported(model, x[:2])(x), model(tg.tensor(x)), strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-11, strict=True)


def test_bad_calls_are_explained(tmp_path, monkeypatch):
    with pytest.raises(tg.ExportError, match="holds no array"):
        tg.export_onnx(nn.Tanh(), "x.npy", tmp_path / "m.onnx")
    with pytest.raises(tg.ExportError, match="returned NoneType"):
        tg.export_onnx(lambda x: None, X, tmp_path / "m.onnx")
    monkeypatch.setattr(writing, "LARGEST_FILE", 40)
    with pytest.raises(tg.ExportError, match="an ONNX file holds under 2"):
        tg.export_onnx(nn.Linear(3, 3), X, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
