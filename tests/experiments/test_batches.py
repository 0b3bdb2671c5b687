"""`fit`, `evaluate` and `predict` on data that is not one array in memory."""

import io
import subprocess
import sys
from collections import UserDict, namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.experiments.training import DivergenceError, arrays, evaluate, fit, predict
from tinygrad_hw.nn import functional as F

X = np.random.default_rng(0).normal(size=(22, 3))
Y = X.argmax(axis=1)
PAIRS = [(X[start : start + 8], Y[start : start + 8]) for start in range(0, len(X), 8)]


def line():
    return nn.Linear(3, 3, dtype=tg.float64)


def dropping():
    return nn.Sequential(nn.Dropout(0.3), line())


class Wrapper(nn.Module):
    def __init__(self):
        self.line = line()


class TwoInputs(Wrapper):
    def forward(self, left, right):
        return self.line(tg.concatenate([left, right], axis=1))


class TakesDict(Wrapper):
    def forward(self, batch):
        return self.line(tg.concatenate([batch["left"], batch["right"]], axis=1))


class WithOutput(Wrapper):
    def forward(self, x, labels=None):
        logits = self.line(x)
        return SimpleNamespace(
            logits=logits, loss=None if labels is None else F.cross_entropy(logits, labels)
        )


def trained(*data, make=line, loss=F.cross_entropy, **options):
    tg.manual_seed(0)
    model = make()
    options = {"epochs": 2, "compiled": False, **options}
    history = fit(model, loss, optim.SGD(model.parameters(), 0.1), *data, **options)
    return model, history


def figures(model, history):
    return [
        *history.loss,
        *history.accuracy,
        *np.concatenate([p.numpy().ravel() for p in model.parameters()]),
    ]


def assert_as_on_arrays(batches, make=line, loss=F.cross_entropy, compiled=False, **options):
    model, history = trained(batches, make=make, loss=loss, compiled=compiled, **options)
    twin, expected = trained(X, Y, batch_size=8)
    np.testing.assert_allclose(figures(model, history), figures(twin, expected), rtol=1e-10)
    np.testing.assert_allclose(
        evaluate(model, loss, batches, **options), evaluate(twin, F.cross_entropy, X, Y)
    )
    np.testing.assert_allclose(predict(model, batches, **options), predict(twin, X))


def halves(x):
    return {"left": x[:, :1], "right": x[:, 1:]}


def refilled():
    buffer = np.empty((8, 3))
    for x, y in PAIRS:
        buffer[: len(x)] = x
        yield buffer[: len(x)], y


Pair = namedtuple("Pair", "x y")
FORMS = {
    "tuples": (PAIRS,),
    "lists": ([list(pair) for pair in PAIRS],),
    "named tuples": ([Pair(*pair) for pair in PAIRS],),
    "tensors": ([(tg.tensor(x), tg.tensor(y)) for x, y in PAIRS],),
    "a function": (lambda: iter(PAIRS),),
    "a buffer that is filled again": (refilled,),
    "dicts with text": ([{"pixels": x, "label": y, "file": ["a.png"] * len(y)} for x, y in PAIRS],),
    "two inputs": ([(*halves(x).values(), y) for x, y in PAIRS], TwoInputs),
    "a nested pair": ([(tuple(halves(x).values()), y) for x, y in PAIRS], TwoInputs),
    "keywords and an index": ([UserDict(halves(x), labels=y, index=y) for x, y in PAIRS], TwoInputs),
    "one dict argument": ([{**halves(x), "y": y} for x, y in PAIRS], TakesDict),
    "logits in an output": ([{"x": x, "labels": y} for x, y in PAIRS], WithOutput),
    "its own loss, from dicts": ([{"x": x, "label": y} for x, y in PAIRS], WithOutput, None),
    "its own loss, from tuples": (PAIRS, WithOutput, None),
}


@pytest.mark.parametrize("form", FORMS)
def test_batches_give_what_arrays_give(form):
    assert_as_on_arrays(*FORMS[form])


@pytest.mark.parametrize("form", ["a buffer that is filled again", "its own loss, from dicts"])
def test_compiled_steps_do_too(form):
    assert_as_on_arrays(*FORMS[form], compiled=True)


