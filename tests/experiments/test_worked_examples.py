import gzip
import hashlib
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.experiments import datasets
from tinygrad_hw.experiments.datasets.downloads import FOLDER_VARIABLE, DownloadError, Remote, fetch
from tinygrad_hw.experiments.datasets.text import Alphabet, passages
from tinygrad_hw.experiments.training import evaluate
from tinygrad_hw.models import mnist_cnn

in_full = pytest.mark.skipif(
    not os.environ.get("TINYGRAD_HW_FULL"),
    reason="trains for minutes or downloads DistilGPT2; set TINYGRAD_HW_FULL=1 to run it",
)


def figure(result, label):
    assert (result.status, result.err) == (0, "")
    return float(re.search(rf"{label}.*: ([\d.e-]+)", result.out)[1])


def idx(array):
    header = np.array([0x800 + array.ndim, *array.shape], ">u4")
    return gzip.compress(header.tobytes() + array.astype(np.uint8).tobytes(), mtime=0)


@pytest.fixture
def small_data(tmp_path, monkeypatch):
    """Stand-ins for the real files: digits that are a bright row each, and one line said over and over."""
    folder, random = tmp_path / "data", np.random.default_rng(0)
    (folder / "mnist").mkdir(parents=True)
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    for files, rows in ((datasets.MNIST[:2], 768), (datasets.MNIST[2:], 50)):
        images, labels = random.integers(0, 60, (rows, 28, 28)), random.integers(0, 10, rows)
        images[np.arange(rows), 4 + 2 * labels] = 255
        for file, array in zip(files, (images, labels), strict=True):
            (folder / file.name).write_bytes(idx(array))
    (folder / datasets.SHAKESPEARE.name).write_text("ROMEO: But soft!\n" * 268)
    return folder


def test_mnist_learns_and_saves_weights_that_load(small_data, command):
    assert figure(command("mnist --epochs 4"), "test digits") == 100
    model, test = mnist_cnn(), datasets.load_mnist()[1]
    model.load_state_dict(tg.load("out/mnist/weights.safetensors"))
    assert evaluate(model, nn.CrossEntropyLoss(), test.x, test.y).accuracy == 1
    assert Path("out/mnist/curves.png").read_bytes().startswith(b"\x89PNG")


def test_shakespeare_learns_a_line_and_says_it(small_data, command):
    result = command("shakespeare --epochs 12 --length 28 --temperature 0.1")
    assert figure(result, "Validation loss") < 0.2
    assert result.out.endswith("ROMEO: But soft!\n" * 2 + "\n")


def test_poisson_is_solved_to_a_thousandth(command):
    assert figure(command("poisson"), "Largest error") < 1e-3


@in_full
def test_mnist_reaches_99_percent(needs, command):
    needs(*datasets.MNIST)
    assert figure(command("mnist"), "test digits") >= 99


@in_full
def test_shakespeare_reaches_a_loss_under_1_9(needs, command):
    needs(datasets.SHAKESPEARE)
    assert figure(command("shakespeare"), "Validation loss") < 1.9


def test_finetuning_trains_an_imported_model_as_pytorch_does(command, monkeypatch):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    transformers.ResNetForImageClassification(config).save_pretrained("small")
    printed = command("finetune --model small --epochs 1 --eager")
    assert figure(printed, "tinygrad_hw") == pytest.approx(figure(printed, "PyTorch"), abs=1)


@in_full
def test_distilgpt2_matches_transformers(command):
    pytest.importorskip("transformers")
    assert figure(command("gpt2"), "Largest difference") < 1e-3


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("mnist --epochs 0", "--epochs"),
        ("shakespeare --temperature 0", "--temperature"),
        ("shakespeare --prompt ROMEO?", "no '?'"),
        ("finetune", "pip install torch transformers"),
        ("gpt2 --length -1", "--length"),
        ("gpt2", "pip install torch transformers"),
    ],
)
def test_a_mistake_takes_one_line_and_writes_nothing(small_data, refused, monkeypatch, line, named):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert named in refused(line)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (0, b"<html>", "Not a gzipped file"),
        (0, idx(np.ones((9, 28, 28)))[:-9], "ended before"),
        (0, idx(np.ones((768, 8, 8))), r"rows of shape \(28, 28\)"),
        (1, idx(np.ones(5)), "each of the 768 images"),
        (3, idx(np.full(50, 10)), "from 0 to 9"),
    ],
    ids=["not gzip", "cut short", "small images", "few labels", "large labels"],
)
def test_a_damaged_mnist_file_is_named_with_its_fault(small_data, file, content, cause):
    (small_data / datasets.MNIST[file].name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{datasets.MNIST[file].name}: .*{cause}"):
        datasets.load_mnist()


def test_a_file_with_an_md5_hash_downloads_into_a_subfolder(server, tmp_path):
    (server.folder / "labels").write_bytes(b"123")
    url, cache = f"{server.url}/labels", tmp_path / "cache"
    with pytest.raises(DownloadError, match="wrong MD5"):
        fetch(Remote("mnist/labels", url, "0" * 32, "MD5"), cache)
    fetch(Remote("mnist/labels", url, hashlib.md5(b"123").hexdigest(), "MD5"), cache)
    assert (cache / "mnist" / "labels").read_bytes() == b"123"


def test_each_target_is_the_next_character():
    alphabet = Alphabet("to be or")
    rows = passages(alphabet.encode("to be or"), 3)
    assert [list(map(alphabet.decode, side)) for side in (rows.x, rows.y)] == [["to ", "be "], ["o b", "e o"]]
    with pytest.raises(ValueError, match="3 tokens are too few"):
        passages([0, 1, 2], 3)


@pytest.mark.parametrize("batch_size", [None, 1, 4, 100])
def test_evaluation_does_not_depend_on_the_batches(batch_size):
    model, loss = nn.Sequential(nn.Linear(3, 4), nn.Dropout()), nn.CrossEntropyLoss()
    x, y = tg.randn(10, 3), tg.randint(0, 4, 10)
    expected = loss(model[0](x), y).item(), (model[0](x).argmax(axis=1) == y).numpy().mean()
    assert evaluate(model, loss, x, y, batch_size=batch_size) == pytest.approx(expected)
    assert model.training
