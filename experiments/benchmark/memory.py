"""A training step's peak memory against PyTorch's: `python -m tinygrad_hw.experiments.benchmark.memory`.

Each figure is the growth of a fresh process's resident memory, so it counts weights, optimiser state and
whatever native code allocates. It needs Linux with glibc.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import importlib
import importlib.util
import multiprocessing
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw.models import cnn, gpt

ENGINES = ("PyTorch", "eager", "compiled")

# A model, its rows in a batch, and whether each of its blocks is checkpointed.
CASES = [
    ("CNN", 64, False),
    ("CNN", 1024, False),
    ("GPT", 16, False),
    ("GPT", 128, False),
    ("GPT", 128, True),
]


@functools.cache
def on_pytorch(module: Any) -> Any:
    """A model's file, run again with PyTorch in our place, so that both engines get the same model."""
    torch = importlib.import_module("torch")
    twin = importlib.util.module_from_spec(module.__spec__)
    with mock.patch.dict(sys.modules, {"tinygrad_hw": torch, "tinygrad_hw.nn": torch.nn}):
        module.__spec__.loader.exec_module(twin)
    twin.__name__ += "_on_pytorch"  # `torch.compile` finds a function's globals by its module's name.
    sys.modules[twin.__name__] = twin
    return twin


def _checkpointed(engine: str, function: Callable[..., Any]) -> Callable[..., Any]:
    if engine != "PyTorch":
        return tg.checkpoint(function)
    checkpoint = importlib.import_module("torch.utils.checkpoint").checkpoint
    return lambda x: checkpoint(function, x, use_reentrant=False)


def training_step(engine: str, name: str, rows: int, checkpoint: bool) -> Callable[[], Any]:
    """A step of AdamW on random rows, which returns the loss."""
    library: Any = importlib.import_module("torch") if engine == "PyTorch" else tg
    cnns, gpts = map(on_pytorch, (cnn, gpt)) if engine == "PyTorch" else (cnn, gpt)
    random = np.random.default_rng(0)
    if name == "CNN":
        model, loss = cnns.mnist_cnn(), library.nn.CrossEntropyLoss()
        batch = [random.random((rows, 1, 28, 28), np.float32), random.integers(0, 10, rows)]
    else:
        model, loss = gpts.GPT(65), gpts.next_token_loss
        batch = list(random.integers(0, 65, (2, rows, model.context)))
        for block in model.blocks if checkpoint else ():
            block.forward = _checkpointed(engine, block.forward)
    x, y = map(library.tensor, batch)
    optimizer = library.optim.AdamW(model.parameters())

    def step() -> Any:
        optimizer.zero_grad()
        value = loss(model(x), y)
        value.backward()
        optimizer.step()
        return value.detach()

    return tg.jit(step) if engine == "compiled" else step


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _forget_the_peak() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def _peaks(engine: str, name: str, rows: int, checkpoint: bool) -> tuple[float, float, float]:
    """The growth up to the second step, the growth in later steps, and the whole process at its largest."""
    training_step(engine, name, 2, checkpoint)()  # Libraries that load on first use are no part of a step.
    _forget_the_peak()
    start = megabytes("VmRSS")
    step = training_step(engine, name, rows, checkpoint)
    peaks = []
    for _ in range(2):
        step(), step()
        peaks.append(megabytes("VmHWM"))
        _forget_the_peak()
    return peaks[0] - start, peaks[1] - start, max(peaks)


def measure(engine: str, name: str, rows: int, checkpoint: bool = False) -> tuple[float, float, float]:
    # With a fixed threshold, malloc gives every freed array back, so resident memory follows what is live.
    settings = {"MALLOC_MMAP_THRESHOLD_": "65536", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    settings["TINYGRAD_HW_CACHE"] = ""  # The first steps include compiling.
    with mock.patch.dict(os.environ, settings), multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_peaks, (engine, name, rows, checkpoint))


def main() -> None:
    print("| step | engine | first steps | later steps | whole process |\n|---|---|---|---|---|")
    for name, rows, checkpoint in CASES:
        peaks = {engine: measure(engine, name, rows, checkpoint) for engine in ENGINES}
        for engine, figures in peaks.items():
            cells = [f"{a:.0f} MB ({a / b:.2f}x)" for a, b in zip(figures, peaks["PyTorch"], strict=True)]
            title = f"{name}, {rows} rows" + ", checkpointed" * checkpoint
            print("|", " | ".join([title, engine, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