def test_a_data_loader_with_workers_and_shuffling():
    torch = pytest.importorskip("torch")
    rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))
    loader = torch.utils.data.DataLoader(rows, 8, shuffle=True, num_workers=1)
    torch.manual_seed(0)
    model, _ = trained(loader, compiled=True)
    torch.manual_seed(0)
    twin, _ = trained([*loader, *loader], epochs=1)
    np.testing.assert_allclose(model.weight.numpy(), twin.weight.numpy(), rtol=1e-10)
    with pytest.raises(TypeError, match="DataLoader"):
        trained(rows)
    with pytest.raises(TypeError, match="PyTorch's"):
        trained(loader, loss=torch.nn.CrossEntropyLoss())


def test_hugging_face_data_sets():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"features": X, "label": Y, "text": ["a"] * len(Y)})
    assert_as_on_arrays(rows, batch_size=8)
    assert_as_on_arrays(rows.to_iterable_dataset(), batch_size=8)
    first, again = (trained(rows, batch_size=8, shuffle=True)[1] for _ in range(2))
    assert first == again != trained(rows, batch_size=8)[1]
    with pytest.raises(ValueError, match="pass a batch size"):
        trained(rows)


def test_an_imported_model_takes_its_labels_by_name():
    torch = pytest.importorskip("torch")

    class Theirs(torch.nn.Linear):
        def forward(self, x, scale=1, labels=None):
            logits = scale * super().forward(x)
            if labels is None:
                return {"logits": logits}
            return {"logits": logits, "loss": torch.nn.functional.cross_entropy(logits, labels)}

    def imported():
        model = tg.from_torch(Theirs(3, 3).double(), torch.tensor(X))
        model.load_state_dict(line().state_dict())
        return model

    assert_as_on_arrays(PAIRS, imported, None)


@pytest.mark.parametrize("compiled", [False, True])
def test_padded_batches_of_varying_length_are_weighed_by_their_labels(compiled):
    def loss(scores, labels):
        return 2 * F.cross_entropy(scores.flatten(0, 1), labels.flatten(), ignore_index=0)

    tokens = np.tril(np.random.default_rng(0).integers(1, 5, (7, 7)))
    batches = [(tokens[a:b, :b], tokens[a:b, :b]) for a, b in [(0, 3), (3, 6), (6, 7)]]
    model, history = trained(
        batches, make=lambda: nn.Embedding(5, 5).double(), loss=loss, validation=batches, compiled=compiled
    )
    assert history.validation_loss[-1] == pytest.approx(loss(model(tokens), tg.tensor(tokens)).item(), 1e-12)


def test_class_weights_and_ignored_labels_give_one_score_at_any_batch_size():
    model, loss = line(), nn.CrossEntropyLoss(tg.tensor([1.0, 9.0, 3.0]))
    labels = np.where(np.arange(len(Y)) < 7, -100, Y)
    score = evaluate(model, loss, X, labels, batch_size=5)
    assert score.loss == pytest.approx(loss(model(X), labels).item())
    assert score.accuracy == pytest.approx(np.mean(predict(model, X[7:]).argmax(axis=1) == Y[7:]))


def test_an_iterator_lasts_for_one_epoch():
    assert trained(iter(PAIRS), epochs=1)[1] == trained(PAIRS, epochs=1)[1]
    unread = iter(PAIRS)
    with pytest.raises(ValueError, match="lasts for one epoch and not 2; pass a function"):
        trained(unread)
    assert next(unread) is PAIRS[0]
    with pytest.raises(ValueError, match=r"no batches.*used up"):
        trained(lambda: unread)


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        (list(zip(X, Y, strict=True)), {}, "looks like a single row"),
        ([PAIRS[0], (X * np.nan, Y)], {}, r"batch 2: the training inputs hold nan at \[0, 0\]"),
        ([{"x": X, "class": Y}], {}, "none of the keys"),
        ([{"x": [[1], [1, 2]], "y": [0, 1]}], {}, "pad them"),
        (PAIRS, {"shuffle": True}, "give those settings to a DataLoader"),
        (PAIRS, {"keep_best": True}, "pass `validation`"),
    ],
)
def test_mistakes_are_named(batches, options, message):
    with pytest.raises(ValueError, match=message):
        trained(batches, **options)


