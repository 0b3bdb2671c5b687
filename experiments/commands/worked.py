"""What the worked examples share: training by one recipe, and keeping the weights and the curves."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw import nn, optim

from ..training import History, fit
from ..training.metrics import Judge, Loss
from ..training.plots import plot_history
from .terminal import print_written, progress_bar

Pair = tuple[NDArray[Any], NDArray[Any]]


def train_and_save(
    model: nn.Module,
    loss: Loss,
    train: Pair,
    validation: Pair,
    out: Path,
    title: str,
    *,
    epochs: int,
    batch_size: int,
    peak_rate: float,
    compiled: bool,
    weight_decay: float = 0.0,
    judge: Judge | None = None,
) -> History:
    """AdamW on shuffled batches, at a rate that climbs for a tenth of the steps and then falls away."""
    out.mkdir(parents=True, exist_ok=True)
    optimizer = optim.AdamW(model.parameters(), weight_decay=weight_decay)
    steps = epochs * math.ceil(len(train[0]) / batch_size)
    began = time.perf_counter()
    with progress_bar("Training", epochs) as show:
        history = fit(
            model,
            loss,
            optimizer,
            *train,
            epochs=epochs,
            batch_size=batch_size,
            shuffle=True,
            scheduler=optim.lr_scheduler.OneCycleLR(optimizer, peak_rate, steps, pct_start=0.1),
            validation=validation,
            validation_batch_size=4 * batch_size,
            judge=judge,
            compiled=compiled,
            progress=False,
            on_progress=lambda history: show(history.epochs),
        )
    print(f"\nTook {steps:,} steps in {time.perf_counter() - began:.0f} s")
    tg.save(model.state_dict(), out / "weights.safetensors")
    plot_history(out / "curves.png", history, title)
    print_written(out, "weights.safetensors", "curves.png")
    return history
