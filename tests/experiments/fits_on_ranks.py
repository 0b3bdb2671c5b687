"""Calls of `fit`, for three ranks. Its argument is a folder. The first launch ends with a rank killed."""

import os
import signal
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
from mpi4py import MPI

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.experiments.training import fit
from tinygrad_hw.nn import functional as F

WORLD = MPI.COMM_WORLD
FOLDER = Path(sys.argv[1])
ROWS = np.random.default_rng(0)
X = ROWS.normal(size=(43, 5))
Y = X[:, :3].argmax(axis=1)


def trained(comm, *data, loss=F.cross_entropy, dropout=0.0, epochs=2, compiled=False, **settings):
    """The weights and the history, as one vector."""
    tg.manual_seed(comm.rank if comm else 0)
    model = nn.Sequential(nn.Linear(5, 4), nn.Tanh(), nn.Dropout(dropout), nn.Linear(4, 3)).double()
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    history = fit(model, loss, optimizer, *data, epochs=epochs, compiled=compiled, comm=comm, **settings)
    weights = nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
    return np.hstack([weights, *(figures for figures in astuple(history) if isinstance(figures, list))])


def shuffled_batches():
    for rows in np.array_split(tg.randperm(43).numpy(), [20, 41]):
        yield X[rows], Y[rows]


def own_batches(comm):
    """The last has one row, so the other ranks run out first."""
    own = slice(comm.rank, None, comm.size) if comm else slice(None)
    return [(X[i : i + 21][own], Y[i : i + 21][own]) for i in range(0, 43, 21)]


def padded_loss(scores, labels):
    return F.cross_entropy(scores, labels, ignore_index=0)


def root_mean_square(scores, targets):
    return F.mse_loss(scores, targets).sqrt()


def masked_loss(scores, targets):
    return ((scores - targets).square() * (targets > 0)).sum() / (targets > 0).sum()


def results(comm):
    quantities = X, X[:, :3]
    held_out = {"validation": (X[:11], Y[:11]), "validation_batch_size": 5, "keep_best": True}
    return {
        "arrays": trained(comm, X, Y, batch_size=14, shuffle=True, compiled=comm is WORLD, **held_out),
        "class weights": trained(comm, X, Y, loss=nn.CrossEntropyLoss(tg.tensor([1.0, 5.0, 2.0]))),
        "padding": trained(comm, X, Y, loss=padded_loss, batch_size=8),
        "no mean": trained(comm, *quantities, loss=root_mean_square, batch_size=14, validation=quantities),
        "a mask": trained(comm, *quantities, loss=masked_loss, compiled=comm is WORLD),
        "a sum": trained(comm, X, Y, loss=nn.CrossEntropyLoss(reduction="sum"), batch_size=20),
        "a generator": trained(comm, shuffled_batches),
        "own batches": trained(comm, own_batches(comm)),
    }


def with_dropout(**settings):
    return trained(WORLD, X, Y, dropout=0.3, epochs=3, batch_size=14, shuffle=True, **settings)


def kill_rank_1(history):
    if WORLD.rank == 1 and history.epochs == 1:
        os.kill(os.getpid(), signal.SIGKILL)


checkpoint = FOLDER / "run.safetensors"
if checkpoint.exists():
    epochs = []
    resumed = with_dropout(checkpoint=checkpoint, on_progress=lambda history: epochs.append(history.epochs))
    assert epochs == [2, 3]
    np.testing.assert_array_equal(resumed, with_dropout())
else:
    expected = results(None)
    for comm in (WORLD, WORLD.Split(WORLD.rank // 2)):
        for name, found in results(comm).items():
            np.testing.assert_allclose(found, expected[name], rtol=1e-9, err_msg=name)
    flat = nn.Sequential(nn.Linear(5, 3), nn.Flatten(0))
    with np.testing.assert_raises_regex(ValueError, "rows along its first axis"):
        fit(flat, masked_loss, optim.SGD(flat.parameters(), 0.1), X, Y, epochs=1, compiled=False, comm=WORLD)
    with_dropout(checkpoint=checkpoint, on_progress=kill_rank_1)