def test_a_misspelt_optional_input_is_not_dropped():
    class Masked(Wrapper):
        def forward(self, x, mask=0):
            return self.line(x) + mask

    mask = np.where(np.eye(3)[(Y + 1) % 3], -np.inf, 0)
    assert np.isfinite(trained([{"x": X, "mask": mask, "y": Y}], make=Masked)[1].loss).all()
    with pytest.raises(TypeError, match="masks"):
        trained([{"x": X, "masks": mask, "y": Y}], make=Masked)


def test_a_whole_graph_is_one_batch():
    class Graph(Wrapper):
        def forward(self, x, edges):
            return self.line(x) + x[edges[0]].mean(axis=0)

    inputs = X, np.array([[0, 1, 2], [1, 2, 0]])
    assert predict(trained(inputs, Y, make=Graph)[0], inputs).shape == X.shape
    with pytest.raises(ValueError, match="same number of rows"):
        trained(inputs, Y, make=Graph, batch_size=2)


def test_lists_single_rows_and_no_rows_are_still_arrays():
    model, history = trained(X.tolist(), Y.tolist(), validation=[X.tolist(), Y.tolist()])
    assert history == trained(X, Y, validation=(X, Y))[1]
    assert history == trained(tuple(X), tuple(Y), validation=(tuple(X), tuple(Y)))[1]
    assert [predict(model, x).shape for x in (list(X), X[0], X[:0])] == [X.shape, (3,), (0, 3)]


def test_divergence_ends_an_endless_epoch():
    def endless():
        while True:
            yield 1e3 * X, X

    with pytest.raises(DivergenceError):
        trained(endless, loss=F.mse_loss, compiled=True)


def test_a_sampler_is_told_the_epoch():
    class Loader(list):
        sampler = None

    told, loader = [], Loader(PAIRS)
    loader.sampler = SimpleNamespace(set_epoch=told.append)
    trained(loader, epochs=3)
    assert told == [0, 1, 2]


@pytest.mark.parametrize("mode", ["r", "c"])
def test_a_mapped_file_gives_the_bits_of_an_array(mode, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", X)
    mapped, x = np.load(tmp_path / "x.npy", mmap_mode=mode), X.copy()
    if mode == "c":
        mapped[3] = x[3] = 5
    options = {"make": dropping, "batch_size": 2, "shuffle": True, "compiled": True}
    model, history = trained(x, Y, **options)
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 128)
    assert figures(*trained(mapped, Y, **options)) == figures(model, history)
    np.testing.assert_allclose(predict(model, mapped), predict(model, x))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_does_not_grow_with_a_mapped_file(tmp_path):
    program = """
import re, numpy as np
from tinygrad_hw import nn, optim
from tinygrad_hw.experiments.training import fit, predict

def peak_after(rows):
    x, y = np.memmap("x", np.float32, "w+", shape=(rows, 1024)), np.zeros((rows, 1), np.float32)
    model = nn.Linear(1024, 1)
    options = dict(epochs=1, batch_size=256, shuffle=True, compiled=False, validation=(x, y))
    fit(model, nn.MSELoss(), optim.SGD(model.parameters(), 0.1), x, y, **options)
    predict(model, x)
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

smaller = peak_after(16384)
print(peak_after(65536) - smaller)
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
    (tmp_path / "x").unlink()
    assert float(run.stdout) < 48  # The file grows by 192 MB.


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_is_drawn_on_a_terminal_and_nowhere_else(monkeypatch, capsys):
    trained(PAIRS)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    trained(PAIRS, progress=False)
    assert not terminal.getvalue()
    _, history = trained(PAIRS, validation=PAIRS)
    for text in ("step 1/3", "epoch 2/2", f"validation {history.validation_loss[-1]:.4g}"):
        assert text in terminal.getvalue()


def test_the_bar_updates_one_output_of_a_notebook(monkeypatch):
    shown = []
    display = SimpleNamespace(display=lambda first, display_id: SimpleNamespace(update=shown.append))
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell, display=display))
    trained(PAIRS)
    assert "epoch 2/2" in shown[-1]._repr_mimebundle_((), ())["text/html"]
