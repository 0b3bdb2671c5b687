"""`fit`'s best weights and checkpoints."""

import os
import random

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.experiments.training import checkpoint, evaluate, fit, validation
from tinygrad_hw.nn import functional as F

X = np.random.default_rng(0).normal(size=(22, 3)).astype(np.float32)
Y = X.argmax(axis=1)
HELD_OUT = X, np.where(np.arange(len(Y)) % 2, Y, (Y + 1) % 3)  # Half wrong, so that its loss soon rises.


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "FREE_SECONDS", np.inf)
    return tmp_path / "run.checkpoint"


def cosine(optimizer):
    return optim.lr_scheduler.CosineAnnealingLR(optimizer, 30)


def plateau(optimizer):
    return optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)


def run(data=(X, Y), seed=0, width=8, rate=0.1, schedule=cosine, loss=F.cross_entropy, **options):
    """What a program that is started afresh ends with."""
    tg.manual_seed(seed)
    model = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(0.2), nn.Linear(width, 3))
    optimizer = optim.AdamW(model.parameters(), rate)
    batching = {"batch_size": 8, "shuffle": True} if len(data) == 2 else {}
    options = {"epochs": 6, "compiled": False, "validation": HELD_OUT, **batching, **options}
    history = fit(model, loss, optimizer, *data, scheduler=schedule(optimizer), **options)
    bits = [value.numpy().tobytes() for value in model.state_dict().values()]
    return history, bits, optimizer.lr, evaluate(model, loss, *HELD_OUT).loss


def interrupt(history):
    if history.epochs == 3:
        raise KeyboardInterrupt


def test_the_best_weights_are_kept():
    history, *_, loss = run(keep_best=True)
    assert history.best_epoch < history.epochs
    assert loss == min(history.validation_loss) == history.validation_loss[history.best_epoch - 1]


def test_a_plateau_lowers_the_rate():
    assert run(schedule=plateau)[2] < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"compiled": True, "validation_batch_size": 15},
        {"keep_best": True},
        {"batch_size": None},
        {"schedule": plateau},
    ],
    ids=" ".join,
)
def test_a_resumed_run_ends_with_the_same_bits(path, options, monkeypatch):
    monkeypatch.setattr(validation, "OPS_PER_COMPILATION", 1)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=path, on_progress=interrupt, **options)
    seen = []
    resumed = run(seed=1, checkpoint=path, on_progress=lambda history: seen.append(history.epochs), **options)
    assert resumed == run(**options) and seen == [4, 5, 6]
    assert run(seed=2, checkpoint=path, **options) == resumed  # A finished run is only loaded.


@pytest.mark.parametrize("library", ["python", "numpy", "torch"])
def test_a_loader_goes_on_shuffling_as_it_would_have(path, library):
    def started(seed):
        if library == "torch":
            torch = pytest.importorskip("torch")
            rows, generator = list(zip(X, Y, strict=True)), torch.Generator().manual_seed(seed)
            return (torch.utils.data.DataLoader(rows, 8, shuffle=True, generator=generator),)
        source = random if library == "python" else np.random
        source.seed(seed)

        def batches():
            source.shuffle(order := list(range(len(X))))
            return ((X[rows], Y[rows]) for rows in np.array_split(order, 3))

        return (batches,)

    run(started(0), checkpoint=path, epochs=2)
    assert run(started(1), checkpoint=path) == run(started(0))


def test_weights_outside_the_model_are_resumed(path):
    def scale_after(epochs, **options):
        tg.manual_seed(0)
        model, scale = nn.Linear(3, 3), nn.Parameter(tg.ones(()))
        optimizer = optim.Adam([*model.parameters(), scale], 0.1)
        options = {"epochs": epochs, "compiled": False, **options}
        fit(model, lambda scores, y: F.cross_entropy(scale * scores, y), optimizer, X, Y, **options)
        return scale.item()

    assert scale_after(2, checkpoint=path) != scale_after(4, checkpoint=path) == scale_after(4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 9}, r"its model has '0.weight float32\[8, 3\]' where this has '0.weight float32\[9, 3\]'"),
        ({"rate": 0.2}, "lr=0.1"),
        ({"schedule": plateau}, "its schedule"),
        ({"loss": nn.CrossEntropyLoss(label_smoothing=0.1)}, "its loss"),
        ({"data": (X + 1, Y)}, "its data"),
        ({"batch_size": 4}, "its batch_size"),
        ({"epochs": 1}, "already done 2 epochs"),
    ],
)
def test_another_run_is_refused_and_the_file_is_kept(path, options, message):
    run(checkpoint=path, epochs=2)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        run(checkpoint=path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("held", "message"),
    [({"weight": tg.ones(2)}, "not a checkpoint"), ({"fit_checkpoint_version": 9}, "format 9")],
)
def test_other_files_are_not_overwritten(path, held, message):
    tg.save(held, path)
    with pytest.raises(ValueError, match=message):
        run(checkpoint=path)
    assert tg.load(path).keys() == held.keys()


def test_a_failed_save_leaves_the_last_checkpoint(path, monkeypatch):
    def full(*arguments):
        raise OSError("no space left")

    run(checkpoint=path, epochs=2)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(os, "fsync", full)
        run(checkpoint=path)
    assert list(path.parent.iterdir()) == [path] and run(checkpoint=path) == run()


def test_the_last_epoch_is_saved_however_slow_saving_is(path, monkeypatch):
    monkeypatch.setattr(checkpoint, "FREE_SECONDS", -np.inf)
    exists = []
    run(checkpoint=path, epochs=3, on_progress=lambda history: exists.append(path.exists()))
    assert exists == [False, False, True]
